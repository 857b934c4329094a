package api

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Share is how much of each rate limit may be used up before a call waits for the next window.
type Share float64

// A less urgent call stops earlier, which leaves the rest of a window to the more urgent ones.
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

func shareOf(ctx context.Context) Share {
	if share, ok := ctx.Value(shareKey{}).(Share); ok {
		return share
	}
	return Foreground
}

const (
	// Until a reply states the limit, few enough calls run that even the lowest known limit holds.
	callsBeforeLimitKnown = 8
	// No window is longer, so a clock that disagrees with the API's cannot stall calls for more.
	longestWindow = 65 * time.Second
	wakeJitter    = 250 * time.Millisecond
	// A burst of changes leaves gaps, in which idle calls would use up what the rest of it needs.
	burstGap = time.Second
)

// pacer holds a limit for each operation. Limits are per user, so a new token starts afresh.
type pacer struct {
	mu     sync.Mutex
	token  string
	limits map[string]*limit
}

func newPacer() *pacer { return &pacer{} }

func (p *pacer) limit(token, operation string) *limit {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limits == nil || p.token != token {
		p.token, p.limits = token, map[string]*limit{}
	}
	if p.limits[operation] == nil {
		p.limits[operation] = &limit{waiting: map[Share]int{}, changed: make(chan struct{})}
	}
	return p.limits[operation]
}

// ThrottledFor returns how much longer a 429 blocks any operation.
func (c *Client) ThrottledFor() (longest time.Duration) {
	c.pacer.mu.Lock()
	defer c.pacer.mu.Unlock()
	for _, l := range c.pacer.limits {
		l.mu.Lock()
		longest = max(longest, time.Until(l.blockedUntil))
		l.mu.Unlock()
	}
	return longest
}

// limit follows one operation's rate-limit headers.
type limit struct {
	mu       sync.Mutex
	answered bool
	// size is 0 where the API states no limit.
	size, remaining, inFlight int
	// window is the X-RateLimit-Reset that remaining belongs to, and resetAt is that moment on our clock.
	window  int64
	resetAt time.Time
	// blockedUntil follows a 429.
	blockedUntil time.Time
	// lastUrgent is when a change last made a call.
	lastUrgent time.Time
	// waiting counts the calls that wait, by share. Each waits behind those with a larger one.
	waiting map[Share]int
	changed chan struct{}
}

// acquire waits until a call fits the limit, and returns how long that took.
func (l *limit) acquire(ctx context.Context) (time.Duration, error) {
	share := shareOf(ctx)
	l.queue(share, 1)
	defer l.queue(share, -1)
	started := time.Now()
	for waited := time.Duration(0); ; waited = time.Since(started) {
		l.mu.Lock()
		delay, changed := l.delay(share, time.Now()), l.changed
		if delay == 0 {
			if l.inFlight++; share >= Urgent {
				l.lastUrgent = time.Now()
			}
		}
		l.mu.Unlock()
		if delay == 0 {
			return waited, nil
		}
		select {
		case <-ctx.Done():
			return time.Since(started), ctx.Err()
		case <-changed:
		case <-time.After(delay + rand.N(wakeJitter)): //nolint:gosec // Jitter needs no secrecy.
		}
	}
}

func (l *limit) queue(share Share, by int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting[share] += by; l.waiting[share] == 0 {
		delete(l.waiting, share)
		l.wake()
	}
}

func (l *limit) wake() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// delay is 0 if a call may go now, or else how long to wait at most before asking again.
func (l *limit) delay(share Share, now time.Time) time.Duration {
	if now.Before(l.blockedUntil) {
		return l.blockedUntil.Sub(now)
	}
	for other := range l.waiting {
		if other > share {
			return longestWindow
		}
	}
	free, untilReset := l.remaining, l.resetAt.Sub(now)
	switch {
	case !l.answered:
		free, untilReset = callsBeforeLimitKnown, longestWindow
	case l.size == 0:
		return 0
	case untilReset <= 0:
		free, untilReset = l.size, longestWindow
	}
	if gap := now.Sub(l.lastUrgent); share <= Idle && gap < burstGap {
		return burstGap - gap
	}
	reserve := l.size - int(math.Ceil(float64(l.size)*float64(share)))
	if free-l.inFlight > reserve {
		return 0
	}
	return untilReset
}

// release learns from a reply, which may be nil. It returns how long a 429 blocks the operation.
func (l *limit) release(response *http.Response) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	l.wake()
	if response == nil {
		return 0
	}
	now := time.Now()
	l.answered = true
	l.learn(response.Header, now)
	if response.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	blocked := time.Second
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		blocked = min(time.Duration(seconds)*time.Second, longestWindow)
	}
	l.blockedUntil = now.Add(blocked)
	return blocked
}

func (l *limit) learn(header http.Header, now time.Time) {
	size, sizeErr := strconv.Atoi(header.Get("X-RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("X-RateLimit-Remaining"))
	window, windowErr := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if sizeErr != nil || remainingErr != nil || windowErr != nil {
		return
	}
	// Replies arrive out of order, and within one window the count only falls.
	if window <= l.window && now.Before(l.resetAt) {
		if window == l.window {
			l.size, l.remaining = size, min(l.remaining, remaining)
		}
		return
	}
	apiNow, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		apiNow = now
	}
	l.size, l.remaining, l.window = size, remaining, window
	l.resetAt = now.Add(min(max(time.Unix(window, 0).Sub(apiNow), time.Second), longestWindow))
}
