package service

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

func (w *world) lastCallFor(name string) call {
	calls := w.takeCalls(func(c call) bool { return c.Service.Name == name })
	require.NotEmpty(w, calls)
	return calls[len(calls)-1]
}

func TestChangedLabelsAreToldForOneDrainPeriod(t *testing.T) {
	inWorld(t, func(w *world) {
		w.editNode("a", func(node *v1.Node) { node.Labels = map[string]string{"pool": "edge", "zone": "1"} })
		w.start()
		w.addService("web")
		w.editNode("a", func(node *v1.Node) { delete(node.Labels, "pool") })
		w.addService("off", func(service *v1.Service) { service.Annotations = map[string]string{drain.Annotation: "exclusion"} })
		w.pass(time.Minute)
		assert.Empty(w, w.lastCallFor("off").Drain.Relabelled)
		w.pass(3 * time.Minute)
		assert.Equal(w, map[string][]string{"a": {"pool"}}, w.lastCallFor("web").Drain.Relabelled)
		w.pass(2 * time.Minute)
		assert.Empty(w, w.lastCallFor("web").Drain.Relabelled)
	})
}

func (w *world) setHealth(up, down int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.health = []cloud.PortHealth{{Port: "port 80", Up: up, Down: down}}
}

func (w *world) addPod(service, node string) {
	pods := sliceOf(service+"-"+node, service, map[string][]discoveryv1.EndpointConditions{node: {{}}})
	_, err := w.client.DiscoveryV1().EndpointSlices("shop").Create(w.Context(), &pods, metav1.CreateOptions{})
	require.NoError(w, err)
}

func TestCordonedNodeServesUntilAnotherBackendIsUp(t *testing.T) {
	inWorld(t, func(w *world) {
		isReading := func(c call) bool { return c.HealthOnly }
		w.setHealth(1, 2)
		w.start()
		w.addPod("web", "a")
		w.addService("web")
		w.addService("podless")
		w.pass(5 * time.Minute)
		w.editNode("a", cordon)
		w.pass(5 * time.Minute)
		assert.Equal(w, "a b c", w.backends("web"))
		assert.Equal(w, "b c", w.backends("podless"), "no Node can help it")
		assert.Contains(w, strings.Join(w.eventsOf("DrainDeferred"), ""), "fail their health checks")

		w.setHealth(2, 1)
		w.pass(2 * time.Minute)
		assert.Equal(w, "b c", w.backends("web"))
		w.takeCalls(isReading)
		w.editNode("a", cordon)
		w.pass(time.Minute)
		w.editNode("a", cordon)
		w.pass(5 * time.Minute)
		assert.Len(w, w.takeCalls(isReading), 1, "an ordinary cordon costs one reading")
	})
}

func TestCordonNoticesNodesThatFailedSinceTheLastReading(t *testing.T) {
	inWorld(t, func(w *world) {
		names := []string{"api", "shop", "web"}
		w.setHealth(3, 0)
		w.start()
		for _, name := range names {
			w.addPod(name, "a")
			w.addService(name)
		}
		w.pass(5 * time.Minute)
		w.takeCalls(isSync)
		w.editNode("a", cordon)
		w.pass(5 * time.Minute)
		assert.Len(w, w.takeCalls(func(c call) bool { return c.HealthOnly }), 1, "one reading stands for all while it is good")
		w.editNode("a", cordon)
		w.pass(time.Minute)

		w.setHealth(1, 2)
		w.takeCalls(isSync)
		w.editNode("a", cordon)
		w.pass(time.Minute)
		for _, sync := range w.takeCalls(isSync) {
			assert.Empty(w, sync.Drain.States, sync.Service.Name)
		}
		for _, name := range names {
			assert.Equal(w, "a b c", w.backends(name))
		}
	})
}

func TestSyncLearnsOfAnUncordon(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start()
		w.addService("web")
		w.pass(time.Second)
		w.takeCalls(isSync)
		w.editNode("a", cordon)
		w.pass(5 * time.Second)
		syncs := w.takeCalls(isSync)
		require.Len(w, syncs, 1)
		require.NotNil(w, syncs[0].StateNow)
		assert.Equal(w, cloud.Leaving, syncs[0].StateNow("a"))
		w.editNode("a", cordon)
		w.pass(0)
		assert.Equal(w, cloud.Serving, syncs[0].StateNow("a"))
		assert.Equal(w, cloud.Leaving, syncs[0].StateNow("forgotten"))
	})
}

func TestOutageNamesTheExcludedNodeThatHasTheOnlyPod(t *testing.T) {
	inWorld(t, func(w *world) {
		w.editNode("a", func(node *v1.Node) { node.Labels = map[string]string{v1.LabelNodeExcludeBalancers: ""} })
		w.setHealth(0, 2)
		w.start()
		local := func(service *v1.Service) { service.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal }
		w.addService("alone", local)
		w.addService("spread", local)
		w.addService("cluster")
		for _, service := range []string{"alone", "spread", "cluster"} {
			w.addPod(service, "a")
		}
		w.addPod("spread", "b")
		w.pass(5 * time.Minute)
		message := conditions.Message(w.service("alone"), healthyCondition)
		assert.Contains(w, message, "only on Node a, which is labelled "+v1.LabelNodeExcludeBalancers)
		assert.NotContains(w, message, "targetPort")
		assert.Contains(w, conditions.Message(w.service("spread"), healthyCondition), "targetPort")
		assert.Contains(w, conditions.Message(w.service("cluster"), healthyCondition), "targetPort")
	})
}
