package hetzner

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func withReadiness(node *v1.Node, status v1.ConditionStatus) *v1.Node {
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: status, LastHeartbeatTime: metav1.Now()}}
	return node
}

func TestWhatProvesThatAServerWasDeleted(t *testing.T) {
	const reports, silent = v1.ConditionFalse, v1.ConditionUnknown
	for name, c := range map[string]struct {
		moved, scaledDown, flag bool
		kubelet                 v1.ConditionStatus
		// The answers where the API lists the actions of a deleted server, and where it does not.
		listed, hidden cloud.Existence
	}{
		"deleted":                          {kubelet: silent, listed: cloud.Gone},
		"deleted by the autoscaler":        {kubelet: silent, scaledDown: true, listed: cloud.Gone, hidden: cloud.Gone},
		"deleted, with the flag":           {kubelet: silent, flag: true, listed: cloud.Gone, hidden: cloud.Gone},
		"moved, and Ready":                 {moved: true, kubelet: v1.ConditionTrue, flag: true},
		"moved, and NotReady":              {moved: true, kubelet: reports, flag: true},
		"moved while it was being removed": {moved: true, kubelet: reports, scaledDown: true},
		"moved, and cut off":               {moved: true, kubelet: silent},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				node := withReadiness(w.addNode("worker"), c.kubelet)
				witness := w.lookup(node).Witness
				if c.scaledDown {
					node.Spec.Taints = []v1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}
				}
				w.sim.DeleteServer(serverID(w.addNode("neighbour")))
				if c.moved {
					w.sim.MoveServer(serverID(node), w.sim.AddProject())
				} else {
					w.sim.DeleteServer(serverID(node))
				}
				w.flags = []string{fmt.Sprint("--missing-is-deleted=", c.flag)}
				w.restart()
				want := c.listed
				if w.sim.Quirks().HideDeleteActions {
					want = c.hidden
				}
				presence := w.Instances.Presence(w.Context(), node, witness)
				require.Equal(w, want, presence.Existence)
				if want == cloud.Unknown {
					assert.Contains(w, presence.Problem.Cause, "moved to another project")
					assert.Contains(w, presence.Problem.Fix, "move it back")
				}
			})
		})
	}
}

func TestAnotherProjectsTokenProvesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		node, other := w.addNode("worker"), w.sim.AddProject()
		witness := w.lookup(node).Witness
		other.DeleteServer(other.AddServer(hetznertest.Server{ID: serverID(node)}).ID)
		time.Sleep(time.Minute)
		withReadiness(node, v1.ConditionUnknown).Spec.Taints = []v1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}
		w.flags = []string{"--missing-is-deleted"}
		w.restart("HCLOUD_TOKEN", other.Token())
		assert.Equal(w, cloud.Unknown, w.Instances.Presence(w.Context(), node, witness).Existence)
	})
}

func TestDeletionIsFoundInABusyProject(t *testing.T) {
	inWorld(t, func(w *world) {
		w.sim.SetQuirks(hetznertest.Quirks{})
		first, slow, busy := w.addNode("first"), w.addNode("slow"), w.addNode("busy")
		bury := func() {
			for range 200 {
				w.sim.Occupy(serverID(busy), 0)
			}
		}
		w.sim.DeleteServer(serverID(first))
		w.sim.SetActionTime(time.Minute, "delete_server")
		w.deleteThroughAPI(fmt.Sprint("/servers/", serverID(slow)))
		bury()
		existence := func(node *v1.Node) cloud.Existence { return w.Instances.Presence(w.Context(), node, "").Existence }
		assert.Equal(w, cloud.Gone, existence(first))
		assert.Equal(w, cloud.Unknown, existence(slow), "its deletion may yet fail")
		bury()
		time.Sleep(time.Minute)
		assert.Equal(w, cloud.Gone, existence(slow))
	})
}

// deleteThroughAPI deletes as another tool would, so the action takes its time.
func (w *world) deleteThroughAPI(path string) {
	request, err := http.NewRequestWithContext(w.Context(), http.MethodDelete, "http://cloud.invalid/v1"+path, nil)
	require.NoError(w, err)
	request.Header.Set("Authorization", "Bearer "+w.sim.Token())
	response, err := w.sim.RoundTrip(request)
	require.NoError(w, err)
	require.NoError(w, response.Body.Close())
}

func TestMovedServersCostFewCallsAndKeepTheirRoutes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(20)
		routed, other := withPods(w.nodes[0], "10.244.1.0/24"), w.sim.AddProject()
		require.NoError(w, w.Routes.Create(w.Context(), routed, netip.MustParsePrefix("10.244.1.0/24")))
		witness := w.lookup(routed).Witness
		for range 400 {
			w.sim.Occupy(serverID(routed), 0)
		}
		for _, node := range w.nodes {
			w.sim.MoveServer(serverID(node), other)
		}
		time.Sleep(time.Minute)
		w.sim.ResetLog()
		for range 120 {
			for _, node := range w.nodes {
				require.Equal(w, cloud.Unknown, w.Instances.Presence(w.Context(), node, witness).Existence)
			}
			time.Sleep(30 * time.Second)
		}
		assert.LessOrEqual(w, w.calls(), 160)
		assert.Contains(w, w.routeTable(routed).Unseen, routed.Name, "the controller leaves an unseen Node's route")

		other.MoveServer(serverID(routed), w.sim.Project)
		time.Sleep(3 * time.Minute)
		assert.Equal(w, cloud.Present, w.Instances.Presence(w.Context(), routed, witness).Existence)
	})
}

func TestMovedLoadBalancerIsNotReplaced(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		web, other := w.addService("web"), w.sim.AddProject()
		web.must()
		id, addresses := web.balancer().ID, web.addresses()
		w.sim.MoveLoadBalancer(id, other)
		w.restart()
		w.sim.ResetLog()
		_, err := web.sync()
		assert.Equal(w, "DeletionNotProven", reasonOf(err))
		assert.ErrorContains(w, err, "moved to another project")
		assert.Empty(w, w.writes())
		assert.Equal(w, addresses, web.addresses())

		other.MoveLoadBalancer(id, w.sim.Project)
		web.must()
		assert.Equal(w, w.serverIDs(), w.balancer(id).ServerIDs())
	})
}
