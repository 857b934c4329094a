package nodefirewall

import (
	"cmp"
	"slices"
	"sort"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
)

// sctp has no keyword, so only core regions take a rule for it.
const sctp linodego.NetworkProtocol = "132"

// nodePortsRule names the rules that drop.
const nodePortsRule = "nodeports"

func ruleProtocol(protocol v1.Protocol) linodego.NetworkProtocol {
	if protocol == v1.ProtocolSCTP {
		return sctp
	}
	return linodego.NetworkProtocol(protocol)
}

// fittingGuardRules closes the nodePorts of as many Services as the API's limits allow, from the first on.
func fittingGuardRules(services []cloud.RecordedService, known peers, protocols []v1.Protocol) linodego.FirewallRules {
	if rules := guardRules(services, known, protocols); len(rules.Inbound) <= firewall.MostRules {
		return rules
	}
	fitting := sort.Search(len(services), func(last int) bool {
		return len(guardRules(services[:last+1], known, protocols).Inbound) > firewall.MostRules
	})
	return guardRules(services[:fitting], known, protocols)
}

// guardRules admits the peers once for each protocol, and then drops the nodePorts. The first rule that matches counts.
func guardRules(services []cloud.RecordedService, known peers, protocols []v1.Protocol) linodego.FirewallRules {
	// IPv6 stays open to a port whose NodeBalancer might otherwise be dropped.
	bothFamilies, ipv4 := map[v1.Protocol][]int{}, map[v1.Protocol][]int{}
	for _, service := range services {
		closed := bothFamilies
		if known.ipv6Unknown[service.UID] {
			closed = ipv4
		}
		for _, port := range cloud.NodePorts(service.Service) {
			closed[port.Protocol] = append(closed[port.Protocol], port.Number)
		}
	}
	list := ruleList{}
	for _, protocol := range protocols {
		if len(bothFamilies[protocol])+len(ipv4[protocol]) > 0 {
			list.add(accept, clusterRule, ruleProtocol(protocol), "1-65535", known.all())
		}
	}
	for _, protocol := range protocols {
		for _, ports := range firewall.PortLists(bothFamilies[protocol]) {
			list.add(drop, nodePortsRule, ruleProtocol(protocol), ports, anywhere())
		}
		for _, ports := range firewall.PortLists(ipv4[protocol]) {
			list.add(drop, nodePortsRule, ruleProtocol(protocol), ports, onlyIPv4(anywhere()))
		}
	}
	return list.withPolicy(accept)
}

// diffGuardRules adds to diffRules that no rule may drop before the last that accepts.
func diffGuardRules(observed, desired linodego.FirewallRules) []string {
	details := diffRules(observed, desired)
	// ACCEPT sorts before DROP.
	byAction := func(a, b linodego.FirewallRuleInbound) int { return cmp.Compare(a.Action, b.Action) }
	if !slices.IsSortedFunc(observed.Inbound, byAction) {
		details = append(details, "put the rules that accept first")
	}
	return details
}
