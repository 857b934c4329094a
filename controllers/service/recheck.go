package service

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
)

const (
	planWorkers = 8
	// Nodes come in bursts. Waiting for a lull sends a burst to each port as one change.
	nodeLull        = 400 * time.Millisecond
	longestNodeWait = 3 * time.Second
)

// recheck compares every Service with what the provider remembers, after Nodes change and at intervals.
func (c *controller) recheck(ctx context.Context, nodesChanged <-chan struct{}) {
	for {
		byNodes := false
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.options.recheckPeriod):
		case <-nodesChanged:
			byNodes = true
			awaitLull(nodesChanged)
		}
		c.tracker.forgetDeleted(c.exists)
		services, from, batch := c.services(), c.candidates(), time.Now()
		workqueue.ParallelizeUntil(ctx, planWorkers, len(services), func(i int) {
			service := services[i]
			switch duty := c.duty(service); {
			case duty == standBack:
				c.reportHolder(service)
			case duty == serve && c.tracker.stateOf(service).phase == settled:
				c.compare(ctx, service, from, cloud.ReadRemembered, batch)
			case duty == serve && byNodes:
				c.postpone(service, batch)
			}
		})
	}
}

func awaitLull(changes <-chan struct{}) {
	limit := time.After(longestNodeWait)
	for {
		select {
		case <-changes:
		case <-time.After(nodeLull):
			return
		case <-limit:
			return
		}
	}
}

// verify reads every load balancer once, since anything may have changed while nobody led.
func (c *controller) verify(ctx context.Context) {
	services, batch := c.services(), time.Now()
	workqueue.ParallelizeUntil(ctx, planWorkers, len(services), func(i int) {
		service := c.current(cache.MetaObjectToName(services[i]))
		if service != nil && c.duty(service) == serve && c.tracker.stateOf(service).phase == unverified {
			c.tracker.update(service, func(s *state) { s.readDue = time.Now().Add(c.env.Cloud.DriftPeriod) })
			c.compare(ctx, service, c.candidates(), cloud.ReadPromptly, batch)
		}
	})
	klog.InfoS("Verified load balancers", "services", len(services))
}

// checkDrift plans twice from the same inputs, from memory and afresh.
// What differs from memory already, such as a renewed Secret, is no drift.
func (c *controller) checkDrift(ctx context.Context, key cache.ObjectName) {
	service := c.current(key)
	if service == nil || c.duty(service) != serve {
		return
	}
	before := c.tracker.stateOf(service)
	undisturbed := func() bool {
		now := c.tracker.stateOf(service)
		return now.phase == settled && now.synced == before.synced
	}
	request := c.request(service, c.candidates())
	request.Secret = readOnce(request.Secret)
	for _, request.Reading = range []cloud.Reading{cloud.ReadRemembered, cloud.ReadIdly} {
		if !undisturbed() {
			return
		}
		if changes, differs := c.differs(ctx, request); differs {
			if request.Reading == cloud.ReadIdly && len(changes) > 0 && undisturbed() {
				c.env.Recorder.Event(service, v1.EventTypeWarning, "DriftDetected",
					"The load balancer was changed outside the cluster. Repairing it: "+summarise(changes))
			}
			c.enqueue(service, time.Time{})
		}
	}
}

// compare puts the Service in the backlog unless a sync would write nothing, to the cloud or to the Service.
func (c *controller) compare(ctx context.Context, service *v1.Service, from candidates, reading cloud.Reading, batch time.Time) {
	request := c.request(service, from)
	request.Reading, request.Batch = reading, batch
	if _, differs := c.differs(ctx, request); differs {
		c.postpone(service, batch)
	}
}

// differs reports whether a sync is due, with the changes that it would make to the cloud.
func (c *controller) differs(ctx context.Context, request cloud.Request) ([]cloud.Change, bool) {
	plan, err := c.env.Cloud.LoadBalancers.Plan(ctx, request)
	if ctx.Err() != nil {
		return nil, false
	}
	if err != nil || len(plan.Changes) > 0 || edited(request.Service, func(s *v1.Service) { c.markHeld(s); applyResult(s, plan) }) != nil {
		return plan.Changes, true
	}
	if c.tracker.settle(request.Service) {
		c.note(request.Service, plan)
	}
	return nil, false
}
