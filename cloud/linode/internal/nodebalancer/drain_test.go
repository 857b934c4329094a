package nodebalancer

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// modes lists a port's backends as "index:mode", by their Nodes' place in the pool.
func (s *subject) modes(port int) (modes []string) {
	for i, node := range s.pool {
		for _, b := range s.balancer().Port(port).Backends {
			if b.Label == node.Name {
				modes = append(modes, fmt.Sprint(i, ":", b.Mode))
			}
		}
	}
	return modes
}

func inState(state cloud.BackendState, nodes ...*v1.Node) map[string]cloud.BackendState {
	states := map[string]cloud.BackendState{}
	for _, node := range nodes {
		states[node.Name] = state
	}
	return states
}

func departing(nodes ...*v1.Node) cloud.Drain {
	return cloud.Drain{States: inState(cloud.Leaving, nodes...), Departing: nodes}
}

func linodeOf(t testing.TB, node *v1.Node) int {
	id, err := instance.IDOf(node)
	require.NoError(t, err)
	return id
}

func TestNodeLeavesByModeAndThenInOneWrite(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes = w.pool[:3]
		s := w.add().ports(80, -53)
		s.sync()
		w.drain.States = map[string]cloud.BackendState{"worker-1": cloud.Standby, "worker-2": cloud.Leaving}
		assert.Equal(t, []string{"set backend worker-1 at " + addressesAt(w.pool[1:2], 80)[0] + " to mode backup", "set backend worker-2 at " + addressesAt(w.pool[2:3], 80)[0] + " to mode reject"},
			s.plan(fromMemory).Changes[0].Details)
		s.sync()
		assert.Equal(t, []string{"0:accept", "1:backup", "2:reject"}, s.modes(80))
		assert.Equal(t, []string{"0:none"}, s.modes(53), "UDP has no modes")

		w.nodes, w.drain = w.pool[:2], departing(w.pool[2], w.pool[3])
		s.sync()
		assert.Equal(t, []string{"0:accept", "1:accept", "2:reject"}, s.modes(80), "a departing Node is kept, and never added")
		assert.Equal(t, []string{"0:none", "1:none"}, s.modes(53))

		w.sim.ResetLog()
		w.drain = cloud.Drain{}
		s.sync()
		assert.Equal(t, map[string]int{"DELETE /nodebalancers/{id}/configs/{id}/nodes/{id}": 1}, w.writes())
		assert.Zero(t, w.sim.Reloads())
	})
}

func TestCordonCostsOneCallAPortHoweverManyNodes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.addNodes(20)
		w.nodes = w.pool
		for range 100 {
			_, err := w.add().ports(80, 443).ensure()
			require.NoError(t, err)
		}
		for _, s := range w.services {
			s.plan(readIdly)
		}
		for _, leaving := range [][]*v1.Node{w.pool[:1], w.pool[:11]} {
			time.Sleep(time.Minute)
			w.sim.ResetLog()
			w.drain.States = inState(cloud.Leaving, leaving...)
			batch := time.Now()
			for _, s := range w.services {
				request := s.request()
				request.Priority, request.ListedSince = cloud.PriorityBackends, batch
				_, err := w.manager.Reconcile(t.Context(), request)
				require.NoError(t, err)
			}
			assert.Equal(t, 200, w.sim.Count(anyWrite))
			assert.LessOrEqual(t, w.sim.Count(linodetest.Match{}), 203)
		}
		assert.Contains(t, w.services[99].modes(443), "10:reject")
		assert.Zero(t, w.sim.Reloads())
	})
}

func TestDrainingNeverRejectsEveryBackend(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add().ports(80, -53)
		s.sync()
		// The only Node that is to serve cannot be a backend.
		w.nodes, w.drain.States = append(w.pool[:2:2], &v1.Node{}), inState(cloud.Leaving, w.pool[:2]...)
		s.sync()
		assert.Equal(t, []string{"0:accept", "1:accept"}, s.modes(80))
		w.nodes, w.drain = nil, departing(w.pool[:2]...)
		s.sync("NoUsableBackends")
		assert.Equal(t, []string{"0:accept", "1:accept"}, s.modes(80))
		assert.Len(t, s.modes(53), 2)
	})
}

func TestAddressThatMayBeAnotherMachinesGetsNoTraffic(t *testing.T) {
	for name, proved := range map[string]bool{"with proof of the deletion": true, "with none": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				s, alone := w.add(), w.add("node-selector", "even=false")
				s.sync()
				alone.sync()
				gone := w.pool[1]
				if proved {
					w.sim.DeleteLinode(linodeOf(t, gone))
				} else {
					w.sim.DeleteLinodeWithoutEvent(linodeOf(t, gone))
				}
				w.sim.AddLinode(linodetest.Linode{Label: "stranger", PrivateIPv4: gone.Status.Addresses[0].Address})
				time.Sleep(time.Minute)

				w.nodes, w.drain = w.pool[:1], cloud.Drain{Departing: []*v1.Node{gone}}
				s.sync()
				alone.sync("NoUsableBackends")
				assert.Equal(t, map[bool][]string{true: {"0:accept"}, false: {"0:accept", "1:reject"}}[proved], s.modes(80))
				assert.Equal(t, []string{"1:reject"}, alone.modes(80))
			})
		})
	}
}

func TestLeavingBackendThatTheAPIRefusesGoesAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add()
		s.sync()
		w.sim.DeleteLinodeWithoutEvent(linodeOf(t, w.pool[1]))
		w.nodes, w.drain = w.pool[:1], departing(w.pool[1])
		s.sync()
		assert.Equal(t, []string{"0:accept"}, s.modes(80))
	})
}

func TestDeletedLinodeLosesItsBackendOnOneProofForAllServices(t *testing.T) {
	for name, restricted := range map[string]bool{"unrestricted": false, "restricted": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				if restricted {
					user := w.sim.AddRestrictedUser()
					user.SetMayCreate(true)
					user.Grant(linodetest.ReadOnly, linodeOf(t, w.pool[0]), linodeOf(t, w.pool[1]))
					w.token = user.AddToken()
					w.restart()
				}
				for range 5 {
					w.add().sync()
				}
				w.sim.DeleteLinode(linodeOf(t, w.pool[1]))
				time.Sleep(time.Minute)
				for _, s := range w.services {
					result, err := s.ensure()
					require.NoError(t, err)
					assert.Contains(t, fmt.Sprint(result.Warnings), "its Linode has been deleted")
					assert.Equal(t, []string{"0:accept"}, s.modes(80))
				}
				assert.Equal(t, 1, w.sim.Count(linodetest.Match{Operation: "GET /account/events"}))
			})
		})
	}
}

func TestRestartKeepsOnlyUnknownBackendsThatWereLeaving(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes, w.drain.States = w.pool[:4], inState(cloud.Leaving, w.pool[1], w.pool[2])
		s := w.add()
		s.sync()
		w.restart()
		w.nodes, w.drain, w.excluded = w.pool[:1], cloud.Drain{KeepUnknown: true}, map[string]string{"worker-2": "it has long been excluded"}
		s.sync()
		assert.Equal(t, []string{"0:accept", "1:reject"}, s.modes(80))
		w.drain.KeepUnknown = false
		s.sync()
		assert.Equal(t, []string{"0:accept"}, s.modes(80))
	})
}

func TestHealthIsOneReadOfThePorts(t *testing.T) {
	underEach(t, []linodetest.Quirks{{LowerCaseStatus: true, RejectedCountAsDown: true}}, func(t *testing.T, w *world) {
		s := w.add("port-443", `{"check-type": "http", "check-path": "/up"}`).ports(443, 80)
		none, err := s.health()
		require.NoError(t, err)
		assert.Nil(t, none)
		s.sync()
		for _, address := range addressesAt(w.nodes, 443) {
			w.sim.SetBackendStatus(address, linodetest.Down)
		}
		w.sim.ResetLog()

		ports, err := s.health()
		require.NoError(t, err)
		assert.Equal(t, 1, w.sim.Count(linodetest.Match{}))
		const blocked = "if a firewall on the Nodes blocks 192.168.255.0/24, let it reach the nodePort"
		reachedAt := map[string]netip.Addr{}
		for i, address := range addressesAt(w.nodes, 443) {
			reachedAt[w.nodes[i].Name] = netip.MustParseAddrPort(address).Addr()
		}
		assert.Equal(t, []cloud.PortHealth{
			{Port: "port 80", Up: 2, CheckDelay: 15 * time.Second, Advice: blocked},
			{Port: "port 443", Down: 2, CheckDelay: 15 * time.Second, ReachedAt: reachedAt, Advice: blocked + "; if /up does not answer with 2xx or 3xx, correct check-path"},
		}, ports)
		assert.Equal(t, ports, s.plan(readIdly).Health)
		assert.Nil(t, s.plan(fromMemory).Health)
	})
}

func TestDepartingNodeOfAnotherPoolIsUnused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes = w.pool[:3]
		s := w.add("node-selector", "even=true")
		s.sync()
		w.nodes, w.drain = w.pool[:1], departing(w.pool[1], w.pool[2])
		assert.Equal(t, []string{"worker-1"}, s.sync().UnusedNodes)
	})
}

func TestNodeThatLosesTheSelectedLabelDrains(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes = w.pool[:3]
		s := w.add("node-selector", "even=true")
		s.sync()
		relabelled := w.pool[2].DeepCopy()
		delete(relabelled.Labels, "even")
		w.nodes = []*v1.Node{w.pool[0], w.pool[1], relabelled}
		w.drain.Relabelled = map[string][]string{"worker-0": {"even"}, "worker-1": {"even"}, "worker-2": {"even"}}
		s.sync()
		assert.Equal(t, []string{"0:accept", "2:reject"}, s.modes(80), "one that was no backend is not added")
		w.drain.Relabelled = map[string][]string{"worker-2": {"heartbeat"}}
		s.sync()
		assert.Equal(t, []string{"0:accept"}, s.modes(80), "another label does not keep it")
	})
}

func TestSyncThatBeganBeforeAnUncordonRejectsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes = w.pool[:3]
		s := w.add()
		s.sync()
		w.drain.States = inState(cloud.Leaving, w.pool[:2]...)
		request := s.request()
		request.StateNow = func(node string) cloud.BackendState { return inState(cloud.Leaving, w.pool[1])[node] }
		_, err := w.manager.Reconcile(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, []string{"0:accept", "1:reject", "2:accept"}, s.modes(80))
		assert.Equal(t, inState(cloud.Leaving, w.pool[:2]...), request.Drain.States, "the request is not modified")
	})
}
