// Package backoff says how long to wait before trying again.
package backoff

import (
	"context"
	"time"
)

// Policy is a delay that starts at First and doubles with each failure, up to Longest.
type Policy struct {
	First, Longest time.Duration
}

// Delay returns how long to wait after this many failures in a row. It is 0 after none.
func (p Policy) Delay(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	doublings := failures - 1
	// Halving Longest cannot overflow, as doubling First could.
	if p.First > p.Longest>>doublings {
		return p.Longest
	}
	return p.First << doublings
}

// Sleep waits for the delay, or returns the context's error as soon as that ends.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
