package vpc

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// PeerRanges returns the ranges from which Nodes and NodeBalancers reach these Linodes inside a VPC: the cluster's
// subnets, any other that contains one of the Linodes, and the NodeBalancers' ranges in the rest of those VPCs.
func (n *Network) PeerRanges(ctx context.Context, since time.Time, linodes []int) ([]netip.Prefix, error) {
	all, err := n.subnets.Since(ctx, since)
	if err != nil {
		return nil, err
	}
	used, err := n.selected(all)
	if err != nil {
		return nil, err
	}
	used = append(used, containing(all, linodes)...)
	var ranges []netip.Prefix
	for _, subnet := range used {
		ranges = append(append(ranges, subnet.Range), subnet.IPv6...)
	}
	for _, subnet := range all {
		if slices.ContainsFunc(used, func(other Subnet) bool { return other.VPCID == subnet.VPCID }) {
			ranges = slices.AppendSeq(ranges, maps.Keys(subnet.NodeBalancers))
		}
	}
	return slices.DeleteFunc(ranges, func(prefix netip.Prefix) bool { return !prefix.IsValid() }), nil
}

// Containing returns the subnets that the token sees and in which one of the Linodes has an interface.
func (n *Network) Containing(ctx context.Context, linodes []int) ([]Subnet, error) {
	all, err := n.subnets.Get(ctx, n.ttl)
	return containing(all, linodes), err
}

// containing returns the subnets in which one of the Linodes has an interface.
func containing(subnets []Subnet, linodes []int) []Subnet {
	return slices.DeleteFunc(slices.Clone(subnets), func(subnet Subnet) bool {
		return !slices.ContainsFunc(linodes, func(id int) bool { return subnet.linodes[id] })
	})
}
