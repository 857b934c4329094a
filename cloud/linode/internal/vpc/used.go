package vpc

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Use is a part of a subnet that is not free.
type Use struct {
	Range netip.Prefix
	By    string
}

// Used lists what is not free in a subnet. With an error, it still lists what the subnet itself shows.
func (n *Network) Used(ctx context.Context, subnet Subnet) ([]Use, error) {
	rows, err := n.IPv4Rows(ctx, subnet.VPCID, time.Now().Add(-n.ttl))
	if err != nil {
		return subnet.Uses(nil), err
	}
	return subnet.Uses(rows.All), nil
}

// Uses lists the subnet's reserved addresses, its NodeBalancers' ranges, and those of the rows that are in it.
func (s Subnet) Uses(rows []Row) []Use {
	if !s.Range.Addr().Is4() {
		return nil
	}
	// The first two addresses and the last two.
	first := s.Range.Masked().Addr().As4()
	var last [4]byte
	binary.BigEndian.PutUint32(last[:], binary.BigEndian.Uint32(first[:])|^uint32(0)>>s.Range.Bits())
	uses := []Use{
		{netip.PrefixFrom(netip.AddrFrom4(first), 31), "the subnet's reserved addresses"},
		{netip.PrefixFrom(netip.AddrFrom4(last), 31).Masked(), "the subnet's reserved addresses"},
	}
	for _, prefix := range slices.SortedFunc(maps.Keys(s.NodeBalancers), netip.Prefix.Compare) {
		uses = append(uses, Use{prefix, fmt.Sprintf("the range of NodeBalancer %d", s.NodeBalancers[prefix])})
	}
	for _, row := range rows {
		use := Use{row.Range, "a range that is in use"}
		if row.Addr.IsValid() {
			use = Use{netip.PrefixFrom(row.Addr, row.Addr.BitLen()), "an address that is in use"}
		}
		if row.LinodeID != 0 {
			use.By = fmt.Sprintf("%s by Linode %d", use.By, row.LinodeID)
		}
		if row.SubnetID == s.ID {
			uses = append(uses, use)
		}
	}
	return uses
}
