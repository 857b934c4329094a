package cloudapi

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
)

// runSync runs work as one Service's sync, and checks that it holds its worker only briefly.
func runSync(t *testing.T, share Share, work func(context.Context) error) (cloud.Result, error) {
	began := time.Now()
	defer func() { assert.Less(t, time.Since(began), 3*time.Second, "it held its worker") }()
	return WithoutWaiting(WithShare(t.Context(), share), func(ctx context.Context) (cloud.Result, error) {
		return cloud.Result{}, work(ctx)
	})
}

// calling is work that stops at its first failure, which it words as a provider would.
func (w *world) calling(paths ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, path := range paths {
			if err := w.get(ctx, path); err != nil {
				return Explain(err, "It failed")
			}
		}
		return nil
	}
}

// converge syncs until it succeeds, each time after the wait that the result asks for.
func converge(t *testing.T, share Share, work func(context.Context) error) {
	for range 100 {
		result, err := runSync(t, share, work)
		if err == nil || !assert.True(t, result.Deferred, "%v", err) {
			return
		}
		time.Sleep(result.RetryAfter)
	}
	t.Error("it never got its turn")
}

func TestASyncDoesNotWaitOutARetryAfter(t *testing.T) {
	inWorld(t, 100, false, func(t *testing.T, w *world) {
		w.answer(reply{status: 429, retryAfter: 55})
		for i := range 20 {
			result, err := runSync(t, Foreground, w.calling("/create"))
			require.ErrorContains(t, err, "429")
			assert.Equal(t, 55*time.Second, result.RetryAfter)
			assert.Equal(t, i > 0, result.Deferred, "the operator hears of a 429 once")
		}
		assert.Equal(t, 1, w.calls())

		result, err := runSync(t, Foreground, w.calling("/another"))
		require.NoError(t, err)
		assert.Zero(t, result.RetryAfter)
	})
}

func TestASyncWaitsAboutASecondInAll(t *testing.T) {
	for _, status := range []int{429, 503} {
		inWorld(t, 100, false, func(t *testing.T, w *world) {
			succeeded := 0
			_, err := runSync(t, Foreground, func(ctx context.Context) error {
				for ; succeeded < 50; succeeded++ {
					w.answer(reply{status: status, retryAfter: 1})
					if err := w.get(ctx, "/write"); err != nil {
						return err
					}
				}
				return nil
			})
			assert.Error(t, err, status)
			assert.Positive(t, succeeded, "one short wait is not worth another sync")
		})
	}
}

func TestASyncIsDeferredOnlyIfNothingElseFailed(t *testing.T) {
	other := errors.New("a port was refused")
	for name, test := range map[string]struct {
		report   func(throttled error) error
		deferred bool
	}{
		"it reports the wait": {func(throttled error) error { return errors.Join(throttled, throttled) }, true},
		"it ignores the wait": {func(error) error { return nil }, true},
		"more went wrong":     {func(throttled error) error { return errors.Join(throttled, other) }, false},
	} {
		inWorld(t, 10, false, func(t *testing.T, w *world) {
			w.spend(t, "/write", 10)
			result, err := runSync(t, Foreground, func(ctx context.Context) error { return test.report(w.get(ctx, "/write")) })
			require.ErrorContains(t, err, "GET /write waits for its rate limit", name)
			assert.Equal(t, test.deferred, result.Deferred, name)
			assert.InDelta(t, 59, result.RetryAfter.Seconds(), 1, name)
		})
	}
}

func TestASyncDoesNotWaitForCallsThatHang(t *testing.T) {
	inWorld(t, 100, false, func(t *testing.T, w *world) {
		hanging, stop := context.WithCancel(t.Context())
		defer stop()
		for range callsBeforeLimitKnown {
			w.answer(reply{hangs: true})
			go func() { _ = w.get(hanging, "/write") }()
		}
		time.Sleep(time.Second)
		result, _ := runSync(t, Foreground, w.calling("/write"))
		assert.True(t, result.Deferred)
		assert.Equal(t, unknownWait, result.RetryAfter)
	})
}

func TestDeferredSyncsFillEachWindowAheadOfBackgroundReads(t *testing.T) {
	inWorld(t, 100, false, func(t *testing.T, w *world) {
		began := time.Now()
		background, stop := context.WithCancel(WithShare(t.Context(), Prompt))
		defer stop()
		time.AfterFunc(10*time.Second, func() { together(50, func(int) { _ = w.get(background, "/write") }) })
		together(3*98, func(int) {
			converge(t, Urgent, func(ctx context.Context) error {
				// A sync does other things before it calls.
				time.Sleep(time.Second / 2)
				return w.calling("/write")(ctx)
			})
		})
		assert.InDelta(t, 2*60, time.Since(began).Seconds(), 3, "three windows are enough")
		assert.Zero(t, w.throttled())
	})
}

func TestDeferredSyncsTakeTurnsAtAGradualBucket(t *testing.T) {
	inWorld(t, 3600, true, func(t *testing.T, w *world) {
		w.drainBucket(1)
		w.spend(t, "/first", 1)
		began := time.Now()
		const services = 50
		together(services, func(int) { converge(t, Foreground, w.calling("/read", "/read", "/write")) })
		assert.Less(t, w.count(logged{path: "/read"}), 2*services+5, "hardly a read is repeated")
		assert.Less(t, time.Since(began), 5*services*time.Second)
		assert.Zero(t, w.throttled())
	})
}

func TestASyncDoesNotWaitForASharedReadThatIsThrottled(t *testing.T) {
	inWorld(t, 10, false, func(t *testing.T, w *world) {
		w.spend(t, "/list", 10)
		list := w.sharedStart()
		// One shared value may be made from another.
		derived := NewShared(w.config.Token, func(ctx context.Context) (time.Time, error) { return list.Get(ctx, time.Hour) })
		read := func(ctx context.Context) error {
			_, err := derived.Get(ctx, time.Hour)
			return err
		}
		result, _ := runSync(t, Urgent, read)
		require.True(t, result.Deferred)
		time.Sleep(result.RetryAfter)
		_, err := runSync(t, Urgent, read)
		require.NoError(t, err)
		assert.Equal(t, 11, w.calls(), "the read went on without its caller")
	})
}

func TestEveryCallerOfASharedReadLearnsItsRetryAfter(t *testing.T) {
	inWorld(t, 10, false, func(t *testing.T, w *world) {
		w.answer(reply{status: 429, retryAfter: 30})
		shared := NewShared(w.config.Token, func(ctx context.Context) (any, error) { return nil, w.calling("/list")(ctx) })
		for range 2 {
			result, _ := runSync(t, Urgent, func(ctx context.Context) error {
				_, err := shared.Get(ctx, time.Hour)
				return err
			})
			assert.Equal(t, 30*time.Second, result.RetryAfter)
		}
	})
}
