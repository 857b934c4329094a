// Package address reads IP addresses and ranges from Nodes and from users' text.
package address

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/mooring-ccm/mooring/internal/words"
)

// OfNode returns every address that a Node reports, its kubelet's --node-ip first.
func OfNode(node *v1.Node) []netip.Addr {
	addresses := Provided(node)
	for _, reported := range In(node.Status.Addresses) {
		if !slices.Contains(addresses, reported) {
			addresses = append(addresses, reported)
		}
	}
	return addresses
}

// Provided returns the kubelet's --node-ip addresses.
func Provided(node *v1.Node) []netip.Addr {
	var addresses []netip.Addr
	for _, text := range words.Split(node.Annotations[cloudproviderapi.AnnotationAlphaProvidedIPAddr]) {
		if parsed, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, parsed)
		}
	}
	return addresses
}

// In returns the internal and external IPs of a list of Node addresses.
func In(list []v1.NodeAddress) []netip.Addr {
	var addresses []netip.Addr
	for _, entry := range list {
		if entry.Type != v1.NodeInternalIP && entry.Type != v1.NodeExternalIP {
			continue
		}
		if parsed, err := netip.ParseAddr(entry.Address); err == nil {
			addresses = append(addresses, parsed)
		}
	}
	return addresses
}

// IsPublic reports whether an address names one machine on the whole Internet.
func IsPublic(addr netip.Addr) bool {
	// Carrier-grade NAT space, which overlay networks such as Tailscale also use.
	shared := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !shared.Contains(addr)
}

// ParseRange reads a CIDR, or a bare address as a range of one, in its normal form.
func ParseRange(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

// ParseRanges reads lists of ranges. The error, which starts with name, quotes the entries that cannot be read, and comes with the rest.
func ParseRanges(name string, lists []string) (ranges []netip.Prefix, err error) {
	var bad []string
	for _, entry := range words.Split(lists...) {
		switch prefix, err := ParseRange(entry); {
		case err != nil:
			bad = append(bad, strconv.Quote(words.Clip(entry, 80)))
		case lostMaskDigit(entry):
			bad = append(bad, fmt.Sprintf("%q, whose mask would admit all of %s", entry, prefix))
		default:
			ranges = append(ranges, prefix)
		}
	}
	if len(bad) > 0 {
		err = fmt.Errorf("%s has %s (allowed: IP addresses and CIDRs)", name, words.Some(bad))
	}
	return ranges, err
}

// lostMaskDigit reports whether a CIDR has host bits under a mask shorter than any network's, as 192.0.2.5/2 has for /32.
func lostMaskDigit(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	shortest := 8
	if prefix.Addr().Is6() {
		shortest = 16
	}
	return err == nil && prefix.Bits() < shortest && prefix != prefix.Masked()
}

// PodRanges returns a Node's pod ranges, which the API server has validated.
func PodRanges(node *v1.Node) []netip.Prefix {
	var ranges []netip.Prefix
	for _, text := range node.Spec.PodCIDRs {
		if prefix, err := ParseRange(text); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// Last returns the last address of a range.
func Last(prefix netip.Prefix) netip.Addr {
	bytes := prefix.Addr().AsSlice()
	for i, mask := range net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen()) {
		bytes[i] |= ^mask
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last
}

// Within reports whether one range lies wholly inside another.
func Within(inner, outer netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// Merge returns the fewest ranges that hold exactly the same addresses, in order.
func Merge(ranges []netip.Prefix) []netip.Prefix {
	var merged []netip.Prefix
	for _, next := range slices.SortedFunc(slices.Values(ranges), netip.Prefix.Compare) {
		if len(merged) > 0 && Within(next, merged[len(merged)-1]) {
			continue
		}
		// Two halves make their parent, which may be the second half of its own.
		for ; len(merged) > 0; merged = merged[:len(merged)-1] {
			last := merged[len(merged)-1]
			parent := netip.PrefixFrom(last.Addr(), last.Bits()-1).Masked()
			if last.Bits() != next.Bits() || !parent.Contains(next.Addr()) {
				break
			}
			next = parent
		}
		merged = append(merged, next)
	}
	return merged
}
