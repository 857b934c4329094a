package nodebalancer

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/address"
)

// finding is an answer about a NodeBalancer that no Service owns, which cost calls to get.
type finding struct {
	holds bool
	at    time.Time
}

func newFinding() *atomic.Pointer[finding] { return &atomic.Pointer[finding]{} }

// destination says, in doctor's words, where a NodeBalancer sends traffic.
type destination string

const (
	toNodes        destination = "its backends are this cluster's Nodes"
	toOtherLinodes destination = "its backends are live Linodes, so a cluster may still use it"
	toNothing      destination = "no backend is a live Linode"
	toUnknown      destination = "its backends could not be checked"
)

func (m *Manager) whereLeads(ctx context.Context, nb api.Summary, nodes []*v1.Node) (destination, error) {
	o, err := m.readPorts(ctx, observed{Summary: nb})
	if err != nil {
		return "", err
	}
	return m.leadsTo(ctx, o, nodes), nil
}

func (m *Manager) leadsTo(ctx context.Context, o observed, nodes []*v1.Node) destination {
	var addrs []netip.Addr
	for _, b := range o.backends() {
		addrs = append(addrs, b.Addr)
	}
	if slices.ContainsFunc(nodes, func(node *v1.Node) bool {
		return slices.ContainsFunc(append(address.OfNode(node), instance.AnnotatedIP(node)), func(addr netip.Addr) bool { return slices.Contains(addrs, addr) })
	}) {
		return toNodes
	}
	return m.whoHas(ctx, o, addrs)
}

// whoHas looks for the Linodes behind some of a NodeBalancer's addresses, in a list that is newer than our knowledge of them.
func (m *Manager) whoHas(ctx context.Context, o observed, addrs []netip.Addr) destination {
	for _, addr := range addrs {
		switch listing, err := m.pool.Catalog.ListingFor(ctx, [...]any{o.ID, len(addrs), addrs[0], addrs[len(addrs)-1]}); {
		case err != nil || listing.Restricted || listing.Filtered || o.kinds().InVPC:
			return toUnknown
		case len(listing.Owners(addr)) > 0:
			return toOtherLinodes
		}
	}
	return toNothing
}

// servesOutside reports whether a NodeBalancer may send traffic to anything but this cluster's nodePorts.
// A refusal is believed for a while, unless the Service is edited. Consent to write is always checked afresh.
func (m *Manager) servesOutside(ctx context.Context, request cloud.Request, nb api.Summary) (bool, error) {
	const believed = 2 * time.Minute
	slot := m.outside.Use(nb.ID, newFinding)
	if last := slot.Load(); last != nil && time.Since(last.at) < believed && (request.Save == nil || last.holds && request.Priority != cloud.PriorityUser) {
		return last.holds, nil
	}
	o, err := m.readPorts(ctx, observed{Summary: nb})
	if err != nil {
		return false, err
	}
	nodes, _, err := m.nodeAddresses(ctx, o, slices.Concat(request.Nodes, request.Drain.Departing))
	if err != nil {
		return false, err
	}
	excluded := map[string]bool{}
	for name := range request.Excluded {
		excluded[backend.Label(name)] = true
	}
	var others []netip.Addr
	for _, p := range o.ports {
		for _, b := range p.members {
			if t := b.target.Value(); !nodes[t.addr] && !excluded[t.label] || !inNodePortRange(b.port) {
				others = append(others, t.addr)
			}
		}
	}
	found := &finding{m.whoHas(ctx, o, others) != toNothing, time.Now()}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	slot.Store(found)
	return found.holds, nil
}
