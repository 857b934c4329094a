package engine

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// For how long a load balancer's owner is taken to be as it was read, where another cluster may take it over.
// A change of backends leads nowhere new, and many wait together for the rate limit, so they are given longer.
const ownerTrusted, ownerTrustedForBackends = time.Second, 10 * time.Second

// turn is shared by all in this process that write to one load balancer.
type turn struct {
	writing sync.Mutex
	// claimedAt is when a claim on it last ended.
	claimedAt atomic.Pointer[time.Time]
}

// fence lets writes through only while the load balancer is still the writer's.
type fence struct {
	get    func(context.Context, balancer.ID) (balancer.Balancer, error)
	turnOf func(balancer.ID) *turn
	// admit refuses a load balancer that is no longer the writer's.
	admit func(balancer.Balancer) error
	// checkedAt is when its owner was last read, and asOf how old that answer may have been.
	asOf, checkedAt time.Time
}

// errFenced ends a call, whose every other write would be refused too.
type errFenced struct{ error }

func (e errFenced) Unwrap() error { return e.error }

func (e *Engine[Spec, State, Notes]) newFence(admit func(balancer.Balancer) error) fence {
	return fence{get: e.get, admit: admit, turnOf: func(id balancer.ID) *turn { return e.turns.Use(id, func() *turn { return &turn{} }) }}
}

// noteRead says that the owner has just been read, as it was at a moment or later.
func (f *fence) noteRead(asOf time.Time) { f.asOf, f.checkedAt = asOf, time.Now() }

// write makes a change while no other Service of this process makes one. It does not wait for one that does.
func (f *fence) write(ctx context.Context, b balancer.Balancer, trusted time.Duration, claims bool, change func() error) error {
	if b.ID == 0 {
		return change()
	}
	t := f.turnOf(b.ID)
	if !t.writing.TryLock() {
		return errFenced{fmt.Errorf("another Service is writing to %s", b)}
	}
	defer t.writing.Unlock()
	if claimed := t.claimedAt.Load(); claimed != nil && claimed.After(f.asOf) {
		f.checkedAt = time.Time{}
	}
	if err := f.confirm(ctx, b, trusted); err != nil {
		return err
	}
	err := change()
	if claims {
		now := time.Now()
		if t.claimedAt.Store(&now); err == nil {
			f.noteRead(now)
		}
	}
	return err
}

// confirm reads the owner again, unless that was done a moment ago.
func (f *fence) confirm(ctx context.Context, b balancer.Balancer, trusted time.Duration) error {
	if b.ID == 0 || time.Since(f.checkedAt) <= trusted {
		return nil
	}
	began := time.Now()
	now, err := f.get(ctx, b.ID)
	if err == nil {
		err = f.admit(now)
	}
	if err != nil {
		return errFenced{err}
	}
	f.noteRead(began)
	return nil
}

// readOwner comes before a call's first write, and reports whether the load balancer is other than was remembered.
// A claim goes by a read of its own. For other writes, one list may serve all the Services.
func (c *call[Spec, State, Notes]) readOwner(ctx context.Context, claims bool) (changed bool, err error) {
	read, asOf := c.read, cmp.Or(c.sharedSince(), time.Now())
	if claims {
		read, asOf = c.get, time.Now()
	}
	now, err := read(ctx, c.job.Balancer.ID)
	if err != nil {
		return false, err
	}
	c.fence.noteRead(asOf)
	changed, c.job.Balancer = !reflect.DeepEqual(now, c.job.Balancer), now
	return changed, c.claim.Admit(now)
}
