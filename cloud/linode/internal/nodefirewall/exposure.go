package nodefirewall

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/address"
)

// standing is what decides whether a device's nodePorts are open. Devices that share one are examined together.
type standing struct {
	// firewall is nil if the device has none, or if that is unknown.
	firewall *linodego.Firewall
	problem  cloud.Problem
}

// nodeGroup is the Nodes that have a device with one standing.
type nodeGroup struct {
	standing
	filter filter
	nodes  []string
}

// exposures reads from the rules that are in force which nodePorts are open, whoever wrote those rules.
func (g *guardSync) exposures() map[types.UID][]cloud.OpenNodes {
	// No outsider can send from the private ranges, except from the block that a region's customers share.
	private := prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/17", "fc00::/7", "fe80::/10")
	trusted := address.Merge(append(g.known.all(), private...))
	groups, desired := g.groups(trusted), newFilter(g.desired, trusted)
	open := map[types.UID][]cloud.OpenNodes{}
	for _, service := range g.request.Services {
		harmless := g.harmless(service)
		for _, group := range groups {
			l, leaks := group.firstLeak(service, harmless)
			if !leaks {
				continue
			}
			l.closable = desired.outsider(l.port, harmless) == ""
			nodes := cloud.OpenNodes{Nodes: group.nodes}
			nodes.Problem, nodes.Pending = g.explain(group.standing, l)
			open[service.UID] = append(open[service.UID], nodes)
		}
	}
	return open
}

func (n *nodeGroup) firstLeak(service cloud.RecordedService, harmless []netip.Prefix) (leak, bool) {
	for _, port := range cloud.NodePorts(service.Service) {
		if outsider := n.filter.outsider(port, harmless); outsider != "" {
			return leak{service: service.UID, port: port, outsider: outsider}, true
		}
	}
	return leak{}, false
}

// harmless returns the clients that the Service allows anyway, and IPv6 if its nodePorts do not answer there.
func (g *guardSync) harmless(service cloud.RecordedService) (sources []netip.Prefix) {
	switch wanted := spec.Read(service.Service, g.config.Defaults, false); {
	case wanted.ACL == nil, wanted.Unreadable(spec.Access), wanted.Unhonoured, wanted.Frontend != spec.Place{}:
	case wanted.UsesProxyProtocol():
		// Even a client that is allowed could pass for another.
	case wanted.ACL.Deny:
		sources = slices.Clone(access.Everyone().Without(access.Only(wanted.ACL.Sources...)).Ranges())
	default:
		sources = slices.Clone(wanted.ACL.Sources)
	}
	if !answersOnIPv6(service) {
		sources = append(sources, prefixes("::/0")...)
	}
	return sources
}

func answersOnIPv6(service cloud.RecordedService) bool {
	return !slices.Equal(service.Spec.IPFamilies, []v1.IPFamily{v1.IPv4Protocol})
}

func (g *guardSync) groups(trusted []netip.Prefix) (groups []*nodeGroup) {
	byStanding := map[standing]*nodeGroup{}
	add := func(node *v1.Node, s standing) {
		group := byStanding[s]
		if group == nil {
			group = &nodeGroup{standing: s, filter: newFilter(linodego.FirewallRules{}, trusted)}
			if s.firewall != nil && isEnabled(s.firewall) {
				group.filter = newFilter(s.firewall.Rules, trusted)
			}
			byStanding[s], groups = group, append(groups, group)
		}
		group.nodes = slices.Compact(append(group.nodes, node.Name))
	}
	isMember := map[string]bool{}
	for _, s := range g.slots {
		isMember[s.member.node.Name] = true
		add(s.member.node, g.standingOf(s))
	}
	for _, node := range g.request.Nodes {
		if !isMember[node.Name] && hasPublicAddress(node) {
			add(node, standing{problem: cloud.Problem{
				Reason: "NotALinode",
				Cause:  "It has a public address and is no Linode that the token sees, so no Cloud Firewall can guard it",
				Fix:    "filter the nodePorts on that machine, or keep kube-proxy off its public addresses with --nodeport-addresses",
			}})
		}
	}
	return groups
}

func (g *guardSync) standingOf(s guardSlot) standing {
	switch {
	case s.err != nil:
		return standing{problem: cloudapi.Explain(s.err, "Its firewall is unknown")}
	case s.other != nil && (isEnabled(s.other) || !s.guarded):
		return standing{firewall: s.other}
	case s.guarded:
		return standing{firewall: g.own}
	}
	return standing{}
}

// leak is one nodePort that an outsider reaches.
type leak struct {
	service  types.UID
	port     cloud.NodePort
	outsider string
	// closable is set if the guard's desired rules would close it.
	closable bool
}

// explain says why a port is open, and whether a guard is expected to close it shortly.
func (g *guardSync) explain(s standing, l leak) (problem cloud.Problem, pending bool) {
	switch {
	case s.problem != cloud.Problem{}:
		return s.problem, false
	case s.firewall != nil && s.firewall != g.own:
		return explainOther(s.firewall, l), isGuard(*s.firewall)
	case g.request.Withheld != nil:
		return *g.request.Withheld, true
	case !l.closable:
		return g.explainLeftOut(l), false
	case g.obstacle != nil:
		return cloudapi.Explain(g.obstacle, "The guard cannot be written"), false
	}
	return cloud.Problem{
		Reason: "GuardPending", Cause: "No firewall drops its nodePorts there yet",
		Fix: "the plan command shows the changes; if they stay, check that the controller runs",
	}, true
}

func explainOther(other *linodego.Firewall, l leak) cloud.Problem {
	name := fmt.Sprintf("Firewall %d (%s)", other.ID, other.Label)
	admits := fmt.Sprintf("%s admits %s to nodePort %s", name, l.outsider, l.port)
	switch {
	case !isEnabled(other):
		return cloud.Problem{
			Reason: "FirewallDisabled", Cause: name + " is attached there, but disabled",
			Fix: "enable that firewall, or detach it so that the guard takes its place",
		}
	case isGuard(*other):
		return cloud.Problem{
			Reason: "GuardedByAnotherInstall", Cause: admits + ", and is another installation's guard",
			Fix: "check that that installation runs, or if it is gone, delete the firewall",
		}
	case isManaged(*other):
		return cloud.Problem{
			Reason: "FirewallAdmits", Cause: admits,
			Fix: "take the port out of the --node-firewall-allow rules, and keep --enable-node-firewall on",
		}
	}
	return cloud.Problem{
		Reason: "FirewallAdmits", Cause: admits + ", and is never edited or replaced",
		Fix: "make it drop the port for all but the Nodes and the NodeBalancers, or detach it so that the guard takes its place",
	}
}

func (g *guardSync) explainLeftOut(l leak) cloud.Problem {
	switch {
	case l.port.Protocol == v1.ProtocolSCTP:
		return cloud.Problem{
			Reason: "ProtocolNotFiltered",
			Cause:  fmt.Sprintf("The guard has no rule for nodePort %s: distributed regions take none for SCTP", l.port),
			Fix:    "remove that port, or put the Nodes behind a full firewall with --enable-node-firewall",
		}
	case g.known.ipv6Unknown[l.service]:
		return cloud.Problem{
			Reason: "BackendPrefixUnknown",
			Cause:  "The API does not show from where its NodeBalancer reaches IPv6 backends, so the guard drops only IPv4",
			Fix:    "use IPv4 backends, or --enable-node-firewall with a rule that admits the NodeBalancer",
		}
	}
	return cloud.Problem{
		Reason: "GuardFull",
		Cause:  "The rules that Linode allows in a firewall are used up by the Nodes' addresses and older Services",
		Fix:    "put the Nodes behind a full firewall with --enable-node-firewall, which needs no rule for each Service",
	}
}
