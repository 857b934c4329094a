package vpc

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/internal/times"
)

// Row is one address or routed range of a VPC.
type Row struct {
	// Addr is set for an address, and Range for a routed range. An IPv6 row has both: its /64 and an address in it.
	Addr  netip.Addr
	Range netip.Prefix
	// LinodeID is 0 where something other than a Linode has it.
	LinodeID, SubnetID, InterfaceID int
	// ConfigID is 0 on a Linode interface.
	ConfigID int
	// Active is false in a configuration profile that is not booted.
	Active bool
	Public bool
}

// Rows is a VPC's list of one family, in the order of its addresses. Callers must not modify it.
type Rows struct {
	All      []Row
	byLinode map[int][]Row
}

// Of returns a Linode's addresses in a subnet. Those of a profile that is not booted count only if it has no others.
func (r *Rows) Of(linode, subnet int) []Row {
	var active, inactive []Row
	for _, row := range r.byLinode[linode] {
		switch {
		case row.SubnetID != subnet || !row.Addr.IsValid():
		case row.Active:
			active = append(active, row)
		default:
			inactive = append(inactive, row)
		}
	}
	if len(active) == 0 {
		return inactive
	}
	return active
}

// Routed returns the ranges routed to Linodes in a subnet, less those of a profile that another has replaced.
func (r *Rows) Routed(subnet int) []Row {
	var routed []Row
	for _, row := range r.All {
		if row.LinodeID == 0 || row.SubnetID != subnet || !row.Range.IsValid() {
			continue
		}
		if row.Active || !slices.ContainsFunc(r.Of(row.LinodeID, subnet), func(other Row) bool { return other.Active }) {
			routed = append(routed, row)
		}
	}
	return routed
}

type rowsKey struct {
	vpc  int
	ipv6 bool
}

type rowsByVPC struct {
	client *api.Client
	mu     sync.Mutex
	shared map[rowsKey]*cloudapi.Shared[*Rows]
	misses *cloudapi.Misses
}

func newRowsByVPC(client *api.Client) *rowsByVPC {
	return &rowsByVPC{client: client, shared: map[rowsKey]*cloudapi.Shared[*Rows]{}, misses: cloudapi.NewMisses()}
}

func (r *rowsByVPC) get(key rowsKey) *cloudapi.Shared[*Rows] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shared[key] == nil {
		list := r.client.VPCAddresses
		if key.ipv6 {
			list = r.client.VPCIPv6Addresses
		}
		r.shared[key] = cloudapi.NewShared(r.client.Token, func(ctx context.Context) (*Rows, error) {
			raw, err := list(ctx, key.vpc)
			return rowsFrom(raw), err
		})
	}
	return r.shared[key]
}

func rowsFrom(raw []linodego.VPCIP) *Rows {
	rows := &Rows{byLinode: map[int][]Row{}}
	for _, item := range raw {
		row := Row{
			LinodeID: item.LinodeID, SubnetID: item.SubnetID, InterfaceID: item.InterfaceID, ConfigID: item.ConfigID,
			Active: item.Active, Public: item.IPv6IsPublic != nil && *item.IPv6IsPublic,
		}
		switch {
		case item.IPv6Range != nil:
			row.Range, _ = netip.ParsePrefix(*item.IPv6Range)
			if len(item.IPv6Addresses) > 0 {
				row.Addr, _ = netip.ParseAddr(item.IPv6Addresses[0].SLAACAddress)
			}
		case item.AddressRange != nil:
			row.Range, _ = netip.ParsePrefix(*item.AddressRange)
		case item.Address != nil:
			row.Addr, _ = netip.ParseAddr(*item.Address)
		}
		rows.All = append(rows.All, row)
	}
	slices.SortStableFunc(rows.All, func(a, b Row) int { return a.Addr.Compare(b.Addr) })
	for _, row := range rows.All {
		rows.byLinode[row.LinodeID] = append(rows.byLinode[row.LinodeID], row)
	}
	return rows
}

// ipv4Rows returns a VPC's IPv4 list, from a read that began at or after a moment.
func (n *Network) ipv4Rows(ctx context.Context, vpc int, moment time.Time) (*Rows, error) {
	return n.rows.get(rowsKey{vpc: vpc}).Since(ctx, moment)
}

// IPv4Of returns a Linode's IPv4 addresses in a subnet.
func (n *Network) IPv4Of(ctx context.Context, linode int, subnet Subnet) ([]Row, error) {
	return n.rowsOf(ctx, rowsKey{vpc: subnet.VPCID}, linode, subnet.ID)
}

// rowsOf says "none" only from a list that is newer than our knowledge of the Linode.
func (n *Network) rowsOf(ctx context.Context, key rowsKey, linode, subnet int) ([]Row, error) {
	shared := n.rows.get(key)
	rows, err := shared.Get(ctx, n.ttl)
	if err == nil && len(rows.byLinode[linode]) == 0 {
		rows, err = shared.Since(ctx, n.rows.misses.First(linode))
	}
	if err != nil {
		return nil, err
	}
	return rows.Of(linode, subnet), nil
}

// Addresses are a Linode's addresses in the cluster's subnets, in a stable order.
type Addresses struct {
	IPv4, IPv6 []Row
	subnets    []Subnet
}

// Covers reports whether an address lies in one of the cluster's subnets.
func (a Addresses) Covers(addr netip.Addr) bool {
	return slices.ContainsFunc(a.subnets, func(subnet Subnet) bool { return subnet.Range.Contains(addr) })
}

// AddressesOf returns all of a Linode's addresses or an error, never some of them.
func (n *Network) AddressesOf(ctx context.Context, linode int) (Addresses, error) {
	subnets, err := n.Cluster(ctx)
	if err != nil {
		return Addresses{}, err
	}
	addresses := Addresses{subnets: subnets}
	for _, subnet := range subnets {
		ipv4, err := n.IPv4Of(ctx, linode, subnet)
		if err != nil {
			return Addresses{}, err
		}
		addresses.IPv4 = append(addresses.IPv4, ipv4...)
		// The IPv6 list may fail where IPv6 is not offered, so it is asked for only where there is some.
		if len(subnet.IPv6) > 0 && len(ipv4) > 0 {
			ipv6, err := n.rowsOf(ctx, rowsKey{vpc: subnet.VPCID, ipv6: true}, linode, subnet.ID)
			if err != nil {
				return Addresses{}, err
			}
			addresses.IPv6 = append(addresses.IPv6, ipv6...)
		}
	}
	return addresses, nil
}

// OwnerOf returns the ID of the Linode that has an address in a subnet, or 0 if none is seen.
func (n *Network) OwnerOf(ctx context.Context, addr netip.Addr, subnet Subnet) int {
	rows, err := n.ipv4Rows(ctx, subnet.VPCID, time.Now().Add(-n.ttl))
	if err != nil {
		return 0
	}
	i, found := slices.BinarySearchFunc(rows.All, addr, func(row Row, addr netip.Addr) int { return row.Addr.Compare(addr) })
	if !found {
		return 0
	}
	return rows.All[i].LinodeID
}

// OwnersOf returns the IDs of the Linodes that have any of these IPv4 addresses in a subnet.
// Its list is newer than the first such question, so that it lacks no new Linode.
func (n *Network) OwnersOf(ctx context.Context, addresses []netip.Addr, subnet Subnet) (ids []int, err error) {
	asked := n.rows.misses.First(fmt.Sprint(subnet.ID, addresses))
	rows, err := n.ipv4Rows(ctx, subnet.VPCID, times.Latest(asked, time.Now().Add(-n.ttl)))
	if err != nil {
		return nil, err
	}
	for _, row := range rows.All {
		if row.LinodeID != 0 && slices.Contains(addresses, row.Addr) {
			ids = append(ids, row.LinodeID)
		}
	}
	return ids, nil
}
