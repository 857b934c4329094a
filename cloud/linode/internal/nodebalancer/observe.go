package nodebalancer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/internal/times"
)

// observe returns the NodeBalancer that was found, and reads only what is not remembered of it.
func (m *Manager) observe(ctx context.Context, o observed, found api.Summary) (observed, error) {
	if o.ID != found.ID || o.readAt.IsZero() {
		if o.ID == 0 && found.ID != 0 {
			// A read that lags would be taken for drift.
			o.awaitLag(ctx)
		}
		o = observed{readAt: time.Now(), writtenAt: o.writtenAt, early: time.Since(m.began()) < readLag, stale: parts{ports: found.ID != 0}}
	}
	if o.Summary = found; o.stale.firewall {
		o.firewall, o.stale.firewall, o.provisional = firewall.State{}, false, o.lagging()
	}
	if !o.stale.ports {
		return o, nil
	}
	if len(o.ports) == 0 {
		// Nothing is remembered of a list of ports whose backends could not be read.
		if err := m.client.AwaitBackends(ctx); err != nil {
			return o, cloudapi.Explain(err, "The backends of %s cannot be read", o.Summary)
		}
	}
	// Without the user there is no witness, which only makes a later proof harder.
	user, _ := m.client.User(ctx)
	o.seenBy, o.provisional = user.UID, o.lagging() && len(o.ports) > 0
	return m.readPorts(ctx, o)
}

func observeFirewall(ctx context.Context, keeper firewall.Keeper, o observed, claim ownership.Claim, r ownership.Record) (observed, error) {
	if o.stale.firewall {
		o.firewall, o.stale.firewall, o.provisional = firewall.State{}, false, o.provisional || o.lagging()
	}
	// Where the record is new to the NodeBalancer, it does not tell whether that has a firewall.
	unrecorded := !claim.Shows(o.Summary) && (o.Label != claim.Label || r.NodeBalancer != o.ID)
	state, err := keeper.Observe(ctx, o.firewall, o.ID, unrecorded, r)
	if state != o.firewall {
		o.firewallAt = time.Now()
		o.firewall, o.fresh.firewall = state, o.fresh.firewall || o.firewall == firewall.State{}
	}
	return o, err
}

// readPorts reads the ports afresh, and the backends of those that are not remembered.
func (m *Manager) readPorts(ctx context.Context, o observed) (observed, error) {
	configs, err := m.client.Ports(ctx, o.ID)
	if err != nil {
		return o, cloudapi.Explain(err, "The ports of %s cannot be read", o.Summary)
	}
	ports := make([]port, len(configs))
	for i, config := range configs {
		ports[i] = portFrom(config)
		if known, exists := o.port(ports[i].PortKey); exists && !known.stale && (known.id == 0 || known.id == config.ID) {
			ports[i].members = known.members
		} else if ports[i], err = m.readMembers(ctx, o.Summary, ports[i]); err != nil {
			return o, err
		}
	}
	o.ports, o.settled, o.stale.ports, o.fresh.ports = ports, choice{}, false, true
	return o, nil
}

func (m *Manager) readMembers(ctx context.Context, nb api.Summary, p port) (port, error) {
	nodes, err := m.client.Backends(ctx, nb.ID, p.id)
	if err != nil {
		return p, cloudapi.Explain(err, "The backends of %s of %s cannot be read", p.PortKey, nb)
	}
	p.members = make([]member, len(nodes))
	for i, node := range nodes {
		p.members[i] = memberFrom(node, p.PortKey)
	}
	return p, nil
}

// refresh reads what the changes must not take from memory: who owns the NodeBalancer, whatever
// is to be deleted, and IDs that no reply gave. It reports whether the diff must be made again.
func (m *Manager) refresh(ctx context.Context, finder ownership.Finder, fence *fence, o observed, changes []change, r ownership.Record) (_ observed, replan bool, err error) {
	if o.ID == 0 {
		return o, false, nil
	}
	if !o.fresh.summary {
		asOf := cmp.Or(finder.Batch, time.Now())
		now, err := finder.Read(ctx, o.ID)
		if err != nil {
			return o, false, cloudapi.Explain(err, "%s cannot be read", o.Summary)
		}
		fence.noteRead(asOf)
		replan = now.Throttle != o.Throttle || !slices.Equal(now.Tags, o.Tags)
		o.Summary, o.fresh.summary = now, true
		if err := finder.Admit(now, r); replan || err != nil {
			return o, replan, err
		}
	}
	if (o.provisional || o.early) && slices.ContainsFunc(changes, func(c change) bool { return c.stage == unguard || c.kind == rebuildPort }) {
		// The last read may have lacked a port that is open, or a backend whose ID a rebuild must carry.
		o.writtenAt = times.Latest(o.writtenAt, m.began())
		o, err = m.observe(ctx, o.forgotten(), o.Summary)
		return o, true, err
	}
	if !o.fresh.firewall && !o.lagging() && slices.ContainsFunc(changes, func(c change) bool { return c.kind == changeFirewall }) {
		o.firewall, o.fresh.firewall = firewall.State{}, true
		return o, true, nil
	}
	read, replan, err := m.readIDs(ctx, o, changes)
	if err == nil && replan && o.lagging() && !sameShape(o, read) {
		// The lists lack what was just written. Going by them could leave a port open, or reload the backends.
		o.awaitLag(ctx)
		read, replan, err = m.readIDs(ctx, o, changes)
	}
	if err != nil {
		return o, false, err
	}
	return read, replan, nil
}

func (m *Manager) readIDs(ctx context.Context, o observed, changes []change) (_ observed, read bool, err error) {
	if slices.ContainsFunc(changes, func(c change) bool {
		known, exists := o.port(c.port.PortKey)
		return exists && (known.id == 0 || c.kind == deletePort && !o.fresh.ports)
	}) {
		o, err = m.readPorts(ctx, o)
		return o, true, err
	}
	for _, c := range changes {
		if known, _ := o.port(c.port.PortKey); c.lacksIDs(known.members) {
			if known, err = m.readMembers(ctx, o.Summary, known); err != nil {
				return o, false, err
			}
			o, read = o.with(known), true
		}
	}
	return o, read, nil
}

// sameShape reports whether two observations have the same ports, and the same addresses on each.
func sameShape(a, b observed) bool {
	addresses := func(p port) []member {
		return slices.SortedFunc(slices.Values(p.members), func(x, y member) int { return x.address().Compare(y.address()) })
	}
	return len(a.ports) == len(b.ports) && !slices.ContainsFunc(a.ports, func(p port) bool {
		other, exists := b.port(p.PortKey)
		return !exists || !slices.EqualFunc(addresses(p), addresses(other), func(x, y member) bool { return x.address() == y.address() })
	})
}

func (o observed) awaitLag(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(o.writtenAt.Add(readLag))):
	}
}
