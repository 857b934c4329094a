package engine

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/balancer/internal/plan"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
	"github.com/mooring-ccm/mooring/internal/words"
)

// round is one comparison of the load balancer with its Service.
type round[State any] struct {
	view balancer.View
	open []balancer.OpenPort
	// formerOwner is set while the load balancer is still another Service's.
	formerOwner types.UID
	conflict    *balancer.Conflict
	// keepGuard is set if the guard cannot be brought in step. With withheld, nothing is written at all.
	keepGuard, withheld bool

	ports   *plan.Ports
	choice  choice
	desired balancer.Desired
	// steps are those that may be done, in their order. Matches is set if there are no others either.
	steps    []step[State]
	matches  bool
	notes    []string
	warnings []cloud.Problem
}

// step is a driver's step, with its place in the order.
type step[State any] struct {
	balancer.Step[State]
	order plan.Step
}

// loadCertificates reads the Secrets that the ports name. A port whose Secret is bad is frozen, so that it keeps a working certificate.
func (c *call[Spec, State, Notes]) loadCertificates(ctx context.Context) {
	secrets := tlssecret.NewLoader(*c.request, &c.result)
	secrets.Check = c.extras.CheckCertificate
	c.asked = make([]balancer.DesiredPort, len(c.job.Intent.Ports))
	for i, port := range c.job.Intent.Ports {
		c.asked[i] = balancer.DesiredPort{Port: port, Index: i}
		if port.Secret != "" {
			c.asked[i].Certificate = secrets.Load(ctx, port.Secret, port.PortKey.String())
			c.asked[i].Frozen = port.Frozen || c.asked[i].Certificate == nil
		}
	}
}

// compare works out what the load balancer is to have, and the steps that lead there.
func (c *call[Spec, State, Notes]) compare(ctx context.Context, view balancer.View) *round[State] {
	r := &round[State]{view: view, open: c.driver.Ports(c.known.state)}
	if c.job.Balancer.ID != 0 {
		r.formerOwner = c.claim.OtherOwner(c.job.Balancer)
	}
	if view.PortsReadAt.After(c.job.Began) {
		c.known.settled, c.known.applied = choice{}, ""
	}
	r.keepGuard = view.Guard.Err != nil || view.Guard.Unknown || c.job.Intent.ClientsUnknown || c.job.Intent.Invalid && !c.job.Running
	diff := c.diff(ctx, r)
	if diff.Conflict != nil {
		r.conflict, r.keepGuard = diff.Conflict, true
		diff = c.diff(ctx, r)
	}
	r.matches, r.notes, r.warnings = len(diff.Steps) == 0, diff.Notes, diff.Warnings
	r.steps = c.order(r, diff.Steps)
	c.noteGains(r)
	return r
}

func (c *call[Spec, State, Notes]) diff(ctx context.Context, r *round[State]) (none balancer.Plan[State]) {
	r.ports = plan.DecidePorts(plan.Situation{
		Capabilities: c.can, Intent: &c.job.Intent, Guard: r.view.Guard, Asked: c.asked, Open: r.open, Running: c.job.Running,
		Blocked: c.failures.Unguarded(), KeepGuard: r.keepGuard, Refusal: c.guardRefusal(r), Refused: c.failures.RefusedPorts(),
	})
	// Until its ports lead to the Service, there is nothing to keep in step without a guard.
	if r.withheld = r.keepGuard && !c.job.Running; r.withheld {
		return none
	}
	r.choice = c.chooseBackends(ctx, r)
	r.ports.FollowBackends()
	for i := range r.ports.Served {
		r.ports.Served[i].Postponed = c.postponed[r.ports.Served[i].PortKey]
	}
	r.desired = balancer.Desired{
		Marks: c.claim.Marks(c.job.Balancer), MayStayUnmarked: c.claim.NeedsNoMark(c.job.Balancer),
		Ports: r.ports.Served, Closing: r.ports.Closing, HasBackends: r.choice.usable > 0, KeepGuard: r.keepGuard,
	}
	r.desired.Marks.Preserve = r.desired.Marks.Preserve || c.found.borrowed
	if r.formerOwner != "" && !r.desired.HasBackends {
		return none // It is not taken from its owner by a Service that could put no backend in it.
	}
	return c.driver.Diff(c.job, c.known.state, r.desired)
}

// guardRefusal says why the guard that is asked for cannot be put in force for good, or returns "".
func (c *call[Spec, State, Notes]) guardRefusal(r *round[State]) string {
	if r.conflict != nil {
		return r.conflict.Why
	}
	if err := c.failures.GuardRefusal(); err != nil {
		return "its firewall cannot be written (" + cloud.AsProblem(err, "").Cause + ")"
	}
	return ""
}

// order sorts the steps by their phases, and drops those that have failed or must wait.
func (c *call[Spec, State, Notes]) order(r *round[State], steps []balancer.Step[State]) (ordered []step[State]) {
	if len(steps) == 0 {
		return nil
	}
	slices.SortStableFunc(steps, func(a, b balancer.Step[State]) int { return cmp.Compare(a.Phase, b.Phase) })
	// A load balancer from elsewhere leads there until it has backends here, and a port that waits still needs its guard.
	mayUnguard := (c.job.Running || r.desired.HasBackends) && !slices.ContainsFunc(r.desired.Closing, func(closing balancer.Closing) bool {
		return closing.Waits && !slices.ContainsFunc(steps, func(s balancer.Step[State]) bool { return s.Port == closing.PortKey })
	})
	gate := c.failures.NewGate(c.job.Running)
	for _, s := range steps {
		order := r.ports.StepFor(s.Phase, s.Port, cmp.Or(s.Subject, s.Target))
		if (mayUnguard || s.Phase != balancer.Unguard) && gate.Admits(order) {
			ordered = append(ordered, step[State]{s, order})
		}
	}
	return ordered
}

// noteGains says who gains access, on the step that lets them in: the one that opens the port, or else the last that may change a guard.
func (c *call[Spec, State, Notes]) noteGains(r *round[State]) {
	opens, general := map[balancer.PortKey]int{}, -1
	for i, s := range r.steps {
		changesGuard := s.Phase == balancer.PutGuard || s.Phase == balancer.Unguard
		switch {
		case s.Port != balancer.PortKey{}:
			opens[s.Port] = i
		case changesGuard, s.Creates, general < 0 && s.Phase == balancer.Update && !r.keepGuard && !c.failures.Unguarded():
			general = i
		}
	}
	if len(opens) == 0 && general < 0 {
		return
	}
	gains := map[int][]string{}
	for _, port := range r.desired.Ports {
		i, hasOwn := opens[port.PortKey]
		if !hasOwn || r.steps[i].Phase != balancer.Open {
			i = general
		}
		if i < 0 || port.Withheld {
			continue
		}
		if gain := r.ports.Gain(port.PortKey, c.journal.Unserved); gain != "" {
			gains[i] = append(gains[i], gain)
		}
	}
	for i, said := range gains {
		r.steps[i].Widens = words.Some(said)
	}
}
