package service

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/controllers/internal/drained"
)

func (w *world) drainCondition(name string) v1.NodeCondition {
	node, err := w.client.CoreV1().Nodes().Get(w.Context(), name, metav1.GetOptions{})
	require.NoError(w, err)
	return drained.ConditionOf(node)
}

// after lets time pass, and expects Node a's condition to have a reason then. It returns the message.
func (w *world) after(d time.Duration, reason string) string {
	w.Helper()
	w.pass(d)
	condition := w.drainCondition("a")
	require.Equal(w, reason, condition.Reason, condition.Message)
	assert.Equal(w, reason == drained.ReasonDrained, condition.Status == v1.ConditionTrue)
	return condition.Message
}

// serving starts the controller with some Services, which it last changed long ago.
func (w *world) serving(names ...string) {
	w.start()
	for _, name := range names {
		w.addService(name)
	}
	w.pass(10 * time.Minute)
}

func (w *world) failWrites(prefix string) {
	w.setScript(func(_ context.Context, request cloud.Request) *reply {
		if named(request, prefix) && !request.DryRun {
			return &reply{err: errors.New("the API is down")}
		}
		return nil
	})
}

func TestNodeIsDrainedOnceEveryServiceHasStoppedAndTheDelayHasPassed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serving("web", "stuck")
		w.after(0, "")
		w.failWrites("stuck")
		w.editNode("a", cordon)
		message := w.after(10*time.Minute, drained.ReasonInUse)
		assert.Contains(w, message, "shop/stuck")
		assert.NotContains(w, message, "shop/web")

		w.setScript(nil)
		for w.backends("stuck") != "b c" {
			w.after(0, drained.ReasonInUse)
			w.pass(time.Second)
		}
		w.after(73*time.Second, drained.ReasonSettling)
		w.after(2*time.Second, drained.ReasonDrained)
		assert.Zero(w, w.drainCondition("b"))

		w.addService("new")
		w.editService("web", func(service *v1.Service) { service.Annotations = map[string]string{"edited": ""} })
		w.after(20*time.Second, drained.ReasonDrained)

		w.editNode("a", cordon)
		w.after(0, "")
		w.pass(5 * time.Second)
		w.editNode("a", cordon)
		w.after(0, drained.ReasonInUse)
		w.after(70*time.Second, drained.ReasonSettling)
	})
}

func TestDrainConditionSurvivesAFailover(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serving("web")
		w.editNode("a", cordon)
		w.after(5*time.Second, drained.ReasonSettling)
		w.stop() // This takes a minute.
		w.start()
		w.after(5*time.Second, drained.ReasonSettling)
		w.after(7*time.Second, drained.ReasonDrained)

		w.stop()
		w.setScript(func(context.Context, cloud.Request) *reply { return &reply{err: errors.New("the API is down")} })
		w.start()
		w.after(0, drained.ReasonDrained)
		w.after(time.Minute, drained.ReasonDrained)
	})
}

func TestDrainedNodeThatServesAgainSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serving("web")
		w.editNode("a", cordon)
		w.after(2*time.Minute, drained.ReasonDrained)

		w.editNode("b", cordon)
		assert.Contains(w, w.after(time.Second, drained.ReasonInUse), drain.KeptMostLeaving)
		w.editNode("b", cordon)
		w.after(70*time.Second, drained.ReasonSettling)
		w.after(time.Minute, drained.ReasonDrained)

		w.changeByHand("web", "a b c")
		for w.backends("web") != "b c" {
			w.pass(time.Second)
		}
		w.after(time.Second, drained.ReasonSettling)
	})
}

func TestNodeThatNoServiceUsesIsDrainedAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.editNode("a", func(node *v1.Node) { node.Labels = map[string]string{"unused": "yes"} })
		w.serving("web")
		w.editNode("a", cordon)
		w.after(time.Second, drained.ReasonDrained)
		w.takeCalls(isSync)
		w.pass(time.Minute)
		assert.Empty(w, w.takeCalls(func(c call) bool { return c.Priority == cloud.PriorityCheck && len(c.Watched) > 0 }))
	})
}

func TestDrainConditionNamesWhatItDoesNotWaitFor(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addService("off", func(service *v1.Service) { service.Annotations = map[string]string{drain.Annotation: "all"} })
		w.addService("theirs", func(service *v1.Service) {
			service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "192.0.2.1"}}
			setCondition(service, conditions.Claimed, metav1.ConditionTrue, "Claimed", "team/ccm")
		})
		w.serving()
		w.editNode("a", cordon)
		w.after(70*time.Second, drained.ReasonSettling)
		message := w.after(10*time.Second, drained.ReasonDrained)
		assert.Contains(w, message, "turns draining off: shop/off")
		assert.Contains(w, message, "another installation owns it: shop/theirs")
	})
}

func TestProviderThatDoesNotTellLeavesTheDrainUnknown(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serving("silent")
		w.editNode("a", cordon)
		w.after(10*time.Minute, drained.ReasonNotTold)
		w.editNode("a", func(node *v1.Node) { node.Labels = map[string]string{v1.LabelNodeExcludeBalancers: ""} })
		w.after(2*time.Minute, drained.ReasonDrained)
	})
}

func TestDrainConditionIsWrittenOnlyWhereTheNodeControllerMayWrite(t *testing.T) {
	for name, prepare := range map[string]func(w *world){
		"another provider's Node": func(w *world) { w.editNode("a", func(node *v1.Node) { node.Spec.ProviderID = "aws://a" }) },
		"no node controller":      func(w *world) { w.settings.Controllers = []string{"service"} },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				prepare(w)
				w.serving("web")
				w.editNode("a", cordon)
				w.after(5*time.Minute, "")
				assert.Equal(w, "b c", w.backends("web"))
			})
		})
	}
}
