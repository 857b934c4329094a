package firewall

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/mooring-ccm/mooring/internal/words"
)

// Describe says in a few lines whom an attached firewall, or none, lets in.
func Describe(f *Firewall) []string {
	const mostShown = 4
	if f == nil {
		return []string{"none, so anyone may connect"}
	}
	if !f.enabled() {
		return []string{fmt.Sprintf("%d (%s) is %s, so anyone may connect", f.ID, f.Label, f.Status)}
	}
	lines := []string{fmt.Sprintf("%d (%s), %s by default", f.ID, f.Label, f.Rules.InboundPolicy)}
	for i, rule := range f.Rules.Inbound {
		if i == mostShown {
			return append(lines, fmt.Sprintf("and %d more rules", len(f.Rules.Inbound)-i))
		}
		if rule.RuleSet != 0 {
			lines = append(lines, fmt.Sprint("rule set ", rule.RuleSet))
		} else {
			lines = append(lines, fmt.Sprintf("%s %s %s from %s", rule.Action, rule.Protocol, cmp.Or(rule.Ports, "on any port"),
				words.Some(slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6))))
		}
	}
	return lines
}

// shutsOut says whom the access that is asked for refuses, and the attached firewall, or none, does not. It errs towards naming someone.
func (a Access) shutsOut(attached *Firewall) string {
	switch {
	case a.ID != 0 && (attached == nil || attached.ID != a.ID):
		return fmt.Sprintf("clients that firewall %d does not let in are shut out", a.ID)
	case a.ID != 0 || a.ACL == nil:
		return ""
	}
	before := &ACL{Deny: true}
	if attached.InForce() {
		before = attached.ACL()
	}
	var shut []string
	switch {
	case before.Deny && !a.ACL.Deny:
		if len(uncovered([]netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0)}, a.ACL.Sources)) > 0 {
			return "clients outside the source ranges are shut out"
		}
	case before.Deny:
		shut = uncovered(a.ACL.Sources, before.Sources)
	case a.ACL.Deny:
		shut = uncovered(a.ACL.Sources, nil)
	default:
		shut = uncovered(before.Sources, a.ACL.Sources)
	}
	if len(shut) == 0 {
		return ""
	}
	return "clients in " + words.Some(words.Split(shut...)) + " may be shut out"
}

// uncovered returns those of the ranges that lie in none of the others.
func uncovered(ranges, others []netip.Prefix) (left []string) {
	known := map[netip.Prefix]bool{}
	for _, other := range others {
		known[other.Masked()] = true
	}
	for _, prefix := range ranges {
		bits := prefix.Bits()
		for bits >= 0 && !known[netip.PrefixFrom(prefix.Addr(), bits).Masked()] {
			bits--
		}
		if bits < 0 {
			left = append(left, prefix.String())
		}
	}
	return left
}
