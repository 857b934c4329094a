package nodebalancer

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

const (
	listPorts    = "GET /nodebalancers/{id}/configs"
	listBackends = "GET /nodebalancers/{id}/configs/{id}/nodes"
	addBackend   = "POST /nodebalancers/{id}/configs/{id}/nodes"
)

func TestThrottledCreatesHoldNoWorker(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		throttle := w.sim.Inject(createCall, linodetest.Throttle(55))
		for range 20 {
			began := time.Now()
			result, err := w.add().ensure()
			require.ErrorContains(t, err, "429")
			assert.Less(t, time.Since(began), time.Second)
			assert.Greater(t, result.RetryAfter, 40*time.Second)
		}
		assert.Equal(t, 1, w.sim.Count(createCall))

		throttle.Remove()
		time.Sleep(56 * time.Second)
		for _, s := range w.services {
			s.sync()
		}
		assert.Len(t, w.sim.NodeBalancers(), 20)
	})
}

// joinNode syncs every Service on one worker, and again whenever it asks. It returns how long all that took.
func (w *world) joinNode() time.Duration {
	type due struct {
		*subject
		at time.Time
	}
	w.nodes = w.pool[:len(w.nodes)+1]
	w.sim.ResetLog()
	began := time.Now()
	var queue []due
	for _, s := range w.services {
		queue = append(queue, due{s, began})
	}
	for ; len(queue) > 0; queue = queue[1:] {
		slices.SortStableFunc(queue, func(a, b due) int { return a.at.Compare(b.at) })
		s := queue[0]
		time.Sleep(time.Until(s.at))
		request, started := s.request(), time.Now()
		request.Priority, request.ListedSince = cloud.PriorityBackends, began
		result, err := s.store(w.manager.Reconcile(w.Context(), request))
		require.Less(w, time.Since(started), 2*time.Second, "a sync held its worker")
		if err != nil {
			require.True(w, result.Deferred, "%v", err)
			queue = append(queue, due{s.subject, time.Now().Add(result.RetryAfter)})
		}
	}
	for _, s := range w.services {
		require.Len(w, s.balancer().Port(443).Backends, len(w.nodes))
	}
	assert.Zero(w, w.sim.Count(linodetest.Match{Status: http.StatusTooManyRequests}))
	return time.Since(began)
}

func TestAChangeOfNodesGoesAsFastAsTheLimitsAllowAndWastesNoRead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const services = 60
		for range services {
			_, err := w.add().ports(80, 443).ensure()
			require.NoError(t, err)
		}
		calls := func(operation string) int { return w.sim.Count(linodetest.Match{Operation: operation}) }
		time.Sleep(time.Minute)

		w.sim.SetRateLimits(linodetest.RateLimits{Paginated: 40})
		w.restart()
		time.Sleep(time.Minute)
		assert.Less(t, w.joinNode(), 130*time.Second, "120 lists of backends need three windows")
		assert.Equal(t, services, calls(listPorts))
		assert.Equal(t, 2*services, calls(listBackends))

		w.sim.SetRateLimits(linodetest.RateLimits{Other: 50})
		time.Sleep(2 * time.Minute)
		assert.Less(t, w.joinNode(), 130*time.Second, "120 writes need three windows")
		assert.Equal(t, 2*services, calls(addBackend))
		assert.Zero(t, calls(listPorts)+calls(listBackends)+calls("GET /nodebalancers/{id}"))
	})
}
