package nodebalancer

import (
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/mooring-ccm/mooring/internal/recent"
)

// memory holds each Service's NodeBalancer as last read or written.
type memory struct {
	mu sync.Mutex
	// An entry expires a while after its last use, since a Service can vanish without a Delete.
	entries *recent.Map[types.UID, *entry]
}

type entry struct {
	state *balancer
	// writes counts each writing pass twice, at its start and its end, so it is odd while one runs.
	writes int
}

func newMemory() *memory { return &memory{entries: recent.NewMap[types.UID, *entry](time.Hour)} }

// open returns what is remembered, which must not be modified, and a function that replaces it.
// What a reader saw is dropped if a writer ran meanwhile.
func (m *memory) open(uid types.UID, writing bool) (*balancer, func(*balancer)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.entries.Use(uid, func() *entry { return &entry{} })
	if writing {
		e.writes++
	}
	opened, before := e.writes, e.state
	return before, func(state *balancer) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if writing {
			e.writes++
			e.state = state
		} else if e.writes == opened && opened%2 == 0 && state != before {
			e.state = state
		}
	}
}

// refusals holds the backend addresses that the API has refused. Each is tried again after a wait that doubles.
type refusals struct {
	mu      sync.Mutex
	entries *cache.Expiring
}

type refusalKey struct {
	region string
	subnet int
	addr   netip.Addr
}

type refusal struct {
	reason string
	wait   time.Duration
	until  time.Time
}

func newRefusals() *refusals { return &refusals{entries: cache.NewExpiring()} }

func (r *refusals) add(key refusalKey, reason string) {
	const firstWait, longestWait = 30 * time.Second, 16 * time.Minute
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.last(key); time.Now().After(last.until) {
		wait := min(max(2*last.wait, firstWait), longestWait)
		r.entries.Set(key, refusal{reason, wait, time.Now().Add(wait)}, 2*longestWait)
	}
}

// reason returns "" for an address that may be tried.
func (r *refusals) reason(key refusalKey) string {
	if last := r.last(key); time.Now().Before(last.until) {
		return last.reason
	}
	return ""
}

func (r *refusals) last(key refusalKey) refusal {
	value, _ := r.entries.Get(key)
	last, _ := value.(refusal)
	return last
}
