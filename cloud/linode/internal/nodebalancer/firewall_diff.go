package nodebalancer

import (
	"context"
	"fmt"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// wantedWall is what should guard the NodeBalancer. The zero value leaves things as they are.
type wantedWall struct {
	// rules is set for a managed firewall, and userID for the user's own.
	rules  *linodego.FirewallRules
	userID int
	// managed is the Service's managed firewall, wanted or not, if there is one. Untagged says that it lacks our tag.
	managed  *wall
	untagged bool
	// detach is set when no firewall is wanted, and the attached one is there at our bidding.
	detach bool
}

func (p *pass) wantFirewall(ctx context.Context, want *wanted) {
	if p.spec.Unreadable(spec.Access) {
		want.closed = true
		return
	}
	if err := p.observeFirewall(ctx); err != nil {
		// Backends do not wait for a firewall that cannot be read.
		p.failures["firewall"], want.closed = api.Explain(err, "The firewall cannot be read"), true
		return
	}
	var attached *wall
	if p.have != nil {
		attached = p.have.wall
	}
	w := wantedWall{userID: p.spec.FirewallID, managed: p.spare}
	if p.managed(attached) {
		w.managed = attached
	}
	w.untagged = w.managed != nil && !p.tagged(w.managed)
	atOurBidding := attached != nil && (attached == w.managed || attached.id == p.record.UserFirewall)
	switch {
	case p.spec.ACL == nil:
		w.detach = w.userID == 0 && atOurBidding
	case attached != nil && !atOurBidding && attached.enabled && len(firewall.Diff(attached.rules, p.rules())) == 0:
		// Linode's controller writes an ACL into any firewall that it finds attached. This one needs no edit yet.
		return
	case attached != nil && !atOurBidding:
		want.closed = true
		want.problems = append(want.problems, cloud.Problem{
			Reason: "FirewallConflict",
			Cause: fmt.Sprintf("The source ranges are not enforced, and no port is opened: NodeBalancer %d has firewall %d (%s), which is not this controller's to edit",
				p.have.id, attached.id, attached.label),
			Fix: fmt.Sprintf("detach it, or put the ranges in it and set the firewall-id annotation to %d", attached.id),
		})
		return
	default:
		w.rules = new(p.rules())
	}
	want.wall = w
}

// rules keeps a deny list on every port that is still open, even one that the Service has dropped.
func (p *pass) rules() linodego.FirewallRules {
	tcp, udp := p.spec.PortNumbers()
	if p.spec.ACL.Deny && p.have != nil {
		for _, open := range p.have.ports {
			if open.UDP {
				udp = append(udp, open.Number)
			} else {
				tcp = append(tcp, open.Number)
			}
		}
	}
	return p.spec.ACL.Rules(tcp, udp)
}

// diffFirewall's changes come before those to ports, and guard them.
func diffFirewall(have *balancer, want wanted) []change {
	var changes []change
	add := func(s step, action cloud.Action, target string, details ...string) {
		changes = append(changes, change{
			Change: cloud.Change{Action: action, Target: target, Details: details}, step: s,
			guards: func(later change) bool { return !want.running || later.step == createPort || later.onFirewall() },
		})
	}
	w, name, id := want.wall, "firewall "+firewall.Label(want.label), want.wall.userID
	if w.managed != nil {
		name = fmt.Sprintf("firewall %d", w.managed.id)
		if details := w.diffManaged(); len(details) > 0 {
			add(updateFirewall, cloud.Update, name, details...)
		}
		if w.rules != nil {
			id = w.managed.id
		}
	} else if w.rules != nil {
		add(createFirewall, cloud.Create, name, firewall.Diff(linodego.FirewallRules{InboundPolicy: "ACCEPT"}, *w.rules)...)
	}
	if w.userID != 0 {
		name = fmt.Sprintf("firewall %d", id)
	}
	switch {
	case have == nil:
	case w.detach:
		add(detachFirewall, cloud.Delete, fmt.Sprintf("the attachment of firewall %d", have.wall.id))
	case (w.rules != nil || id != 0) && (have.wall == nil || have.wall.id != id):
		add(attachFirewall, cloud.Create, "the attachment of "+name)
	}
	return changes
}

func (w wantedWall) diffManaged() (details []string) {
	if w.untagged {
		// Also for one that is about to be detached: the tag is how it is found and deleted afterwards.
		details = append(details, "tag it as this Service's")
	}
	if w.rules == nil {
		return details
	}
	if !w.managed.enabled {
		details = append(details, "enable it")
	}
	return append(details, firewall.Diff(w.managed.rules, *w.rules)...)
}

// id is the firewall that should be attached, once it exists.
func (w wantedWall) id() int {
	if w.rules != nil {
		return w.managed.id
	}
	return w.userID
}

func (c change) onFirewall() bool { return c.step >= createFirewall && c.step <= detachFirewall }
