package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
)

const (
	// A failed sync is retried at least this often, so that a corrected token takes effect soon.
	firstRetryDelay, longestRetryDelay = time.Second / 2, 20 * time.Second
	// Nobody can correct a Service that is gone, so its clean-up is not tried for ever.
	longestCleanUp = time.Hour
)

// sync lets the provider write, and decides when the Service is to come back.
func (c *controller) sync(ctx context.Context, s state, lane int) {
	uid, leaving := s.service.UID, c.role(s) == cleanUp
	c.upstream.call(ctx, s.service, leaving, func() error {
		result, err := c.apply(ctx, s, lane, leaving)
		if err == nil && leaving && len(result.Problems) > 0 {
			err = errors.New(describe(result.Problems))
		}
		if !s.goneAt.IsZero() && (err == nil || time.Since(s.goneAt) > longestCleanUp) {
			c.forget(uid)
		}
		c.services.verified(uid)
		delay := max(result.RetryAfter, 0)
		c.services.update(uid, func(s *state) {
			s.outOfDate, s.retryAt = false, time.Time{}
			if s.failures++; err == nil {
				s.failures = 0
			} else if delay == 0 {
				delay = min(firstRetryDelay<<min(s.failures-1, 10), longestRetryDelay)
			}
			if delay > 0 {
				s.retryAt = time.Now().Add(delay)
			}
		})
		stale := apierrors.IsConflict(err) || apierrors.IsNotFound(err)
		if stale {
			// The informer is about to deliver the newer version, and the change is as urgent as it was.
			c.scheduler.Add(uid, lane, time.Now().Add(delay))
		}
		if !leaving && (stale || err == nil && len(result.Problems) > 0) {
			// Any other answer makes upstream repeat the Warning, or claim success.
			return cloudprovider.ImplementedElsewhere
		} else if err != nil {
			return cloudproviderapi.NewRetryError(err.Error(), delay)
		}
		return nil
	})
}

// apply claims the Service, calls the provider, and writes the outcome to the Service.
func (c *controller) apply(ctx context.Context, s state, lane int, leaving bool) (result cloud.Result, err error) {
	write := func(ctx context.Context, exact bool, edit func(*v1.Service)) (err error) {
		if s.goneAt.IsZero() {
			s.service, err = c.patch(ctx, s.service, exact, edit)
		}
		return err
	}
	save := func(ctx context.Context, record string, edit func(*v1.Service)) error {
		unsaved, err := cmp.Or(record, s.unsaved), write(ctx, false, edit)
		if err == nil && s.goneAt.IsZero() {
			unsaved = ""
		}
		s.unsaved = unsaved
		c.services.update(s.service.UID, func(s *state) { s.unsaved = unsaved })
		return err
	}
	// Exact, so that of two installations only one wins the Service.
	if err := write(ctx, true, c.claim); err != nil {
		return result, err
	}
	request := c.request(s, lane)
	request.Save = func(ctx context.Context, record string) error {
		return save(ctx, record, func(service *v1.Service) { setRecord(service, record) })
	}
	// A Service that waits for retries gets no turn in the read lane.
	overdue := !s.retryAt.IsZero() && !s.readDue.IsZero() && s.readDue.Before(time.Now())
	if overdue || s.takenOver {
		request.NotOlderThan = time.Now()
		c.services.update(s.service.UID, func(s *state) { s.takenOver = false })
	}
	if result, err = c.env.Cloud.LoadBalancers.Reconcile(ctx, request); ctx.Err() != nil {
		return result, ctx.Err()
	}
	result.Problems = append(result.Problems, problemsIn(err)...)
	if len(result.Changes)+len(result.Problems) > 0 {
		c.services.update(s.service.UID, func(s *state) { s.changedAt = time.Now() })
	}
	if c.learnUnused(&s, result, request.Drain) {
		c.backendsChanged(s, time.Now())
	}
	// An edit may take effect only in a retry, and a new leader has yet to learn the health.
	looksDue := lane == userLane || lane == retryLane && len(result.Changes) > 0 || c.services.isUnverified(s.service.UID)
	if len(result.Changes) > 0 {
		summary := summarise(result.Changes)
		klog.InfoS("Changed load balancer", "service", klog.KObj(s.service), "changes", summary)
		c.env.Recorder.Event(s.service, v1.EventTypeNormal, "LoadBalancerChanged", summary)
	}
	c.report(s, result, overdue)
	if _, tracked := c.services.update(result.TakenFrom, func(s *state) { s.takenOver = true }); tracked {
		c.scheduler.Add(result.TakenFrom, userLane, time.Now())
	}
	if leaving && len(result.Problems) == 0 {
		// Exact, because a patch that removes the last finalizer clears the whole list.
		return result, write(ctx, true, c.release)
	}
	if saveErr := save(ctx, result.Record, func(service *v1.Service) { applyResult(service, result) }); saveErr != nil {
		result.RetryAfter, err = 0, errors.Join(err, saveErr)
	}
	if !leaving && hasAddress(s.service) && (looksDue || conditionMessage(s.service, healthyCondition) == "") {
		c.expectHealthChange(s.service.UID)
	}
	if err != nil && !leaving {
		c.loseHealth(ctx, s, err)
	}
	return result, err
}

// report passes a result on to Events and metrics. Fresh says that the load balancer has just been read.
func (c *controller) report(s state, result cloud.Result, fresh bool) {
	c.services.verified(s.service.UID)
	service, batch := s.service, s.batch
	s, _ = c.services.update(s.service.UID, func(s *state) {
		s.result = cloud.Result{Problems: result.Problems, SkippedNodes: result.SkippedNodes, CertificateExpiry: result.CertificateExpiry}
		if s.batch.Equal(batch) {
			s.batch = time.Time{}
		}
		if fresh || s.readDue.IsZero() {
			c.planNextRead(s)
		}
	})
	c.board.Post(service, slices.Concat(result.Problems, result.Warnings, c.drainWarnings(service, s.drain))...)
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
