// Package access holds what every provider needs to keep one rule: a port is reachable only by the clients that its
// Service allows, and is not served where that cannot be enforced.
package access

import (
	"net/netip"
	"slices"
	"sort"

	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Clients is a set of source addresses. The zero value is nobody.
type Clients struct {
	// ranges are merged, and so in order and disjoint.
	ranges []netip.Prefix
}

func allIPv4() netip.Prefix { return netip.PrefixFrom(netip.IPv4Unspecified(), 0) }
func allIPv6() netip.Prefix { return netip.PrefixFrom(netip.IPv6Unspecified(), 0) }

// Everyone is every address of both families.
func Everyone() Clients { return Clients{[]netip.Prefix{allIPv4(), allIPv6()}} }

// Only is the addresses in these ranges.
func Only(ranges ...netip.Prefix) Clients { return Clients{address.Merge(ranges)} }

// Ranges returns the fewest ranges that hold the set, in order. They must not be modified.
func (c Clients) Ranges() []netip.Prefix { return c.ranges }

// IsNobody reports whether the set is empty.
func (c Clients) IsNobody() bool { return len(c.ranges) == 0 }

// Restricted reports whether the set is meant to keep anyone out. 0.0.0.0/0 with no IPv6 range is
// not: people write that to mean everyone. Beside an IPv6 range, it speaks for its own family alone.
func (c Clients) Restricted() bool {
	return !slices.Equal(c.ranges, Everyone().ranges) && !slices.Equal(c.ranges, []netip.Prefix{allIPv4()})
}

// Within reports whether each of the clients is among the others.
func (c Clients) Within(others Clients) bool { return c.Without(others).IsNobody() }

// Union returns the clients that are in either set.
func (c Clients) Union(others Clients) Clients {
	return Only(slices.Concat(c.ranges, others.ranges)...)
}

// Intersect returns the clients that are in both sets.
func (c Clients) Intersect(others Clients) Clients {
	var both []netip.Prefix
	for _, own := range c.ranges {
		for _, other := range overlapping(others.ranges, own) {
			if address.Within(own, other) {
				other = own
			}
			both = append(both, other)
		}
	}
	return Only(both...)
}

// Without returns the clients that are not among the others.
func (c Clients) Without(others Clients) Clients {
	var left []netip.Prefix
	for _, own := range c.ranges {
		left = appendWithout(left, own, others.ranges)
	}
	return Clients{left}
}

// appendWithout halves a range until each part is wholly inside or wholly outside the holes.
func appendWithout(left []netip.Prefix, whole netip.Prefix, holes []netip.Prefix) []netip.Prefix {
	holes = overlapping(holes, whole)
	switch {
	case len(holes) == 0:
		return append(left, whole)
	case address.Within(whole, holes[0]):
		return left
	}
	lower := netip.PrefixFrom(whole.Addr(), whole.Bits()+1)
	upper := netip.PrefixFrom(address.Last(lower).Next(), whole.Bits()+1)
	return appendWithout(appendWithout(left, lower, holes), upper, holes)
}

// overlapping returns those of some merged ranges that share an address with another.
func overlapping(merged []netip.Prefix, with netip.Prefix) []netip.Prefix {
	last := address.Last(with)
	end := sort.Search(len(merged), func(i int) bool { return last.Less(merged[i].Addr()) })
	start := sort.Search(end, func(i int) bool { return !merged[i].Addr().Less(with.Addr()) })
	if start > 0 && merged[start-1].Overlaps(with) {
		start--
	}
	return merged[start:end]
}

// String names the set in a few words, such as "anyone" or "anyone but 192.0.2.0/24".
func (c Clients) String() string {
	if c.IsNobody() {
		return "nobody"
	}
	switch others := Everyone().Without(c); {
	case others.IsNobody():
		return "anyone"
	case len(others.ranges) < len(c.ranges):
		return "anyone but " + list(others.ranges)
	}
	return list(c.ranges)
}

func list(ranges []netip.Prefix) string {
	texts := make([]string, len(ranges))
	for i, prefix := range ranges {
		texts[i] = prefix.String()
	}
	return words.Some(texts)
}

// Widening words, for cloud.Change.Widens, who gains access to a port. It returns "" if nobody does.
func Widening(port string, before, after Clients) string {
	switch gained := after.Without(before); {
	case gained.IsNobody():
		return ""
	case Everyone().Within(after):
		return port + " opens to anyone"
	default:
		return port + " opens to " + gained.String()
	}
}
