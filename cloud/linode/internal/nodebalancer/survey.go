package nodebalancer

import (
	"context"
	"fmt"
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
	return m.engine.Survey(ctx, all, cluster, func(b balancer.Balancer) *float64 { return monthlyCost(prices, summaryOf(b)) })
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
					Cause:  fmt.Sprintf("Service %s/%s wants %s, which is owned by %s", service.Namespace, service.Name, b, b.Marks.DescribeOwner()),
					Fix:    fmt.Sprintf("if it is to move there, annotate that Service with %stake-over-from=%s", spec.Prefix, b.Marks.Owners[0]),
				})
			}
		}
	}
	return notes, err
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
				!slices.ContainsFunc(balancers, func(leftover cloud.Leftover) bool { return leftover.Name == guarded && leftover.Keep == nil })
		}
		if !inUse {
			leftovers = append(leftovers, cloud.Leftover{Name: fmt.Sprintf("firewall %d", raw.ID), Label: raw.Label, MonthlyCost: new(0.0), Note: note})
		}
	}
	return leftovers, nil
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
