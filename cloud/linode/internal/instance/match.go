package instance

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/internal/address"
)

// A Linode's extra ranges cost a call of their own, so they are kept this many times as long as the list.
const extraRangesTTLs = 20

// use is whether and how a Linode may use an address.
type use int

const (
	unused use = iota
	// shared is for an address that other machines may have too: a shared IP, or one in a VPC.
	shared
	exclusive
)

// extraRange belongs to a Linode without being listed on it.
type extraRange struct {
	netip.Prefix
	use use
}

func extraRanges(all *linodego.InstanceIPAddressResponse) (ranges []extraRange) {
	add := func(text *string, use use) {
		if text == nil {
			return
		}
		if prefix, err := address.ParseRange(*text); err == nil {
			ranges = append(ranges, extraRange{prefix, use})
		}
	}
	for _, ip := range slices.Concat(all.IPv4.Public, all.IPv4.Private, all.IPv4.Reserved) {
		add(&ip.Address, exclusive)
	}
	for _, ip := range all.IPv4.Shared {
		add(&ip.Address, shared)
	}
	inVPC := all.IPv4.VPC
	if all.IPv6 != nil {
		inVPC = slices.Concat(inVPC, all.IPv6.VPC)
		for _, routed := range all.IPv6.Global {
			use := shared
			if all.IPv6.SLAAC != nil && routed.RouteTarget == all.IPv6.SLAAC.Address {
				use = exclusive
			}
			if first, err := netip.ParseAddr(routed.Range); err == nil {
				ranges = append(ranges, extraRange{netip.PrefixFrom(first, routed.Prefix), use})
			}
		}
	}
	for _, row := range inVPC {
		add(row.NAT1To1, exclusive)
		add(row.Address, shared)
		add(row.AddressRange, shared)
		add(row.IPv6Range, shared)
	}
	return ranges
}

// useOf says how an address that a Node reports belongs to a Linode. It makes a call only
// for one that the list does not show, and says "none" only from a read that is newer than the report.
func (c *Catalog) useOf(ctx context.Context, node *v1.Node, linode *Linode, addr netip.Addr) (best use, err error) {
	if slices.Contains(linode.Addresses(), addr) {
		return exclusive, nil
	}
	ranges, err := c.ranges.Use(linode.ID, func() *cloudapi.Shared[[]extraRange] {
		return cloudapi.NewShared(c.client.Token, func(ctx context.Context) ([]extraRange, error) {
			all, err := c.client.LinodeAddresses(ctx, linode.ID)
			if err != nil {
				return nil, err
			}
			return extraRanges(all), nil
		})
	}).Since(ctx, c.reportedAt(node))
	if err != nil {
		return unused, cloudapi.Explain(err, "Whether the address %s of Node %s belongs to Linode %d cannot be read", addr, node.Name, linode.ID)
	}
	for _, extra := range ranges {
		if extra.Contains(addr) {
			best = max(best, extra.use)
		}
	}
	return best, nil
}

// hasUnlisted reports whether an address that the list does not show is the Linode's: shared, routed, or on a VLAN.
func (c *Catalog) hasUnlisted(ctx context.Context, node *v1.Node, linode *Linode, addr netip.Addr) (bool, error) {
	if found, err := c.useOf(ctx, node, linode, addr); found != unused || err != nil {
		return found != unused, err
	}
	onVLANs, err := c.vlanAddresses(ctx, node, linode)
	return slices.Contains(onVLANs, addr), err
}

// reportedAt is how new a read must be to say that a Linode lacks one of the addresses that a Node reports.
func (c *Catalog) reportedAt(node *v1.Node) time.Time {
	type report struct {
		node      types.UID
		addresses string
	}
	moment := c.misses.First(report{node.UID, fmt.Sprint(address.OfNode(node))})
	if oldest := time.Now().Add(-extraRangesTTLs * c.ttl); moment.Before(oldest) {
		return oldest
	}
	return moment
}

// HasPublicAddresses reports whether every public address that the Node reports is known to belong to the Linode.
func (c *Catalog) HasPublicAddresses(ctx context.Context, node *v1.Node, linode *Linode) bool {
	return !slices.ContainsFunc(address.OfNode(node), func(addr netip.Addr) bool {
		if !address.IsPublic(addr) {
			return false
		}
		found, _ := c.useOf(ctx, node, linode, addr)
		return found == unused
	})
}

// MatchByAddress returns the one Linode that a public address of the Node identifies, or nil. The candidates are those
// that have its name or list one of its addresses. An address that several may use counts only together with a private one.
func (c *Catalog) MatchByAddress(ctx context.Context, listing *Listing, node *v1.Node) (*Linode, error) {
	var candidates, byPrivateIP []*Linode
	var public []netip.Addr
	for _, addr := range address.OfNode(node) {
		if candidates = append(candidates, listing.Owners(addr)...); address.IsPublic(addr) {
			public = append(public, addr)
		} else {
			byPrivateIP = append(byPrivateIP, listing.Owners(addr)...)
		}
	}
	if named := listing.named(node); named != nil {
		candidates = append(candidates, named)
	}
	slices.SortFunc(candidates, func(a, b *Linode) int { return a.ID - b.ID })
	candidates = slices.Compact(candidates)
	for _, addr := range public {
		var users []*Linode
		var last use
		for _, linode := range candidates {
			found, err := c.useOf(ctx, node, linode, addr)
			if err != nil {
				return nil, err
			}
			if found != unused {
				users, last = append(users, linode), found
			}
		}
		if len(users) > 1 || last != exclusive {
			users = slices.DeleteFunc(users, func(linode *Linode) bool { return !slices.Contains(byPrivateIP, linode) })
		}
		if len(users) == 1 {
			return users[0], nil
		}
	}
	return nil, nil
}
