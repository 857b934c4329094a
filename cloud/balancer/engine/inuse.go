package engine

import (
	"context"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mooring-ccm/mooring/cloud"
)

// inUse names the watched Nodes that some port may send new connections. It goes by the backends that the load
// balancer has, since a write may have failed, and a port never gives up its last backend.
func (c *call[Spec, State, Notes]) inUse(ctx context.Context, r *round[State]) []string {
	if len(c.request.Watched) == 0 {
		return nil
	}
	addresses, labels := sets.New[netip.Addr](), sets.New[string]()
	for _, port := range r.open {
		for b := range port.Backends {
			if b.State != cloud.Leaving {
				addresses.Insert(b.Addr)
				labels.Insert(b.Label)
			}
		}
	}
	names := []string{}
	if len(addresses) == 0 {
		return names
	}
	for _, node := range c.locate(ctx, c.known.state, c.request.Watched) {
		if addresses.Has(node.Addr) || labels.Has(node.Label) || slices.ContainsFunc(node.Reported, addresses.Has) {
			names = append(names, node.Node)
		}
	}
	return names
}
