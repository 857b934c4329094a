package adapter

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/mooring-ccm/mooring/cloud"
)

// routes keeps the last list, because upstream deletes a route given all of it, and names its target only while that is a Node.
type routes struct {
	*adapted
	mu     sync.Mutex
	listed map[routeKey]listedRoute
}

type routeKey struct {
	name string
	pods netip.Prefix
}

type listedRoute struct {
	*cloudprovider.Route
	providerID string
	// outdated marks a route that leads to addresses that its Node no longer has.
	outdated bool
}

func (r *routes) upstream() (cloudprovider.Routes, error) {
	if err := r.ready(); err != nil {
		return nil, err
	}
	upstream, _ := r.Routes()
	return upstream, nil
}

func (r *routes) List(ctx context.Context, nodes []*v1.Node) (table cloud.RouteTable, err error) {
	upstream, err := r.upstream()
	if err != nil {
		return table, err
	}
	found, err := upstream.ListRoutes(ctx, r.clusterName)
	if err != nil {
		return table, err
	}
	byName, providerIDs := map[types.NodeName]*v1.Node{}, sets.New[string]()
	for _, node := range nodes {
		byName[types.NodeName(node.Name)] = node
		providerIDs.Insert(node.Spec.ProviderID)
	}
	before, listed := r.lastList(), map[routeKey]listedRoute{}
	for _, route := range found {
		pods, err := netip.ParsePrefix(route.DestinationCIDR)
		if err != nil {
			return cloud.RouteTable{}, fmt.Errorf("the provider lists the route %q: %w", route.Name, err)
		}
		key, entry := routeKey{route.Name, pods.Masked()}, listedRoute{Route: route}
		if node := byName[route.TargetNode]; node != nil && !route.Blackhole {
			entry.providerID = node.Spec.ProviderID
			entry.outdated = route.EnableNodeAddresses && !sets.New(route.TargetNodeAddresses...).Equal(sets.New(node.Status.Addresses...))
		} else if last := before[key]; last.Route != nil && !providerIDs.Has(last.providerID) &&
			(route.Blackhole || route.TargetNode == last.TargetNode) {
			// Its Node has left, and it leads nowhere new.
			entry.providerID = last.providerID
		}
		if listed[key] = entry; !entry.outdated {
			table.Routes = append(table.Routes, cloud.Route{Name: key.name, Range: key.pods, ProviderID: entry.providerID})
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed = listed
	return table, nil
}

func (r *routes) Create(ctx context.Context, node *v1.Node, pods netip.Prefix) error {
	upstream, err := r.upstream()
	if err != nil {
		return err
	}
	for key, route := range r.lastList() {
		if key.pods != pods || route.providerID != node.Spec.ProviderID {
			continue
		}
		if !route.outdated {
			return nil
		}
		if err := upstream.DeleteRoute(ctx, r.clusterName, route.Route); err != nil {
			return err
		}
	}
	return upstream.CreateRoute(ctx, r.clusterName, string(node.UID), &cloudprovider.Route{
		TargetNode: types.NodeName(node.Name), TargetNodeAddresses: slices.Clone(node.Status.Addresses), DestinationCIDR: pods.String(),
	})
}

func (r *routes) Delete(ctx context.Context, route cloud.Route) error {
	upstream, err := r.upstream()
	if err != nil {
		return err
	}
	listed, ok := r.lastList()[routeKey{route.Name, route.Range}]
	if !ok {
		return fmt.Errorf("the route %q for %s is not in the last list", route.Name, route.Range)
	}
	return upstream.DeleteRoute(ctx, r.clusterName, listed.Route)
}

// lastList returns a map that is never changed.
func (r *routes) lastList() map[routeKey]listedRoute {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.listed
}
