package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/internal/words"
)

const mostEvents = 5

// Event is one of a Service's Events.
type Event struct {
	At      time.Time `json:"at"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

func eventLines(events []Event) (lines []string) {
	for _, e := range events {
		age := duration.HumanDuration(time.Since(e.At))
		lines = append(lines, fmt.Sprintf("%s ago, %s %s: %s", age, e.Type, e.Reason, words.Clip(e.Message, 200)))
	}
	return lines
}

// AddConditions takes the controller's last report on the Service, for a user who cannot look for themselves.
func (d *Description) AddConditions() {
	object, reported := "Service "+d.Name, d.service.Status.Conditions
	d.ClusterOnly, d.ServedBy, d.Health = true, conditions.Message(d.service, conditions.Claimed), health(nil, reported)
	if shown := d.service.Status.LoadBalancer.Ingress; len(shown) > 0 {
		d.Address = cmp.Or(shown[0].IP, shown[0].Hostname)
	}
	if inSync := meta.FindStatusCondition(reported, conditions.InSync); inSync != nil {
		d.addInSync(object, inSync)
	} else if d.service.Spec.Type == v1.ServiceTypeLoadBalancer {
		d.Findings.add(Warning, object, cloud.Problem{
			Reason: "NotServed", Cause: "No controller has reported on it",
			Fix: "if it is not new, ask your administrator whether the controller runs, and serves its namespace and class",
		})
	}
	healthy := meta.FindStatusCondition(reported, conditions.Healthy)
	if healthy != nil && healthy.Status == metav1.ConditionFalse {
		d.Findings.add(Error, object, problemsIn(healthy.Message, healthy.Reason)...)
	}
}

// addInSync can name only the first problem, since the condition keeps no other's reason.
func (d *Description) addInSync(object string, inSync *metav1.Condition) {
	problems := problemsIn(inSync.Message, "ReportedByController")
	d.State = "in sync"
	if inSync.Status != metav1.ConditionTrue {
		d.State = inSync.Reason
		if len(problems) > 0 {
			problems[0].Reason = inSync.Reason
			d.Findings.add(Error, object, problems[0])
			problems = problems[1:]
		}
	}
	d.Findings.add(Warning, object, problems...)
}

// problemsIn takes a condition's message apart, which has a problem on each line.
func problemsIn(message, reason string) (problems []cloud.Problem) {
	for line := range strings.Lines(message) {
		cause, fix, _ := strings.Cut(strings.TrimSpace(line), ". Fix: ")
		problems = append(problems, cloud.Problem{Reason: reason, Cause: cause, Fix: fix})
	}
	return problems
}

// AddEvents keeps the latest few, with the oldest first.
func (d *Description) AddEvents(events []v1.Event) {
	for _, event := range events {
		at := cmp.Or(event.LastTimestamp.Time, event.CreationTimestamp.Time)
		d.Events = append(d.Events, Event{At: at, Type: event.Type, Reason: event.Reason, Message: event.Message})
	}
	slices.SortStableFunc(d.Events, func(a, b Event) int { return a.At.Compare(b.At) })
	d.Events = d.Events[max(0, len(d.Events)-mostEvents):]
}
