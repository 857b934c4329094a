package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/compat"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// Candidates checks Nodes as backends of a new Service with no annotations.
func (m *Manager) Candidates(ctx context.Context, nodes []*v1.Node) ([]balancer.Candidate, backend.Path) {
	at, _ := m.placer.New(ctx, spec.Read(&v1.Service{}, m.config.Defaults, false), nodes)
	return m.locator.Candidates(ctx, nodes, at.Path), at.Path
}

// CheckRegion refuses a region in which no NodeBalancer can be created as the flags ask.
func (m *Manager) CheckRegion(ctx context.Context) error {
	return m.placer.CheckRegion(ctx, m.config.VPC.Enabled)
}

// LeftoverBalancers lists the NodeBalancers with this cluster's tags that none of its Services owns.
func (m *Manager) LeftoverBalancers(ctx context.Context, cluster cloud.ClusterState) ([]cloud.Leftover, error) {
	all, err := m.search(ctx, nil)
	if err != nil {
		return nil, err
	}
	// Without prices, the leftovers are still worth listing.
	prices, _ := m.client.NodeBalancerPrices(ctx)
	var leftovers []cloud.Leftover
	for _, b := range all {
		if b.ManagedBy != "" || !b.OfCluster || slices.ContainsFunc(cluster.Services, func(service *v1.Service) bool { return m.uses(service, b) }) {
			continue
		}
		leads, err := m.whereLeads(ctx, b, cluster.Nodes)
		if err != nil {
			return nil, err
		}
		// Clusters share names, so one that serves live Linodes outside this cluster is another's.
		if leads == toOtherLinodes && len(cluster.Nodes) > 0 {
			continue
		}
		note := summaryOf(b).IPv4 + ", " + string(leads)
		if owner := describeOwner(b.Marks); owner != "" {
			note += ", last owned by " + owner
		}
		leftovers = append(leftovers, cloud.Leftover{Name: b.Title, Label: b.Name, MonthlyCost: monthlyCost(prices, summaryOf(b)), Note: note})
	}
	return leftovers, nil
}

// destination says where a NodeBalancer sends traffic.
type destination string

const (
	toNodes        destination = "its backends are this cluster's Nodes"
	toOtherLinodes destination = "its backends are live Linodes, so a cluster may still use it"
	toNothing      destination = "no backend is a live Linode"
	toUnknown      destination = "its backends could not be checked"
)

func (m *Manager) whereLeads(ctx context.Context, b balancer.Balancer, nodes []*v1.Node) (destination, error) {
	s, err := m.Inspect(ctx, b)
	var addresses []netip.Addr
	for _, p := range s.ports {
		for _, backend := range p.backends {
			addresses = append(addresses, backend.address().Addr())
		}
	}
	isBackend := func(node balancer.Candidate) bool {
		return slices.ContainsFunc(append(node.Reported, node.Addr), func(addr netip.Addr) bool { return slices.Contains(addresses, addr) })
	}
	switch {
	case err != nil || len(addresses) == 0:
		return toNothing, err
	case slices.ContainsFunc(m.Locate(ctx, s, nodes), isBackend):
		return toNodes, nil
	}
	return map[cloud.Existence]destination{cloud.Present: toOtherLinodes, cloud.Gone: toNothing, cloud.Unknown: toUnknown}[m.linodesAt(ctx, s, addresses)], nil
}

// Owners tells an administrator whose each NodeBalancer is that a Service names or shows, and does not own.
func (m *Manager) Owners(ctx context.Context, services []*v1.Service) (notes []cloud.Problem, err error) {
	all, err := m.list.Get(ctx, listAge)
	for _, service := range services {
		named := balancer.ID(spec.Read(service, m.config.Defaults, false).NodeBalancerID)
		for _, b := range all {
			if (b.ID == named || b.ShownBy(service)) && len(b.Marks.Owners) > 0 && !b.Marks.OwnedBy(service.UID) {
				notes = append(notes, cloud.Problem{
					Reason: "NodeBalancerOwner",
					Cause:  fmt.Sprintf("Service %s/%s wants %s, which is owned by %s", service.Namespace, service.Name, b, describeOwner(b.Marks)),
					Fix:    fmt.Sprintf("if it is to move there, annotate that Service with %stake-over-from=%s", spec.Prefix, b.Marks.Owners[0]),
				})
			}
		}
	}
	return notes, err
}

// describeOwner shows the owner's UID, and so is for administrators alone.
func describeOwner(marks balancer.Marks) string {
	if len(marks.Owners) > 0 {
		return fmt.Sprintf("%s with the UID %s", cmp.Or(marks.LastOwner(), "a Service"), marks.Owners[0])
	}
	return marks.LastOwner()
}

// LeftoverFirewalls lists the managed firewalls that no Service owns, and that guard nothing or only leftovers.
func (m *Manager) LeftoverFirewalls(ctx context.Context, cluster cloud.ClusterState, balancers []cloud.Leftover) ([]cloud.Leftover, error) {
	all, err := m.client.Firewalls(ctx, nil)
	if err != nil {
		return nil, cloudapi.Explain(err, "Firewalls cannot be listed")
	}
	named := map[int]bool{}
	for _, service := range cluster.Services {
		named[spec.Read(service, m.config.Defaults, false).FirewallID] = true
	}
	var leftovers []cloud.Leftover
	for _, raw := range slices.DeleteFunc(all, firewall.IsDeleted) {
		generated := len(ownership.Owners(raw.Tags)) > 0 || compat.IsGeneratedFirewall(raw.Label, raw.Rules)
		held := named[raw.ID] || slices.ContainsFunc(cluster.Services, func(service *v1.Service) bool { return ownership.Owns(service.UID, raw.Tags) })
		if !generated || held || !m.looksOurs(raw.Label, raw.Tags) {
			continue
		}
		devices, err := m.client.FirewallDevices(ctx, raw.ID)
		if err != nil {
			return nil, cloudapi.Explain(err, "The devices of firewall %d cannot be read", raw.ID)
		}
		note, inUse := "guards nothing", false
		for _, device := range devices {
			guarded := fmt.Sprintf("NodeBalancer %d", device.Entity.ID)
			note = "guards " + guarded
			inUse = inUse || device.Entity.Type != linodego.FirewallDeviceNodeBalancer ||
				!slices.ContainsFunc(balancers, func(leftover cloud.Leftover) bool { return leftover.Name == guarded })
		}
		if !inUse {
			leftovers = append(leftovers, cloud.Leftover{Name: fmt.Sprintf("firewall %d", raw.ID), Label: raw.Label, MonthlyCost: new(0.0), Note: note})
		}
	}
	return leftovers, nil
}

func (m *Manager) uses(service *v1.Service, b balancer.Balancer) bool {
	if b.Marks.OwnedBy(service.UID) || b.ShownBy(service) {
		return true
	}
	return service.Annotations[spec.Prefix+"nodebalancer-id"] != "" && spec.Read(service, m.config.Defaults, false).NodeBalancerID == int(b.ID)
}

func monthlyCost(prices []linodego.NodeBalancerType, nb api.Summary) *float64 {
	id := map[linodego.NodeBalancerPlanType]string{linodego.NBTypeCommon: "nodebalancer", linodego.NBTypePremium: "nodebalancer-pr100"}[nb.Type]
	for _, plan := range prices {
		if plan.ID != id {
			continue
		}
		for _, regional := range plan.RegionPrices {
			if regional.ID == nb.Region {
				return &regional.Monthly
			}
		}
		return &plan.Price.Monthly
	}
	return nil
}
