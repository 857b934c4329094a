// Package apidriver joins the engine to a driver that calls its cloud through cloudapi.
package apidriver

import (
	"context"
	"errors"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// Explain is the driver's balancer.Extras.Explain.
func Explain(err error, what string) balancer.Failure {
	failure := balancer.Failure{Problem: cloudapi.Explain(err, "%s", what)}
	_, worded := errors.AsType[cloud.Problem](err)
	switch cloudapi.Class(failure.Reason) {
	case cloudapi.Rejected:
		failure.Kind = balancer.Rejected
	case cloudapi.ScopeMissing, cloudapi.Forbidden:
		failure.Kind = balancer.Denied
	case cloudapi.NotFound:
		failure.Kind = balancer.Missing
	case cloudapi.TokenInvalid, cloudapi.Throttled:
		failure.Kind = balancer.Declined
	case "DeletionNotProven":
		failure.Kind = balancer.Stuck
	default:
		// Only a read is worded before the engine sees it.
		if !worded && !cloudapi.Answered(err) {
			failure.Kind = balancer.Unanswered
		}
	}
	return failure
}

// Reconcile calls the engine within the request's share of each rate limit. It uses one token throughout, so that
// what is seen, who saw it and any proof belong together. A sync that would have to wait comes back later instead.
func Reconcile(ctx context.Context, engine cloud.LoadBalancers, token *cloudapi.Token, request cloud.Request) (cloud.Result, error) {
	ctx = token.Pin(cloudapi.WithShare(ctx, shareOf(request.Priority)))
	if request.DryRun && request.Priority >= cloud.PriorityCheck {
		// A command, or a check that has workers of its own, may wait.
		return engine.Reconcile(ctx, request)
	}
	return cloudapi.WithoutWaiting(ctx, func(ctx context.Context) (cloud.Result, error) { return engine.Reconcile(ctx, request) })
}

func shareOf(priority cloud.Priority) cloudapi.Share {
	switch priority {
	case cloud.PriorityUser:
		return cloudapi.Foreground
	case cloud.PriorityBackends:
		return cloudapi.Urgent
	case cloud.PriorityIdle:
		return cloudapi.Idle
	}
	return cloudapi.Prompt
}
