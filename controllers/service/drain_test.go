package service

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

func (w *world) lastCallFor(name string) call {
	calls := w.takeCalls(func(c call) bool { return c.Service.Name == name })
	require.NotEmpty(w, calls)
	return calls[len(calls)-1]
}

func TestChangedLabelsAreToldForOneDrainPeriod(t *testing.T) {
	inWorld(t, func(w *world) {
		w.editNode("a", func(node *v1.Node) { node.Labels = map[string]string{"pool": "edge", "zone": "1"} })
		w.start()
		w.addService("web")
		w.editNode("a", func(node *v1.Node) { delete(node.Labels, "pool") })
		w.addService("off", func(service *v1.Service) { service.Annotations = map[string]string{drain.Annotation: "exclusion"} })
		w.pass(time.Minute)
		assert.Empty(w, w.lastCallFor("off").Drain.Relabelled)
		w.pass(3 * time.Minute)
		assert.Equal(w, map[string][]string{"a": {"pool"}}, w.lastCallFor("web").Drain.Relabelled)
		w.pass(2 * time.Minute)
		assert.Empty(w, w.lastCallFor("web").Drain.Relabelled)
	})
}
