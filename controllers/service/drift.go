package service

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// lookForDrift reads every load balancer once in each period, spread evenly.
// Where the provider's rate limit slows the reads, the period stretches.
func (c *controller) lookForDrift(ctx context.Context) {
	period := c.env.Cloud.DriftPeriod
	if period <= 0 {
		return
	}
	for last := time.Now(); ctx.Err() == nil; {
		services := c.services()
		wait := time.Until(last.Add(period / time.Duration(max(len(services), 1))))
		if wait <= 0 {
			last = time.Now()
			if service := c.tracker.nextToRead(services, period); service != nil {
				c.checkDrift(ctx, cache.MetaObjectToName(service))
			}
			continue
		}
		// New Services shorten the wait.
		select {
		case <-ctx.Done():
		case <-time.After(min(wait, c.options.recheckPeriod)):
		}
	}
}

// nextToRead gives the turn to the settled Service that has been due the longest. A new one is due at
// once, since the reply to a create may lack what its next change needs. While any Service is
// being synced the turn is left to users' changes, unless that has gone on for a whole period.
func (t *tracker) nextToRead(services []*v1.Service, period time.Duration) (next *v1.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var first *state
	busy := false
	for _, service := range services {
		s := t.states[service.UID]
		busy = busy || s != nil && s.phase == syncing
		if s != nil && s.phase == settled && (first == nil || s.readDue.Before(first.readDue)) {
			first, next = s, service
		}
	}
	if first == nil || busy && time.Since(first.readDue) < period {
		return nil
	}
	first.readDue = time.Now().Add(period)
	return next
}
