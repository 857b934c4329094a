package service

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mooring-ccm/mooring/internal/backoff"
)

// Nodes change in bursts. Waiting for a quiet moment sends a burst to each port as one change.
const (
	quietMoment  = 400 * time.Millisecond
	longestBurst = 2 * time.Second
)

// bursts turns many changes into few calls.
type bursts struct {
	// spacing is the least time between two calls.
	spacing time.Duration
	changes chan struct{}
	// added counts the changes, and handled those that a call has followed.
	added, handled atomic.Int64
}

func newBursts(spacing time.Duration) *bursts {
	return &bursts{spacing: spacing, changes: make(chan struct{}, 1)}
}

func (b *bursts) add() {
	b.added.Add(1)
	select {
	case b.changes <- struct{}{}:
	default:
	}
}

// underWay reports whether a call is yet to come.
func (b *bursts) underWay() bool { return b.handled.Load() != b.added.Load() }

// run calls ended after each burst, until ctx ends.
func (b *bursts) run(ctx context.Context, ended func()) {
	var quiet, limit <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.changes:
			quiet = time.After(quietMoment)
			if limit == nil {
				limit = time.After(longestBurst)
			}
			continue
		case <-quiet:
		case <-limit:
		}
		quiet, limit = nil, nil
		added := b.added.Load()
		ended()
		b.handled.Store(added)
		if backoff.Sleep(ctx, b.spacing) != nil {
			return
		}
	}
}
