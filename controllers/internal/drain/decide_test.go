package drain

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

const period = 5 * time.Minute

// world is one Service over time. A Node is described by its traits, joined with "+".
type world struct {
	Input
}

func newWorld(size int) *world {
	w := &world{Input{Nodes: make([]Node, size), Period: period, Now: time.Unix(1e9, 0)}}
	for i := range w.Nodes {
		w.Nodes[i] = w.Nodes[i].See(nodeWith(i, ""), true, w.Now)
	}
	return w
}

func nodeWith(i int, traits string) *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}
	for trait := range strings.SplitSeq(traits, "+") {
		switch trait {
		case "cordoned":
			node.Spec.Unschedulable = true
		case "tainted":
			node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: "ToBeDeletedByClusterAutoscaler"})
		case "disrupted":
			node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: "karpenter.sh/disrupted"})
		case "labelled", "control":
			node.Labels = map[string]string{v1.LabelNodeExcludeBalancers: ""}
		case "deleting":
			node.DeletionTimestamp = &metav1.Time{}
		case "down", "new":
			node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionFalse}}
		}
	}
	return node
}

// step lets time pass, sees the Nodes, and returns each one's state. "Gone" is no backend at all.
func (w *world) step(after time.Duration, nodes string) string {
	w.Now = w.Now.Add(after)
	if w.Pods != nil {
		w.Pods = map[string]PodState{}
	}
	for i, traits := range strings.Fields(nodes) {
		has := func(trait string) bool { return slices.Contains(strings.Split(traits, "+"), trait) }
		if has("new") || has("control") && !w.Nodes[i].AlwaysExcluded {
			w.Nodes[i] = Node{}
		}
		if w.Nodes[i].DeletedAt.IsZero() {
			if w.Nodes[i] = w.Nodes[i].See(nodeWith(i, traits), has("control"), w.Now); has("deleted") {
				w.Nodes[i] = w.Nodes[i].Delete(w.Now)
			}
		}
		if has("pod") && w.Pods != nil {
			w.Pods[fmt.Sprint(i)] = Ready
		} else if has("terminating") && w.Pods != nil {
			w.Pods[fmt.Sprint(i)] = Terminating
		}
	}
	w.Last = Decide(w.Input)
	states := make([]string, len(w.Nodes))
	for i, n := range w.Nodes {
		if states[i] = w.Last.States[n.Name].String(); n.Excluding != 0 && !slices.Contains(w.Last.Departing, n.Node) {
			states[i] = "gone"
		}
	}
	return strings.Join(states, " ")
}

func (w *world) local() *world {
	w.Local, w.Pods = true, map[string]PodState{}
	return w
}

func TestStates(t *testing.T) {
	for _, tc := range []struct{ nodes, off, states string }{
		{"- - down", "", "serving serving serving"},
		{"- - - - - cordoned tainted disrupted labelled deleting deleted", "", "serving serving serving serving serving leaving leaving leaving leaving leaving leaving"},
		{"- cordoned", "", "serving leaving"},
		{"- cordoned cordoned", "", "serving serving serving"},
		{"- cordoned cordoned+tainted", "", "serving serving leaving"},
		{"- cordoned control control control", "", "serving leaving leaving leaving leaving"},
		{"- cordoned deleted deleted", "", "serving leaving leaving leaving"},
		{"cordoned tainted labelled deleted", "", "serving serving serving leaving"},
		{"down tainted", "", "serving serving"},
		{"- new", "", "serving standby"},
		{"cordoned new", "", "serving serving"},
		{"- new", "join", "serving serving"},
		{"- cordoned tainted", "cordon", "serving serving leaving"},
		{"- - - disrupted cordoned+tainted cordoned", "autoscaler", "serving serving serving serving gone leaving"},
		{"- cordoned labelled deleting deleted", "all", "serving serving gone gone gone"},

		{"pod terminating -", "", "serving standby standby"},
		{"pod terminating -", "pods", "serving serving serving"},
		{"terminating - -", "", "serving serving serving"},
		{"pod pod+cordoned -", "", "serving leaving standby"},
		{"- pod+cordoned - - cordoned", "", "standby serving standby standby leaving"},
		{"- - pod+tainted", "", "standby standby serving"},
		{"- - pod+tainted", "pods", "serving serving serving"},
		{"- - terminating+cordoned", "", "serving serving serving"},
		{"- - - terminating+cordoned pod+cordoned", "", "standby standby standby leaving serving"},
		{"- pod+down pod+cordoned", "", "standby serving serving"},
		{"- pod+deleted", "", "serving leaving"},
	} {
		w := newWorld(len(strings.Fields(tc.nodes)))
		if strings.Contains(tc.nodes, "pod") || strings.Contains(tc.nodes, "terminating") {
			w.local()
		}
		var err error
		w.Off, err = Parse(tc.off)
		require.NoError(t, err)
		assert.Equal(t, tc.states, w.step(0, tc.nodes), "%s, with %q off", tc.nodes, tc.off)
	}
}

func TestUnknownPodsFailTowardsServing(t *testing.T) {
	w := newWorld(6)
	w.Local = true
	assert.Equal(t, "serving serving serving serving serving leaving", w.step(0, "- - - cordoned disrupted tainted"))
	assert.Equal(t, KeptPodsUnknown, w.Last.Kept["3"])
}

func TestNodesThatTheServiceDoesNotUseAreNotCountedOn(t *testing.T) {
	w := newWorld(5)
	w.Unused = []string{"3", "4"}
	assert.Equal(t, "serving serving serving serving serving", w.step(0, "cordoned cordoned - - -"))
	assert.Equal(t, "serving standby standby serving serving", w.local().step(0, "pod+cordoned - - pod -"))
}

func TestAnotherPoolThatIsScaledDownDefersNoDrain(t *testing.T) {
	w := newWorld(7)
	w.Unused = []string{"3", "4", "5", "6"}
	assert.Equal(t, "leaving serving serving leaving leaving leaving leaving", w.step(0, "cordoned - - tainted tainted tainted tainted"))
}

func TestNodeThatWasNeverReadyStandsByAfterARestart(t *testing.T) {
	for notReadyAfter, states := range map[time.Duration]string{
		-time.Second: "serving standby", 2 * time.Second: "serving standby", time.Hour: "serving serving",
	} {
		w, node := newWorld(2), nodeWith(1, "down")
		node.CreationTimestamp = metav1.NewTime(w.Now.Add(-24 * time.Hour))
		node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(node.CreationTimestamp.Add(notReadyAfter))
		w.Nodes[1] = Node{}.See(node, true, w.Now)
		assert.Equal(t, states, w.step(0, "- down"), "NotReady since %s after it registered", notReadyAfter)
		assert.Equal(t, "serving serving", w.step(0, "- -"))
	}
}

func TestHealthKeepsOnlyCordonedNodesThatMayBeTheLastUp(t *testing.T) {
	const kept, drained = "serving serving serving serving", "leaving leaving serving serving"
	rejected := map[string]cloud.BackendState{"0": cloud.Leaving, "1": cloud.Leaving}
	for name, tc := range map[string]struct {
		up, down int
		then     map[string]cloud.BackendState
		states   string
	}{
		"all are up":                           {4, 0, nil, drained},
		"one that stays is up":                 {3, 1, nil, drained},
		"those that stay may be down":          {2, 2, nil, kept},
		"nothing answers since the drain":      {0, 2, rejected, kept},
		"the drained ones are counted as down": {2, 2, rejected, drained},
		"nothing is checked":                   {0, 0, nil, drained},
	} {
		w := newWorld(4)
		w.Health = Health{Ports: []cloud.PortHealth{{Up: tc.up, Down: tc.down}}, States: tc.then}
		assert.Equal(t, tc.states, w.step(0, "cordoned cordoned - -"), name)
	}
	w := newWorld(2)
	w.Health.Ports = []cloud.PortHealth{{Up: 1, Down: 1}}
	assert.Equal(t, "leaving serving", w.step(0, "cordoned+down -"), "the cordoned one is the one that is down")
}

func TestDrainPeriod(t *testing.T) {
	w := newWorld(3)
	assert.Equal(t, "serving serving leaving", w.step(0, "- - labelled"))
	assert.Equal(t, w.Now.Add(period), w.Last.Next)
	assert.Equal(t, "serving serving leaving", w.step(period-1, "- - labelled"))
	assert.Equal(t, "serving serving gone", w.step(1, "- - labelled"))
	assert.Zero(t, w.Last.Next)
	assert.Equal(t, "serving serving serving", w.step(0, "- - -"), "the cause is undone")

	assert.Equal(t, "serving serving leaving", w.step(0, "- - cordoned"))
	assert.Equal(t, "serving serving leaving", w.step(time.Hour, "- - cordoned"), "a cordoned Node stays a backend")
	assert.Equal(t, "serving serving gone", w.step(0, "- - cordoned+deleted"), "drained long ago")

	w = newWorld(3)
	assert.Equal(t, "serving serving serving", w.step(0, "- cordoned cordoned"))
	assert.Equal(t, "serving serving leaving", w.step(time.Hour, "- cordoned cordoned+tainted"), "it served until now")
	assert.Equal(t, "serving serving leaving", w.step(period-1, "- cordoned cordoned+tainted"))
	assert.Equal(t, "serving leaving gone", w.step(1, "- cordoned cordoned+tainted"))

	w = newWorld(2)
	w.Period = 0
	assert.Equal(t, "serving gone", w.step(0, "- deleted"))
}

func TestTheOnlyPodMoves(t *testing.T) {
	w := newWorld(3).local()
	assert.Equal(t, "serving standby standby", w.step(0, "pod+cordoned - -"))
	assert.Equal(t, "standby serving standby", w.step(time.Hour, "terminating+cordoned pod -"), "until health checks see the new pod")
	assert.Equal(t, w.Now.Add(riseTime), w.Last.Next)
	assert.Equal(t, "leaving serving standby", w.step(riseTime, "terminating+cordoned pod -"))
}

func TestDrainingNeverTakesAServiceDown(t *testing.T) {
	traits := []string{"cordoned", "tainted", "disrupted", "labelled", "deleting", "down", "new", "pod", "pod", "terminating"}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(1 + random.IntN(5))
		if seed%2 == 0 {
			w.local()
		}
		w.Off = Causes(random.IntN(2)) * Causes(random.IntN(all+1))
		for range 10 {
			nodes := make([]string, len(w.Nodes))
			for i := range nodes {
				nodes[i] = "-"
				for range random.IntN(4) {
					nodes[i] += "+" + traits[random.IntN(len(traits))]
				}
			}
			states := strings.Fields(w.step(time.Duration(random.IntN(3))*3*time.Minute, strings.Join(nodes, " ")))
			could, does := false, false
			for i, n := range w.Nodes {
				if !n.NotReady && n.Excluding&w.Off == 0 && (!w.Local || w.Pods[n.Name] == Ready) {
					could, does = true, does || states[i] == cloud.Serving.String()
				}
				require.False(t, n.Causes == 0 && states[i] == cloud.Leaving.String(), "seed %d: %v gave %v", seed, nodes, states)
			}
			require.Equal(t, could, does, "seed %d: %v gave %v", seed, nodes, states)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", " Cordon , PODS,\n", "all", "none", "cordons"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if causes, err := Parse(text); err == nil {
			again, err := Parse(causes.String())
			require.NoError(t, err)
			require.Equal(t, causes, again)
		} else {
			require.Less(t, len(err.Error()), 600)
		}
	})
}

func TestParse(t *testing.T) {
	causes, err := Parse(" Cordon , PODS,\n")
	require.NoError(t, err)
	assert.Equal(t, Cordon|Pods, causes)
	_, err = Parse("cordon,reboot")
	assert.ErrorContains(t, err, `"reboot" is not one of cordon, deletion`)
}
