package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
)

// The reasons: requests are lost, or it cannot be told that none is.
const Loses, Uncertain = "RolloutLosesRequests", "RolloutUncertain"

const (
	// writeTime covers the controller's write after a pod has changed, which takes up to 6 s.
	writeTime = 10 * time.Second
	// kubeProxyTime is for a Node that keeps a pod, so that only its kube-proxy must learn of the change.
	kubeProxyTime = 5 * time.Second
	// shutdownTime is what a pod has for its own shutdown by default.
	shutdownTime = v1.DefaultTerminationGracePeriodSeconds * time.Second
)

const (
	stopsAll    = "its maxUnavailable lets a rollout stop every pod at once"
	twoReplicas = "replicas: 2, on different Nodes and with a PodDisruptionBudget"
)

// shortfall is one thing that is wrong with a workload, and the value that it needs.
type shortfall struct{ what, needs string }

// Judge returns a problem for each of a Service's workloads that falls short.
// The delay is how long its load balancer may take to follow a pod that comes or goes.
func Judge(service *v1.Service, workloads []Workload, delay time.Duration) (problems []cloud.Problem) {
	for _, w := range workloads {
		losses, doubts := w.judgeStopping(service, delay)
		// Another workload's pods serve through a gap in this one's.
		switch isAlone := len(workloads) == 1; {
		case isAlone && w.gap != nil:
			losses = append(losses, *w.gap)
		case isAlone && w.evictable && w.pods == 1:
			doubts = append(doubts, shortfall{"an eviction stops its only pod before the next one is ready", twoReplicas})
		}
		switch {
		case len(losses) > 0:
			problems = append(problems, problem(Loses, w.Title+" loses", slices.Concat(losses, doubts)))
		case len(doubts) > 0:
			problems = append(problems, problem(Uncertain, w.Title+" may lose", doubts))
		}
	}
	return problems
}

// judgeStopping leaves minReadySeconds out: it puts off the stop, but the load balancer is told only when that begins.
func (w Workload) judgeStopping(service *v1.Service, delay time.Duration) (losses, doubts []shortfall) {
	needed := writeTime + delay
	if w.keepsNodes {
		needed = kubeProxyTime
	}
	longest := needed
	for _, hook := range preStopsOf(w.template.Spec, service) {
		longest = max(longest, hook.least)
		needs := fmt.Sprintf("lifecycle.preStop.sleep.seconds: %.0f on container %s", needed.Seconds(), hook.container)
		switch {
		case hook.least >= needed:
		case hook.mayBeLonger:
			doubts = append(doubts, shortfall{"the length of container " + hook.container + "'s preStop is unknown", needs})
		case hook.least == 0:
			losses = append(losses, shortfall{"container " + hook.container + " has no preStop", needs})
		default:
			what := fmt.Sprintf("container %s's preStop lasts %g s", hook.container, hook.least.Seconds())
			losses = append(losses, shortfall{what, needs})
		}
	}
	grace := ptr.Deref(w.template.Spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds)
	if float64(grace) <= longest.Seconds() {
		losses = append(losses, shortfall{
			fmt.Sprintf("its pods are killed after %d s", grace),
			fmt.Sprintf("terminationGracePeriodSeconds: %.0f", (longest + shutdownTime).Seconds()),
		})
	}
	return losses, doubts
}

func problem(reason, verdict string, shortfalls []shortfall) cloud.Problem {
	var causes, needs []string
	for _, s := range shortfalls {
		causes, needs = append(causes, s.what), append(needs, s.needs)
	}
	return cloud.Problem{
		Reason: reason,
		Cause: fmt.Sprintf("Under externalTrafficPolicy: Local, %s requests when its pods are replaced: %s",
			verdict, strings.Join(causes, "; ")),
		Fix: "set " + strings.Join(needs, "; "),
	}
}

// Unread is the problem of a Service whose workloads could not all be read.
func Unread(err error) cloud.Problem {
	return cloud.Problem{
		Reason: Uncertain,
		Cause:  "Whether a rollout loses requests under externalTrafficPolicy: Local is unknown: " + err.Error(),
		Fix:    "run doctor as a user who may list the namespace's Deployments, StatefulSets, DaemonSets and pods",
	}
}
