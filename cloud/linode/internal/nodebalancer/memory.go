package nodebalancer

import (
	"cmp"
	"sync"
	"time"
)

const (
	// What only a user can fix is looked at again after a wait that doubles.
	firstRetry, longestRetry = 2 * time.Second, 2 * time.Minute
	// A Service that keeps failing gets no drift check, so it is read afresh this often.
	failingReadPeriod = 15 * time.Minute
)

// memory holds one Service's NodeBalancer between calls.
type memory struct {
	mu    sync.Mutex
	state observed
	// writes counts each call that may write twice, at its start and its end, so it is odd while one runs. Stores counts the states.
	writes, stores int
	// lastSeen is the ID of the last NodeBalancer in a state.
	lastSeen int
	// edited is when the user's last change was served, and wait is the last RetryAfter since.
	edited time.Time
	wait   time.Duration
}

// open returns what may be taken from memory, and a function that replaces it.
// What a plan saw is dropped if anything newer may have been stored meanwhile.
func (m *memory) open(notOlderThan time.Time, writing bool) (observed, func(observed)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if writing {
		m.writes++
	}
	state, writes, stores := m.state, m.writes, m.stores
	if !state.readAt.After(notOlderThan) && !notOlderThan.IsZero() || state.provisional && !state.lagging() || m.wait > 0 && time.Since(state.readAt) > failingReadPeriod {
		state = state.forgotten()
	}
	return state, func(state observed) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if writing {
			m.writes++
		} else if m.writes != writes || writes%2 == 1 || m.stores != stores && !state.fresh.ports {
			return
		}
		state.fresh = parts{}
		m.state, m.stores, m.lastSeen = state, m.stores+1, cmp.Or(state.ID, m.lastSeen)
	}
}

func (m *memory) lastBalancer() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastSeen
}

// lastEdit returns when the user's last change was served, which may be now.
func (m *memory) lastEdit(now bool) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now {
		m.edited, m.wait = time.Now(), 0
	}
	return m.edited
}

// retryAfter returns the next wait, or 0 if the Service is not stuck. Only a write shows that it no longer is.
func (m *memory) retryAfter(stuck, writing bool) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if stuck {
		m.wait = min(max(2*m.wait, firstRetry), longestRetry)
		return m.wait
	}
	if writing {
		m.wait = 0
	}
	return 0
}
