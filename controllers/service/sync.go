package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/internal/backoff"
)

const (
	// A failed sync is retried at least this often, so that a corrected token takes effect soon.
	firstRetryDelay, longestRetryDelay = time.Second / 2, 20 * time.Second
	// Nobody can correct a Service that is gone, so its clean-up is not tried for ever.
	longestCleanUp = time.Hour
	// A sync that no user waits for may be deferred for this long before the Service says so.
	// One change of Nodes at 1,000 Services can take ten minutes of rate limits.
	longestQuietDeferral = 15 * time.Minute
)

// syncer is one sync of one Service. Its state is a copy, whose Service follows the sync's own writes.
type syncer struct {
	c *controller
	state
	priority cloud.Priority
	leaving  bool
	request  cloud.Request
}

// sync lets the provider write, on one of upstream's workers.
func (c *controller) sync(ctx context.Context, s state, priority cloud.Priority) {
	if s.retry.deferred() {
		priority = min(priority, s.retry.priority)
	}
	uid := s.service.UID
	s, tracked := c.services.update(uid, func(s *state) { s.outOfDate, s.syncs = false, s.syncs+1 })
	defer c.services.update(uid, func(s *state) { s.syncs++ })
	if !tracked || c.role(s) != serve && c.role(s) != cleanUp {
		return
	}
	y := &syncer{c: c, state: s, priority: priority, leaving: c.role(s) == cleanUp}
	c.upstream.Sync(ctx, upstream.ServiceSync{
		Service: s.service, Leaving: y.leaving, ForBackends: priority == cloud.PriorityBackends,
		Run: func() upstream.Outcome { return y.finish(y.run(ctx)) },
	})
}

// run claims the Service, calls the provider, and publishes what came of it.
func (y *syncer) run(ctx context.Context) (cloud.Result, error) {
	// Exact, so that of two installations only one wins the Service.
	if err := y.write(ctx, exactly, y.c.claim); err != nil {
		return cloud.Result{}, err
	}
	y.request = y.c.request(&y.state, y.priority)
	request := y.request
	request.NotOlderThan, request.StateNow = y.notOlderThan, y.c.stateNow(y.state)
	request.Save = func(ctx context.Context, record string) error {
		return y.save(ctx, record, func(service *v1.Service) { setRecord(service, record) })
	}
	result, err := y.c.env.Cloud.LoadBalancers.Reconcile(ctx, request)
	if ctx.Err() != nil {
		return cloud.Result{}, ctx.Err()
	}
	result.Problems = append(result.Problems, problemsIn(err)...)
	y.announce(ctx, result)
	y.followUp(result)
	y.c.noteNodeUses(y.state, request, result, err)
	if y.leaving && len(result.Problems) == 0 {
		// Exact, because a patch that removes the last finalizer clears the whole list.
		return result, y.write(ctx, exactly, y.c.release)
	}
	if publishErr := y.publish(ctx, result); publishErr != nil {
		result.RetryAfter, err = 0, errors.Join(err, publishErr)
	}
	if y.healthMayChange(result) {
		y.c.expectHealthChange(y.service.UID)
	}
	return result, err
}

// announce raises the Events for what the provider did and found.
func (y *syncer) announce(ctx context.Context, result cloud.Result) {
	y.c.noteDrift(y.service, result, len(result.Problems) == 0)
	if len(result.Changes) > 0 {
		summary := summarise(result.Changes)
		klog.FromContext(ctx).Info("Changed load balancer", "service", klog.KObj(y.service), "changes", summary)
		y.c.env.Recorder.Event(y.service, v1.EventTypeNormal, "LoadBalancerChanged", summary)
	}
	if !y.waitsQuietly(result) {
		y.c.report(y.state, result)
	}
}

// report passes the result of a sync or a dry run on to Warnings and metrics.
func (c *controller) report(s state, result cloud.Result) {
	c.services.update(s.service.UID, func(s *state) {
		s.result = cloud.Result{
			Problems: result.Problems, SkippedNodes: result.SkippedNodes, CertificateExpiry: result.CertificateExpiry,
		}
	})
	c.secrets.noteExpiry(s.service.Namespace, result.CertificateExpiry)
	c.warnings.Post(s.service, slices.Concat(result.Problems, result.Warnings, c.drainWarnings(s.service, s.drain))...)
}

// followUp asks for the further work that a result calls for.
func (y *syncer) followUp(result cloud.Result) {
	if len(result.Changes)+len(result.Problems) > 0 {
		y.c.services.update(y.service.UID, func(s *state) { s.changedAt = time.Now() })
	}
	if y.c.learnUnused(&y.state, result) {
		y.c.backendsChanged(y.state, time.Now())
	}
	if loser := result.TakenFrom; loser != "" {
		y.c.services.update(loser, func(s *state) { s.notOlderThan = time.Now() })
		y.c.askForSync(loser, cloud.PriorityUser)
	}
}

// publish writes the result to the Service's status.
func (y *syncer) publish(ctx context.Context, result cloud.Result) error {
	if y.waitsQuietly(result) {
		return y.save(ctx, result.Record, func(service *v1.Service) { applyProgress(service, result) })
	}
	return y.save(ctx, result.Record, func(service *v1.Service) { applyResult(service, result) })
}

// waitsQuietly is true of the many Services that share a rate limit after a change of Nodes,
// and of one whose write is under way. Nothing is wrong with them.
func (y *syncer) waitsQuietly(result cloud.Result) bool {
	tooLong := y.retry.deferred() && time.Since(y.retry.deferredSince) > longestQuietDeferral
	return isDeferred(result) && (y.priority != cloud.PriorityUser || isUnderWay(result)) && !tooLong
}

func isUnderWay(result cloud.Result) bool {
	return slices.ContainsFunc(result.Problems, func(p cloud.Problem) bool { return p.Reason == cloud.WaitingReason })
}

func (y *syncer) healthMayChange(result cloud.Result) bool {
	switch {
	case y.leaving, !hasAddress(y.service):
		return false
	case y.priority == cloud.PriorityUser, conditions.Message(y.service, healthyCondition) == "":
		return true
	}
	return y.retry.failures > 0 && len(result.Changes) > 0 // An edit may take effect only in a retry.
}

// finish decides when the Service is to come back, and what upstream is to say.
func (y *syncer) finish(result cloud.Result, err error) upstream.Outcome {
	uid := y.service.UID
	if err == nil && y.leaving && len(result.Problems) > 0 {
		err = errors.New(describe(result.Problems))
	}
	next := y.nextRetry(result, err)
	y.c.services.update(uid, func(s *state) {
		s.retry, s.noCheckBefore = next, time.Time{}
		if err == nil && s.notOlderThan.Equal(y.notOlderThan) {
			s.notOlderThan = time.Time{}
		}
	})
	y.c.unchecked.remove(uid)
	if !next.deferred() {
		y.c.dealtWith(y.state)
	}
	if !y.goneAt.IsZero() && (err == nil || time.Since(y.goneAt) > longestCleanUp) {
		y.c.forget(uid)
	}
	// Problems have Warnings of their own, which upstream would repeat at each retry.
	quiet := isStale(err) || next.deferred() || err == nil && len(result.Problems) > 0
	return upstream.Outcome{
		Err: err, RetryAfter: max(time.Until(next.at), 0).Round(time.Millisecond),
		Quiet: quiet, UnderWay: next.deferred() && isUnderWay(result),
	}
}

func (y *syncer) nextRetry(result cloud.Result, err error) retry {
	if err == nil && result.RetryAfter <= 0 {
		return retry{}
	}
	next := retry{at: time.Now().Add(result.RetryAfter), priority: cloud.PriorityRetry}
	if y.request.Service != nil {
		next.request = new(y.request)
	}
	switch {
	case isDeferred(result):
		next.priority, next.failures = y.priority, y.retry.failures
		next.deferredSince = cmp.Or(y.retry.deferredSince, time.Now())
		return next
	case err == nil:
		return next
	}
	next.failures = y.retry.failures + 1
	if result.RetryAfter > 0 {
		return next
	}
	next.at = time.Now().Add(backoff.Policy{First: firstRetryDelay, Longest: longestRetryDelay}.Delay(next.failures))
	switch {
	case isStale(err):
		// The informer is about to deliver the newer version, and the change is as urgent as it was.
		next.priority = y.priority
	case next.failures == 1:
		// One failure is bad luck, and no reason to wait behind the Services that keep failing.
		next.priority = max(y.priority, cloud.PriorityBackends)
	}
	return next
}

// isStale reports whether a write to the Service failed because the sync began from an old version of it.
func isStale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// save writes an edit that holds a record. A record that cannot be written is kept, in case the Service vanishes.
func (y *syncer) save(ctx context.Context, record string, edit func(*v1.Service)) error {
	y.unsaved = cmp.Or(record, y.unsaved)
	err := y.write(ctx, anyVersion, edit)
	if err == nil && y.goneAt.IsZero() {
		y.unsaved = ""
	}
	y.c.services.update(y.service.UID, func(s *state) { s.unsaved = y.unsaved })
	return err
}

func (y *syncer) write(ctx context.Context, on version, edit func(*v1.Service)) (err error) {
	if y.goneAt.IsZero() {
		y.service, err = y.c.patch(ctx, y.service, on, edit)
	}
	return err
}

// problemsIn lists the problems in an error, which may join several.
func problemsIn(err error) (problems []cloud.Problem) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			problems = append(problems, problemsIn(part)...)
		}
	} else if err != nil {
		problems = append(problems, cloud.AsProblem(err, "CloudCallFailed"))
	}
	return problems
}
