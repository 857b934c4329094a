package adapter_test

import (
	"context"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/fake"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest"
)

func TestRoutesKeepTheContract(t *testing.T) {
	cloudtest.Run(t, func(t *testing.T) cloudtest.World {
		upstream := &fake.Cloud{DisableInstances: true, DisableLoadBalancers: true, RouteMap: map[string]*fake.Route{}}
		return cloudtest.World{
			Open: func() (*cloud.Cloud, error) { return start(t, refusingRoutes{upstream}), nil },
			Faults: map[string]func() func(){"unauthorised": func() func() {
				upstream.Err = errRefused
				return func() { upstream.Err = nil }
			}},
			AddInstance: func(name string) *v1.Node { return node(name, "fake://"+name) },
			PodRanges:   cloudtest.NewMemory().World().PodRanges,
			Routes: func() map[netip.Prefix]string {
				routes := map[netip.Prefix]string{}
				for _, saved := range upstream.RouteMap {
					routes[netip.MustParsePrefix(saved.Route.DestinationCIDR)] = string(saved.Route.TargetNode)
				}
				return routes
			},
			Writes: func() int {
				return len(slices.DeleteFunc(slices.Clone(upstream.Calls), func(call string) bool { return call == "list-routes" }))
			},
		}
	})
}

// refusingRoutes makes the fake's Err apply to CreateRoute too.
type refusingRoutes struct{ *fake.Cloud }

func (r refusingRoutes) Routes() (cloudprovider.Routes, bool) { return r, true }

func (r refusingRoutes) CreateRoute(ctx context.Context, cluster, hint string, route *cloudprovider.Route) error {
	if r.Err != nil {
		return r.Err
	}
	return r.Cloud.CreateRoute(ctx, cluster, hint, route)
}

func TestRoutesThatNoLongerLeadToTheirNode(t *testing.T) {
	upstream := &fake.Cloud{RouteMap: map[string]*fake.Route{}}
	routes, one, pods := start(t, upstream).Routes, node("one", "fake://1", private), netip.MustParsePrefix("10.244.1.0/24")
	list := func(nodes ...*v1.Node) []cloud.Route {
		table, err := routes.List(t.Context(), nodes)
		require.NoError(t, err)
		return table.Routes
	}
	saved := func() *cloudprovider.Route { return &upstream.RouteMap["shop-one-10.244.1.0/24"].Route }
	require.NoError(t, routes.Create(t.Context(), one, pods))
	saved().EnableNodeAddresses = true
	served := list(one)
	require.Len(t, served, 1)

	one = node("one", "fake://1", public)
	assert.Empty(t, list(one), "the Node's addresses changed")
	require.NoError(t, routes.Create(t.Context(), one, pods))
	assert.Equal(t, one.Status.Addresses, saved().TargetNodeAddresses)
	assert.Equal(t, served, list(one))

	saved().Blackhole, saved().TargetNode = true, ""
	assert.Equal(t, served, list(), "the instance and its Node are gone")
	assert.Empty(t, list(one)[0].ProviderID, "a black hole serves no Node")

	saved().Blackhole, saved().TargetNode = false, "one"
	list(one)
	saved().TargetNode = "stranger"
	assert.NotEqual(t, served, list(), "someone else now uses the route")
}
