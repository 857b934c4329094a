package hetzner

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

func (w *world) logCost(what string, took time.Duration) {
	w.Logf("%s: %d calls, %d writes, %s: %v", what, w.calls(), len(w.writes()), took, w.sim.CountByOperation(simulator.Match{}))
}

func TestCostOfTwentyServicesOnTwentyNodes(t *testing.T) {
	const services = 20
	inWorld(t, func(w *world) {
		w.addNodes(20)
		for i := range services {
			w.addService(fmt.Sprint("web-", i))
		}
		w.logCost("create", w.syncAll(cloud.PriorityUser, time.Time{}))
		require.Len(w, w.sim.LoadBalancers(), services)
		if !w.sim.Quirks().AttachingLocksNetwork {
			assert.Equal(w, slices.Repeat([]string{"POST /load_balancers"}, services), w.writes())
		}
		assert.LessOrEqual(w, w.calls(), 100)

		nodeChange := func(what, command string) {
			time.Sleep(time.Minute)
			w.sim.ResetLog()
			w.logCost(what, w.syncAll(cloud.PriorityBackends, time.Now()))
			assert.Equal(w, slices.Repeat([]string{command}, services), w.writes())
			assert.LessOrEqual(w, w.calls(), services*3/2)
			assert.ElementsMatch(w, w.serverIDs(), w.services[7].balancer().ServerIDs())
		}
		w.addNodes(1)
		nodeChange("a Node joins", "add_target")
		w.nodes = w.nodes[1:]
		nodeChange("a Node leaves", "remove_target")

		w.restart()
		w.sim.ResetLog()
		w.logCost("restart", w.syncAll(cloud.PriorityBackends, time.Now()))
		assert.Empty(w, w.writes())
		assert.Equal(w, map[string]int{"GET /load_balancers": 1, "GET /networks": 1, "GET /servers": 1}, w.sim.CountByOperation(simulator.Match{}))

		w.sim.ResetLog()
		for end := time.Now().Add(time.Hour); time.Now().Before(end); time.Sleep(10 * time.Second) {
			for _, s := range w.services {
				require.Empty(w, s.plan().Changes)
			}
			w.lookup(w.nodes[0])
			w.routeTable(w.nodes...)
		}
		w.logCost("an idle hour", time.Hour)
		assert.LessOrEqual(w, w.calls(), 130)
	})
}

func TestSlowActionHoldsNoWorkerAndCostsFewPolls(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		web := w.addService("web")
		w.sim.SetActionTime(2*time.Minute, "create_load_balancer")
		result, err := w.LoadBalancers.Reconcile(w.Context(), web.request(cloud.PriorityUser, time.Time{}))
		require.Error(w, err)
		assert.True(w, result.Deferred)
		assert.Nil(w, result.Status, "the create may yet fail")
		web.record = result.Record
		web.must()
		assert.Empty(w, w.writes())
		assert.LessOrEqual(w, w.sim.Count(simulator.Match{Operation: "GET /actions"}), 20)
	})
}

func TestEmptyRateLimitDefersAndLosesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(2)
		for i := range 10 {
			w.addService(fmt.Sprint("web-", i))
		}
		w.sim.Spend(3590)
		w.syncAll(cloud.PriorityUser, time.Time{})
		assert.Len(w, w.sim.LoadBalancers(), 10)
		assert.Zero(w, w.sim.Count(simulator.Match{Status: 429}))
	})
}
