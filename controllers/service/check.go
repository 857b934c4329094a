package service

import (
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/times"
)

// failingCheckPeriods is how many recheck periods lie between the dry runs of a Service whose dry runs fail.
const failingCheckPeriods = 3

// check makes a dry run from what the provider remembers, and marks the Service for a sync if it needs one.
// It follows each change of backends, and looks in every recheck period for what no event tells of.
func (c *controller) check(ctx context.Context, s state, priority cloud.Priority) {
	uid, inBackground := s.service.UID, priority == cloud.PriorityCheck
	// A check would split a burst of changes to Nodes, after which every Service has one anyway.
	if inBackground && (c.nodes.backendChanges.underWay() || time.Now().Before(s.noCheckBefore)) {
		return
	}
	s = c.withHealthRead(ctx, s)
	request := c.request(&s, priority)
	if inBackground && request.ListedSince.IsZero() {
		request.ListedSince = c.lastRecheck()
	}
	plan, err := c.plan(ctx, &s, request)
	if ctx.Err() != nil {
		return
	}
	request.DryRun = true
	c.noteNodeUses(s, request, plan, err)
	if inBackground && isDeferred(plan) {
		c.services.update(uid, func(s *state) { s.noCheckBefore = time.Now().Add(plan.RetryAfter) })
		return
	}
	c.unchecked.remove(uid)
	c.noteHealthInPlan(ctx, s, plan, err)

	switch {
	case c.noteDrift(s.service, plan, err == nil):
		c.markOutOfDate(uid, request)
	case s.retry.pending():
		c.checkDuringBackOff(ctx, s, request, plan, err)
	case err != nil && inBackground:
		// A sync says what is wrong, and begins the back-off.
		c.services.update(uid, func(s *state) { s.retry.at, s.retry.priority = time.Now(), cloud.PriorityRetry })
	case err != nil || !c.matches(s.service, plan):
		c.markOutOfDate(uid, request)
	default:
		c.report(s, plan)
		c.dealtWith(s)
		if plan.RetryAfter > 0 {
			next := retry{at: time.Now().Add(plan.RetryAfter), priority: cloud.PriorityRetry, changes: changeSet{}}
			c.services.update(uid, func(s *state) { s.retry = next })
		}
	}
}

// plan makes a dry run, and another if the answer shows that the request counted on the wrong Nodes.
func (c *controller) plan(ctx context.Context, s *state, request cloud.Request) (cloud.Result, error) {
	first, err := c.dryRun(ctx, request)
	if err != nil || !c.learnUnused(s, first) {
		return first, err
	}
	request.Drain, request.NotOlderThan = s.drain.Drain, time.Time{}
	second, err := c.dryRun(ctx, request)
	second.Health, second.Drifted = first.Health, first.Drifted || second.Drifted
	return second, err
}

func (c *controller) dryRun(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	request.DryRun, request.Save = true, nil
	return c.env.Cloud.LoadBalancers.Reconcile(ctx, request)
}

// matches reports whether a sync would write nothing, to the cloud or to the Service.
func (c *controller) matches(service *v1.Service, plan cloud.Result) bool {
	publish := func(service *v1.Service) {
		c.claim(service)
		applyResult(service, plan)
	}
	return len(plan.Changes) == 0 && edited(service, publish) == nil
}

// markOutOfDate leaves the sync the list that served the dry run.
func (c *controller) markOutOfDate(uid types.UID, request cloud.Request) {
	c.services.update(uid, func(s *state) {
		s.outOfDate, s.listedSince = true, times.Latest(s.listedSince, request.ListedSince)
	})
}

// checkDuringBackOff cuts the wait short only for a change that the last sync has not tried already.
func (c *controller) checkDuringBackOff(ctx context.Context, s state, request cloud.Request, plan cloud.Result, err error) {
	tried := s.retry.changes
	if tried == nil {
		tried = c.changesTried(ctx, s, request, plan)
	}
	if ctx.Err() != nil {
		return
	}
	c.services.update(s.service.UID, func(s *state) {
		s.retry.changes, s.retry.request = tried, nil
		if err != nil || plan.RetryAfter > 0 {
			// Such a dry run may cost calls every time.
			s.noCheckBefore = time.Now().Add(failingCheckPeriods * c.options.recheckPeriod)
		}
	})
	// A change of backends must not be missed because the dry run could not see the load balancer.
	cannotTell := err != nil && len(plan.Changes) == 0 && request.Priority != cloud.PriorityCheck
	switch {
	case cannotTell || len(tried.lacks(plan.Changes)) > 0:
		c.markOutOfDate(s.service.UID, request)
	case !s.retry.deferred():
		// A deferred sync has yet to answer the change, and shares one list with the others that wait.
		c.dealtWith(s)
	}
}

// changesTried returns what the last sync left undone. Its Result does not say, but a dry run with its backends does.
func (c *controller) changesTried(ctx context.Context, s state, request cloud.Request, plan cloud.Result) changeSet {
	last := s.retry.request
	switch {
	case last == nil, len(plan.Changes) == 0:
		return changeSet{}
	case last.NodesVersion == request.NodesVersion && sameDrain(last.Drain, s.drain.Drain):
		return newChangeSet(plan.Changes)
	}
	request.Nodes, request.Excluded, request.NodesVersion, request.Drain = last.Nodes, last.Excluded, last.NodesVersion, last.Drain
	undone, _ := c.dryRun(ctx, request) // A Result is valid beside an error.
	return newChangeSet(undone.Changes)
}

// noteDrift warns of a change that was made outside the cluster, and reports whether it is news.
// The warning is not repeated until a conclusive result has shown none.
func (c *controller) noteDrift(service *v1.Service, result cloud.Result, conclusive bool) (news bool) {
	c.services.update(service.UID, func(s *state) {
		news = result.Drifted && !s.drifted
		if result.Drifted || conclusive {
			s.drifted = result.Drifted
		}
	})
	if news {
		c.warnOfDrift(service, result.Changes)
	}
	return news
}

func (c *controller) warnOfDrift(service *v1.Service, repairs []cloud.Change) {
	message := "The load balancer was changed outside the cluster"
	if len(repairs) > 0 {
		message += ". Repairing it: " + summarise(repairs)
	}
	c.env.Recorder.Event(service, v1.EventTypeWarning, "DriftDetected", message)
}

// dealtWith notes that the Service has answered the change of Nodes that this state knew of.
func (c *controller) dealtWith(s state) {
	now, _ := c.services.update(s.service.UID, func(now *state) {
		if now.listedSince.Equal(s.listedSince) {
			now.listedSince = time.Time{}
		}
	})
	if now.listedSince.IsZero() {
		c.unreached.remove(s.service.UID)
	}
}

func isDeferred(result cloud.Result) bool { return result.Deferred && result.RetryAfter > 0 }

// changeSet holds changes by their words.
type changeSet sets.Set[string]

func newChangeSet(changes []cloud.Change) changeSet {
	set := changeSet{}
	for _, change := range changes {
		set[wordsOf(change)] = sets.Empty{}
	}
	return set
}

// lacks returns those of the changes that the set does not hold.
func (set changeSet) lacks(changes []cloud.Change) []cloud.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(change cloud.Change) bool {
		_, held := set[wordsOf(change)]
		return held
	})
}

func wordsOf(change cloud.Change) string {
	return string(change.Action) + " " + change.Target + "\n" + strings.Join(change.Details, "\n")
}
