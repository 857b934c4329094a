package nodebalancer

import (
	"context"
	"fmt"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
)

// createFirewall notes the attempt first, so that the firewall is looked for even if no reply comes.
func (p *pass) createFirewall(ctx context.Context, want wanted) error {
	before := p.record.Firewall
	p.record.Firewall = true
	if err := p.save(ctx); err != nil {
		return err
	}
	created, err := p.client.CreateFirewall(ctx, firewall.Label(want.label), mergeTags(nil, nil, p.spec.Tags, ownerTag(p.request.Service.UID)), *want.wall.rules)
	if err != nil {
		p.record.Firewall = before || !api.Refused(err) || labelTaken(err)
		return err
	}
	p.spare, p.spareRead = wallFrom(*created), true
	p.spare.generated, p.spare.rules = true, *want.wall.rules
	return nil
}

func (p *pass) updateFirewall(ctx context.Context, want wantedWall) error {
	updated := *want.managed
	if want.rules != nil && len(firewall.Diff(updated.rules, *want.rules)) > 0 {
		if err := p.client.SetFirewallRules(ctx, updated.id, *want.rules); err != nil {
			return err
		}
		updated.rules = *want.rules
	}
	if enable := want.rules != nil && !updated.enabled; enable || want.untagged {
		if err := p.markFirewall(ctx, &updated, enable); err != nil {
			return err
		}
	}
	if want.managed == p.spare {
		p.spare = &updated
	} else {
		p.have.wall = &updated
	}
	return nil
}

// markFirewall puts our tag on a managed firewall, in place of any other Service's.
func (p *pass) markFirewall(ctx context.Context, w *wall, enable bool) error {
	p.record.Firewall = true
	if err := p.save(ctx); err != nil {
		return err
	}
	options := linodego.FirewallUpdateOptions{Tags: mergeTags(w.tags, nil, nil, ownerTag(p.request.Service.UID))}
	if enable {
		options.Status = linodego.FirewallEnabled
	}
	if err := p.client.UpdateFirewall(ctx, w.id, options); err != nil {
		return err
	}
	w.tags, w.enabled = options.Tags, w.enabled || enable
	return nil
}

// attachFirewall swaps one firewall for another in one call, so that there is no moment without.
func (p *pass) attachFirewall(ctx context.Context, want wantedWall) error {
	attach := p.client.AttachFirewall
	if p.have.wall != nil {
		attach = p.client.ReplaceFirewall
	}
	if err := attach(ctx, want.id(), p.have.id); err != nil {
		return err
	}
	p.noteAttached(want)
	return nil
}

func (p *pass) noteAttached(want wantedWall) {
	p.have.wall, p.have.wallKnown, p.record.UserFirewall = nil, true, want.userID
	if want.rules != nil {
		p.have.wall, p.spare = want.managed, nil
	} else if want.userID != 0 {
		p.have.wall = &wall{id: want.userID}
	}
}

func (p *pass) detachFirewall(ctx context.Context) error {
	device, _, err := p.devices(ctx, p.have.wall.id, p.have.id)
	if err == nil && device != 0 {
		err = p.client.DetachFirewall(ctx, p.have.wall.id, device)
	}
	if err == nil {
		p.noteAttached(wantedWall{})
	}
	return err
}

// sweepFirewalls deletes the Service's managed firewalls, other than keep. One that guards
// anything but the given NodeBalancer is only disowned: deleting it would open that.
func (p *pass) sweepFirewalls(ctx context.Context, keep, balancer int) error {
	if !p.record.Firewall {
		return nil
	}
	own, err := p.readOwnFirewalls(ctx)
	if err != nil {
		return err
	}
	for _, w := range own {
		if w.id == keep {
			continue
		}
		_, others, err := p.devices(ctx, w.id, balancer)
		target := fmt.Sprintf("firewall %d", w.id)
		switch {
		case err != nil:
		case others == 0:
			err = p.write(cloud.Change{Action: cloud.Delete, Target: target}, func() error { return p.client.DeleteFirewall(ctx, w.id) })
		case p.tagged(w):
			err = p.write(cloud.Change{Action: cloud.Update, Target: target, Details: []string{"remove this Service's tag, since it still guards a device"}}, func() error {
				return p.client.UpdateFirewall(ctx, w.id, linodego.FirewallUpdateOptions{Tags: withoutOwners(w.tags)})
			})
		}
		if err != nil {
			return err
		}
	}
	p.record.Firewall = keep != 0
	return nil
}
