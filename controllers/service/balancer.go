package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
)

// balancer is what upstream's workers call. Their arguments may be stale, so each call reads the Service again.
type balancer struct {
	cloudprovider.LoadBalancer
	c *controller
}

func (b balancer) EnsureLoadBalancer(ctx context.Context, _ string, shown *v1.Service, _ []*v1.Node) (*v1.LoadBalancerStatus, error) {
	key := cache.MetaObjectToName(shown)
	service := b.c.current(key)
	if service == nil || b.c.duty(service) != serve {
		return nil, cloudprovider.ImplementedElsewhere
	}
	result, err := b.c.sync(ctx, service, b.c.env.Cloud.LoadBalancers.Ensure)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		b.c.later.AddAfter(key, b.c.backoff.When(key))
		return nil, cloudprovider.ImplementedElsewhere
	case err != nil:
		return nil, cloudproviderapi.NewRetryError(err.Error(), b.c.backoff.When(key))
	}
	b.c.backoff.Forget(key)
	if len(result.Problems) > 0 {
		// It waits for its user, and is rechecked quietly. Any other answer makes upstream repeat the Warning, or claim success.
		return nil, cloudprovider.ImplementedElsewhere
	}
	return &shown.Status.LoadBalancer, nil
}

// GetLoadBalancer is asked only before a delete. "Does not exist" would drop the finalizer unchecked.
func (balancer) GetLoadBalancer(context.Context, string, *v1.Service) (*v1.LoadBalancerStatus, bool, error) {
	return nil, true, nil
}

func (b balancer) EnsureLoadBalancerDeleted(ctx context.Context, _ string, shown *v1.Service) error {
	key := cache.MetaObjectToName(shown)
	service := b.c.current(key)
	if service == nil || service.UID != shown.UID {
		// Someone removed the finalizer, which is how an operator says "leave it".
		return nil
	}
	switch b.c.duty(service) {
	case ignore:
		return nil
	case standBack:
		return b.c.heldProblem(service)
	case serve:
		return errors.New("the Service wants a load balancer again")
	}
	result, err := b.c.sync(ctx, service, b.c.env.Cloud.LoadBalancers.Delete)
	if err == nil && len(result.Problems) > 0 {
		err = errors.New(describe(result.Problems))
	}
	if err != nil {
		// Upstream's back-off for deletes grows to five minutes.
		b.c.later.AddAfter(key, b.c.backoff.When(key))
		return err
	}
	b.c.backoff.Forget(key)
	return nil
}

// sync claims the Service, lets the provider act, and reports the outcome.
func (c *controller) sync(ctx context.Context, service *v1.Service, act func(context.Context, cloud.Request) (cloud.Result, error)) (result cloud.Result, err error) {
	var batch time.Time
	c.tracker.update(service, func(s *state) { batch, s.batch, s.phase = s.batch, time.Time{}, syncing })
	defer func() { c.tracker.finish(service, err) }()

	leaving := c.duty(service) == cleanUp
	if service, err = c.claim(ctx, service); err != nil {
		return result, err
	}
	request := c.request(service, c.candidates())
	request.Leaving, request.Batch = leaving, batch
	request.Save = func(ctx context.Context, record string) error {
		saved, err := c.patch(ctx, service, false, func(s *v1.Service) { setRecord(s, record) })
		if err == nil {
			service = saved
		}
		return err
	}
	result, err = act(ctx, request)
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	if err != nil {
		result.Problems = append(result.Problems, problemsIn(err)...)
	}
	c.announce(service, result)
	c.note(service, result)
	if leaving && len(result.Problems) == 0 {
		// Exact, because a patch that removes the last finalizer clears the whole list.
		_, err = c.patch(ctx, service, true, c.release)
		return result, err
	}
	_, patchErr := c.patch(ctx, service, false, func(s *v1.Service) { applyResult(s, result) })
	return result, errors.Join(err, patchErr)
}

// problemsIn lists the problems in an error, which may join several.
func problemsIn(err error) []cloud.Problem {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []cloud.Problem{cloud.AsProblem(err, "CloudCallFailed")}
	}
	var problems []cloud.Problem
	for _, part := range joined.Unwrap() {
		problems = append(problems, problemsIn(part)...)
	}
	return problems
}

// announce says what was written to the cloud.
func (c *controller) announce(service *v1.Service, result cloud.Result) {
	if len(result.Changes) == 0 {
		return
	}
	summary := summarise(result.Changes)
	klog.InfoS("Changed load balancer", "service", klog.KObj(service), "changes", summary)
	c.env.Recorder.Event(service, v1.EventTypeNormal, "LoadBalancerChanged", summary)
}

// note passes a result on to Events and metrics.
func (c *controller) note(service *v1.Service, result cloud.Result) {
	c.board.Post(service, slices.Concat(result.Problems, result.Warnings)...)
	c.tracker.update(service, func(s *state) {
		s.problems, s.skippedNodes, s.certificateExpiry = result.Problems, result.SkippedNodes, result.CertificateExpiry
	})
}

func describe(problems []cloud.Problem) string {
	messages := make([]string, len(problems))
	for i, problem := range problems {
		messages[i] = problem.Error()
	}
	return strings.Join(messages, "\n")
}
