// Package events writes Events without losing them in a burst.
package events

import (
	"context"
	"fmt"
	"hash/maphash"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/reference"
	"k8s.io/klog/v2"
)

// A broadcaster drops Events once 1,000 wait for the API server, and that size cannot be set. So there are several.
const broadcasters = 16

// Recorder is a record.EventRecorder that keeps each object's Events in order.
type Recorder struct {
	// queues are shared with every Recorder that From makes, since each holds 64 kB even when it is empty.
	queues *[broadcasters]record.EventBroadcaster
	seed   maphash.Seed
	shards [broadcasters]record.EventRecorder
	// The zero logger logs nothing.
	logger klog.Logger
}

// New returns a Recorder that also logs its Events. It stops when ctx ends.
func New(ctx context.Context, sink record.EventSink, component string) *Recorder {
	shared := Recorder{queues: new([broadcasters]record.EventBroadcaster), seed: maphash.MakeSeed()}
	for i := range shared.queues {
		shared.queues[i] = record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
			LRUCacheSize: 4096 / broadcasters,
			// By default routine Events about an object use up the allowance for its Warnings.
			SpamKeyFunc: func(event *v1.Event) string {
				return string(event.InvolvedObject.UID) + event.InvolvedObject.Name + event.Reason + event.Message
			},
		}))
		shared.queues[i].StartRecordingToSink(sink)
	}
	r := shared.From(component)
	r.logger = klog.FromContext(ctx)
	return r
}

// From returns a Recorder with the same queues, for Events that another component has logged already.
func (r *Recorder) From(component string) *Recorder {
	other := &Recorder{queues: r.queues, seed: r.seed}
	for i, queue := range r.queues {
		other.shards[i] = queue.NewRecorder(scheme.Scheme, v1.EventSource{Component: component})
	}
	return other
}

// Event implements record.EventRecorder.
func (r *Recorder) Event(object runtime.Object, eventType, reason, message string) {
	r.AnnotatedEventf(object, nil, eventType, reason, "%s", message)
}

// Eventf implements record.EventRecorder.
func (r *Recorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	r.AnnotatedEventf(object, nil, eventType, reason, format, args...)
}

// AnnotatedEventf implements record.EventRecorder.
func (r *Recorder) AnnotatedEventf(
	object runtime.Object, annotations map[string]string, eventType, reason, format string, args ...any,
) {
	message := fmt.Sprintf(format, args...)
	about, err := reference.GetReference(scheme.Scheme, object)
	if err != nil {
		klog.ErrorS(err, "Could not record an Event", "reason", reason, "message", message)
		return
	}
	r.logger.Info("Event occurred", "object", klog.KRef(about.Namespace, about.Name), "fieldPath", about.FieldPath,
		"kind", about.Kind, "apiVersion", about.APIVersion, "type", eventType, "reason", reason, "message", message)
	shard := r.shards[maphash.String(r.seed, about.Namespace+"/"+about.Name)%broadcasters]
	shard.AnnotatedEventf(about, annotations, eventType, reason, "%s", message)
}
