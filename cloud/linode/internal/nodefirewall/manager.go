// Package nodefirewall finds or manages the Cloud Firewall of the Nodes, and attaches it to their Linodes.
package nodefirewall

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/recent"
)

// Config is what the provider's flags say.
type Config struct {
	PodRanges    []netip.Prefix
	IPv6Backends bool
}

// Manager implements cloud.NodeFirewall. Calls of Ensure and Plan must not overlap.
type Manager struct {
	config  Config
	client  *api.Client
	catalog *instance.Catalog
	network *vpc.Network

	interfaces *recent.Map[boot, *cloudapi.Shared[[]device]]
	// managedID is the managed firewall as it was last found or created.
	managedID int
}

// New returns a Manager. It makes no call.
func New(config Config, client *api.Client, catalog *instance.Catalog, network *vpc.Network) *Manager {
	return &Manager{config: config, client: client, catalog: catalog, network: network, interfaces: recent.NewMap[boot, *cloudapi.Shared[[]device]](time.Hour)}
}

// Check implements cloud.NodeFirewall.
func (m *Manager) Check(request cloud.NodeFirewallRequest) error {
	if request.ID != "" {
		if id, err := strconv.Atoi(request.ID); err != nil || id <= 0 {
			return fmt.Errorf("--node-firewall-id is %q: use the firewall's number, which linode-cli firewalls list shows", request.ID)
		}
		return nil
	}
	_, err := desiredRules(request, m.config.PodRanges)
	errs := []error{err}
	for _, rule := range operatorRules(request) {
		errs = append(errs, checkPorts(rule))
	}
	if m.config.IPv6Backends && !slices.ContainsFunc(request.Rules, admitsIPv6NodePorts) {
		errs = append(errs, errors.New("the Nodes' firewall would drop the traffic of --enable-ipv6-for-nodebalancer-backends, whose source addresses "+
			`the API does not show: admit them with --node-firewall-allow="tcp 30000-32767 from RANGE"`))
	}
	return errors.Join(errs...)
}

// Ensure implements cloud.NodeFirewall.
func (m *Manager) Ensure(ctx context.Context, request cloud.NodeFirewallRequest) (cloud.NodeFirewallState, error) {
	return m.sync(ctx, request, true)
}

// Plan implements cloud.NodeFirewall.
func (m *Manager) Plan(ctx context.Context, request cloud.NodeFirewallRequest) (cloud.NodeFirewallState, error) {
	return m.sync(ctx, request, false)
}

func (m *Manager) sync(ctx context.Context, request cloud.NodeFirewallRequest, write bool) (state cloud.NodeFirewallState, err error) {
	members, err := m.members(ctx, request.Nodes)
	if err != nil {
		return state, cloudapi.Explain(err, "The Nodes' Linodes cannot be read")
	}
	var firewall *linodego.Firewall
	if request.ID != "" {
		firewall, err = m.findNamed(ctx, request.ID)
	} else {
		firewall, state, err = m.syncManaged(ctx, request, members, write)
	}
	if err != nil {
		return state, err
	}
	state.Name = "firewall " + firewall.Label
	if firewall.ID != 0 {
		state.ID = strconv.Itoa(firewall.ID)
	}
	// Disabling the firewall is the operator's way out of a lock-out, so it is never undone.
	if firewall.Status != linodego.FirewallEnabled {
		state.Problems = append(state.Problems, cloud.Problem{
			Reason: "NodeFirewallDisabled",
			Cause:  fmt.Sprintf("Firewall %d is disabled, so it protects no Node and no more are attached", firewall.ID),
			Fix:    fmt.Sprintf("when its rules are right, run linode-cli firewalls update %d --status enabled", firewall.ID),
		})
	}
	state.Nodes = m.attachments(ctx, firewall, members)
	return state, ctx.Err()
}

// syncManaged returns the managed firewall with its rules up to date. In a plan to create it, its ID is 0.
func (m *Manager) syncManaged(ctx context.Context, request cloud.NodeFirewallRequest, members []member, write bool) (*linodego.Firewall, cloud.NodeFirewallState, error) {
	var state cloud.NodeFirewallState
	firewall, err := m.findManaged(ctx, request.Cluster)
	if err != nil {
		return nil, state, err
	}
	if firewall == nil {
		firewall = &linodego.Firewall{Label: labelOf(request.Cluster), Status: linodego.FirewallEnabled}
	}
	if err := checkNotCloned(firewall, members); err != nil {
		return nil, state, err
	}
	ids := make([]int, len(members))
	for i, of := range members {
		ids[i] = of.id
	}
	subnets, err := m.network.PeerRanges(ctx, ids)
	if err != nil {
		return nil, state, cloudapi.Explain(err, "The VPC's subnets cannot be read, so the rules of the Nodes' firewall stay as they are")
	}
	rules, err := desiredRules(request, slices.Concat(subnets, m.config.PodRanges, nodeRanges(request.Nodes, members)))
	if err != nil {
		state.Problems = []cloud.Problem{cloud.AsProblem(err, "")}
		return firewall, state, nil
	}
	if len(subnets) == 0 && len(firewall.Entities) == 0 {
		state.Warnings = joinWarning(request.ControlPlane, members)
	}
	change := cloud.Change{Action: cloud.Update, Target: "firewall " + firewall.Label, Details: diffRules(firewall.Rules, rules)}
	if firewall.ID == 0 {
		change.Action = cloud.Create
	}
	switch {
	case len(change.Details) == 0:
		return firewall, state, nil
	case !write:
	case firewall.ID != 0:
		err = m.client.SetFirewallRules(ctx, firewall.ID, rules)
	default:
		if firewall, err = m.client.CreateFirewall(ctx, firewall.Label, []string{tagOf(request.Cluster)}, rules); err == nil {
			m.managedID = firewall.ID
		}
	}
	if err != nil {
		return nil, state, cloudapi.Explain(err, "The Nodes' %s cannot be %sd", change.Target, change.Action)
	}
	state.Changes = []cloud.Change{change}
	return firewall, state, nil
}

// joinWarning is for a cluster outside a VPC, where nothing but the control plane's rule admits a Linode that is not yet a Node.
func joinWarning(controlPlane cloud.FirewallRule, members []member) []cloud.Problem {
	for _, of := range members {
		if of.linode != nil && slices.ContainsFunc(of.linode.Addresses(), func(addr netip.Addr) bool {
			return slices.ContainsFunc(controlPlane.Sources, func(source netip.Prefix) bool { return source.Contains(addr) })
		}) {
			return nil
		}
	}
	if len(members) == 0 || len(controlPlane.Sources) == 0 {
		return nil
	}
	return []cloud.Problem{{
		Reason: "NodeFirewallMayBlockJoins",
		Cause: "No Node's address is in --node-firewall-control-plane-sources, so a new Linode's will probably not be either, " +
			"and its kubelet cannot register unless it reaches the API server through a NodeBalancer",
		Fix: fmt.Sprintf("add the range that new Nodes connect from: %s for private addresses, or 0.0.0.0/0 for public ones", instance.PrivateRange()),
	}}
}

// member is a Node that has a Linode's providerID.
type member struct {
	node *v1.Node
	id   int
	// linode is nil if the token does not show it. err says why it must not be changed.
	linode *instance.Linode
	err    error
}

// members fails on any error that may be temporary, since rules made without a Linode's addresses would cut it off.
func (m *Manager) members(ctx context.Context, nodes []*v1.Node) ([]member, error) {
	if _, err := m.catalog.Listing(ctx); err != nil {
		return nil, err
	}
	var members []member
	for _, node := range nodes {
		id, err := instance.IDOf(node)
		if err != nil {
			continue
		}
		of := member{node: node, id: id}
		switch of.linode, err = m.catalog.ByID(ctx, id); {
		case cloudapi.Is(err, cloudapi.NotFound, cloudapi.Forbidden):
			of.err = cloudapi.Explain(err, "Linode %d of Node %s cannot be read", id, node.Name)
		case err != nil:
			return nil, err
		case !m.catalog.InFilter(of.linode):
			of.err = m.catalog.OutsideFilter(id)
		}
		members = append(members, of)
	}
	return members, nil
}

// nodeRanges returns the addresses and pod ranges of all Nodes. A Node may report only some of its Linode's addresses.
func nodeRanges(nodes []*v1.Node, members []member) (ranges []netip.Prefix) {
	var addresses []netip.Addr
	for _, node := range nodes {
		addresses, ranges = append(addresses, address.OfNode(node)...), append(ranges, address.PodRanges(node)...)
	}
	for _, of := range members {
		if of.linode != nil {
			addresses = append(addresses, of.linode.Addresses()...)
		}
	}
	for _, addr := range addresses {
		ranges = append(ranges, netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
	}
	return ranges
}
