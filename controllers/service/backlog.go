package service

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// longestTurn ends the turn of a Service that vanished from upstream's queue, and so is never synced.
const longestTurn = 2 * time.Minute

// backlogTurns is how many of the backlog's Services may be in upstream's queue at once. One change to
// the Nodes concerns every Service, and a rate limit can make it last minutes. The other workers
// stay free for the Services that users make or edit meanwhile.
func backlogTurns(workers int) int { return workers - workers/4 }

// postpone puts a Service that we serve in the backlog.
func (c *controller) postpone(service *v1.Service, batch time.Time) {
	c.tracker.update(service, func(s *state) { s.phase, s.batch = queued, batch })
	c.backlog.Add(cache.MetaObjectToName(service))
}

func (c *controller) workOffBacklog(ctx context.Context) {
	for key, stopped := c.backlog.Get(); !stopped; key, stopped = c.backlog.Get() {
		if service := c.current(key); service != nil && c.duty(service) == serve {
			c.takeTurn(ctx, service)
		}
		c.backlog.Done(key)
	}
}

// takeTurn queues the Service and waits for its sync, unless one has begun since it was postponed.
func (c *controller) takeTurn(ctx context.Context, service *v1.Service) {
	before := c.tracker.stateOf(service)
	if before.phase != queued {
		return
	}
	c.enqueue(service, before.batch)
	select {
	case <-before.synced:
	case <-ctx.Done():
	case <-time.After(longestTurn):
	}
}
