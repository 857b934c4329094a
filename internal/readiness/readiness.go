// Package readiness reads a Node's Ready condition. A Node that lacks it is neither Ready nor NotReady.
package readiness

import (
	v1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
)

// Condition returns the Ready condition, or the zero value.
func Condition(node *v1.Node) v1.NodeCondition {
	if _, condition := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady); condition != nil {
		return *condition
	}
	return v1.NodeCondition{}
}

// Ready reports whether the condition is true.
func Ready(node *v1.Node) bool { return Condition(node).Status == v1.ConditionTrue }

// NotReady reports whether the Node has the condition, and it is false or unknown.
func NotReady(node *v1.Node) bool { return Condition(node).Type != "" && !Ready(node) }
