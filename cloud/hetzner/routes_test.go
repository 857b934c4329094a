package hetzner

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func withPods(node *v1.Node, pods string) *v1.Node {
	node.Spec.PodCIDRs = []string{pods}
	return node
}

func (w *world) routeTable(nodes ...*v1.Node) cloud.RouteTable {
	table, err := w.Routes.List(w.Context(), nodes)
	require.NoError(w, err)
	return table
}

func (w *world) routeByHand(destination, gateway string) {
	path := fmt.Sprintf("/networks/%d/actions/add_route", w.network.ID)
	w.sim.MustDo("POST", path, hetznertest.Route{Destination: destination, Gateway: gateway})
	w.sim.FinishActions()
}

func TestRouteKeepsItsOwnerWhenItsGatewayIsReused(t *testing.T) {
	inWorld(t, func(w *world) {
		old, pods := withPods(w.addNode("old"), "10.244.1.0/24"), netip.MustParsePrefix("10.244.1.0/24")
		gateway := w.server(old).PrivateIP(w.network.ID)
		w.routeByHand("10.244.200.0/24", gateway)
		w.sim.Occupy(w.network.ID, 2*time.Second)
		require.NoError(w, w.Routes.Create(w.Context(), old, pods))
		before := w.routeTable(old).Routes
		assert.Equal(w, []cloud.Route{
			{Range: netip.MustParsePrefix("10.244.200.0/24"), Name: gateway},
			{Range: pods, ProviderID: old.Spec.ProviderID, Name: gateway},
		}, before, "a user's route through the same server is not the Node's")

		w.sim.DeleteServer(serverID(old))
		w.sim.FinishActions()
		successor := withPods(w.addNode("new"), "10.244.2.0/24")
		require.Equal(w, gateway, w.server(successor).PrivateIP(w.network.ID))
		time.Sleep(3 * time.Minute)
		assert.Equal(w, before, w.routeTable(successor).Routes)
		require.NoError(w, w.Routes.Delete(w.Context(), before[1]))
		require.NoError(w, w.Routes.Delete(w.Context(), before[1]), "it is gone already")
		assert.Equal(w, before[:1], w.routeTable(successor).Routes)
	})
}

func TestRoutesThatCannotBeMade(t *testing.T) {
	inWorld(t, func(w *world) {
		outside := withPods(w.addNodeOf(hetznertest.Server{Name: "outside"}), "10.244.1.0/24")
		inSubnet, covered := withPods(w.addNode("in-subnet"), "10.0.1.0/25"), withPods(w.addNode("covered"), "10.244.8.0/24")
		w.routeByHand("10.244.8.0/22", "10.0.0.200")
		table := w.routeTable(outside, inSubnet, covered)
		assert.Equal(w, "ServerNotInNetwork", table.Unseen["outside"].Reason)
		assert.Contains(w, table.Refused[netip.MustParsePrefix("10.0.1.0/25")].Cause, "subnet 10.0.1.0/24")
		assert.Contains(w, table.Refused[netip.MustParsePrefix("10.244.8.0/24")].Cause, "route of 10.244.8.0/22")

		w.sim.FailActions("add_route", "server_error", 1)
		assert.Equal(w, "ActionFailed", reasonOf(w.Routes.Create(w.Context(), covered, netip.MustParsePrefix("10.244.2.0/24"))))

		opened, err := w.open("route")
		require.NoError(w, err)
		found := opened.Examiner.Examine(w.Context(), &cloud.ClusterState{Nodes: w.nodes})
		require.Equal(w, []string{"ServerNotInNetwork", "PodRangeOutsideCluster", "RouteStale"}, reasonsOf(found.Warnings))
		assert.Contains(w, found.Warnings[2].Fix, "--destination 10.244.8.0/22 --gateway 10.0.0.200")
	})
}

func reasonsOf(problems []cloud.Problem) (reasons []string) {
	for _, problem := range problems {
		reasons = append(reasons, problem.Reason)
	}
	return reasons
}
