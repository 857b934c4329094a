package engine_test

import (
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// failOver returns when the new leader was elected.
func (w *world) failOver() time.Time {
	w.leader = w.newProcess()
	w.forgetCalls()
	return time.Now()
}

func TestANewLeaderReadsOneListForUnchangedServices(t *testing.T) {
	inWorld(t, func(w *world) {
		services := []*service{w.newService(80).running(), w.newService(81, 82).withRanges(office).running()}
		elected := w.failOver()
		for _, s := range services {
			result := s.check(elected)
			assert.Empty(w, result.Changes)
			assert.Equal(w, s.record, result.Record)
			assert.Equal(w, &s.Status.LoadBalancer, result.Status)
		}
		assert.Equal(w, []string{"list"}, w.reads)
	})
}

func TestANewLeaderReadsWhatTheRecordCannotVouchFor(t *testing.T) {
	for name, doubt := range map[string]func(*world, *service){
		"the settings have changed": func(_ *world, web *service) { web.withRanges(office) },
		"a sync has failed half-way": func(w *world, web *service) {
			w.faults["open port 444"] = failing(balancer.Passing)
			_, _ = web.withPorts(80, 443, 444).sync()
			web.withPorts(80)
		},
		"a write may still take effect": func(w *world, web *service) {
			land := w.delay("open port 443")
			_, _ = web.withPorts(80, 443).sync()
			web.withPorts(80).mustSync()
			require.NoError(w, land())
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				web := w.newService(80).running()
				doubt(w, web)
				assert.NotEmpty(w, web.check(w.failOver()).Changes)
				assert.Contains(w, w.reads, "inspect")
			})
		})
	}
}

func TestTheRecordJustifiesNoWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80).running()
		w.faults["update port 80"] = func(apply func() error) error {
			assert.Contains(w, w.reads, "inspect", "the write comes before any read")
			return apply()
		}
		w.nodes = append(w.nodes, node("two", "10.0.0.2"))
		request := web.request()
		request.Priority, request.ListedSince = cloud.PriorityBackends, w.failOver()
		_, err := web.syncBy(w.leader, request)
		require.NoError(w, err)
		assert.Equal(w, []string{"10.0.0.1:30080", "10.0.0.2:30080"}, w.backends())
	})
}

// traced returns a text in memory of its own, and a function that reports whether anything still refers to that.
func traced(text string) (_ string, isHeld func() bool) {
	// The runtime packs texts of under 16 bytes together.
	text += strings.Repeat("x", 32)
	pointer := weak.Make(unsafe.StringData(text))
	return text, func() bool {
		runtime.GC()
		return pointer.Value() != nil
	}
}

// serveTraced serves a Service that nothing but the engine and the cloud refers to afterwards.
func (w *world) serveTraced(then func(*service)) (isHeld func() bool) {
	web := w.newService(80)
	uid, isHeld := traced("uid")
	web.UID = types.UID(uid)
	web.mustSync()
	require.True(w, isHeld())
	then(web)
	return isHeld
}

func TestADeletedServiceIsForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		isHeld := w.serveTraced(func(web *service) { web.deleted().mustSync() })
		assert.False(w, isHeld())
		runtime.KeepAlive(w)
	})
}

func TestAServiceThatVanishesIsForgottenInTime(t *testing.T) {
	inWorld(t, func(w *world) {
		isHeld := w.serveTraced(func(*service) { w.cloud.Delete(w.only().ID) })
		require.True(w, isHeld())
		other := w.newService(443)
		for range 2 {
			time.Sleep(time.Hour)
			other.mustSync()
		}
		assert.False(w, isHeld())
		runtime.KeepAlive(w)
	})
}

func TestADeletedNodeIsForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		name, isHeld := traced("node")
		w.nodes = append(w.nodes, node(name, "10.0.0.2"))
		web := w.newService(80).running()
		require.True(w, isHeld())

		w.nodes[1], w.nodes = nil, w.nodes[:1]
		web.mustSync()
		assert.False(w, isHeld())
		runtime.KeepAlive(w)
	})
}
