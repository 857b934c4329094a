package cloudtest

import (
	"cmp"
	"context"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	restriction "github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/internal/backoff"
)

// patient repeats a call that waits for its own write, as the service controller does, and returns the changes of them all.
type patient struct {
	cloud.LoadBalancers
	// cannotRestrict makes a port that is not served for its restriction the right outcome.
	cannotRestrict bool
}

func (p patient) Reconcile(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	var changes []cloud.Change
	for {
		result, err := p.LoadBalancers.Reconcile(ctx, request)
		changes, request.Record = append(changes, result.Changes...), cmp.Or(result.Record, request.Record)
		waits := result.Deferred && err != nil && cloud.AsProblem(err, "").Reason == cloud.WaitingReason
		if waits && backoff.Sleep(ctx, result.RetryAfter) == nil {
			continue
		}
		result.Changes = changes
		result.Problems = slices.DeleteFunc(result.Problems, func(problem cloud.Problem) bool {
			return p.cannotRestrict && problem.Reason == restriction.NotServed
		})
		return result, err
	}
}
