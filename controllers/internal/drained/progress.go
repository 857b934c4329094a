package drained

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Why a load balancer may still use a leaving Node, beside the reasons for which package drain keeps one.
const (
	NotChangedYet = "its load balancer has not been changed yet"
	NotInSync     = "it is not in sync, and kubectl describe says why"
	NotTold       = "this provider does not say whether it drains, so only the Node's removal counts"
)

// Progress is how far the load balancers are with letting one leaving Node go.
type Progress struct {
	// Waits holds the Services that may still send it new connections, by the reason for that.
	Waits map[string][]string
	// OptedOut are the Services that turn draining off, and Others those of other installations. Neither is waited for.
	OptedOut, Others []string
	// StoppedAt is when the last of the rest stopped, and Delay how long that may take to have its effect.
	StoppedAt time.Time
	Delay     time.Duration
}

// DrainedAt is when the Node is drained, if it waits for no Service.
func (p Progress) DrainedAt() time.Time { return p.StoppedAt.Add(p.Delay) }

// Condition words the progress. It leaves the time of the transition to the caller.
func (p Progress) Condition(now time.Time) v1.NodeCondition {
	condition := v1.NodeCondition{Type: ConditionType, Status: v1.ConditionFalse, Message: p.describeWaits()}
	switch {
	case len(p.Waits[drain.KeptCauseOff]) > 0:
		condition.Reason = ReasonDrainingOff
	case len(p.Waits) == 1 && len(p.Waits[NotTold]) > 0:
		condition.Status, condition.Reason = v1.ConditionUnknown, ReasonNotTold
	case len(p.Waits) > 0:
		condition.Reason = ReasonInUse
	case now.Before(p.DrainedAt()):
		condition.Reason, condition.Message = ReasonSettling, p.describeDelay()
	default:
		condition.Status, condition.Reason = v1.ConditionTrue, ReasonDrained
		condition.Message = "No load balancer sends the Node new connections."
	}
	if len(p.Waits) == 0 && !p.StoppedAt.IsZero() {
		condition.LastHeartbeatTime = metav1.NewTime(wholeSecond(p.StoppedAt))
	}
	if len(p.OptedOut) > 0 {
		condition.Message += fmt.Sprintf(" Not waited for, as an annotation turns draining off: %s.", some(p.OptedOut))
	}
	if len(p.Others) > 0 {
		condition.Message += fmt.Sprintf(" Not checked, as another installation owns it: %s.", some(p.Others))
	}
	return condition
}

// Holds says why a pod of the Node should not be evicted yet, or returns "". Serves reports whether the pod is a Service's.
func (p Progress) Holds(now time.Time, serves func(service string) bool) string {
	// No wait would end the first three, and the last ends only once those pods have moved.
	endless := []string{drain.KeptCauseOff, drain.KeptPodsUnknown, NotTold, drain.KeptOnlyPods}
	for why := range p.Waits {
		if !slices.Contains(endless, why) {
			return p.describeWaits()
		}
	}
	switch needsPods := p.Waits[drain.KeptOnlyPods]; {
	case now.Before(p.DrainedAt()):
		return p.describeDelay()
	case len(needsPods) > 0 && !slices.ContainsFunc(needsPods, serves):
		return p.describeWaits()
	}
	return ""
}

func (p Progress) describeWaits() string {
	var sentences []string
	for _, why := range slices.Sorted(maps.Keys(p.Waits)) {
		sentences = append(sentences, fmt.Sprintf("Service %s may still use the Node, because %s.", some(p.Waits[why]), why))
	}
	return strings.Join(sentences, " ")
}

func (p Progress) describeDelay() string {
	return fmt.Sprintf("The load balancers have been told to stop using the Node, which may take until %s.",
		wholeSecond(p.DrainedAt()).UTC().Format(time.RFC3339))
}

// wholeSecond rounds up, since the API server would round down and so shorten the next leader's wait.
func wholeSecond(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }

func some(services []string) string { return words.Some(slices.Sorted(slices.Values(services))) }
