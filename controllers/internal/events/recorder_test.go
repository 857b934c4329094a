package events

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
)

type stalledSink struct {
	record.EventSink
	resume  chan struct{}
	written atomic.Int64
}

func (s *stalledSink) Create(event *v1.Event) (*v1.Event, error) {
	<-s.resume
	s.written.Add(1)
	return event, nil
}

func TestABurstOutlastsAStalledAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := &stalledSink{resume: make(chan struct{})}
		recorder := New(t.Context(), sink, "test").From("other")
		for i := range 2000 {
			service := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("web-", i)}}
			recorder.Event(service, v1.EventTypeNormal, "Ensuring", "")
			recorder.Event(service, v1.EventTypeNormal, "Ensured", "")
			synctest.Wait()
		}
		close(sink.resume)
		synctest.Wait()
		assert.EqualValues(t, 4000, sink.written.Load())
	})
}
