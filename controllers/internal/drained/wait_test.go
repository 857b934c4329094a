package drained

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

var (
	cordoned = controllers.NodeStanding{Cause: "it is cordoned"}
	onlyPod  = controllers.NodeStanding{Cause: "it is cordoned", Kept: "it has the only pod"}
)

// world is a cluster and a cloud as functions of the seconds since the start.
type world struct {
	// The first few Services are another installation's.
	services, others int
	standing         func(service int, at float64) controllers.NodeStanding
	ports            func(service int, at float64) ([]cloud.Port, error)
}

type outcome struct {
	seconds float64
	reads   int
	said    string
	err     error
}

func (w world) wait(t *testing.T) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		o.err = Waiter{
			Node: "a", Settle: time.Minute, Say: func(text string) { o.said += text + "\n" },
			Services: func() (all []controllers.Served) {
				for i := range max(w.services, 1) {
					standing := cordoned
					if w.standing != nil {
						standing = w.standing(i, time.Since(start).Seconds())
					}
					all = append(all, controllers.Served{
						Request: cloud.Request{Service: &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i)), Generation: int64(i)}}},
						Explain: func(string) controllers.NodeStanding { return standing },
					})
					if i < w.others {
						all[i].Owner = "team/ccm"
					}
				}
				return all
			},
			Ports: func(_ context.Context, request cloud.Request) ([]cloud.Port, error) {
				mu.Lock()
				defer mu.Unlock()
				o.reads++
				return w.ports(int(request.Service.Generation), time.Since(start).Seconds())
			},
		}.Wait(ctx)
		o.seconds = time.Since(start).Seconds()
	})
	return o
}

func port(drained bool) []cloud.Port {
	own := cloud.Backend{Node: "a", State: cloud.Standby}
	if drained {
		own.State = cloud.Leaving
	}
	return []cloud.Port{{Name: "port 80", Backends: []cloud.Backend{own, {Node: "b"}}}}
}

func drainedFrom(seconds float64) func(int, float64) ([]cloud.Port, error) {
	return func(_ int, at float64) ([]cloud.Port, error) { return port(at >= seconds), nil }
}

func TestItWaitsForTheCloudAndThenForTheModeToApply(t *testing.T) {
	o := world{services: 100, ports: drainedFrom(20)}.wait(t)
	require.NoError(t, o.err)
	require.InDelta(t, 84, o.seconds, 4)
	require.LessOrEqual(t, o.reads, 105, "each Service is read once, after a few probes")
	require.Equal(t, 2, strings.Count(o.said, "\n"), o.said)
}

func TestOneSlowServiceIsNamedAndCostsFewCalls(t *testing.T) {
	o := world{services: 100, ports: func(service int, _ float64) ([]cloud.Port, error) { return port(service != 0), nil }}.wait(t)
	require.EqualError(t, o.err, "the time is up. Waiting for the load balancer of shop/0: it does not show the Node drained yet.")
	require.Less(t, o.reads, 180)
}

func TestWhatCannotBeReadIsNotDrained(t *testing.T) {
	o := world{ports: func(int, float64) ([]cloud.Port, error) { return nil, errors.New("503") }}.wait(t)
	require.ErrorContains(t, o.err, "it cannot be read. 503")
}

func TestANodeThatIsNotLeavingIsRefusedAtOnce(t *testing.T) {
	o := world{services: 100, ports: drainedFrom(1000), standing: func(int, float64) (none controllers.NodeStanding) { return none }}.wait(t)
	require.ErrorContains(t, o.err, "it is not leaving")
	require.Equal(t, outcome{reads: 1, err: o.err}, o)
}

func TestANodeThatMustServeCostsNoCallsUntilItMayGo(t *testing.T) {
	o := world{ports: drainedFrom(300), standing: func(_ int, at float64) controllers.NodeStanding {
		return map[bool]controllers.NodeStanding{true: onlyPod, false: cordoned}[at < 300]
	}}.wait(t)
	require.NoError(t, o.err)
	require.InDelta(t, 361, o.seconds, 1)
	require.Equal(t, 2, o.reads)
	require.Contains(t, o.said, "must keep serving, as it has the only pod")
}

func TestServingAgainStartsTheWaitAgain(t *testing.T) {
	o := world{ports: drainedFrom(0), standing: func(_ int, at float64) controllers.NodeStanding {
		return map[bool]controllers.NodeStanding{true: onlyPod, false: cordoned}[at > 50 && at < 55]
	}}.wait(t)
	require.NoError(t, o.err)
	require.GreaterOrEqual(t, o.seconds, 115.0)
}

// withUDP has a drained TCP port beside a UDP port that has these backends.
func withUDP(nodes ...string) []cloud.Port {
	udp := cloud.Port{Name: "port 53/UDP", Undrainable: true}
	for _, node := range nodes {
		// Such a port ignores a backend's state.
		udp.Backends = append(udp.Backends, cloud.Backend{Node: node, State: cloud.Leaving})
	}
	return append(port(true), udp)
}

func TestAPortThatCannotDrainIsWaitedForUntilItLosesTheNode(t *testing.T) {
	for name, from := range map[string]int{"beside a TCP port": 0, "alone": 1} {
		o := world{ports: func(_ int, at float64) ([]cloud.Port, error) {
			if at < 100 {
				return withUDP("a", "b")[from:], nil
			}
			return withUDP("b")[from:], nil
		}}.wait(t)
		require.NoError(t, o.err, name)
		require.InDelta(t, 164, o.seconds, 4, name)
		require.Contains(t, o.said, "shop/0: port 53/UDP cannot drain", name)
	}
}

func TestTheLastBackendOfAPortThatCannotDrainIsNeverDrained(t *testing.T) {
	onlyBackend := func(int, float64) ([]cloud.Port, error) { return withUDP("a")[1:], nil }
	require.ErrorContains(t, world{ports: onlyBackend}.wait(t).err, "the last backend of port 53/UDP")

	for says, standing := range map[string]controllers.NodeStanding{"it is not leaving": {}, "it has the only pod": onlyPod} {
		o := world{ports: onlyBackend, standing: func(int, float64) controllers.NodeStanding { return standing }}.wait(t)
		require.ErrorContains(t, o.err, says)
	}
}

func TestAServiceThatTurnsDrainingOffIsNamedAndNotWaitedFor(t *testing.T) {
	o := world{ports: drainedFrom(1000), standing: func(int, float64) controllers.NodeStanding {
		return controllers.NodeStanding{Cause: "it is cordoned", Kept: "draining is off", OptedOut: true}
	}}.wait(t)
	require.NoError(t, o.err)
	require.Zero(t, o.seconds)
	require.Contains(t, o.said, "Not waited for: shop/0")
}

func TestAnotherInstallationsServicesAreNotTakenForDrained(t *testing.T) {
	o := world{services: 2, others: 1, ports: drainedFrom(0)}.wait(t)
	require.NoError(t, o.err)
	require.Contains(t, o.said, "Not waited for: shop/0, which team/ccm owns")
	require.ErrorContains(t, world{services: 2, others: 2}.wait(t).err, "--installation")
}

// planner has one backend, in a state. One that cannot drain finds nothing to change.
type planner struct {
	state       cloud.BackendState
	cannotDrain bool
	unused      []string
}

func (p planner) Reconcile(_ context.Context, request cloud.Request) (result cloud.Result, err error) {
	if len(request.Nodes) > 0 && request.Drain.States["a"] != p.state && !p.cannotDrain {
		result.Changes = []cloud.Change{{Action: cloud.Update}}
	}
	result.UnusedNodes = p.unused
	return result, nil
}

func TestPlansStandInForADescriber(t *testing.T) {
	serving := cloud.Request{Nodes: []*v1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}}
	leaving := serving
	leaving.Drain.States = map[string]cloud.BackendState{"a": cloud.Leaving}
	serves := func(provider planner, request cloud.Request) bool {
		ports, err := FromPlans(provider, "a")(t.Context(), request)
		require.NoError(t, err)
		return Waiter{Node: "a"}.summarise(ports, reading{}).serves
	}
	require.True(t, serves(planner{}, serving))
	require.True(t, serves(planner{}, leaving))
	require.False(t, serves(planner{state: cloud.Leaving}, leaving))
	require.False(t, serves(planner{cannotDrain: true}, cloud.Request{}))
	_, err := FromPlans(planner{cannotDrain: true}, "a")(t.Context(), leaving)
	require.ErrorContains(t, err, "no sign of draining")
	require.False(t, serves(planner{cannotDrain: true, unused: []string{"a"}}, leaving))
}

func TestPlansTellWhichNodesAreUnused(t *testing.T) {
	var request cloud.Request
	for _, name := range []string{"a", "b", "c"} {
		request.Nodes = append(request.Nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	ports, err := FromPlans(planner{unused: []string{"c"}}, "a")(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, []string{"c"}, unused(request.Nodes, ports))
}
