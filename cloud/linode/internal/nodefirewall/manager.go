// Package nodefirewall keeps the Cloud Firewall of the Nodes' Linodes: the full one, which admits only what it lists,
// or the guard, which drops only the nodePorts of restricted Services.
package nodefirewall

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/recent"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Config is what the provider's flags say.
type Config struct {
	PodRanges []netip.Prefix
	Defaults  spec.Defaults
}

// Manager implements cloud.NodeFirewall, NodePortGuard and NodeFirewallObserver. Their calls must not overlap.
type Manager struct {
	config  Config
	client  *api.Client
	catalog *instance.Catalog
	network *vpc.Network

	interfaces  *recent.Map[boot, *cloudapi.Shared[[]device]]
	coreRegions *cloudapi.Shared[[]string]
	balancers   *cloudapi.Shared[[]api.Summary]
	// unlisted holds a read for each NodeBalancer that is newer than the list.
	unlisted *recent.Map[int, *cloudapi.Shared[api.Summary]]
	// firstSeen has the time at which each Node and NodeBalancer came up, since when the VPC must have been read.
	firstSeen *cloudapi.Misses
	// managedID is the managed firewall as it was last found or created.
	managedID int
	// migrating is set once a live migration has undone a swap of the guard for the full firewall.
	migrating atomic.Bool
	guard     guardMemory
}

// New returns a Manager. It makes no call.
func New(config Config, client *api.Client, catalog *instance.Catalog, network *vpc.Network) *Manager {
	return &Manager{
		config: config, client: client, catalog: catalog, network: network,
		interfaces:  recent.NewMap[boot, *cloudapi.Shared[[]device]](time.Hour),
		coreRegions: cloudapi.NewShared(client.Token, client.CoreRegions),
		balancers: cloudapi.NewShared(client.Token, func(ctx context.Context) ([]api.Summary, error) {
			listed, err := client.NodeBalancers(ctx, nil)
			return listed.Items, err
		}),
		unlisted:  recent.NewMap[int, *cloudapi.Shared[api.Summary]](time.Hour),
		firstSeen: cloudapi.NewMisses(),
	}
}

// Check implements cloud.NodeFirewall.
func (m *Manager) Check(request cloud.NodeFirewallRequest) error {
	if request.ID != "" {
		if id, err := strconv.Atoi(request.ID); err != nil || id <= 0 {
			return fmt.Errorf("--node-firewall-id is %q: use the firewall's number, which linode-cli firewalls list shows", request.ID)
		}
		return nil
	}
	known := peers{cluster: m.config.PodRanges, balancers: []netip.Prefix{nodeBalancerRange()}}
	_, err := desiredRules(request, admitted{peers: known, anyProtocol: true})
	errs := []error{err}
	for _, rule := range operatorRules(request) {
		errs = append(errs, checkPorts(rule))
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
	if !isEnabled(firewall) {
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
	admit, err := m.admitted(ctx, request, members, firewall)
	if err != nil {
		return nil, state, err
	}
	rules, err := desiredRules(request, admit)
	if err != nil {
		state.Problems = []cloud.Problem{cloud.AsProblem(err, "")}
		return firewall, state, nil
	}
	if !admit.inVPC && len(firewall.Entities) == 0 {
		state.Warnings = joinWarning(request.ControlPlane, members)
	}
	state.Warnings = append(state.Warnings, rulesLeftOut(request, admit)...)
	state.Problems = unknownIPv6Sources(request, admit.peers)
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

// unknownIPv6Sources stops the rollout while it would cut off a NodeBalancer, unless the operator admits it.
func unknownIPv6Sources(request cloud.NodeFirewallRequest, known peers) []cloud.Problem {
	var names []string
	for _, service := range request.Services {
		if known.ipv6Unknown[service.UID] {
			names = append(names, service.Namespace+"/"+service.Name)
		}
	}
	if len(names) == 0 || slices.ContainsFunc(request.Rules, admitsIPv6NodePorts) {
		return nil
	}
	return []cloud.Problem{{
		Reason: "NodeFirewallWouldDropBackends",
		Cause: "The API does not show from which addresses the NodeBalancer of Service " + words.Some(names) +
			" reaches its IPv6 backends, so the Nodes' firewall does not admit it, and is attached to no more Nodes",
		Fix: `admit them with --node-firewall-allow="tcp 30000-32767 from RANGE"`,
	}}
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
