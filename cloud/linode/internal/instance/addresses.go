package instance

import (
	"context"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/internal/address"
)

// addresses lists the host name, then IPv4 and IPv6, each with the VPC's first, then what else is still true of the
// reported addresses. It returns an error, never a shorter list, which would strip the Node of addresses.
func (i Instances) addresses(ctx context.Context, node *v1.Node, linode *Linode, reported []netip.Addr) ([]v1.NodeAddress, error) {
	inVPC, err := i.Network.AddressesOf(ctx, linode.ID)
	if err != nil {
		return nil, cloudapi.Explain(err, "The VPC addresses of Node %s cannot be read", node.Name)
	}
	list := []v1.NodeAddress{{Type: v1.NodeHostName, Address: linode.Label}}
	var seen []netip.Addr
	add := func(addr netip.Addr, external bool) {
		kind := v1.NodeInternalIP
		if external {
			kind = v1.NodeExternalIP
		}
		if addr.IsValid() && !slices.Contains(seen, addr) {
			seen, list = append(seen, addr), append(list, v1.NodeAddress{Type: kind, Address: addr.String()})
		}
	}
	for _, entry := range inVPC.IPv4 {
		add(entry.Addr, false)
	}
	for _, addr := range linode.IPv4 {
		add(addr, !addr.IsPrivate() || i.ExternalSubnet.Contains(addr))
	}
	for _, entry := range inVPC.IPv6 {
		add(entry.Addr, entry.Public)
	}
	add(linode.IPv6, true)
	for _, addr := range reported {
		if slices.Contains(seen, addr) {
			continue
		}
		external := reportedType(node, addr) == v1.NodeExternalIP
		// An overlay or VLAN address may be set only inside the Linode, so the API's silence is no ground to drop it.
		keep := !external
		if address.IsPublic(addr) || PrivateRange().Contains(addr) || inVPC.Covers(addr) {
			found, err := i.Catalog.useOf(ctx, node, linode, addr)
			if err != nil {
				return nil, err
			}
			keep = found != unused
		}
		if keep {
			add(addr, external)
		}
	}
	return list, nil
}

// reportedType is the type that a Node gives to one of its addresses.
func reportedType(node *v1.Node, addr netip.Addr) v1.NodeAddressType {
	for _, entry := range node.Status.Addresses {
		if parsed, _ := netip.ParseAddr(entry.Address); parsed == addr && entry.Type == v1.NodeExternalIP {
			return v1.NodeExternalIP
		}
	}
	return v1.NodeInternalIP
}
