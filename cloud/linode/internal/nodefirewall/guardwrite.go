package nodefirewall

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/linode/linodego/v2"
	"k8s.io/client-go/util/workqueue"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/words"
)

// converge gives the guard its rules before it attaches it anywhere.
func (g *guardSync) converge(ctx context.Context) error {
	inUse := g.own != nil && len(g.own.Entities) > 0 || slices.ContainsFunc(g.slots, guardSlot.free)
	if !inUse || g.request.Withheld != nil || len(g.desired.Inbound) == 0 {
		return g.remove(ctx)
	}
	if g.own == nil {
		if err := g.create(ctx); err != nil {
			return err
		}
		g.attachFree(ctx)
		return nil
	}
	// One Linode's live migration holds up the rules. A new Node is still better off behind the old ones.
	rulesErr := g.setRules(ctx)
	if !isEnabled(g.own) {
		// Rules that were edited by hand must not come into force.
		if rulesErr != nil {
			return rulesErr
		}
		if err := g.enable(ctx); err != nil {
			return err
		}
	}
	if rulesErr == nil || dropsOnlyNodePorts(g.own.Rules) {
		g.attachFree(ctx)
	}
	return rulesErr
}

// dropsOnlyNodePorts reports whether rules have the form of a guard's, and so can lock nobody out.
func dropsOnlyNodePorts(rules linodego.FirewallRules) bool {
	return rules.InboundPolicy == accept && rules.OutboundPolicy == accept && len(rules.Outbound) == 0 &&
		!slices.ContainsFunc(rules.Inbound, func(rule linodego.FirewallRuleInbound) bool {
			return rule.Action != accept && !strings.HasPrefix(rule.Label, nodePortsRule)
		})
}

func (g *guardSync) name() string {
	if g.own != nil {
		return "firewall " + g.own.Label
	}
	return "firewall " + guardLabelPrefix + g.state.Key
}

// apply makes one change, or in a plan only notes it.
func (g *guardSync) apply(change cloud.Change, write func() error) error {
	if change.Target = g.name(); g.write {
		if err := write(); err != nil {
			return cloudapi.Explain(err, "The %s, which guards the nodePorts, cannot be %sd", change.Target, change.Action)
		}
	}
	g.state.Changes = append(g.state.Changes, change)
	return nil
}

func (g *guardSync) create(ctx context.Context) error {
	details := diffGuardRules(linodego.FirewallRules{}, g.desired)
	return g.apply(cloud.Change{Action: cloud.Create, Details: details}, func() error {
		key := g.state.Key
		if g.request.BeforeCreate != nil {
			g.request.BeforeCreate(ctx, key)
		}
		created, err := g.client.CreateFirewall(ctx, guardLabelPrefix+key, guardTags(key, g.request), g.desired)
		if err == nil {
			g.own, g.guard.id, g.state.Exists = created, created.ID, true
		}
		return err
	})
}

func (g *guardSync) setRules(ctx context.Context) error {
	details := diffGuardRules(g.own.Rules, g.desired)
	if len(details) == 0 {
		return nil
	}
	return g.apply(cloud.Change{Action: cloud.Update, Details: details}, func() error {
		err := g.client.SetFirewallRules(ctx, g.own.ID, g.desired)
		if err == nil {
			g.own.Rules = g.desired
		}
		return err
	})
}

// enable first leaves the devices that have been given another firewall meanwhile, since each takes one that is enabled.
func (g *guardSync) enable(ctx context.Context) error {
	taken := func(entity linodego.FirewallDeviceEntity) bool {
		return slices.ContainsFunc(g.slots, func(s guardSlot) bool { return s.is(entity) && s.other != nil && isEnabled(s.other) })
	}
	return g.apply(cloud.Change{Action: cloud.Update, Details: []string{"enable it"}}, func() error {
		if err := g.detach(ctx, g.own.ID, taken); err != nil {
			return err
		}
		err := g.client.UpdateFirewall(ctx, g.own.ID, linodego.FirewallUpdateOptions{Status: linodego.FirewallEnabled})
		if err == nil {
			g.own.Status = linodego.FirewallEnabled
		}
		return err
	})
}

func (g *guardSync) remove(ctx context.Context) error {
	if g.own == nil {
		return nil
	}
	change := cloud.Change{Action: cloud.Delete}
	if len(g.request.Services) > 0 && len(g.own.Entities) > 0 {
		change.Widens = "anyone can reach the nodePorts of restricted Services on the Nodes' public addresses"
	}
	return g.apply(change, func() error {
		err := cloudapi.Deleted(g.client.DeleteFirewall(ctx, g.own.ID))
		if err == nil {
			g.guard.deletedID, g.guard.id, g.own, g.state.Exists = g.own.ID, 0, nil, false
		}
		return err
	})
}

// attachFree attaches the guard to each device that has no firewall. One that fails holds up no other.
func (g *guardSync) attachFree(ctx context.Context) {
	var free []*guardSlot
	for i, s := range g.slots {
		if s.free() {
			free = append(free, &g.slots[i])
		}
	}
	if g.write {
		refusals := make([]refusal, len(free))
		workqueue.ParallelizeUntil(ctx, readers, len(free), func(i int) { refusals[i] = g.attachOne(ctx, free[i]) })
		g.guard.refusals = map[device]refusal{}
		for i, refused := range refusals {
			g.guard.refusals[free[i].device] = refused
		}
	}
	var nodes []string
	for _, s := range free {
		if s.err == nil {
			nodes = append(nodes, s.member.node.Name)
		}
	}
	if len(nodes) > 0 {
		g.state.Changes = append(g.state.Changes, cloud.Change{
			Action: cloud.Create, Target: "the attachment of " + g.name(),
			Details: []string{"on Node " + words.Some(slices.Compact(nodes))},
		})
	}
}

// attachOne returns the refusal to remember, if any. Hundreds of Nodes that are refused must not use up the rate limit.
func (g *guardSync) attachOne(ctx context.Context, s *guardSlot) refusal {
	last := g.guard.refusals[s.device]
	if time.Now().Before(last.retryAt) {
		s.err = last.err
		return last
	}
	err := g.client.AddFirewallDevice(ctx, g.own.ID, s.device)
	if s.guarded = err == nil; s.guarded {
		return refusal{}
	}
	s.err = cloudapi.Explain(err, "Firewall %d, which guards the nodePorts, cannot be attached", g.own.ID)
	s.failure = s.err
	if !cloudapi.Refused(err) || cloudapi.Is(err, cloudapi.Throttled) || blamesMigration(err) {
		return refusal{}
	}
	delay := backoff.Policy{First: time.Second, Longest: 5 * time.Minute}.Delay(last.count)
	return refusal{err: s.err, count: last.count + 1, retryAt: time.Now().Add(delay)}
}
