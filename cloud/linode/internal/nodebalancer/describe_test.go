package nodebalancer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
)

// A backend that is not known for its Node's would make wait drained return too soon.
func TestEveryBackendIsKnownForItsNode(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		long := strings.Repeat("x", 32)
		w.nodes = w.pool[:4]
		for i, node := range w.nodes[:2] {
			node.Name, node.Status.Addresses = fmt.Sprint(long, i), nil
		}
		s := w.add().ports(80, -53)
		s.drain.States = map[string]cloud.BackendState{long + "1": cloud.Leaving, "worker-2": cloud.Standby}
		s.sync()
		w.nodes, w.excluded = w.pool[:3], map[string]string{"worker-3": "it is labelled"}

		ports, err := w.manager.Describer().Ports(t.Context(), s.request())
		require.NoError(t, err)
		require.Len(t, ports, 2)
		require.True(t, ports[0].Undrainable)
		states := map[string]cloud.BackendState{}
		for _, b := range ports[1].Backends {
			states[b.Node] = b.State
		}
		require.Equal(t, map[string]cloud.BackendState{long + "0": cloud.Serving, long + "1": cloud.Leaving, "worker-2": cloud.Standby, "worker-3": cloud.Serving}, states)
	})
}

func TestPricesFollowTheTypeAndTheRegion(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for name, want := range map[string]float64{product("us-east", "common"): 10, product("br-gru", "premium"): 210} {
			cost, err := w.manager.MonthlyCost(t.Context(), name)
			require.NoError(t, err)
			require.Equal(t, want, cost)
		}
		_, err := w.manager.MonthlyCost(t.Context(), product("us-east", "enterprise"))
		require.ErrorContains(t, err, "no price")
	})
}
