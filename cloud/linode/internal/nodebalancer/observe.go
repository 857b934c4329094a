package nodebalancer

import (
	"context"
	"slices"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// observe fills in p.have, from memory where the request allows.
func (p *pass) observe(ctx context.Context, found *header) error {
	if found == nil {
		return nil
	}
	if p.record.NodeBalancer == 0 && p.publishes(*found) && !p.holds(*found) && found.label != p.label() {
		p.record.Adopted = true
		p.spec = spec.Read(p.request.Service, p.config.Defaults, true)
	}
	if p.remembered != nil && p.remembered.id == found.id {
		p.have = p.remembered
		if p.writes || found != &p.remembered.header {
			p.have = p.remembered.clone()
			p.have.header = *found
		}
		return nil
	}
	// Without the user there is no witness, which only makes a later proof harder.
	user, _ := p.client.User(ctx)
	p.have = &balancer{header: *found, seenBy: user.UID}
	return p.rereadPorts(ctx)
}

func (p *pass) rereadPorts(ctx context.Context) error {
	err := p.readPorts(ctx, p.have)
	p.portsRead = p.portsRead || err == nil
	return err
}

// readPorts reads the ports afresh, and the members of those that are not remembered.
func (m *Manager) readPorts(ctx context.Context, b *balancer) error {
	configs, err := m.client.Ports(ctx, b.id)
	if err != nil {
		return api.Explain(err, "The ports of NodeBalancer %d cannot be read", b.id)
	}
	ports := make([]port, len(configs))
	for i, config := range configs {
		ports[i] = portFrom(config)
		if known := b.port(ports[i].PortKey); known != nil && (known.id == 0 || known.id == config.ID) {
			ports[i].members = known.members
		} else if err := m.readMembers(ctx, b.id, &ports[i]); err != nil {
			return err
		}
	}
	b.ports = ports
	return nil
}

func (m *Manager) readMembers(ctx context.Context, balancerID int, of *port) error {
	nodes, err := m.client.Backends(ctx, balancerID, of.id)
	if err != nil {
		return api.Explain(err, "The backends of %s of NodeBalancer %d cannot be read", of.PortKey, balancerID)
	}
	of.members = make([]member, len(nodes))
	for i, node := range nodes {
		of.members[i] = memberFrom(node, of.PortKey)
	}
	return nil
}

// refresh reads what the changes must not take from memory: who holds the NodeBalancer,
// whatever is to be deleted, and IDs that no reply gave. It reports whether the diff must be made again.
func (p *pass) refresh(ctx context.Context, changes []change) (stale bool, err error) {
	if !p.confirmed {
		now, err := p.read(ctx, p.have.id)
		if err != nil {
			return false, api.Explain(err, "NodeBalancer %d cannot be read", p.have.id)
		}
		if err := p.admit(*now); err != nil {
			return false, err
		}
		stale = now.throttle != p.have.throttle || !slices.Equal(now.tags, p.have.tags)
		p.have.header, p.confirmed = *now, true
	}
	if !p.wallRead && slices.ContainsFunc(changes, change.onFirewall) {
		p.have.wallKnown = false
		return true, nil
	}
	if slices.ContainsFunc(changes, func(c change) bool {
		known := p.have.port(c.port.PortKey)
		return known != nil && (known.id == 0 || c.step == deletePort && !p.portsRead)
	}) {
		return true, p.rereadPorts(ctx)
	}
	for _, c := range changes {
		if known := p.have.port(c.port.PortKey); known != nil && c.lacksIDs(known.members) {
			if err := p.readMembers(ctx, p.have.id, known); err != nil {
				return false, err
			}
			stale = true
		}
	}
	return stale, nil
}
