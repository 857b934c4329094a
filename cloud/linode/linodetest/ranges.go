package linodetest

import (
	"net"
	"net/netip"
	"slices"
)

// taken lists the IPv4 space of a subnet that is in use, apart from the ranges routed to one interface.
func (a *Account) taken(subnet *Subnet, exceptInterface int) []netip.Prefix {
	whole := subnet.prefix()
	// The first two and the last two addresses are reserved.
	taken := []netip.Prefix{netip.PrefixFrom(whole.Addr(), 31), netip.PrefixFrom(lastAddress(whole), 31).Masked()}
	for _, l := range a.linodes {
		if l.VPC == nil || l.VPC.SubnetID != subnet.ID {
			continue
		}
		taken = append(taken, netip.PrefixFrom(netip.MustParseAddr(l.VPC.IPv4), 32))
		if l.VPC.ID != exceptInterface {
			taken = append(taken, each(l.VPC.Ranges, netip.MustParsePrefix)...)
		}
	}
	for _, nb := range a.nodeBalancers {
		for _, attached := range nb.VPCs {
			if attached.SubnetID == subnet.ID {
				taken = append(taken, netip.MustParsePrefix(attached.IPv4Range))
			}
		}
	}
	return taken
}

// freeRange checks that text is a range inside subnet that overlaps nothing taken.
func (v checker) freeRange(field, text string, subnet netip.Prefix, taken []netip.Prefix) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	ok := v.require(err == nil && prefix == prefix.Masked(), field, "Must be a valid range in CIDR format") &&
		v.require(prefix.Bits() >= subnet.Bits() && subnet.Contains(prefix.Addr()), field, "The range is not within the subnet") &&
		v.require(!slices.ContainsFunc(taken, prefix.Overlaps), field, "The range overlaps addresses that are reserved or in use")
	return prefix, ok
}

// firstFree finds the lowest block of the given length in within that overlaps nothing taken.
func firstFree(within netip.Prefix, bits int, taken []netip.Prefix) (netip.Prefix, bool) {
	taken = slices.SortedFunc(slices.Values(taken), func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	candidate := netip.PrefixFrom(within.Addr(), bits)
	for _, used := range taken {
		if !used.Overlaps(candidate) {
			continue
		}
		// Of two prefixes that overlap, the shorter holds the other.
		wider := netip.PrefixFrom(used.Addr(), min(used.Bits(), bits))
		candidate = netip.PrefixFrom(lastAddress(wider).Next(), bits)
	}
	return candidate, bits >= within.Bits() && within.Contains(candidate.Addr())
}

func lastAddress(prefix netip.Prefix) netip.Addr {
	bytes := prefix.Addr().AsSlice()
	for i, mask := range net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen()) {
		bytes[i] |= ^mask
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last
}

func subnetMask(address netip.Addr, bits int) string {
	return net.IP(net.CIDRMask(bits, address.BitLen())).String()
}

// rangeObjects writes ranges as the API lists them, leaving out empty ones.
func rangeObjects(ranges ...string) []object {
	list := []object{}
	for _, r := range ranges {
		if r != "" {
			list = append(list, object{"range": r})
		}
	}
	return list
}
