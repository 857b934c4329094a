package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/internal/memorydriver"
)

const office, branch = "192.0.2.0/25", "192.0.2.128/25"

func TestWritesFollowTheSafeOrderAndStopWhereItIsBroken(t *testing.T) {
	for failed, writes := range map[string][]string{
		"nothing": {"restrict", "open port 443", "close port 80", "widen"},
		// The old port leads to a nodePort that the Service has given up, so it goes all the same.
		"restrict":      {"restrict", "close port 80"},
		"close port 80": {"restrict", "open port 443", "close port 80"},
	} {
		t.Run(failed+" fails", func(t *testing.T) {
			inWorld(t, func(w *world) {
				web := w.newService(80).withRanges(office).running()
				w.faults[failed] = failing(balancer.Passing)
				_, err := web.withPorts(443).withRanges(branch).sync()
				assert.Equal(w, failed != "nothing", err != nil)
				assert.Equal(w, writes, w.writes)
			})
		})
	}
}

func TestAPortThatMovesStaysUntilItsReplacementIsOpen(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80).running()
		web.Spec.Ports[0].Port = 8080
		w.faults["open port 8080"] = failing(balancer.Passing)
		_, err := web.sync()
		require.Error(w, err)
		assert.Equal(w, []string{"port 80"}, w.openToAll())
	})
}

func TestAPortIsClosedWhileItsGuardIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80).running()
		w.faults["restrict"] = failing(balancer.Denied)
		result, _ := web.withRanges(office).sync()
		assert.Contains(w, reasons(result), access.NotServed)
		assert.Empty(w, w.openToAll())

		clear(w.faults)
		web.mustSync()
		assert.Equal(w, []string{"10.0.0.1:30080"}, w.backends())
		assert.Empty(w, w.openToAll())
	})
}

func TestAPortGetsNoNewDestinationBeforeItsGuard(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80).running()
		w.faults["restrict"] = failing(balancer.Passing)
		web.withRanges(office).Spec.Ports[0].NodePort = 31000
		_, err := web.sync()
		require.Error(w, err)
		assert.Empty(w, w.backends())
	})
}

func TestAPortThatCannotBeRestrictedIsServedOnlyIfItIsPublic(t *testing.T) {
	inWorld(t, func(w *world) {
		dns := w.newService(80, 53)
		dns.Spec.Ports[1].Protocol = v1.ProtocolUDP
		result, err := dns.running().withRanges(office).sync()
		require.NoError(w, err)
		assert.Equal(w, []string{access.NotServed}, reasons(result))
		assert.Equal(w, []string{"10.0.0.1:30080"}, w.backends())

		result = dns.with(access.PublicPortsAnnotation, "53/udp").mustSync()
		assert.Equal(w, []string{"port 53/UDP"}, w.openToAll())
		require.Len(w, result.Changes, 1)
		assert.Equal(w, "port 53/UDP opens to anyone", result.Changes[0].Widens)
	})
}

func TestRangesThatCannotBeReadOpenNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		result, _ := w.newService(80).withRanges("the office").sync()
		assert.NotEmpty(w, result.Problems)
		assert.Empty(w, w.writes)

		web := w.newService(80).withRanges(office).running()
		w.nodes = append(w.nodes, node("two", "10.0.0.2"))
		result, _ = web.withRanges("the office").withPorts(80, 443).sync()
		assert.NotEmpty(w, result.Problems)
		assert.Equal(w, []string{"update port 80"}, w.writes, "backends follow the Nodes, and nothing else changes")
	})
}

func TestADryRunWritesNothingAndShowsWhatASyncDoes(t *testing.T) {
	for name, arrange := range map[string]func(*world) *service{
		"an edit":    func(w *world) *service { return w.newService(80).running().withPorts(443).withRanges(office) },
		"a deletion": func(w *world) *service { return w.newService(80).running().deleted() },
		"a release": func(w *world) *service {
			return w.newService(80).with(memorydriver.PreserveKey, "true").running().deleted()
		},
		"a take-over": func(w *world) *service {
			return w.newService(443).with(memorydriver.TakeOverKey, string(w.newService(80).running().UID))
		},
		"a move": func(w *world) *service { return w.newService(80).running().with(memorydriver.IDKey, w.addByHand()) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				web := arrange(w)
				time.Sleep(time.Minute) // A check goes by a shared list.
				planned := web.check(time.Now()).Changes
				assert.Empty(w, w.writes)
				assert.NotEmpty(w, planned)
				assert.Equal(w, planned, web.mustSync().Changes)
			})
		})
	}
}

func TestADryRunOfANewServiceCreatesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		result := w.newService(80).check(time.Now())
		assert.True(w, slices.ContainsFunc(result.Changes, func(c cloud.Change) bool { return c.Action == cloud.Create }))
		assert.Nil(w, result.Status)
		assert.Empty(w, w.writes)
	})
}
