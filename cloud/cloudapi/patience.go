package cloudapi

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

const (
	// syncPatience is how long the calls of one sync may wait in all. It lets one Retry-After of a second pass.
	syncPatience = 1500 * time.Millisecond
	// A call that waits for other calls asks again this often, and one that gives up on them comes back after unknownWait.
	askAgain, unknownWait = 250 * time.Millisecond, 2 * time.Second
	wakeJitter            = 250 * time.Millisecond
)

// WithoutWaiting runs a sync whose worker other Services need. Once its calls would wait for more than about a second
// in all, each fails at once as Throttled. The Result then says when to come back, even if the sync ignored the failure.
// It is Deferred if nothing else failed, and none of its own calls ended in a 429.
func WithoutWaiting(ctx context.Context, sync func(context.Context) (cloud.Result, error)) (cloud.Result, error) {
	patience := &patience{left: syncPatience}
	result, err := sync(context.WithValue(ctx, waiterKey{}, patience))
	throttled, calls, refused := patience.outcome()
	if throttled == nil {
		return result, err
	}
	due := throttled.bucket.expect(ShareOf(ctx), throttled.RetryAt, calls)
	result.RetryAfter = max(time.Until(due), time.Millisecond)
	if err == nil {
		err = Explain(throttled, "The sync is not complete")
	}
	result.Deferred = !refused && onlyThrottled(err)
	return result, err
}

// onlyThrottled looks into each of several joined errors.
func onlyThrottled(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			if !onlyThrottled(part) {
				return false
			}
		}
		return true
	}
	problem, _ := errors.AsType[cloud.Problem](err)
	return Is(err, Throttled) || problem.Reason == string(Throttled)
}

// await waits while a call is held, until it is worth asking again. It fails if the caller may not wait so long.
func await(ctx context.Context, held *Error, changed <-chan struct{}) error {
	delay := askAgain
	if !held.RetryAt.IsZero() {
		delay = max(time.Until(held.RetryAt), 0)
	}
	waiter := waiterOf(ctx)
	end, allowed := waiter.beginWait(held, delay)
	if !allowed {
		failure := *held
		if failure.RetryAt.IsZero() {
			failure.RetryAt = time.Now().Add(unknownWait)
		}
		waiter.failed(&failure)
		return &failure
	}
	defer end()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-changed:
	case <-time.After(delay + rand.N(wakeJitter)):
	}
	return nil
}

// waiter is whoever a call is made for. It decides whether the call may wait.
type waiter interface {
	// beginWait is asked before a wait for a rate limit, which may end sooner than the delay.
	beginWait(held *Error, delay time.Duration) (end func(), allowed bool)
	// allowPause is asked before the pause between two attempts.
	allowPause(time.Duration) bool
	// sent and failed are told of each attempt, and of each call that ends in a failure.
	sent()
	failed(*Error)
}

type waiterKey struct{}

func waiterOf(ctx context.Context) waiter {
	if w, ok := ctx.Value(waiterKey{}).(waiter); ok {
		return w
	}
	return patient{}
}

// patient is the waiter of a command, or of a loop that has a goroutine of its own.
type patient struct{}

func (patient) beginWait(*Error, time.Duration) (func(), bool) { return func() {}, true }
func (patient) allowPause(time.Duration) bool                  { return true }
func (patient) sent()                                          {}
func (patient) failed(*Error)                                  {}

// patience is the waiter of one sync.
type patience struct {
	mu    sync.Mutex
	left  time.Duration
	calls int
	// throttled is the call that has longest to wait. Refused is set if any got a 429 itself.
	throttled *Error
	refused   bool
}

func (p *patience) beginWait(_ *Error, delay time.Duration) (func(), bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	began := time.Now()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.left -= time.Since(began)
	}, delay <= p.left
}

func (p *patience) allowPause(pause time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pause > p.left {
		return false
	}
	p.left -= pause
	return true
}

func (p *patience) sent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
}

func (p *patience) failed(failure *Error) {
	if failure.Class != Throttled {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refused = p.refused || failure.Status != 0
	if p.throttled == nil || failure.RetryAt.After(p.throttled.RetryAt) {
		p.throttled = failure
	}
}

func (p *patience) outcome() (throttled *Error, calls int, refused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.throttled, p.calls, p.refused
}
