package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// createSettles is how long a create with no reply is given to show up before its Service may go.
const createSettles = 10 * time.Second

// remove deletes what the Service holds. It takes nothing from memory or from a batch.
func (p *pass) remove(ctx context.Context) error {
	p.request.Batch = time.Time{}
	if err := p.followStatus(ctx); err != nil {
		return err
	}
	own, err := p.findOwn(ctx)
	if err != nil {
		return err
	}
	if own == nil && time.Since(p.record.Creating) < createSettles {
		return cloud.Problem{Reason: "CreateUnsettled", Cause: "A create was sent a moment ago and got no answer, so the NodeBalancer may still appear", Fix: "wait a few seconds"}
	}
	if err := p.retireFormer(ctx); err != nil {
		return err
	}
	deleted := 0
	if own != nil {
		p.record.settle(own.id)
		if err := p.retire(ctx, *own, p.spec.ReleaseIPv4); err != nil {
			return err
		}
		if p.mayRetire(*own) && !p.spec.Preserve {
			deleted = own.id
		}
	}
	return p.sweepFirewalls(ctx, 0, deleted)
}

// tidy removes what a Service no longer needs, once everything that it does need is in place.
func (p *pass) tidy(ctx context.Context, want wanted) error {
	if len(p.failures) > 0 || p.spec.Invalid || want.closed {
		return nil
	}
	retiring := len(p.record.Former) > 0
	if retiring && (len(p.result.Problems) > 0 || p.writes && p.result.Status == nil) {
		return nil
	}
	p.request.Batch = time.Time{}
	if err := p.retireFormer(ctx); err != nil {
		return err
	}
	switch have := cmp.Or(p.have, &balancer{}); {
	case p.spec.ACL == nil:
		return p.sweepFirewalls(ctx, 0, have.id)
	case retiring && p.managed(have.wall):
		return p.sweepFirewalls(ctx, have.wall.id, 0)
	}
	return nil
}

func (p *pass) retireFormer(ctx context.Context) error {
	for _, id := range slices.Clone(p.record.Former) {
		former, err := p.readOrProve(ctx, id)
		if former != nil {
			err = p.retire(ctx, *former, false)
		}
		if err != nil {
			return err
		}
		p.record.Former = p.record.Former[1:]
	}
	return nil
}

// mayRetire pays no heed to take-over-from: a claim that was never made is no ground to delete.
func (p *pass) mayRetire(h header) bool { return !h.ofLKE && p.otherHolder(h) == "" }

// retire deletes or preserves a NodeBalancer that has just been read, unless it is someone else's.
func (p *pass) retire(ctx context.Context, h header, releaseAddress bool) error {
	target := fmt.Sprintf("NodeBalancer %d", h.id)
	switch {
	case !p.mayRetire(h):
		return nil
	case p.spec.Unreadable(spec.Removal):
		problem := p.spec.Problems[0]
		problem.Fix = "correct them. Until then " + target + " is not deleted"
		return refused{problem}
	case p.spec.Preserve && !p.holds(h):
		return nil
	case p.spec.Preserve:
		return p.write(cloud.Change{Action: cloud.Update, Target: target, Details: []string{"preserve it, and remove this Service's tag"}}, func() error {
			_, err := p.client.UpdateNodeBalancer(ctx, h.id, linodego.NodeBalancerUpdateOptions{Tags: withoutOwners(h.tags)})
			return err
		})
	case h.locked:
		return cloud.Problem{Reason: "NodeBalancerLocked", Cause: target + " has a lock that blocks its deletion", Fix: "remove the lock, or set the preserve annotation"}
	}
	if err := p.markAttached(ctx, h); err != nil {
		return err
	}
	if releaseAddress {
		// First, because once the NodeBalancer is gone nothing shows that the address was its own.
		if err := p.write(cloud.Change{Action: cloud.Delete, Target: "the reservation of " + h.ipv4}, func() error {
			if err := p.client.ReleaseReservedIP(ctx, h.ipv4); !api.Is(err, api.NotFound) {
				return err
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return p.deleteBalancer(ctx, h)
}

// markAttached tags a managed firewall that was never adopted, so that it is found once its NodeBalancer is gone.
func (p *pass) markAttached(ctx context.Context, h header) error {
	if h.label == p.label() && p.spec.ACL == nil || p.spec.Unreadable(spec.Access) && p.holds(h) || p.spec.FirewallID != 0 {
		return nil
	}
	attached, err := p.readAttached(ctx, h.id)
	switch {
	case err != nil || !p.managed(attached):
		return err
	case p.tagged(attached):
		p.record.Firewall = true
		return nil
	}
	return p.write(cloud.Change{Action: cloud.Update, Target: fmt.Sprintf("firewall %d", attached.id), Details: []string{"tag it for deletion"}},
		func() error { return p.markFirewall(ctx, attached, false) })
}

// deleteBalancer notes the attempt first, so that after a lost reply a 404 to the same user is proof enough.
func (p *pass) deleteBalancer(ctx context.Context, h header) error {
	return p.write(cloud.Change{Action: cloud.Delete, Target: fmt.Sprintf("NodeBalancer %d", h.id), Details: []string{"its address is " + h.ipv4}}, func() error {
		user, err := p.client.User(ctx)
		if err != nil {
			return err
		}
		p.record.User, p.record.Deleting = user.UID, h.id
		if err := p.save(ctx); err != nil {
			return err
		}
		if err = p.client.DeleteNodeBalancer(ctx, h.id); api.Refused(err) && !api.Is(err, api.NotFound) {
			p.record.Deleting = 0
		}
		return err
	})
}

// write makes one call, unless this is a plan, and notes the change.
func (p *pass) write(c cloud.Change, call func() error) error {
	if p.writes {
		if err := call(); err != nil {
			return api.Explain(err, "Could not %s %s", c.Action, c.Target)
		}
	}
	p.result.Changes = append(p.result.Changes, c)
	return nil
}
