package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/balancer/internal/journal"
	"github.com/mooring-ccm/mooring/cloud/balancer/internal/ownership"
)

// mostFailuresShown keeps the condition and the Events short when each of many ports fails.
const mostFailuresShown = 8

// settle takes the last round into the result, and brings the record up to date.
func (c *call[Spec, State, Notes]) settle(r *round[State]) {
	c.settled = r
	if r.matches && !r.withheld {
		c.known.settled = r.choice
		if c.known.certainty == balancer.Read {
			// A read that lacked a write would not have matched.
			c.known.certainty = balancer.Certain
		}
	}
	c.report(r)
	if len(r.steps) > 0 && len(c.journal.Former) > 0 {
		// The plan of a move shows the address that it leads to.
		c.result.Status = r.view.Status
	}
	if r.withheld || !c.isOwn(r.view) {
		return
	}
	c.noteInRecord(r)
	c.checkAddress()
	// One that comes from elsewhere has ports already, which lead to this cluster only once it has backends here.
	serves := r.desired.HasBackends && !c.failures.Unguarded() && slices.ContainsFunc(r.open, func(p balancer.OpenPort) bool { return p.NodePort() != 0 })
	if c.job.Running && !r.view.StatusUnknown || !c.job.Running && serves {
		c.result.Status = r.view.Status
	}
}

func (c *call[Spec, State, Notes]) report(r *round[State]) {
	result := &c.result
	if r.view.Health != nil && r.view.PortsReadAt.After(c.job.Began) && len(result.Changes) == 0 {
		result.Health = r.view.Health()
	}
	for _, s := range r.steps {
		result.Changes = append(result.Changes, s.Change)
	}
	if r.view.Guard.Err != nil {
		c.errs = append(c.errs, c.explain(r.view.Guard.Err, "The firewall cannot be read"))
	}
	c.reportFailures()
	if r.conflict != nil {
		result.Problems = append(result.Problems, r.conflict.Problem)
	}
	result.Problems = slices.Concat(result.Problems, r.ports.Problems, r.choice.problems, r.view.Problems)
	result.Warnings = slices.Concat(result.Warnings, r.view.Warnings, r.choice.warnings, r.warnings)
	result.SkippedNodes, result.UnusedNodes, result.Notes = r.choice.skipped, r.choice.unused, r.notes
	result.Drifted = r.view.Drifted && len(result.Changes) > 0 && !c.job.Edited && c.request.Priority != cloud.PriorityRetry
}

func (c *call[Spec, State, Notes]) reportFailures() {
	for _, failure := range c.failures.List {
		c.errs = append(c.errs, failure.Err)
	}
}

func (c *call[Spec, State, Notes]) noteInRecord(r *round[State]) {
	record := c.job.Record
	journal.Settle(record, c.job.Balancer.ID)
	record.Witness, record.Selector = cmp.Or(c.known.seenBy, record.Witness), selectorOf(c.job).String()
	if c.claim.PendingTakeOver() != "" && !c.found.stays {
		record.TookOverFrom = c.job.Intent.TakeOverFrom
	}
	record.Unserved = nil
	for port := range r.ports.Unserved {
		record.Unserved = append(record.Unserved, access.Port(port).String())
	}
	slices.Sort(record.Unserved)
	if c.extras.Note != nil {
		c.extras.Note(c.job, c.known.state, r.desired, !r.keepGuard && !c.failures.Unguarded())
	}
}

// noteApplied keeps in the record what a new leader may go by, which is only a load balancer that matches its Service.
func (c *call[Spec, State, Notes]) noteApplied() {
	r := c.settled
	mayDiffer := func(p balancer.DesiredPort) bool { return p.Frozen || p.Withheld }
	switch {
	case c.extras.Recall == nil:
	case r == nil || !r.matches:
		if c.wrote {
			c.journal.Applied = ""
		}
	case r.withheld || !c.claim.Owns(c.job.Balancer) || slices.ContainsFunc(r.desired.Ports, mayDiffer):
		c.journal.Applied = ""
	default:
		if c.known.applied == "" || c.job.Edited {
			// The dash stands for a summary that is too long, so that it is not worked out at each check.
			c.known.applied = cmp.Or(journal.EncodeApplied(c.extras.Digest(c.job.Spec), r.open), "-")
		}
		if c.journal.Applied = c.known.applied; c.known.applied == "-" {
			c.journal.Applied = ""
		}
	}
}

// publish remembers what is known, and says what came of the call and when to come back.
func (c *call[Spec, State, Notes]) publish(ctx context.Context, err error) (cloud.Result, error) {
	writing := !c.request.DryRun
	if c.settled != nil {
		c.journal.NoteRead(c.known.readAt, c.can)
	} else {
		// Whatever ended the call early, such as a wait, must not hide a write that failed before it.
		c.reportFailures()
	}
	if c.wrote {
		// What was known of it as a leftover no longer holds, should it become one again.
		c.leftovers.Forget(c.job.Balancer.ID)
	}
	c.noteApplied()
	c.locateDownPorts(ctx, c.result.Health)
	if status := c.result.Status; status != nil && len(status.Ingress) > 0 {
		// Only now, so that it is stored together with the status.
		c.journal.Published = ownership.Published(*status)
	}
	// A wait for a rate limit is no sign that another may be writing to the load balancer.
	if kind := balancer.KindOf(err); kind.NeedsUser() || kind != balancer.Declined && errors.As(err, &errFenced{}) {
		c.forget()
	}
	if writing || ctx.Err() == nil {
		c.remember()
	}
	switch {
	case balancer.KindOf(err) == balancer.Waiting:
		// The first error gives the condition its reason, and a failure says more than a wait.
		c.errs = append(c.errs, err)
	case err != nil:
		c.errs = slices.Insert(c.errs, 0, err)
	case c.request.Leaving && writing:
		c.memories.Forget(c.request.Service.UID)
	}
	c.result.Record, c.result.Notes = c.journal.String(), append(c.result.Notes, c.job.Intent.Notes...)
	c.result.ConsentSpent = consentIsSpent(c.request.Service, c.job.Record)
	c.scheduleRetry()
	err = c.splitRefusals()
	return c.result, err
}

func (c *call[Spec, State, Notes]) scheduleRetry() {
	all := func(holds func(balancer.FailureKind) bool) bool {
		return len(c.errs) > 0 && !slices.ContainsFunc(c.errs, func(err error) bool { return !holds(balancer.KindOf(err)) })
	}
	waiting := all(func(kind balancer.FailureKind) bool { return kind == balancer.Waiting })
	if c.result.Deferred = waiting; !waiting {
		c.result.RetryAfter = c.memory.retryAfter(all(balancer.FailureKind.NeedsUser), !c.request.DryRun)
	}
	for _, err := range c.errs {
		if failure, _ := errors.AsType[balancer.Failure](err); failure.RetryAfter > 0 {
			c.result.RetryAfter = failure.RetryAfter
		}
	}
}

// splitRefusals moves the wishes that cannot be granted to the result's problems, and returns the failed calls.
func (c *call[Spec, State, Notes]) splitRefusals() error {
	var failed []error
	for _, err := range c.errs {
		if balancer.KindOf(err) == balancer.Refused {
			c.result.Problems = slices.Insert(c.result.Problems, 0, cloud.AsProblem(err, ""))
		} else {
			failed = append(failed, err)
		}
	}
	if len(failed) > mostFailuresShown {
		more := cloud.AsProblem(failed[mostFailuresShown], "CloudCallFailed")
		more.Cause = fmt.Sprintf("%d more changes failed, the first of them with: %s", len(failed)-mostFailuresShown, more.Cause)
		failed = append(failed[:mostFailuresShown], more)
	}
	return errors.Join(failed...)
}
