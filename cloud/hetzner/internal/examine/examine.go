// Package examine is the Hetzner side of the doctor command.
package examine

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/loadbalancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Examiner implements cloud.Examiner.
type Examiner struct {
	Cluster   cloud.Cluster
	Servers   server.Instances
	Balancers *loadbalancer.Manager
}

// Examine implements cloud.Examiner.
func (e Examiner) Examine(ctx context.Context, cluster *cloud.ClusterState) (found cloud.Examination) {
	servers, err := e.Servers.Catalog.Settled(ctx)
	if err != nil {
		found.Credentials = "could not be verified"
		found.Problems = []cloud.Problem{cloud.AsProblem(err, "CloudCallFailed")}
		return found
	}
	// Only a write would show whether the token may write.
	found.Credentials = fmt.Sprintf("a token that can read its project (servers: %d)", len(servers.ByID))
	e.checkRobot(ctx, &found)
	if e.Servers.Network != nil {
		e.checkNetwork(ctx, servers, cluster, &found)
	}
	if slices.Contains(e.Cluster.Controllers, "service") {
		e.checkBalancers(ctx, cluster, &found)
	}
	return found
}

func (e Examiner) checkBalancers(ctx context.Context, cluster *cloud.ClusterState, found *cloud.Examination) {
	if cluster == nil {
		cluster = &cloud.ClusterState{AllServices: true}
	}
	found.Backends, found.ReachedAt = e.Balancers.Verdicts(ctx, cluster.Nodes)
	if !cluster.AllServices {
		return
	}
	unused, err := e.Balancers.Unused(ctx, *cluster)
	if found.Leftovers = append(unused, found.Leftovers...); err != nil {
		found.Warnings = append(found.Warnings, cloud.AsProblem(err, "CloudCallFailed"))
	}
}

func (e Examiner) checkRobot(ctx context.Context, found *cloud.Examination) {
	if e.Servers.Robot == nil {
		return
	}
	list, err := e.Servers.Robot.Servers(ctx)
	if err != nil {
		found.Problems = append(found.Problems, cloud.AsProblem(err, "CloudCallFailed"))
		return
	}
	found.Credentials += fmt.Sprintf(", and a Robot login (servers: %d)", len(list.Servers))
}

func (e Examiner) checkNetwork(
	ctx context.Context, servers *server.List, cluster *cloud.ClusterState, found *cloud.Examination,
) {
	network, err := e.Servers.Network.Since(ctx, time.Time{})
	if err != nil {
		found.Problems = append(found.Problems, cloud.AsProblem(err, "CloudCallFailed"))
		return
	}
	if cluster == nil {
		return
	}
	var outside []string
	for _, node := range cluster.Nodes {
		ref, _ := server.RefOf(node)
		if own := servers.ByID[ref.ID]; !ref.Robot && own != nil && len(own.Private[network.ID]) == 0 {
			outside = append(outside, node.Name)
		}
	}
	if len(outside) > 0 {
		found.Warnings = append(found.Warnings, cloud.Problem{
			Reason: "ServerNotInNetwork", Fix: "attach their servers to it",
			Cause: fmt.Sprintf("Network %s lacks the Nodes %s, so they have no InternalIP", network.Name,
				words.Some(outside)),
		})
	}
	if slices.Contains(e.Cluster.Controllers, "route") {
		found.Warnings = append(found.Warnings, e.checkPodRanges(cluster.Nodes)...)
		found.Warnings = append(found.Warnings, e.checkRoutes(network, servers)...)
	}
}

func (e Examiner) inCluster(pods netip.Prefix) bool {
	return slices.ContainsFunc(e.Cluster.PodRanges, func(cluster netip.Prefix) bool {
		return address.Within(pods, cluster)
	})
}

func (e Examiner) checkPodRanges(nodes []*v1.Node) []cloud.Problem {
	for _, node := range nodes {
		for _, pods := range address.PodRanges(node) {
			if pods.Addr().Is4() && !e.inCluster(pods) {
				return []cloud.Problem{{
					Reason: "PodRangeOutsideCluster",
					Cause:  fmt.Sprintf("The pod range %s of Node %s is outside --cluster-cidr, so its route will outlive it", pods, node.Name),
					Fix:    "give --cluster-cidr the value that kube-controller-manager has",
				}}
			}
		}
	}
	return nil
}

// checkRoutes names each route in the cluster's range that leads to no server.
// Nothing marks such a route as ours, so it is not deleted.
func (e Examiner) checkRoutes(network *schema.Network, servers *server.List) (stale []cloud.Problem) {
	gateways := map[string]bool{}
	for _, attached := range servers.ByID {
		for _, addr := range attached.Private[network.ID] {
			gateways[addr.String()] = true
		}
	}
	for _, route := range network.Routes {
		if pods, err := netip.ParsePrefix(route.Destination); err == nil && e.inCluster(pods) && !gateways[route.Gateway] {
			stale = append(stale, cloud.Problem{
				Reason: "RouteStale",
				Cause: fmt.Sprintf("The route of %s leads to %s, which no server has, and takes one of the network's 100 routes",
					pods, route.Gateway),
				Fix: fmt.Sprintf("if its Node is gone, run hcloud network remove-route %d --destination %s --gateway %s",
					network.ID, pods, route.Gateway),
			})
		}
	}
	return stale
}
