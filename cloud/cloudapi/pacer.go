package cloudapi

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"
)

// Share is how much of each rate limit may be used up before a call must wait.
type Share float64

// A less urgent call stops earlier, which leaves the rest of a limit to the more urgent ones.
const (
	Foreground Share = 1
	Urgent     Share = 0.98
	Prompt     Share = 0.8
	Idle       Share = 0.4
)

type shareKey struct{}

// WithShare returns a context whose calls stay within a share of each rate limit.
func WithShare(ctx context.Context, share Share) context.Context {
	return context.WithValue(ctx, shareKey{}, share)
}

// ShareOf returns the share that a context's calls may use, which is Foreground unless another was set.
func ShareOf(ctx context.Context) Share {
	if share, ok := ctx.Value(shareKey{}).(Share); ok {
		return share
	}
	return Foreground
}

// reserve is how much of a limit a share leaves to the larger ones.
func (s Share) reserve(limit int) int { return limit - int(math.Ceil(float64(limit)*float64(s))) }

const (
	// Until a reply states the limit, few enough calls run that even the lowest known limit holds.
	callsBeforeLimitKnown = 8
	// A burst of changes leaves gaps, in which less urgent calls would use up what the rest of it needs.
	burstGap = time.Second
)

// pacer holds the rate limits. A new token keeps them, since it is nearly always of the same user or project.
type pacer struct {
	mu      sync.Mutex
	buckets map[string]*bucket
}

func (p *pacer) bucket(name string) *bucket {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buckets == nil {
		p.buckets = map[string]*bucket{}
	}
	if p.buckets[name] == nil {
		p.buckets[name] = &bucket{waiting: map[Share]int{}, expected: map[Share]time.Time{}, changed: make(chan struct{})}
	}
	return p.buckets[name]
}

// bucket decides which calls may go under one rate limit.
type bucket struct {
	mu       sync.Mutex
	inFlight int
	// answered is set once any reply has come. The allowance is nil until one states a limit.
	answered  bool
	allowance allowance
	// blockedUntil follows a 429.
	blockedUntil time.Time
	// lastUrgent is when a change last made a call.
	lastUrgent time.Time
	// waiting counts the calls that wait, by share. Expected is when the last of those that gave up is due back.
	// A call goes behind both kinds, where their share is larger.
	waiting  map[Share]int
	expected map[Share]time.Time
	changed  chan struct{}
}

// acquire waits until a call fits the limit, and returns how long that took. Describe names the call, should it be held.
func (b *bucket) acquire(ctx context.Context, describe func() Error) (time.Duration, error) {
	share, began := ShareOf(ctx), time.Now()
	held, admitted := b.admit(share)
	if admitted {
		return 0, nil
	}
	b.queue(share, 1)
	defer b.queue(share, -1)
	for !admitted {
		failure := describe()
		failure.RetryAt, failure.blocked, failure.bucket = held.until, held.blocked, b
		if err := await(ctx, &failure, held.changed); err != nil {
			return time.Since(began), err
		}
		held, admitted = b.admit(share)
	}
	return time.Since(began), nil
}

// hold is why a call may not go yet.
type hold struct {
	// until is zero if that depends on other calls.
	until time.Time
	// blocked is set if the cause is a 429.
	blocked bool
	// changed is closed when it is worth asking again sooner.
	changed <-chan struct{}
}

// admit counts a call as under way, or says why it must wait.
func (b *bucket) admit(share Share) (_ hold, admitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	until, known := b.roomAt(share, now)
	if yielding := b.yieldsUntil(share); yielding.After(until) {
		until = yielding
	}
	switch {
	case b.blockedUntil.After(now):
		return hold{until: b.blockedUntil, blocked: true, changed: b.changed}, false
	case until.After(now):
		return hold{until: until, changed: b.changed}, false
	case !known, b.largerShareWaits(share):
		return hold{changed: b.changed}, false
	}
	b.inFlight++
	if share >= Urgent {
		b.lastUrgent = now
	}
	return hold{}, true
}

// roomAt returns when the limit has room for one more call. That is not known if it depends on replies yet to come.
func (b *bucket) roomAt(share Share, now time.Time) (at time.Time, known bool) {
	if b.allowance == nil {
		return now, b.answered || b.inFlight < callsBeforeLimitKnown
	}
	at, known = b.allowance.roomAt(b.inFlight+1, share, now)
	if alone, _ := b.allowance.roomAt(1, share, now); at.After(now) && !alone.After(now) {
		// The API's last count may include the calls that are under way, and then there is room when they end.
		return now, false
	}
	return at, known
}

// yieldsUntil returns until when a share leaves the limit to more urgent work that is not calling just now.
func (b *bucket) yieldsUntil(share Share) time.Time {
	var last time.Time
	if share <= Idle && b.allowance != nil {
		last = b.lastUrgent
	}
	for other, due := range b.expected {
		if other > share && due.After(last) {
			last = due
		}
	}
	return last.Add(burstGap)
}

func (b *bucket) largerShareWaits(share Share) bool {
	for other := range b.waiting {
		if other > share {
			return true
		}
	}
	return false
}

func (b *bucket) queue(share Share, by int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting[share] += by; b.waiting[share] == 0 {
		delete(b.waiting, share)
		b.wake()
	}
}

// release ends a call that acquire admitted.
func (b *bucket) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight--
	b.wake()
}

func (b *bucket) wake() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *bucket) learn(report quotaReport) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answered = true
	if report.Limit <= 0 {
		return
	}
	if b.allowance == nil {
		b.allowance = newAllowance(report.Quota)
	}
	b.allowance.learn(report)
}

// block stops every call after a 429, and returns until when.
func (b *bucket) block(report quotaReport) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blockedUntil = report.received.Add(min(cmp.Or(max(report.RetryAfter, 0), time.Second), report.longestWait()))
	return b.blockedUntil
}

// expect returns when work that gave up should come back, and keeps its place ahead of smaller shares.
// It had made so many calls, and there is room for the next at earliest.
func (b *bucket) expect(share Share, earliest time.Time, calls int) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	due := earliest
	if b.allowance != nil {
		due = b.allowance.comeBackAt(earliest, b.expected[share], calls)
	}
	if due.After(b.expected[share]) {
		b.expected[share] = due
	}
	return due
}
