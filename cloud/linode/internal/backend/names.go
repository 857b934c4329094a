package backend

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/compat"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Namer returns a function that says which of a request's Nodes a backend is. It gives "" for none, and several
// only where nothing but the label tells, and long names were cut to the same one.
func (v Validator) Namer(request cloud.Request) func(ctx context.Context, addr netip.Addr, label string) []string {
	byAddress, byLinode, names := map[netip.Addr]string{}, map[int]string{}, slices.Collect(maps.Keys(request.Excluded))
	// A candidate comes later, and so wins an address that a deleted Node had too.
	for _, node := range slices.Concat(request.Drain.Departing, request.Nodes) {
		public, _, _ := strings.Cut(node.Annotations[instance.PublicIPv6Annotation], "/")
		ipv6, _ := netip.ParseAddr(strings.TrimSpace(public))
		for _, addr := range append(address.OfNode(node), instance.AnnotatedIP(node), ipv6) {
			byAddress[addr] = node.Name
		}
		if id, err := instance.IDOf(node); err == nil {
			byLinode[id] = node.Name
		}
		names = append(names, node.Name)
	}
	delete(byAddress, netip.Addr{})
	return func(ctx context.Context, addr netip.Addr, label string) []string {
		if name := byAddress[addr]; name != "" {
			return []string{name}
		}
		if listing, err := v.Catalog.Listing(ctx); err == nil {
			for _, owner := range listing.Owners(addr) {
				if name := byLinode[owner.ID]; name != "" {
					return []string{name}
				}
				for _, other := range owner.Addresses() {
					if name := byAddress[other]; name != "" && address.IsPublic(other) {
						return []string{name}
					}
				}
			}
		}
		labelled := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return compat.BackendLabel(name) != label })
		if len(labelled) == 0 {
			return []string{""}
		}
		return slices.Compact(slices.Sorted(slices.Values(labelled)))
	}
}
