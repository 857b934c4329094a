package linodetest

import (
	"cmp"
	"maps"
	"net/http"
	"strconv"
	"time"
)

// unlimited is what the headers report where no limit is set.
const unlimited = 1_000_000

// RateLimits are the calls allowed in each window, per user and per operation. A zero limit is no limit.
type RateLimits struct {
	Window      time.Duration // a minute if zero
	Paginated   int           // GETs of a paged list
	Other       int
	ByOperation map[string]int // overrides the two above
}

// RealRateLimits are the API's documented defaults, and the lower limits seen in recordings.
func RealRateLimits() RateLimits {
	return RateLimits{Window: time.Minute, Paginated: 200, Other: 1600, ByOperation: map[string]int{
		"GET /networking/reserved/ips":              10,
		"GET /networking/reserved/ips/{address}":    10,
		"DELETE /networking/reserved/ips/{address}": 5,
	}}
}

// Of returns the limit of an operation, or 0 if it has none.
func (l RateLimits) Of(operation string) int {
	if route, _ := findRoute(operation); route.paginated {
		return cmp.Or(l.ByOperation[operation], l.Paginated)
	}
	return cmp.Or(l.ByOperation[operation], l.Other)
}

// SetRateLimits replaces the limits and starts every window afresh. The zero value turns them off.
func (s *Server) SetRateLimits(limits RateLimits) {
	for operation := range limits.ByOperation {
		s.MustServe(operation)
	}
	defer s.lock()()
	limits.ByOperation = maps.Clone(limits.ByOperation)
	s.limits = limits
	clear(s.windows)
}

type windowKey struct {
	user      *User
	operation string
}

type window struct {
	ends time.Time
	used int
}

// admit counts a call against its window, and reports the window in the reply's headers.
func (s *Server) admit(user *User, operation string, header http.Header) bool {
	limit := cmp.Or(s.limits.Of(operation), unlimited)
	now, key := time.Now(), windowKey{user, operation}
	w := s.windows[key]
	if w == nil || !now.Before(w.ends) {
		w = &window{ends: now.Add(cmp.Or(s.limits.Window, time.Minute))}
		s.windows[key] = w
	}
	w.used++

	// Both times round up, so that a client that waits as told is never early.
	const almostASecond = time.Second - 1
	header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(max(limit-w.used, 0)))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(w.ends.Add(almostASecond).Unix(), 10))
	header.Set("Retry-After", strconv.Itoa(int((w.ends.Sub(now)+almostASecond)/time.Second)))
	return w.used <= limit
}
