package nodefirewall

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/mooring-ccm/mooring/internal/address"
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

// span reads "22" or "2379-2380". What it cannot read holds no port.
func span(piece string) (first, last int) {
	from, to, isRange := strings.Cut(piece, "-")
	if !isRange {
		to = from
	}
	first, _ = strconv.Atoi(strings.TrimSpace(from))
	last, _ = strconv.Atoi(strings.TrimSpace(to))
	return first, last
}

func hasPort(pieces []string, number int) bool {
	return slices.ContainsFunc(pieces, func(piece string) bool {
		first, last := span(piece)
		return first <= number && number <= last
	})
}

func portNumbers(pieces []string) (numbers []int) {
	for _, piece := range pieces {
		for number, last := span(piece); number <= last; number++ {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
