package nodefirewall

import (
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
)

// filter is a firewall's inbound rules, read to find whom they admit besides trusted sources.
type filter struct {
	rules   []filterRule
	trusted access.Clients
}

type filterRule struct {
	linodego.FirewallRuleInbound
	// sources are those that are not trusted.
	sources []netip.Prefix
	// opaque names the rule set or the prefix list that the rule uses, and whose content is not in the firewall.
	opaque string
}

func newFilter(rules linodego.FirewallRules, trusted []netip.Prefix) filter {
	f := filter{trusted: access.Only(trusted...)}
	// The policy is a last rule that matches everything.
	policy := linodego.FirewallRuleInbound{
		Action: rules.InboundPolicy, Protocol: linodego.AllNetworkProtocols, Addresses: firewall.ByFamily(anywhere()),
	}
	for _, rule := range append(slices.Clip(rules.Inbound), policy) {
		sources, opaque := firewall.Sources(rule)
		sources = slices.DeleteFunc(sources, func(source netip.Prefix) bool { return within(source, trusted) })
		f.rules = append(f.rules, filterRule{rule, sources, opaque})
	}
	return f
}

// outsider names a source that reaches the port and is neither trusted nor harmless, or is "" if there is none.
func (f filter) outsider(port cloud.NodePort, harmless []netip.Prefix) string {
	settled := access.Only(harmless...)
	for _, rule := range f.rules {
		switch match := firewall.Matches(rule.FirewallRuleInbound, ruleProtocol(port.Protocol), port.Number); {
		case match == firewall.No, match == firewall.Maybe && rule.Action == drop:
		case rule.Action == drop:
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
