package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// Verdicts checks Nodes as backends of a new Service with no annotations.
func (m *Manager) Verdicts(ctx context.Context, nodes []*v1.Node) ([]backend.Verdict, backend.Path) {
	at, _ := m.placer.New(ctx, spec.Read(&v1.Service{}, m.config.Defaults, false), nil)
	return m.pool.Verdicts(ctx, nodes, at.Path), at.Path
}

// LeftoverBalancers lists the NodeBalancers with this cluster's tags that none of its Services owns.
func (m *Manager) LeftoverBalancers(ctx context.Context, cluster cloud.ClusterState) ([]cloud.Leftover, error) {
	all, err := ownership.Search(ctx, m.client, nil)
	if err != nil {
		return nil, err
	}
	// Without prices, the leftovers are still worth listing.
	prices, _ := m.client.NodeBalancerPrices(ctx)
	var leftovers []cloud.Leftover
	for _, nb := range all {
		if nb.LKECluster != nil || !m.looksOurs(nb.Label, nb.Tags) || slices.ContainsFunc(cluster.Services, func(service *v1.Service) bool { return m.uses(service, nb) }) {
			continue
		}
		leads, err := m.whereLeads(ctx, nb, cluster.Nodes)
		if err != nil {
			return nil, err
		}
		// Clusters share names, so one that serves live Linodes outside this cluster is another's.
		if leads == toOtherLinodes && len(cluster.Nodes) > 0 {
			continue
		}
		note := nb.IPv4 + ", " + string(leads)
		if owner := describeOwner(nb); owner != "" {
			note += ", last owned by " + owner
		}
		leftovers = append(leftovers, cloud.Leftover{Name: nb.String(), Label: nb.Label, MonthlyCost: monthlyCost(prices, nb), Note: note})
	}
	return leftovers, nil
}

// Owners tells an administrator whose each NodeBalancer is that a Service names or shows, and does not own.
func (m *Manager) Owners(ctx context.Context, services []*v1.Service) (notes []cloud.Problem, err error) {
	all, err := m.list.Get(ctx, ownership.ListAge)
	for _, service := range services {
		named := spec.Read(service, m.config.Defaults, false).NodeBalancerID
		for _, nb := range all {
			if claim := (ownership.Claim{Service: service}); (nb.ID == named || claim.Shows(nb)) && len(ownership.Owners(nb.Tags)) > 0 && !claim.Owns(nb) {
				notes = append(notes, cloud.Problem{
					Reason: "NodeBalancerOwner", Cause: fmt.Sprintf("Service %s/%s wants %s, which is owned by %s", service.Namespace, service.Name, nb, describeOwner(nb)),
					Fix: fmt.Sprintf("if it is to move there, annotate that Service with %stake-over-from=%s", spec.Prefix, ownership.Owners(nb.Tags)[0]),
				})
			}
		}
	}
	return notes, err
}

// describeOwner shows the owner's UID, and so is for administrators alone.
func describeOwner(nb api.Summary) string {
	name := ownership.Name(nb.Tags)
	if owners := ownership.Owners(nb.Tags); len(owners) > 0 {
		return fmt.Sprintf("%s with the UID %s", cmp.Or(name, "a Service"), owners[0])
	}
	return name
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
		generated := len(ownership.Owners(raw.Tags)) > 0 || firewall.LooksGenerated(raw.Label, raw.Rules)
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

// looksOurs goes by the cluster's name and --nodebalancer-tags, which is enough to report on and not to delete by.
func (m *Manager) looksOurs(label string, tags []string) bool {
	return (len(ownership.Owners(tags)) > 0 || ownership.Name(tags) != "" || strings.HasPrefix(label, m.config.Prefix+"-")) &&
		!slices.ContainsFunc(m.config.Defaults.Tags, func(tag string) bool { return !ownership.HasTag(tags, tag) })
}

func (m *Manager) uses(service *v1.Service, nb api.Summary) bool {
	claim := ownership.Claim{Service: service}
	return claim.Owns(nb) || claim.Shows(nb) ||
		service.Annotations[spec.Prefix+"nodebalancer-id"] != "" && spec.Read(service, m.config.Defaults, false).NodeBalancerID == nb.ID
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
