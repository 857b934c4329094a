package service

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// longestWrite is how long a request to the cloud may be under way.
const longestWrite = 2 * time.Minute

// comparison is a plan, and whether a sync would write nothing, to the cloud or to the Service.
type comparison struct {
	cloud.Result
	inSync bool
}

// compare plans, and marks the Service for a sync if it needs one. A cancelled plan changes nothing.
func (c *controller) compare(ctx context.Context, s state, request cloud.Request) comparison {
	plan, err := c.askForPlan(ctx, &s, request)
	if ctx.Err() != nil {
		return comparison{}
	}
	inSync := err == nil && len(plan.Changes) == 0 &&
		edited(s.service, func(service *v1.Service) { c.claim(service); applyResult(service, plan) }) == nil
	fresh := !request.NotOlderThan.IsZero()
	if inSync {
		c.report(s, plan, fresh)
	}
	c.services.update(s.service.UID, func(s *state) {
		if s.outOfDate = !inSync; s.outOfDate && request.ListedSince.After(s.batch) {
			s.batch = request.ListedSince
		}
		if fresh && !inSync && !s.readDue.IsZero() {
			c.planNextRead(s)
		}
		if !fresh && err == nil {
			s.health.inEveryPlan = plan.Health != nil
		}
		if err != nil {
			s.retryAt = time.Now()
		} else if inSync && plan.RetryAfter > 0 {
			s.retryAt = time.Now().Add(plan.RetryAfter)
		}
	})
	if plan.Health != nil {
		c.reportHealth(ctx, s, plan.Health, nil)
	}
	return comparison{plan, inSync}
}

// recheck looks for what no event tells of, such as a renewed Secret or an instance that has changed.
func (c *controller) recheck(ctx context.Context, s state) {
	if c.nodes.settling.Load() {
		// It would split a burst of changes, after which every Service has a turn anyway.
		return
	}
	request := c.request(s, recheckLane)
	request.ListedSince = c.lastRecheck()
	c.compare(ctx, s, request)
}

// lastRecheck is when the current recheck period began. All are rechecked at one moment, so that one list from the cloud serves them all.
func (c *controller) lastRecheck() time.Time {
	return c.started.Add(time.Since(c.started).Truncate(c.options.recheckPeriod))
}

// read compares the Service with its load balancer as the cloud has it now.
func (c *controller) read(ctx context.Context, s state) {
	request := c.request(s, readLane)
	if c.services.isUnverified(s.service.UID) {
		// Anything may have changed while nobody led.
		request.NotOlderThan, request.ListedSince = time.Now(), c.started
		c.compare(ctx, s, request)
		return
	}
	// What differs from the provider's memory already, such as a renewed Secret, is no drift.
	request.Secret = readOnce(request.Secret)
	if remembered := c.compare(ctx, s, request); !remembered.inSync {
		return
	}
	request.NotOlderThan, request.Priority = time.Now(), cloud.PriorityIdle
	if fresh := c.compare(ctx, s, request); len(fresh.Changes) > 0 {
		c.env.Recorder.Event(s.service, v1.EventTypeWarning, "DriftDetected",
			"The load balancer was changed outside the cluster. Repairing it: "+summarise(fresh.Changes))
	}
}

// planNextRead sets when to read a load balancer again.
func (c *controller) planNextRead(s *state) {
	period := c.env.Cloud.DriftPeriod
	if s.readDue = (time.Time{}); period > 0 {
		// The first reads are spread over the period, and leave its start to the changes that follow a create or a restart.
		s.readDue = time.Now().Add(time.Duration(float64(period) * (1 - 0.9*s.phase)))
	}
	// A leader that did not release its lease may have sent a write that has yet to land.
	if led := time.Since(c.started); led < longestWrite && hasAddress(s.service) && c.env.LeaseContested != nil && c.env.LeaseContested() {
		landed := c.started.Add(2 * max(led, c.env.Upstream.Generic.LeaderElection.LeaseDuration.Duration))
		if period <= 0 || landed.Before(s.readDue) {
			s.readDue = landed
			return
		}
	}
	s.phase = 0
}
