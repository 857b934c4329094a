package nodebalancer

import (
	"context"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
)

// wall is an observed firewall.
type wall struct {
	id      int
	label   string
	tags    []string
	enabled bool
	rules   linodego.FirewallRules
	// generated is set when a controller made it for one NodeBalancer alone.
	generated bool
}

func wallFrom(raw linodego.Firewall) *wall {
	return &wall{id: raw.ID, label: raw.Label, tags: raw.Tags, enabled: raw.Status == linodego.FirewallEnabled, rules: raw.Rules}
}

func isDeleted(raw linodego.Firewall) bool { return raw.Status == linodego.FirewallDeleted }

// managed reports whether the firewall may be edited and deleted. One that firewall-id names, or named, never may,
// unless it was this Service's managed one before, as around a rollback, and rules are wanted again.
func (p *pass) managed(w *wall) bool {
	return w != nil && w.generated && w.id != p.spec.FirewallID && (w.id != p.record.UserFirewall || p.spec.ACL != nil && p.tagged(w))
}

func (p *pass) tagged(w *wall) bool { return ownedBy(w.tags, p.request.Service.UID) }

// readAttached returns the firewall of a NodeBalancer, or nil.
func (p *pass) readAttached(ctx context.Context, balancer int) (*wall, error) {
	attached, err := p.listAttached(ctx, balancer)
	if err != nil {
		return nil, api.Explain(err, "The firewall of NodeBalancer %d cannot be read", balancer)
	}
	if attached = slices.DeleteFunc(attached, isDeleted); len(attached) == 0 {
		return nil, nil
	}
	w := wallFrom(attached[0])
	w.generated = p.tagged(w) || w.label == firewall.Label(p.label())
	if !w.generated && w.id != p.spec.FirewallID && (len(owners(w.tags)) > 0 || firewall.LooksGenerated(w.label, w.rules)) {
		_, others, err := p.devices(ctx, w.id, balancer)
		if err != nil {
			return nil, err
		}
		w.generated = others == 0
	}
	return w, nil
}

// listAttached takes a batch's answer from the shared list, if that shows an attachment.
func (p *pass) listAttached(ctx context.Context, balancer int) ([]linodego.Firewall, error) {
	if since, shared := p.batchStart(); shared && !p.writes {
		all, _ := p.firewalls.Since(ctx, since)
		if i := slices.IndexFunc(all, func(raw linodego.Firewall) bool {
			return slices.ContainsFunc(raw.Entities, func(entity linodego.FirewallDeviceEntity) bool {
				return entity.Type == linodego.FirewallDeviceNodeBalancer && entity.ID == balancer
			})
		}); i >= 0 {
			return []linodego.Firewall{all[i]}, nil
		}
	}
	return p.client.AttachedFirewalls(ctx, balancer)
}

// devices returns the ID of the device that attaches a firewall to a NodeBalancer, or 0, and counts its other devices.
func (p *pass) devices(ctx context.Context, id, balancer int) (own, others int, err error) {
	devices, err := p.client.FirewallDevices(ctx, id)
	if err != nil {
		return 0, 0, api.Explain(err, "The devices of firewall %d cannot be read", id)
	}
	for _, device := range devices {
		if device.Entity.Type == linodego.FirewallDeviceNodeBalancer && device.Entity.ID == balancer {
			own = device.ID
		} else {
			others++
		}
	}
	return own, others, nil
}

// readOwnFirewalls lists the firewalls that were made or adopted for this Service, attached or not.
func (p *pass) readOwnFirewalls(ctx context.Context) ([]*wall, error) {
	label := firewall.Label(p.label())
	listed, err := p.client.Firewalls(ctx, api.Filter{"+or": []api.Filter{{"label": label}, {"tags": ownerTag(p.request.Service.UID)}}})
	if err != nil {
		return nil, api.Explain(err, "The Service's firewalls cannot be listed")
	}
	var own []*wall
	for _, raw := range slices.DeleteFunc(listed, isDeleted) {
		w := wallFrom(raw)
		if w.generated = p.tagged(w) || w.label == label; p.managed(w) {
			own = append(own, w)
		}
	}
	return own, nil
}

// observeFirewall reads nothing for a Service that has never had to do with a firewall, so that needs no scope for it.
func (p *pass) observeFirewall(ctx context.Context) (err error) {
	// A NodeBalancer that someone else made may come with the firewall of a Service that is gone.
	inherited := p.have != nil && !p.running() && p.have.label != p.label()
	if p.spec.ACL == nil && p.spec.FirewallID == 0 && !p.record.Firewall && p.record.UserFirewall == 0 && !inherited {
		return nil
	}
	if p.have != nil && !p.have.wallKnown {
		attached, err := p.readAttached(ctx, p.have.id)
		if err != nil {
			return err
		}
		p.have = p.have.clone()
		p.have.wall, p.have.wallKnown, p.wallRead = attached, true, true
	}
	if p.spec.ACL != nil && p.record.Firewall && !p.spareRead && (p.have == nil || !p.managed(p.have.wall)) {
		own, err := p.readOwnFirewalls(ctx)
		if err != nil {
			return err
		}
		if p.spareRead = true; len(own) > 0 {
			p.spare = own[0]
		}
	}
	return nil
}
