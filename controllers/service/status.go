package service

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/internal/words"
)

// The conditions on a Service. They are kept in the status, not in annotations,
// because a backup or a GitOps tool would copy annotations to another cluster.
const (
	inSyncCondition  = conditions.InSync
	healthyCondition = conditions.Healthy

	// cleaningUp is the claim's reason once a Service that is no longer a LoadBalancer has had a sync.
	cleaningUp = "CleaningUp"
)

func setCondition(service *v1.Service, conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&service.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
	})
}

func setRecord(service *v1.Service, record string) {
	if record != "" {
		setCondition(service, conditions.Recorded, metav1.ConditionTrue, "Recorded", record)
	}
}

// claim names this installation as the owner, and adds its finalizer where the API server still allows one.
func (c *controller) claim(service *v1.Service) {
	reason := "Claimed"
	if service.Spec.Type != v1.ServiceTypeLoadBalancer {
		reason = cleaningUp
	}
	setCondition(service, conditions.Claimed, metav1.ConditionTrue, reason, c.env.Install)
	if !c.hasFinalizer(service) && service.DeletionTimestamp == nil {
		service.Finalizers = append(service.Finalizers, c.finalizer())
	}
}

func cleanUpBegan(service *v1.Service) bool {
	claim := meta.FindStatusCondition(service.Status.Conditions, conditions.Claimed)
	return claim != nil && claim.Reason == cleaningUp
}

// release removes every trace of this installation from a Service whose load balancer is gone.
func (c *controller) release(service *v1.Service) {
	service.Finalizers = slices.DeleteFunc(service.Finalizers, func(name string) bool { return name == c.finalizer() })
	service.Status.LoadBalancer = v1.LoadBalancerStatus{}
	for _, conditionType := range []string{conditions.Claimed, conditions.Recorded, inSyncCondition, healthyCondition, cloud.TakeOverCondition} {
		meta.RemoveStatusCondition(&service.Status.Conditions, conditionType)
	}
}

// applyProgress stores the address and the record.
func applyProgress(service *v1.Service, result cloud.Result) {
	if result.Status != nil && !sameStatus(service.Status.LoadBalancer, *result.Status) {
		service.Status.LoadBalancer = *result.Status
	}
	setRecord(service, result.Record)
	if result.ConsentSpent {
		meta.RemoveStatusCondition(&service.Status.Conditions, cloud.TakeOverCondition)
	}
}

// applyResult also says whether the load balancer matches the Service.
func applyResult(service *v1.Service, result cloud.Result) {
	applyProgress(service, result)
	message := words.Clip(describe(slices.Concat(result.Problems, result.Warnings)), conditions.LongestMessage)
	if len(result.Problems) > 0 {
		setCondition(service, inSyncCondition, metav1.ConditionFalse, result.Problems[0].Reason, message)
	} else {
		setCondition(service, inSyncCondition, metav1.ConditionTrue, "InSync", message)
	}
}

// sameStatus ignores ipMode where either side lacks it: the API server defaults it, or before 1.30 drops it.
func sameStatus(published, desired v1.LoadBalancerStatus) bool {
	return slices.EqualFunc(published.Ingress, desired.Ingress, func(a, b v1.LoadBalancerIngress) bool {
		return a.IP == b.IP && a.Hostname == b.Hostname && (a.IPMode == nil || b.IPMode == nil || *a.IPMode == *b.IPMode) &&
			(len(a.Ports)+len(b.Ports) == 0 || equality.Semantic.DeepEqual(a.Ports, b.Ports))
	})
}

// edited returns a copy of the Service with an edit to its status and finalizers, or nil if that changes nothing.
func edited(service *v1.Service, edit func(*v1.Service)) *v1.Service {
	after := new(*service)
	after.Finalizers, after.Status.Conditions = slices.Clone(service.Finalizers), slices.Clone(service.Status.Conditions)
	edit(after)
	if slices.Equal(service.Finalizers, after.Finalizers) && slices.Equal(service.Status.Conditions, after.Status.Conditions) &&
		sameStatus(service.Status.LoadBalancer, after.Status.LoadBalancer) {
		return nil
	}
	return after
}

// version says which versions of a Service a patch may change. None changes a new Service of the same name.
type version bool

const exactly, anyVersion version = true, false

// patch writes an edit to the status and finalizers.
func (c *controller) patch(ctx context.Context, service *v1.Service, on version, edit func(*v1.Service)) (*v1.Service, error) {
	after := edited(service, edit)
	if after == nil {
		return service, nil
	}
	before := *service
	before.UID = ""
	if on == exactly {
		before.ResourceVersion = ""
	}
	patch, err := twoWayPatch(&before, after)
	if err != nil {
		return service, err
	}
	written, err := c.env.Client.CoreV1().Services(service.Namespace).
		Patch(ctx, service.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return service, fmt.Errorf("writing the Service's status: %w", err)
	}
	// The informer lags, and no sync may work from an older record.
	c.services.update(written.UID, func(s *state) { s.keepNewer(written) })
	return written, nil
}

func twoWayPatch(before, after *v1.Service) ([]byte, error) {
	beforeJSON, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	afterJSON, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateTwoWayMergePatch(beforeJSON, afterJSON, v1.Service{})
}

func describe(problems []cloud.Problem) string {
	messages := make([]string, len(problems))
	for i, problem := range problems {
		messages[i] = problem.Error()
	}
	return strings.Join(messages, "\n")
}

func summarise(changes []cloud.Change) string {
	parts := make([]string, len(changes))
	for i, change := range changes {
		parts[i] = string(change.Action) + " " + change.Target
		if len(change.Details) > 0 {
			parts[i] += " (" + words.Some(change.Details) + ")"
		}
	}
	return words.Clip(strings.Join(parts, "; "), conditions.LongestMessage)
}
