package nodefirewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/words"
)

// mostWitnesses is how many NodeBalancers are asked whether they reach a Node.
const mostWitnesses = 3

// CutOff implements cloud.NodeFirewallObserver. A NodeBalancer's health checks are real inbound traffic.
func (m *Manager) CutOff(ctx context.Context, node *v1.Node, services []cloud.RecordedService) (bool, error) {
	// Under the Local policy, a Node without a pod fails its checks by design.
	witnesses := slices.DeleteFunc(slices.Clone(services), func(service cloud.RecordedService) bool {
		return balancerOf(service) == 0 || service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal
	})
	if len(witnesses) == 0 {
		return false, nil
	}
	nodes := []*v1.Node{node}
	members, err := m.members(ctx, nodes)
	if err != nil {
		return false, cloudapi.Explain(err, "The Linode of Node %s cannot be read", node.Name)
	}
	for _, service := range witnesses[:min(len(witnesses), mostWitnesses)] {
		backends, err := m.checkedBackends(ctx, balancerOf(service))
		if err != nil && !cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden, cloudapi.NotFound) {
			return false, cloudapi.Explain(err, "The health checks of NodeBalancer %d cannot be read", balancerOf(service))
		}
		if downBesideOthers(backends, nodeAddresses(nodes, members)) {
			return true, nil
		}
	}
	return false, nil
}

// checkedBackends returns the backends of the NodeBalancer's first port that has health checks.
func (m *Manager) checkedBackends(ctx context.Context, balancer int) ([]api.Backend, error) {
	ports, err := m.client.Ports(ctx, balancer)
	i := slices.IndexFunc(ports, func(port linodego.NodeBalancerConfig) bool { return port.Check != linodego.CheckNone })
	if i < 0 {
		return nil, err
	}
	return m.client.Backends(ctx, balancer, ports[i].ID)
}

func downBesideOthers(backends []api.Backend, addresses []netip.Prefix) bool {
	var down, otherUp bool
	for _, backend := range backends {
		at, _ := netip.ParseAddrPort(backend.Address)
		if slices.ContainsFunc(addresses, func(own netip.Prefix) bool { return own.Contains(at.Addr()) }) {
			down = down || strings.EqualFold(backend.Status, "down") && backend.Mode != linodego.ModeReject
		} else {
			otherUp = otherUp || strings.EqualFold(backend.Status, "up")
		}
	}
	return down && otherUp
}

// Abandoned implements cloud.NodeFirewallObserver.
func (m *Manager) Abandoned(ctx context.Context, id string, nodes []*v1.Node) (*cloud.Problem, error) {
	number, _ := strconv.Atoi(id)
	if number <= 0 {
		return nil, nil
	}
	firewall, err := m.client.FirewallByID(ctx, number)
	if cloudapi.Is(err, cloudapi.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, cloudapi.Explain(err, "Firewall %d, which the Nodes were given, cannot be read", number)
	}
	if !isManaged(*firewall) || !isEnabled(firewall) || !attachedToAny(*firewall, linodesOf(nodes)) {
		return nil, nil
	}
	harm := "the Nodes behind it will drop the traffic of the next Node that joins"
	if dropped := droppedNodes(firewall, nodes); len(dropped) > 0 {
		harm = "the Nodes behind it drop the traffic of Node " + words.Some(dropped)
	}
	return &cloud.Problem{
		Reason: "NodeFirewallAbandoned",
		Cause: fmt.Sprintf("Firewall %d (%s) is still attached, but without --enable-node-firewall nothing updates its rules, so %s",
			number, firewall.Label, harm),
		Fix: fmt.Sprintf("turn the Nodes' firewall on again, or run linode-cli firewalls delete %d, which opens the Nodes' other ports",
			number),
	}, nil
}

// isManaged reports whether it is the full firewall that this controller made for some cluster.
func isManaged(firewall linodego.Firewall) bool {
	return hasTagPrefix(firewall, ownership.NodesPrefix) && !isGuard(firewall)
}

// droppedNodes names the Nodes that have an address which the rules for the cluster lack.
func droppedNodes(firewall *linodego.Firewall, nodes []*v1.Node) (names []string) {
	var sources []netip.Prefix
	for _, rule := range firewall.Rules.Inbound {
		if strings.HasPrefix(rule.Label, clusterRule) {
			sources = append(sources, prefixes(slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6)...)...)
		}
	}
	for _, node := range nodes {
		if slices.ContainsFunc(hosts(address.OfNode(node)), func(host netip.Prefix) bool { return !within(host, sources) }) {
			names = append(names, node.Name)
		}
	}
	return names
}
