package nodebalancer

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// failOver lets a drift check learn the IDs, and then begins a new leader.
func (w *world) failOver() (began time.Time) {
	time.Sleep(time.Minute)
	for _, s := range w.services {
		_, _ = s.store(s.plan(readIdly), nil)
	}
	w.restart()
	w.sim.ResetLog()
	return time.Now()
}

// follow is the call that a Service gets for a cause that it shares with the others.
func (s *subject) follow(since time.Time, dryRun bool) cloud.Result {
	s.Helper()
	request := s.request()
	request.Priority, request.ListedSince, request.DryRun = cloud.PriorityBackends, since, dryRun
	result, err := s.store(s.manager.Reconcile(s.Context(), request))
	if result.Deferred {
		time.Sleep(result.RetryAfter)
		return s.follow(since, dryRun)
	}
	require.NoError(s, err)
	return result
}

func TestNewLeaderGoesByTheRecordAndTheLists(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.nodes = w.pool[:3]
		for range 5 {
			w.add("port-443", terminatesTLS).ports(80, 443).ranges(office).sync()
		}
		began := w.failOver()
		for _, s := range w.services {
			stored := s.record
			assert.Empty(t, s.follow(began, true).Changes)
			assert.Equal(t, stored, s.record)
		}
		assert.Equal(t, map[string]int{"GET /nodebalancers": 1, "GET /networking/firewalls": 1}, w.sim.CountByOperation(balancerCalls))

		w.sim.ResetLog()
		w.drain.States = map[string]cloud.BackendState{"worker-1": cloud.Leaving}
		for _, s := range w.services {
			s.follow(began, false)
			assert.Equal(t, []string{"0:accept", "1:reject", "2:accept"}, s.modes(443))
		}
		assert.Equal(t, map[string]int{"PUT /nodebalancers/{id}/configs/{id}/nodes/{id}": 10}, w.sim.CountByOperation(balancerCalls))
	})
}

func TestRecordJustifiesNoWriteThatTheAPIDoesNotCheck(t *testing.T) {
	for name, change := range map[string]func(*subject){
		"a Node joins":  func(s *subject) { s.nodes = s.pool[:4] },
		"a Node leaves": func(s *subject) { s.nodes = s.pool[:2] },
		"two are drained": func(s *subject) {
			s.drain.States = map[string]cloud.BackendState{"worker-0": cloud.Leaving, "worker-1": cloud.Leaving}
		},
		"one is drained": func(s *subject) { s.drain.States = map[string]cloud.BackendState{"worker-0": cloud.Leaving} },
		"a setting":      func(s *subject) { s.set("check-attempts", "9") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.nodes = w.pool[:3]
				s := w.add()
				s.sync()
				began := w.failOver()
				// While nobody leads, the backend of worker-0 is replaced by hand.
				config := s.balancer().Port(80)
				backends := fmt.Sprintf("/nodebalancers/%d/configs/%d/nodes", s.balancer().ID, config.ID)
				w.sim.MustDo("DELETE", fmt.Sprint(backends, "/", config.Backends[0].ID), nil)
				w.sim.MustDo("POST", backends, map[string]any{"address": config.Backends[0].Address, "label": "by-hand", "weight": 1})
				change(s)
				if name == "one is drained" {
					request := s.request()
					request.Priority, request.ListedSince = cloud.PriorityBackends, began
					_, err := s.store(w.manager.Reconcile(t.Context(), request))
					require.ErrorContains(t, err, "404")
				}
				s.follow(began, false)
				assert.Empty(t, s.plan(readPromptly).Changes)
				assert.Zero(t, w.sim.Reloads())
			})
		})
	}
}

func TestManyPortsThatShareALargeSecretAreNotSentAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, size := w.add("default-protocol", "https"), len(w.secret.Chain())+len(w.secret.Key)
		var ports []int32
		for port := range int32(1000) {
			ports = append(ports, 1+port)
			s.set(fmt.Sprint("port-", 1+port), `{"tls-secret-name": "tls"}`)
		}
		require.Greater(t, size*len(ports), mostCertificateBytes)
		_, err := s.ports(ports...).ensure()
		require.NoError(t, err)
		assert.Len(t, s.balancer().Configs, len(ports))
		assert.Positive(t, w.sim.Count(linodetest.Match{Operation: "POST /nodebalancers/{id}/configs"}))
	})
}

func TestEditThatIsRefusedOnEveryPortCostsOneCallForEach(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var ports []int32
		for port := range int32(300) {
			ports = append(ports, 1+port)
		}
		s := w.add().ports(ports...)
		_, err := s.ensure()
		require.NoError(t, err)
		time.Sleep(time.Minute)
		refusal := w.sim.Inject(linodetest.Match{Operation: "PUT /nodebalancers/{id}/configs/{id}"}, linodetest.APIError(400, "No"))
		_, err = s.set("check-attempts", "9").ensure()
		assert.ErrorContains(t, err, "292 more changes failed")
		assert.Equal(t, len(ports), refusal.Hits())
	})
}
