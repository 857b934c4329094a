package cloudapi

import (
	"context"
	"sync"
	"time"
)

// progress is the waiter of a shared read. The read waits as long as it must, and progress
// shows that to its callers, who may not, and to the hedge, which would only wait beside it.
type progress struct {
	patient
	done chan struct{}

	mu sync.Mutex
	// waits counts the read's calls that wait for a rate limit. The last to begin is held, and the last to end did so at resumed.
	waits   int
	held    *Error
	resumed time.Time
	// throttled is the last call that failed for a rate limit.
	throttled *Error
	changed   chan struct{}
}

func newProgress() *progress {
	return &progress{done: make(chan struct{}), changed: make(chan struct{})}
}

// awaitEnd waits for the read. While that waits for a rate limit, so does the caller, if it may.
func (p *progress) awaitEnd(ctx context.Context) error {
	for {
		held, changed := p.state()
		select {
		case <-p.done:
			return nil
		default:
		}
		if held != nil {
			if err := await(ctx, held, changed); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// hangs returns true once the read has neither ended nor waited for a rate limit for so long. It returns false when it ends.
func (p *progress) hangs(after time.Duration) bool {
	for left := after; left > 0; left = after - p.sinceLastWait() {
		select {
		case <-p.done:
			return false
		case <-time.After(left):
		}
	}
	return true
}

// passOnThrottling tells a caller of a read that failed when its rate limit has room again, if that was the cause.
func (p *progress) passOnThrottling(ctx context.Context) {
	p.mu.Lock()
	throttled := p.throttled
	p.mu.Unlock()
	if throttled != nil {
		waiterOf(ctx).failed(throttled)
	}
}

func (p *progress) state() (held *Error, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waits == 0 {
		return nil, p.changed
	}
	return p.held, p.changed
}

func (p *progress) sinceLastWait() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waits > 0 {
		return 0
	}
	return time.Since(p.resumed)
}

func (p *progress) beginWait(held *Error, _ time.Duration) (func(), bool) {
	p.update(func() { p.waits, p.held = p.waits+1, held })
	return func() {
		p.update(func() { p.waits, p.resumed = p.waits-1, time.Now() })
	}, true
}

func (p *progress) failed(failure *Error) {
	if failure.Class == Throttled {
		p.update(func() { p.throttled = failure })
	}
}

func (p *progress) end() { p.update(func() { close(p.done) }) }

// update makes a change, and wakes the callers.
func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}
