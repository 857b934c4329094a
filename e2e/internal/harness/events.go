package harness

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Events returns the Events about an object, Node or Service, with one of the reasons or, given none, with any.
func (e *Env) Events(about metav1.Object, reasons ...string) []corev1.Event {
	e.t.Helper()
	return slices.DeleteFunc(e.allEvents(), func(event corev1.Event) bool {
		return event.InvolvedObject.UID != about.GetUID() || len(reasons) > 0 && !slices.Contains(reasons, event.Reason)
	})
}

// WaitEvent waits for an Event about the object whose message holds every part. An empty reason matches any.
func (e *Env) WaitEvent(about metav1.Object, reason string, parts ...string) corev1.Event {
	e.t.Helper()
	return e.waitEvent(about, "", reason, parts)
}

// WaitWarning is WaitEvent for Events of the type Warning.
func (e *Env) WaitWarning(about metav1.Object, reason string, parts ...string) corev1.Event {
	e.t.Helper()
	return e.waitEvent(about, corev1.EventTypeWarning, reason, parts)
}

func (e *Env) waitEvent(about metav1.Object, eventType, reason string, parts []string) (found corev1.Event) {
	e.t.Helper()
	e.Until(fmt.Sprintf("%s has an Event %s %s holding %q", about.GetName(), eventType, reason, parts), func() bool {
		for _, found = range e.Events(about) {
			if (eventType == "" || found.Type == eventType) && (reason == "" || found.Reason == reason) && containsAll(found.Message, parts) {
				return true
			}
		}
		return false
	})
	return found
}

// allEvents leaves out those of the API server's repair loops, which now and then take a new Service's address or port for unallocated.
func (e *Env) allEvents() []corev1.Event {
	e.t.Helper()
	list, err := e.Kube.CoreV1().Events("").List(e.Ctx, metav1.ListOptions{})
	e.Must(err)
	return slices.DeleteFunc(list.Items, func(event corev1.Event) bool {
		return strings.HasSuffix(event.ReportingController, "allocator-repair-controller")
	})
}

func (e *Env) describeEvents() string {
	events := e.allEvents()
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	var text strings.Builder
	for _, event := range events {
		fmt.Fprintf(&text, "%s %s/%s %s: %s\n", event.Type, event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Reason, event.Message)
	}
	return text.String()
}
