package nodefirewall

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
)

// filter is a firewall's inbound rules, read to find whom they admit besides trusted sources.
type filter struct {
	rules   []filterRule
	trusted access.Clients
}

type filterRule struct {
	accepts  bool
	protocol linodego.NetworkProtocol
	// ports is nil for all of them.
	ports   []string
	sources []netip.Prefix
	// opaque names the rule set or the prefix list that the rule uses, and whose content is not in the firewall.
	opaque string
}

func newFilter(rules linodego.FirewallRules, trusted []netip.Prefix) filter {
	f := filter{trusted: access.Only(trusted...)}
	for _, rule := range rules.Inbound {
		f.rules = append(f.rules, readRule(rule, trusted))
	}
	// The policy is a last rule that matches everything.
	f.rules = append(f.rules, filterRule{
		accepts: rules.InboundPolicy != drop, protocol: linodego.AllNetworkProtocols, sources: anywhere(),
	})
	return f
}

func readRule(rule linodego.FirewallRuleInbound, trusted []netip.Prefix) filterRule {
	if rule.RuleSet != 0 {
		return filterRule{accepts: true, protocol: linodego.AllNetworkProtocols, opaque: "a rule set"}
	}
	keywords := map[linodego.NetworkProtocol]linodego.NetworkProtocol{"6": linodego.TCP, "17": linodego.UDP}
	read := filterRule{accepts: rule.Action != drop, protocol: cmp.Or(keywords[rule.Protocol], rule.Protocol)}
	if rule.Ports != "" {
		read.ports = strings.Split(rule.Ports, ",")
	}
	for _, text := range slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6) {
		switch source := prefixes(text); {
		case len(source) == 0:
			read.opaque = text
		case !within(source[0], trusted):
			read.sources = append(read.sources, source[0])
		}
	}
	return read
}

func (r filterRule) matches(port cloud.NodePort) bool {
	sameProtocol := r.protocol == linodego.AllNetworkProtocols || r.protocol == ruleProtocol(port.Protocol)
	return sameProtocol && (r.ports == nil || hasPort(r.ports, port.Number))
}

// outsider names a source that reaches the port and is neither trusted nor harmless, or is "" if there is none.
func (f filter) outsider(port cloud.NodePort, harmless []netip.Prefix) string {
	settled := access.Only(harmless...)
	for _, rule := range f.rules {
		switch {
		case !rule.matches(port):
		case !rule.accepts:
			settled = settled.Union(access.Only(rule.sources...))
		case rule.opaque != "" && !access.Everyone().Within(settled):
			return "whatever " + rule.opaque + " holds"
		default:
			for _, source := range rule.sources {
				if !access.Only(source).Without(settled).Within(f.trusted) {
					return source.String()
				}
			}
		}
	}
	return ""
}
