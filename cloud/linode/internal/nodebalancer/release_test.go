package nodebalancer

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// backendsOf lists the backends of a NodeBalancer that must still exist.
func (w *world) backendsOf(id int) (addresses []string) {
	w.Helper()
	nb, exists := w.sim.NodeBalancer(id)
	require.True(w, exists, "NodeBalancer %d keeps its address", id)
	for _, config := range nb.Configs {
		addresses = append(addresses, config.Addresses()...)
	}
	return addresses
}

// leftovers runs for a cluster with these Services. Its cache has only the first so many.
func (w *world) leftovers(cached int, live ...*subject) cloud.LeftoverResult {
	w.Helper()
	var services []*v1.Service
	for _, s := range live {
		s.service.Spec.Type = v1.ServiceTypeLoadBalancer
		services = append(services, s.service)
	}
	result, err := w.manager.Leftovers(w.Context(), cloud.LeftoverRequest{
		ListedSince:  time.Now(),
		Cluster:      func() cloud.ClusterState { return cloud.ClusterState{Nodes: w.pool[:2], Services: services[:cached]} },
		ListServices: func(context.Context) ([]*v1.Service, error) { return services, nil },
	})
	require.NoError(w, err)
	return result
}

func TestKeptNodeBalancerLeadsToNoNodePort(t *testing.T) {
	for name, leave := range map[string]func(*subject){
		"preserved": func(s *subject) { s.set("preserve", "true").remove() },
		"preserved and left": func(s *subject) {
			s.set("preserve", "true", "nodebalancer-id", fmt.Sprint(s.addEmptyBalancer())).sync()
		},
		"left after a Node was deleted": func(s *subject) {
			outage := s.sim.Inject(linodetest.Match{Method: "DELETE"}, linodetest.HTML(502))
			_, err := s.set("preserve", "true", "nodebalancer-id", fmt.Sprint(s.addEmptyBalancer())).ensure()
			require.Error(s, err)
			outage.Remove()
			s.nodes = s.pool[1:3]
			s.sync()
		},
		"locked":               func(s *subject) { s.sim.SetLocks(s.balancer().ID, linodetest.CannotDelete); _, _ = s.delete() },
		"a bad preserve value": func(s *subject) { _, _ = s.set("preserve", "maybe").delete() },
		"no Node is selected": func(s *subject) {
			s.set("node-selector", "pool=none").ports(80, -53).service.Spec.Ports[0].NodePort = 31080
			s.service.Spec.Ports[1].NodePort = 31053
			s.sync("NoUsableBackends")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				s := w.add().ports(80, -53)
				s.sync()
				id := s.balancer().ID
				leave(s)
				assert.Empty(t, w.backendsOf(id))
			})
		})
	}
}

func TestLeftoverLosesOnlyTheBackendsThatAreThisClustersNodePorts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		live, uncached, gone, restored := w.add(), w.add(), w.add(), w.add().ports(81)
		for _, s := range w.services {
			s.sync()
		}
		w.nodes = w.pool[1:4]
		mixed := w.add()
		mixed.sync()
		w.nodes = w.pool[3:]
		elsewhere := w.add()
		elsewhere.sync()
		w.nodes = w.pool[:2]
		handMade := w.addBalancer("by-hand", 0)
		apiServer := w.add().ports(82)
		apiServer.service.Spec.Ports[0].NodePort = 6443
		apiServer.sync()
		successor := w.add("nodebalancer-id", fmt.Sprint(restored.balancer().ID)).ports(81)
		time.Sleep(time.Minute)

		w.leftovers(2, live, successor, uncached)
		assert.Empty(t, w.backendsOf(gone.balancer().ID))
		assert.Equal(t, addressesAt(w.pool[2:4], 80), w.backendsOf(mixed.balancer().ID))
		for _, id := range []int{live.balancer().ID, uncached.balancer().ID, restored.balancer().ID, elsewhere.balancer().ID, apiServer.balancer().ID, handMade.ID} {
			assert.Len(t, w.backendsOf(id), 2, "NodeBalancer %d", id)
		}

		w.leftovers(2, live, uncached)
		assert.Empty(t, w.backendsOf(restored.balancer().ID), "the Service that asked for it has gone too")
	})
}

func TestLeftoverThatServesAgainIsDisconnectedAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes = w.pool[:2]
		s := w.add()
		for range 2 {
			s.plan(readPromptly)
			s.sync()
			require.NotEmpty(t, w.backendsOf(s.balancer().ID))
			time.Sleep(time.Minute)
			w.leftovers(0)
			assert.Empty(t, w.backendsOf(s.balancer().ID))
		}
	})
}

func TestNodeBalancerThatNoControllerCreatedIsReleased(t *testing.T) {
	for name, c := range map[string]struct {
		life    func(*subject)
		deleted bool
	}{
		"with its Service":      {life: (*subject).remove},
		"the annotation gone":   {life: func(s *subject) { s.set("nodebalancer-id", "").sync(); s.record = ""; s.remove() }},
		"renamed":               {life: func(s *subject) { s.set("nodebalancer-name", "shop").sync(); s.remove() }},
		"left for another":      {life: func(s *subject) { s.set("nodebalancer-id", fmt.Sprint(s.addEmptyBalancer())).sync() }},
		"taken over":            {life: func(s *subject) { heir := s.add("take-over-from", string(s.service.UID)); heir.sync(); heir.remove() }},
		"preserve is a default": {life: func(s *subject) { s.withDefaults("preserve=false"); s.remove() }},
		"preserve is false":     {life: func(s *subject) { s.set("preserve", "false").remove() }, deleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				id := w.addBalancer("by-hand", 0).ID
				s := w.add("nodebalancer-id", fmt.Sprint(id))
				s.sync()
				if c.life(s); !c.deleted {
					assert.Empty(t, w.backendsOf(id))
				} else {
					assert.Empty(t, w.sim.NodeBalancers())
				}
			})
		})
	}
}

func TestNodeBalancerThatAControllerCreatedIsDeletedWhateverItIsCalled(t *testing.T) {
	for _, name := range []string{"", "shop"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				first := w.add("nodebalancer-name", name, "preserve", "true")
				first.sync()
				id := first.balancer().ID
				first.remove()
				second := w.add("nodebalancer-id", fmt.Sprint(id))
				second.sync()
				second.remove()
				assert.Empty(t, w.sim.NodeBalancers())
			})
		})
	}
}

func TestServiceWhoseNodeBalancerWasTakenCanGetANewOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add().ranges(office)
		for round := 1; round <= 3; round++ {
			s.sync()
			assert.Len(t, w.sim.NodeBalancers(), round)
			assert.Equal(t, []string{inOffice}, s.reaches("TCP", 80))
			w.add("take-over-from", string(s.service.UID)).ranges(office).sync()
			s.record, s.service.Status = "", v1.ServiceStatus{}
			time.Sleep(time.Minute)
			s.plan(readPromptly)
		}
	})
}

func TestRenamedNodeBalancerIsFoundAfterTheStatusIsCleared(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("nodebalancer-name", "shop")
		_, err := s.ensure()
		require.NoError(t, err)
		shown := s.service.Status.LoadBalancer
		s.record, s.service.Status = "", v1.ServiceStatus{}
		s.sync()
		assert.Len(t, w.sim.NodeBalancers(), 1)
		assert.Equal(t, shown, s.service.Status.LoadBalancer)
	})
}
