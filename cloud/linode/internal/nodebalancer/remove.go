package nodebalancer

import (
	"context"
	"fmt"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

// createSettles is how long a create with no reply is given to show up before its Service may go.
const createSettles = 10 * time.Second

// remove deletes what the Service holds. It takes nothing from memory.
func (p *pass) remove(ctx context.Context) error {
	own, err := p.findOwn(ctx)
	if err != nil {
		return err
	}
	if own == nil && time.Since(p.record.Creating) < createSettles {
		return cloud.Problem{Reason: "CreateUnsettled", Cause: "A create was sent a moment ago and got no answer, so the NodeBalancer may still appear", Fix: "wait a few seconds"}
	}
	if own != nil {
		return p.retire(ctx, *own)
	}
	return nil
}

// retire deletes a NodeBalancer that has just been read, unless it is someone else's.
func (p *pass) retire(ctx context.Context, found header) error {
	id := found.id
	if p.admit(found) != nil {
		return nil //nolint:nilerr // What is not ours is not ours to delete.
	}
	if found.locked {
		return cloud.Problem{Reason: "NodeBalancerLocked", Cause: fmt.Sprintf("NodeBalancer %d has a lock that blocks its deletion", id), Fix: "remove the lock"}
	}
	return p.write(cloud.Change{Action: cloud.Delete, Target: fmt.Sprintf("NodeBalancer %d", id), Details: []string{"its address is " + found.ipv4}}, func() error {
		return p.deleteBalancer(ctx, id)
	})
}

// deleteBalancer notes the attempt first, so that after a lost reply a 404 to the same user is proof enough.
func (p *pass) deleteBalancer(ctx context.Context, id int) error {
	user, err := p.client.User(ctx)
	if err != nil {
		return err
	}
	p.record.User, p.record.Deleting = user.UID, id
	if p.request.Leaving && p.record.NodeBalancer == 0 {
		p.record.NodeBalancer = id
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	if err = p.client.DeleteNodeBalancer(ctx, id); api.Refused(err) && !api.Is(err, api.NotFound) {
		p.record.Deleting = 0
	}
	return err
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
