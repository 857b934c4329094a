package firewall

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Clients returns whom the list admits. No list admits everyone.
func (a *ACL) Clients() access.Clients {
	switch {
	case a == nil:
		return access.Everyone()
	case a.Deny:
		return access.Everyone().Without(access.Only(a.Sources...))
	}
	return access.Only(a.Sources...)
}

// Restricts reports whether there is a list, and it is meant to keep anyone out.
func (a *ACL) Restricts() bool {
	switch {
	case a == nil:
		return false
	case a.Deny:
		return len(a.Sources) > 0
	}
	return access.Only(a.Sources...).Restricted()
}

// ACL returns the list from which a managed firewall's rules were made.
func (f *Firewall) ACL() *ACL {
	deny := f.Rules.InboundPolicy != drop
	var sources []netip.Prefix
	for _, rule := range f.Rules.Inbound {
		if (rule.Action == drop) == deny {
			ranges, _ := sourcesOf(rule)
			sources = append(sources, ranges...)
		}
	}
	return NewACL(deny, sources)
}

// Admission is whom a firewall lets in to one port.
type Admission struct {
	// Clients errs towards more, where a rule names a rule set or a prefix list.
	access.Clients
	// Open is set only where the firewall is in force, and is certain to admit everyone.
	Open bool
}

// Admissions returns a function that says whom the firewall, or none, admits to a port.
// Ports that the same rules cover cost one evaluation.
func (f *Firewall) Admissions() func(access.Port) Admission {
	if !f.InForce() {
		return func(access.Port) Admission { return Admission{Clients: access.Everyone()} }
	}
	known := map[string]Admission{}
	return func(port access.Port) Admission {
		var rules []linodego.FirewallRuleInbound
		var indexes []byte
		for i, rule := range f.Rules.Inbound {
			if covers(rule, port) {
				rules, indexes = append(rules, rule), append(indexes, byte(i))
			}
		}
		if _, seen := known[string(indexes)]; !seen {
			known[string(indexes)] = evaluate(rules, f.Rules.InboundPolicy)
		}
		return known[string(indexes)]
	}
}

// InForce reports whether there is a firewall, and it filters.
func (f *Firewall) InForce() bool { return f != nil && f.enabled() }

// evaluate goes through the rules from the last, since the first that matches wins.
func evaluate(rules []linodego.FirewallRuleInbound, policy string) Admission {
	admitted, certain := access.Everyone(), true
	if policy == drop {
		admitted = access.Only()
	}
	for _, rule := range slices.Backward(rules) {
		ranges, complete := sourcesOf(rule)
		switch certain = certain && complete; {
		case rule.Action == drop:
			admitted = admitted.Without(access.Only(ranges...))
		case complete:
			admitted = admitted.Union(access.Only(ranges...))
		default:
			admitted = access.Everyone()
		}
	}
	return Admission{Clients: admitted, Open: certain && !admitted.Restricted()}
}

// sourcesOf returns a rule's ranges, and whether it has no source of another kind.
func sourcesOf(rule linodego.FirewallRuleInbound) (ranges []netip.Prefix, complete bool) {
	complete = rule.RuleSet == 0
	for _, source := range slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6) {
		if prefix, err := address.ParseRange(source); err == nil {
			ranges = append(ranges, prefix)
		} else {
			complete = false
		}
	}
	return ranges, complete
}

// covers reports whether a rule may apply to a port.
func covers(rule linodego.FirewallRuleInbound, port access.Port) bool {
	names := []linodego.NetworkProtocol{"ALL", linodego.TCP, "6"}
	if port.UDP {
		names = []linodego.NetworkProtocol{"ALL", linodego.UDP, "17"}
	}
	switch {
	case rule.RuleSet != 0:
		return true
	case !slices.Contains(names, rule.Protocol):
		return false
	case strings.TrimSpace(rule.Ports) == "":
		return true
	}
	for piece := range strings.SplitSeq(rule.Ports, ",") {
		first, last, ok := parsePortSpan(piece)
		if ok && first <= port.Number && port.Number <= last || !ok && rule.Action != drop {
			return true
		}
	}
	return false
}

// parsePortSpan reads "80" or "80-90".
func parsePortSpan(piece string) (first, last int, ok bool) {
	from, to, isRange := strings.Cut(piece, "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	high, highErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	return int(low), int(high), lowErr == nil && highErr == nil
}
