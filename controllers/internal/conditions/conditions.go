// Package conditions names the conditions of a Service that one controller writes and another, or a command, reads.
package conditions

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
)

const (
	// Claimed's message is the installation that owns the Service.
	Claimed = "LoadBalancerClaimed"
	// Recorded's message is the provider's record.
	Recorded = "LoadBalancerRecorded"
	// InSync says whether the load balancer matches the Service, and Healthy whether each port has a backend that is up.
	InSync  = "LoadBalancerInSync"
	Healthy = "LoadBalancerHealthy"
	// Guarded is on each restricted Service, and on no other.
	Guarded = "NodePortsGuarded"
)

// LongestMessage is where a condition's explanation is cut.
const LongestMessage = 4096

// Message returns that of one of the Service's conditions, or "" if it lacks the condition.
func Message(service *v1.Service, conditionType string) string {
	if condition := meta.FindStatusCondition(service.Status.Conditions, conditionType); condition != nil {
		return condition.Message
	}
	return ""
}
