// Package drained says when no load balancer sends a leaving Node new connections, and waits for that.
//
//	condition.go  the Node's condition, which the controller writes
//	progress.go   what that condition says, and which evictions wait for it
//	follow.go     wait drained, by the condition
//	wait.go       wait drained, by reading the cloud, where no controller writes the condition
package drained

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// ConditionType is on a Node only while it is leaving.
// Its lastHeartbeatTime, if it has one, is when the last load balancer stopped using the Node.
const ConditionType v1.NodeConditionType = "LoadBalancersDrained"

// The reasons of the condition.
const (
	ReasonInUse       = "StillInUse"
	ReasonSettling    = "Settling"
	ReasonDrained     = "Drained"
	ReasonDrainingOff = "DrainingOff"
	ReasonNotTold     = "ProviderDoesNotSay"
)

// ConditionOf returns the zero value for a Node that lacks the condition.
func ConditionOf(node *v1.Node) v1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == ConditionType {
			return condition
		}
	}
	return v1.NodeCondition{}
}

// HasStopped reports whether every load balancer shows that it has stopped using the Node.
func HasStopped(condition v1.NodeCondition) bool {
	return condition.Reason == ReasonSettling || condition.Reason == ReasonDrained
}

// Write gives a Node the condition. It fails with a conflict if the Node has changed, as by an uncordon.
func Write(ctx context.Context, nodes corev1.NodeInterface, node *v1.Node, condition v1.NodeCondition) error {
	condition.LastTransitionTime = metav1.Now()
	if stored := ConditionOf(node); stored.Status == condition.Status {
		condition.LastTransitionTime = stored.LastTransitionTime
	}
	return patchCondition(ctx, nodes, node, condition)
}

// Remove takes the condition off a Node.
func Remove(ctx context.Context, nodes corev1.NodeInterface, node *v1.Node) error {
	return patchCondition(ctx, nodes, node, map[string]any{"type": ConditionType, "$patch": "delete"})
}

func patchCondition(ctx context.Context, nodes corev1.NodeInterface, node *v1.Node, condition any) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": node.ResourceVersion},
		"status":   map[string]any{"conditions": []any{condition}},
	})
	if err == nil {
		_, err = nodes.Patch(ctx, node.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}
