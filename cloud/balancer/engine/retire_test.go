package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/internal/memorydriver"
)

// addByHand returns the ID of a load balancer that no controller created.
func (w *world) addByHand() string {
	b, err := w.cloud.Create(memorydriver.LoadBalancer{Name: "by hand", Clients: access.Everyone()})
	require.NoError(w, err)
	return fmt.Sprint(b.ID)
}

// addBackend changes a load balancer by hand.
func (w *world) addBackend(id balancer.ID, port int, address string) {
	to, key := netip.MustParseAddrPort(address), balancer.PortKey{Number: port}
	_, err := w.cloud.Update(id, func(b *memorydriver.LoadBalancer) {
		b.Ports[key] = append([]balancer.Backend{{Addr: to.Addr(), NodePort: to.Port()}}, b.Ports[key]...)
	})
	require.NoError(w, err)
}

func TestWhatIsKeptLosesItsBackendsAndThenItsOwner(t *testing.T) {
	for name, keep := range map[string]func(*service) *service{
		"preserved":    func(s *service) *service { return s.with(memorydriver.PreserveKey, "true") },
		"made by hand": func(s *service) *service { return s.with(memorydriver.IDKey, s.w.addByHand()) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				web := keep(w.newService(80)).running().deleted()
				w.faults["close port 80"] = failing(balancer.Passing)
				_, err := web.sync()
				require.Error(w, err)
				assert.True(w, w.only().Marks.OwnedBy(web.UID), "it must keep its owner while it has backends")

				clear(w.faults)
				web.mustSync()
				assert.Empty(w, w.backends())
				assert.Empty(w, w.only().Marks.Owners)
			})
		})
	}
}

func TestAMoveDeletesWhatWasCreatedAndReleasesWhatWasNot(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80).running()
		web.with(memorydriver.IDKey, w.addByHand()).mustSync()
		assert.Equal(w, []string{"claim", "open port 80", "delete"}, w.writes)

		// The marks must tell who made it, once the annotation no longer does.
		delete(web.Annotations, memorydriver.IDKey)
		w.leader = w.newProcess()
		web.deleted().mustSync()
		assert.Equal(w, "by hand", w.only().Name)
	})
}

func TestAPreservedLoadBalancerIsKeptForItsNamespace(t *testing.T) {
	inWorld(t, func(w *world) {
		w.newService(80).with(memorydriver.PreserveKey, "true").running().deleted().running()
		id := fmt.Sprint(w.only().ID)

		stranger := w.newService(443).with(memorydriver.IDKey, id)
		stranger.Namespace = "blog"
		result, _ := stranger.sync()
		assert.Equal(w, []string{"LoadBalancerHeld"}, reasons(result))
		stranger.deleted().mustSync()
		assert.Empty(w, w.writes)

		w.newService(443).with(memorydriver.IDKey, id).mustSync()
		assert.Equal(w, []string{"10.0.0.1:30443"}, w.backends())
	})
}

// leftovers is asked with a cache that holds no Service.
func (w *world) leftovers(dryRun bool, live func() ([]*v1.Service, error)) (cloud.LeftoverResult, error) {
	return w.leader.Leftovers(w.Context(), cloud.LeftoverRequest{
		DryRun: dryRun, ListedSince: time.Now(),
		Cluster:      func() cloud.ClusterState { return cloud.ClusterState{Nodes: w.nodes, AllServices: true} },
		ListServices: func(context.Context) ([]*v1.Service, error) { return live() },
	})
}

func noServices() ([]*v1.Service, error) { return nil, nil }

func TestALeftoverLosesOnlyThisClustersNodePorts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.newService(80).running()
		w.addBackend(w.only().ID, 80, "10.9.9.9:30080")
		w.addBackend(w.only().ID, 6443, "10.0.0.1:6443")

		planned, err := w.leftovers(true, noServices)
		require.NoError(w, err)
		assert.Empty(w, w.writes)
		done, err := w.leftovers(false, noServices)
		require.NoError(w, err)
		assert.Equal(w, planned, done)
		assert.Equal(w, 1, done.Count)
		assert.Equal(w, []string{"10.0.0.1:6443", "10.9.9.9:30080"}, w.backends())

		w.forgetCalls()
		_, err = w.leftovers(false, noServices)
		require.NoError(w, err)
		assert.Equal(w, []string{"list"}, append(w.reads, w.writes...), "a leftover that is known costs no call of its own")
	})
}

func TestALeftoverIsChangedOnlyWithProofAndTheLease(t *testing.T) {
	for name, live := range map[string]func(*world, *service) ([]*v1.Service, error){
		"its Service exists":     func(_ *world, web *service) ([]*v1.Service, error) { return []*v1.Service{web.Service}, nil },
		"the API server is away": func(*world, *service) ([]*v1.Service, error) { return nil, errors.New("away") },
		"the lease is lost": func(w *world, _ *service) ([]*v1.Service, error) {
			w.lease = errors.New("lost")
			return nil, nil
		},
		"a Service has just taken it": func(w *world, web *service) ([]*v1.Service, error) {
			w.newService(80).with(memorydriver.TakeOverKey, string(web.UID)).running()
			return nil, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				web, asked := w.newService(80).running(), false
				result, _ := w.leftovers(false, func() ([]*v1.Service, error) {
					asked = true
					return live(w, web)
				})
				assert.True(w, asked)
				assert.Empty(w, result.Changes)
				assert.Empty(w, w.writes)
			})
		})
	}
}
