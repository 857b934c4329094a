package nodefirewall

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/portspan"
	"github.com/mooring-ccm/mooring/internal/words"
)

const accept, drop = "ACCEPT", "DROP"

// The default range of nodePorts.
const firstNodePort, lastNodePort = 30000, 32767

// ruleList collects inbound rules.
type ruleList []linodego.FirewallRuleInbound

// add appends as many rules as the sources need. Empty ports are all of them.
func (l *ruleList) add(action, name string, protocol linodego.NetworkProtocol, ports string, sources []netip.Prefix) {
	for chunk := range slices.Chunk(address.Merge(sources), firewall.MostRuleSources) {
		*l = append(*l, linodego.FirewallRuleInbound{
			Action: action, Protocol: protocol, Ports: ports, Addresses: firewall.ByFamily(chunk),
			Label:       fmt.Sprintf("%s-%d", name, len(*l)+1),
			Description: "Managed by Mooring for the cluster's Nodes. Edits are undone.",
		})
	}
}

func (l ruleList) withPolicy(policy string) linodego.FirewallRules {
	return linodego.FirewallRules{
		Inbound: l, InboundPolicy: policy, Outbound: []linodego.FirewallRuleOutbound{}, OutboundPolicy: accept,
	}
}

// The names of the rules whose sources are Nodes, or were.
const clusterRule, formerRule = "cluster", "former-nodes"

// addCluster admits everything from the cluster's own ranges.
func (l *ruleList) addCluster(admit admitted) {
	if admit.anyProtocol {
		l.add(accept, clusterRule, linodego.AllNetworkProtocols, "", admit.cluster)
		return
	}
	l.add(accept, clusterRule+"-tcp", linodego.TCP, "1-65535", admit.cluster)
	l.add(accept, clusterRule+"-udp", linodego.UDP, "1-65535", admit.cluster)
	// IP-in-IP, which Calico and kube-router use, runs only over IPv4.
	l.add(accept, clusterRule+"-ipip", linodego.IPENCAP, "", onlyIPv4(admit.cluster))
}

// addBalancers admits NodeBalancers only to the ports that they serve or check, since every customer's share one range.
func (l *ruleList) addBalancers(request cloud.NodeFirewallRequest, admit admitted) {
	for _, protocol := range []v1.Protocol{v1.ProtocolTCP, v1.ProtocolUDP} {
		var numbers []int
		for number := firstNodePort; number <= lastNodePort; number++ {
			numbers = append(numbers, number)
		}
		if protocol == v1.ProtocolTCP {
			numbers = append(numbers, spansOf(request.ControlPlane).Ports()...)
		}
		for _, port := range admit.backendPorts {
			if port.Protocol == protocol && !admitsBalancers(request.Rules, port) {
				numbers = append(numbers, port.Number)
			}
		}
		for _, ports := range firewall.PortLists(numbers) {
			l.add(accept, "nodebalancers", linodego.NetworkProtocol(protocol), ports, admit.balancers)
		}
	}
}

// admitsBalancers reports whether one of the operator's rules opens a port to the NodeBalancers' range.
func admitsBalancers(rules []cloud.FirewallRule, port cloud.NodePort) bool {
	return slices.ContainsFunc(rules, func(rule cloud.FirewallRule) bool {
		return rule.Protocol == port.Protocol && spansOf(rule).Has(port.Number) && within(nodeBalancerRange(), rule.Sources)
	})
}

// desiredRules are those of the full firewall. It returns a Problem if the API would refuse that many.
func desiredRules(request cloud.NodeFirewallRequest, admit admitted) (linodego.FirewallRules, error) {
	var list ruleList
	for _, rule := range operatorRules(request) {
		if admit.takes(rule) {
			list.add(accept, rule.Name, ruleProtocol(rule.Protocol), strings.Join(rule.Ports, ","), rule.Sources)
		}
	}
	operators := len(list)
	list.add(accept, "icmp", linodego.ICMP, "", anywhere())
	list.add(accept, "dhcp", linodego.UDP, "68,546", anywhere())
	fixed := len(list) - operators
	list.addBalancers(request, admit)
	list.add(accept, formerRule, linodego.TCP, strings.Join(request.ControlPlane.Ports, ","), admit.former)
	list.addCluster(admit)
	rules := list.withPolicy(drop)
	if total := len(rules.Inbound); total > firewall.MostRules {
		return rules, cloud.Problem{
			Reason: "NodeFirewallTooLarge",
			Cause: fmt.Sprintf("The Nodes' firewall needs %d rules, and Linode allows %d with %d addresses each: %d for the %d addresses and ranges of Nodes, "+
				"pods and NodeBalancers, %d for ICMP and DHCP, and %d from the flags. The rules stay as they are, so a Node that they lack cannot reach the others",
				total, firewall.MostRules, firewall.MostRuleSources, total-operators-fixed, len(admit.cluster)+len(admit.balancers), fixed, operators),
			Fix: "set --cluster-cidr so that one range holds all pods, combine --node-firewall-allow rules, or use a firewall of your own with --node-firewall-id",
		}
	}
	return rules, nil
}

func operatorRules(request cloud.NodeFirewallRequest) []cloud.FirewallRule {
	return append([]cloud.FirewallRule{request.ControlPlane}, request.Rules...)
}

// takes reports whether the Nodes' regions take a rule's protocol.
func (a admitted) takes(rule cloud.FirewallRule) bool {
	return a.anyProtocol || firewall.IsKeyword(ruleProtocol(rule.Protocol))
}

// rulesLeftOut names the operator's rules for which the API would refuse all the others too.
func rulesLeftOut(request cloud.NodeFirewallRequest, admit admitted) []cloud.Problem {
	var protocols []string
	for _, rule := range request.Rules {
		if !admit.takes(rule) {
			protocols = append(protocols, string(rule.Protocol))
		}
	}
	if len(protocols) == 0 {
		return nil
	}
	return []cloud.Problem{{
		Reason: "NodeFirewallRuleLeftOut",
		Cause: "A Node is in a distributed region, whose firewalls take no rule for protocol " + words.Some(protocols) +
			", so that --node-firewall-allow rule admits nothing on any Node",
		Fix: "carry that traffic over TCP or UDP, or keep the Nodes in core regions",
	}}
}

// checkPorts refuses a rule that has more ports than the API allows.
func checkPorts(rule cloud.FirewallRule) error {
	if ports := strings.Join(rule.Ports, ","); len(rule.Ports)+strings.Count(ports, "-") > firewall.MostRulePortSpan {
		return fmt.Errorf("the ports %s are more than the %d that Linode allows in a rule, where a range counts as two: "+
			"split them over several --node-firewall-allow rules", ports, firewall.MostRulePortSpan)
	}
	return nil
}

// admitsIPv6NodePorts reports whether a rule admits a range of the usual NodePorts from some IPv6 source.
func admitsIPv6NodePorts(rule cloud.FirewallRule) bool {
	isNodePortRange := func(span portspan.Span) bool {
		return span.First < span.Last && span.First <= lastNodePort && span.Last >= firstNodePort
	}
	fromIPv6 := len(onlyIPv4(rule.Sources)) < len(rule.Sources)
	return fromIPv6 && rule.Protocol != v1.ProtocolSCTP && slices.ContainsFunc(spansOf(rule), isNodePortRange)
}

// diffRules lists how two sets of rules differ in effect. It does not look at their order.
func diffRules(observed, desired linodego.FirewallRules) (details []string) {
	if policy := cmp.Or(observed.InboundPolicy, accept); policy != desired.InboundPolicy {
		details = append(details, fmt.Sprintf("inbound default %s -> %s", policy, desired.InboundPolicy))
	}
	if observed.OutboundPolicy == drop || len(observed.Outbound) > 0 {
		details = append(details, "remove every limit on outbound traffic")
	}
	only := func(verb string, these, others map[string]map[string]bool) {
		for _, traffic := range slices.Sorted(maps.Keys(these)) {
			sources := slices.DeleteFunc(slices.Sorted(maps.Keys(these[traffic])), func(source string) bool { return others[traffic][source] })
			if len(sources) > 0 {
				details = append(details, fmt.Sprintf("%s %s from %s", verb, traffic, strings.Join(sources, ", ")))
			}
		}
	}
	before, after := sourcesByTraffic(observed), sourcesByTraffic(desired)
	only("add", after, before)
	only("remove", before, after)
	return details
}

// sourcesByTraffic maps an action, a protocol and ports, such as "ACCEPT TCP 22", to the set of their sources.
func sourcesByTraffic(rules linodego.FirewallRules) map[string]map[string]bool {
	sets := map[string]map[string]bool{}
	for _, rule := range rules.Inbound {
		traffic := strings.TrimSpace(fmt.Sprintf("%s %s %s", rule.Action, rule.Protocol, strings.ReplaceAll(rule.Ports, " ", "")))
		sources := slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6)
		if rule.RuleSet != 0 {
			traffic, sources = "the rules", []string{fmt.Sprintf("rule set %d", rule.RuleSet)}
		}
		if sets[traffic] == nil {
			sets[traffic] = map[string]bool{}
		}
		for _, source := range sources {
			if prefix, err := address.ParseRange(source); err == nil {
				source = prefix.String()
			}
			sets[traffic][source] = true
		}
	}
	return sets
}
