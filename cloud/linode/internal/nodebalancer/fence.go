package nodebalancer

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

// For how long a NodeBalancer's owner is taken to be as it was read, where another cluster may take it over.
// A change of backends leads nowhere new, and many wait together for the rate limit, so they are given longer.
const ownerTrusted, ownerTrustedForBackends = time.Second, 10 * time.Second

// turn is shared by all in this process that write to one NodeBalancer.
type turn struct {
	writing sync.Mutex
	// claimedAt is when a claim on it last ended.
	claimedAt atomic.Pointer[time.Time]
}

// fence lets writes through only while the NodeBalancer is still the writer's.
type fence struct {
	client *api.Client
	turnOf func(id int) *turn
	// admit refuses a NodeBalancer that is no longer the writer's.
	admit func(api.Summary) error
	// checkedAt is when its owner was last read, and asOf how old that answer may have been.
	asOf, checkedAt time.Time
}

// errFenced ends a sync, whose every other write would be refused too.
type errFenced struct{ error }

func (e errFenced) Unwrap() error { return e.error }

// write makes a change while no other Service of this process makes one. It does not wait for one that does.
func (f *fence) write(ctx context.Context, nb api.Summary, trusted time.Duration, claims bool, call func() error) error {
	if nb.ID == 0 {
		return call()
	}
	t := f.turnOf(nb.ID)
	if !t.writing.TryLock() {
		return errFenced{fmt.Errorf("another Service is writing to %s", nb)}
	}
	defer t.writing.Unlock()
	if claimed := t.claimedAt.Load(); claimed != nil && claimed.After(f.asOf) {
		trusted = -1
	}
	if err := f.confirm(ctx, nb, trusted); err != nil {
		return err
	}
	err := call()
	if claims {
		now := time.Now()
		if t.claimedAt.Store(&now); err == nil {
			f.noteRead(now)
		}
	}
	return err
}

// confirm reads the owner again, unless that was done a moment ago.
func (f *fence) confirm(ctx context.Context, nb api.Summary, trusted time.Duration) error {
	if time.Since(f.checkedAt) <= trusted {
		return nil
	}
	began := time.Now()
	now, err := f.client.NodeBalancer(ctx, nb.ID)
	if err != nil {
		return errFenced{cloudapi.Explain(err, "%s cannot be read", nb)}
	}
	if err := f.admit(now); err != nil {
		return errFenced{err}
	}
	f.noteRead(began)
	return nil
}

func (m *Manager) fence(admit func(api.Summary) error) *fence {
	return &fence{client: m.client, admit: admit, turnOf: func(id int) *turn { return m.turns.Use(id, func() *turn { return &turn{} }) }}
}

// noteRead says that the owner has just been read, as it was at a moment or later.
func (f *fence) noteRead(asOf time.Time) { f.asOf, f.checkedAt = asOf, time.Now() }
