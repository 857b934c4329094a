package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/internal/memorydriver"
)

func TestACreateWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80)
		w.faults["create"] = losingReply
		// The process dies too, so only what was saved is left.
		_, err := w.leader.Reconcile(w.Context(), web.request())
		require.Error(w, err)

		w.leader = w.newProcess()
		web.mustSync()
		assert.Equal(w, []string{"create", "open port 80"}, w.writes)
		assert.Equal(w, w.only().Marks.Owners[0], web.UID)
	})
}

func TestALateCreateMakesNoSecondLoadBalancer(t *testing.T) {
	inWorld(t, func(w *world) {
		web, land := w.newService(80), w.delay("create")
		_, err := web.sync()
		require.Error(w, err)

		// It takes effect between the next look and the next create.
		w.faults["create"] = func(apply func() error) error { return errors.Join(land(), apply()) }
		_, err = web.sync()
		require.Error(w, err)
		web.mustSync()
		assert.Equal(w, []string{"10.0.0.1:30080"}, w.backends())
	})
}

func TestADeletionWaitsForACreateThatMayStillTakeEffect(t *testing.T) {
	for name, lands := range map[string]bool{"it does": true, "it never does": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				web, land := w.newService(80), w.delay("create")
				_, _ = web.sync()
				result, err := web.deleted().sync()
				require.Error(w, err, "success would drop the finalizer")
				assert.Equal(w, balancer.UnsettledReason, cloud.AsProblem(err, "").Reason)
				assert.Positive(w, result.RetryAfter)

				if lands {
					require.NoError(w, land())
				} else {
					time.Sleep(memorydriver.Late)
				}
				web.mustSync()
				assert.Empty(w, w.cloud.All())
			})
		})
	}
}

func TestNoWriteIsSentWhoseAttemptCannotBeStored(t *testing.T) {
	for name, arrange := range map[string]func(*world) *service{
		"a create": func(w *world) *service { return w.newService(80) },
		"a delete": func(w *world) *service { return w.newService(80).running().deleted() },
		"a move to another load balancer": func(w *world) *service {
			return w.newService(80).running().with(memorydriver.IDKey, w.addByHand())
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				web := arrange(w)
				web.saveErr = errors.New("the API server is away")
				_, err := w.leader.Reconcile(w.Context(), web.request())
				require.ErrorContains(w, err, "the API server is away")
				assert.Empty(w, w.writes)

				web.saveErr = nil
				web.mustSync()
				assert.NotEmpty(w, w.writes)
			})
		})
	}
}

func TestARecordThatCannotBeReadStopsEveryCall(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80).running().deleted()
		web.record = "{"
		result, _ := web.sync()
		assert.Equal(w, []string{"RecordUnreadable"}, reasons(result))
		assert.Empty(w, append(w.reads, w.writes...))
	})
}

func TestTheLeaseIsCheckedBeforeEachWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		web := w.newService(80).running().withPorts(80, 443, 444)
		w.faults["open port 443"] = func(apply func() error) error {
			w.lease = errors.New("the lease is lost")
			return apply()
		}
		_, err := web.sync()
		require.ErrorContains(w, err, "the lease is lost")
		assert.Equal(w, []string{"open port 443"}, w.writes)
	})
}

func TestATakeOverEndsASyncThatIsUnderWay(t *testing.T) {
	inWorld(t, func(w *world) {
		loser := w.newService(80).running().withPorts(80, 443, 444)
		winner := w.newService(80).with(memorydriver.TakeOverKey, string(loser.UID))
		w.faults["open port 443"] = func(apply func() error) error {
			err := apply()
			_, winnerErr := winner.syncBy(w.newProcess(), winner.request())
			require.NoError(w, winnerErr)
			time.Sleep(2 * time.Second) // The reply is slow.
			w.forgetCalls()
			return err
		}
		result, _ := loser.sync()
		assert.Contains(w, reasons(result), "LoadBalancerHeld")
		assert.Empty(w, w.writes)
		assert.Equal(w, []string{"10.0.0.1:30080"}, w.backends())
	})
}

func TestTheWinnerOfATakeOverUndoesTheLosersLateWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		loser, land := w.newService(80).running().withPorts(80, 443), w.delay("open port 443")
		_, _ = loser.sync()
		w.leader = w.newProcess()
		winner := w.newService(80).with(memorydriver.TakeOverKey, string(loser.UID))
		assert.Equal(w, loser.UID, winner.mustSync().TakenFrom)
		winner.mustSync()

		require.NoError(w, land())
		time.Sleep(memorydriver.Late)
		winner.mustSync()
		assert.Equal(w, []string{"10.0.0.1:30080"}, w.backends())
	})
}

func TestAWriteWithoutAnAnswerIsReadBackUntilItCanNoLongerTakeEffect(t *testing.T) {
	inWorld(t, func(w *world) {
		web, land := w.newService(80).withRanges(office).running(), w.delay("widen")
		_, err := web.withRanges().sync()
		require.Error(w, err)
		web.withRanges(office).mustSync()

		time.Sleep(memorydriver.Late - 2*time.Second)
		require.Empty(w, web.check(time.Now()).Changes)
		require.NoError(w, land())
		require.NotEmpty(w, w.openToAll())
		time.Sleep(2 * time.Second)
		require.NotEmpty(w, web.check(time.Now()).Changes)
		web.mustSync()
		assert.Empty(w, w.openToAll())

		time.Sleep(10 * time.Minute)
		w.forgetCalls()
		web.check(time.Now())
		assert.NotContains(w, w.reads, "inspect")
	})
}
