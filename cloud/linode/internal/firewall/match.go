package firewall

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/portspan"
)

// Match is whether a rule applies to some traffic.
type Match byte

// Maybe is for a rule that cannot be read whole. It must not be trusted to keep anyone out, nor to let anyone in.
const (
	No Match = iota
	Maybe
	Yes
)

// Matches says whether a rule applies to a port, from whatever source.
func Matches(rule linodego.FirewallRuleInbound, protocol linodego.NetworkProtocol, port int) Match {
	if rule.RuleSet != 0 {
		return Maybe
	}
	return min(matchesProtocol(rule, protocol), matchesPort(rule, port))
}

func matchesProtocol(rule linodego.FirewallRuleInbound, protocol linodego.NetworkProtocol) Match {
	named := keyword(rule.Protocol)
	if named == protocol || named == linodego.AllNetworkProtocols {
		return Yes
	}
	if _, err := strconv.ParseUint(string(named), 10, 8); err == nil || IsKeyword(named) {
		return No
	}
	// Linode has added to the names before.
	return Maybe
}

func matchesPort(rule linodego.FirewallRuleInbound, port int) Match {
	switch spans, complete := portspan.ParseList(strings.Split(rule.Ports, ",")); {
	case strings.TrimSpace(rule.Ports) == "", spans.Has(port):
		return Yes
	case complete:
		return No
	}
	return Maybe
}

// IsKeyword reports whether a protocol is one of the four that every region takes.
func IsKeyword(protocol linodego.NetworkProtocol) bool {
	return slices.Contains([]linodego.NetworkProtocol{linodego.TCP, linodego.UDP, linodego.ICMP, linodego.IPENCAP}, protocol)
}

// keyword gives TCP and UDP one spelling, since a rule may name them by number.
func keyword(protocol linodego.NetworkProtocol) linodego.NetworkProtocol {
	switch protocol {
	case "6":
		return linodego.TCP
	case "17":
		return linodego.UDP
	}
	return protocol
}

// Sources returns a rule's ranges. Opaque names a rule set or a prefix list in it, whose content the firewall does not show.
func Sources(rule linodego.FirewallRuleInbound) (ranges []netip.Prefix, opaque string) {
	if rule.RuleSet != 0 {
		return nil, "a rule set"
	}
	for _, source := range slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6) {
		if prefix, err := address.ParseRange(source); err == nil {
			ranges = append(ranges, prefix)
		} else {
			opaque = source
		}
	}
	return ranges, opaque
}
