package nodefirewall

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/words"
)

const (
	// turnedOff is the condition's reason where the operator wants no guard. It raises no Warning.
	turnedOff = "GuardTurnedOff"
	// nodePortsOpen is the reason of the Warning and of the finding.
	nodePortsOpen = "NodePortsOpen"
)

func conditionOf(service *v1.Service) *metav1.Condition {
	return meta.FindStatusCondition(service.Status.Conditions, conditions.Guarded)
}

// openNodes returns where a restricted Service's nodePorts are or may be open, after a call that gave state and err.
func (g *guard) openNodes(service *v1.Service, state cloud.GuardState, err error) []cloud.OpenNodes {
	cause := g.standstill()
	if cause == nil && state.Open == nil && err != nil {
		cause = new(cloud.AsProblem(err, syncFailed))
	}
	if cause == nil || len(cloud.NodePorts(service)) == 0 {
		return state.Open[service.UID]
	}
	all := cloud.OpenNodes{Problem: *cause}
	for _, node := range view.List(g.nodes) {
		all.Nodes = append(all.Nodes, node.Name)
	}
	return []cloud.OpenNodes{all}
}

func describeOpen(open cloud.OpenNodes) cloud.Problem {
	return cloud.Problem{
		Reason: nodePortsOpen, Fix: open.Fix,
		Cause: fmt.Sprintf("Clients may go around the load balancer, to the nodePorts of Node %s. %s",
			words.Some(open.Nodes), open.Cause),
	}
}

func describePorts(service *v1.Service) string {
	var ports []string
	for _, port := range cloud.NodePorts(service) {
		ports = append(ports, port.String())
	}
	return strings.Join(ports, ", ")
}

func conditionFor(service *v1.Service, open []cloud.OpenNodes) *metav1.Condition {
	condition := &metav1.Condition{Type: conditions.Guarded, Status: metav1.ConditionTrue, Reason: "Guarded"}
	switch ports := describePorts(service); {
	case len(open) > 0:
		var lines []string
		for _, nodes := range open {
			lines = append(lines, describeOpen(nodes).Error())
		}
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, open[0].Reason, strings.Join(lines, "\n")
	case ports == "":
		condition.Message = "It has no nodePorts"
	default:
		condition.Message = "No outsider reaches the nodePorts " + ports + " on any Node"
	}
	condition.Message = words.Clip(condition.Message, conditions.LongestMessage)
	return condition
}

func sameCondition(a, b *metav1.Condition) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

// report writes the condition and the Warnings of each of this installation's Services, and returns whether it could.
func (g *guard) report(ctx context.Context, services []*v1.Service, state cloud.GuardState, err error) bool {
	patient := g.unsettled <= patience
	// A read that fails for a moment does not undo a guard that is in place for the same ports.
	brieflyUnknown := err != nil && state.Open == nil && patient && g.standstill() == nil
	var failed atomic.Bool
	services = slices.DeleteFunc(slices.Clone(services), func(service *v1.Service) bool { return !g.owns(service) })
	workqueue.ParallelizeUntil(ctx, workers, len(services), func(i int) {
		service := services[i]
		var condition *metav1.Condition
		var warnings []cloud.Problem
		if g.wantsCondition(service) {
			if brieflyUnknown && sameCondition(conditionOf(service), conditionFor(service, nil)) {
				return
			}
			open := g.openNodes(service, state, err)
			for _, nodes := range open {
				if nodes.Reason != turnedOff && (!nodes.Pending || !patient) {
					warnings = append(warnings, describeOpen(nodes))
				}
			}
			condition = conditionFor(service, open)
		}
		g.board.Post(service, warnings...)
		if err := g.setCondition(ctx, service, condition); err != nil {
			klog.ErrorS(err, "Could not write the condition", "service", klog.KObj(service), "condition", conditions.Guarded)
			failed.Store(true)
		}
	})
	return !failed.Load()
}

// setCondition writes or, given nil, removes the one condition. The UID keeps it off a new Service of the same name.
func (g *guard) setCondition(ctx context.Context, service *v1.Service, condition *metav1.Condition) error {
	current := conditionOf(service)
	if sameCondition(current, condition) {
		return nil
	}
	var entry any = map[string]string{"type": conditions.Guarded, "$patch": "delete"}
	if condition != nil {
		condition.LastTransitionTime, entry = metav1.Now(), condition
		if current != nil && current.Status == condition.Status {
			condition.LastTransitionTime = current.LastTransitionTime
		}
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"uid": service.UID}, "status": map[string]any{"conditions": []any{entry}},
	})
	if err != nil {
		return err
	}
	_, err = g.env.Client.CoreV1().Services(service.Namespace).
		Patch(ctx, service.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
