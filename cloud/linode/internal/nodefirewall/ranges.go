package nodefirewall

import (
	"net/netip"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/portspan"
)

// nodeBalancerRange is where the NodeBalancers of all customers connect from to private IPv4 backends.
func nodeBalancerRange() netip.Prefix { return netip.MustParsePrefix("192.168.255.0/24") }

func anywhere() []netip.Prefix { return prefixes("0.0.0.0/0", "::/0") }

// prefixes leaves out what is no address or range.
func prefixes(texts ...string) (ranges []netip.Prefix) {
	for _, text := range texts {
		if prefix, err := address.ParseRange(text); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// hosts returns a range of one for each address.
func hosts(addresses []netip.Addr) (ranges []netip.Prefix) {
	for _, addr := range addresses {
		ranges = append(ranges, netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
	}
	return ranges
}

func onlyIPv4(ranges []netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(ranges), func(prefix netip.Prefix) bool { return prefix.Addr().Is6() })
}

// within reports whether one of the ranges holds the whole of inner.
func within(inner netip.Prefix, ranges []netip.Prefix) bool {
	return slices.ContainsFunc(ranges, func(outer netip.Prefix) bool { return address.Within(inner, outer) })
}

// spansOf reads the ports of one of the operator's rules, which the flags have checked.
func spansOf(rule cloud.FirewallRule) portspan.List {
	spans, _ := portspan.ParseList(rule.Ports)
	return spans
}
