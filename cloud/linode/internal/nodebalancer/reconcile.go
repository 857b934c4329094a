package nodebalancer

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// Each round writes something or learns something, so more than a few mean that the API is not doing as told.
const mostRounds = 20

// reconcile is a Service's way from its spec to its NodeBalancer. Without request.Save it is a plan.
func (m *Manager) reconcile(ctx context.Context, request cloud.Request, asked spec.Spec, finder ownership.Finder, journal *ownership.Journal, o observed) (out outcome, err error) {
	defer func() { out.observed = o }()
	if asked.TakeOverFrom == "" && !asked.Unreadable(spec.Identity) {
		journal.TookOverFrom = ""
	}
	if finder.Urgent {
		journal.TagsRefused = ""
	}
	wasAdopted := journal.Adopted
	found, err := finder.Find(ctx, &journal.Record, o.Summary)
	finder.Label = ownership.LabelBeside(m.config.Prefix, request.Service.UID, journal.LabelTakenBy)
	if journal.Adopted != wasAdopted {
		asked = spec.Read(request.Service, m.config.Defaults, journal.Adopted)
	}
	if out.Problems, out.Warnings, out.failures = asked.Problems, asked.Warnings, []error{found.Why}; journal.Gone {
		out.Status = &v1.LoadBalancerStatus{}
	}
	if err == nil {
		o, err = m.observe(ctx, o, found.Summary)
	}
	if err != nil {
		return out, err
	}
	if former := finder.OtherOwner(o.Summary); o.ID != 0 && former != "" {
		defer func() {
			if finder.Owns(o.Summary) {
				out.TakenFrom = former
			}
		}()
	}
	asked.Ports = readCertificates(ctx, request, asked.Ports, &out.Result)
	w := writer{client: m.client, pool: m.pool, journal: journal, fence: m.fence(func(now api.Summary) error { return finder.Admit(now, journal.Record) })}
	var firewallErr error
	// Backends do not wait for a firewall that cannot be read.
	readFirewall := func() {
		if w.firewalls = m.keeper(request.Service.UID, asked, journal.Record); request.Save == nil {
			w.firewalls.Batch = finder.Batch
		}
		keeper := w.firewalls
		if asked.Unreadable(spec.Access) {
			keeper.ID, keeper.ACL = 0, nil
		}
		if firewallErr == nil && (!asked.Invalid || finder.Shows(o.Summary)) {
			o, firewallErr = observeFirewall(ctx, keeper, o, finder.Claim, journal.Record)
			out.failures = append(out.failures, firewallErr)
		}
	}
	if readFirewall(); firewallErr == nil && (!asked.Invalid || finder.Shows(o.Summary)) || asked.AccessFrom != spec.AccessUnset || journal.DefaultAccess != nil {
		warned := len(asked.Warnings)
		asked = keepWithdrawnAccess(asked, w.firewalls.Owned(o.firewall, journal.Record), &journal.Record)
		out.Warnings = slices.Concat(out.Warnings, asked.Warnings[warned:])
	}

	var failed []failure
	for round := 0; round < mostRounds+len(asked.Ports)+len(failed); round++ {
		readFirewall()
		at, err := m.place(ctx, request, asked, o, finder.Claim, &journal.Record)
		if errors.Is(err, errPublic) {
			out.Changes, err = w.rejectPublic(ctx, o, finder.Claim, request.Save != nil, out.Changes)
		} else if refusal, refused := errors.AsType[ownership.Refusal](err); refused {
			// It costs no call to notice when this has been fixed.
			out.Problems = append([]cloud.Problem{refusal.Problem}, out.Problems...)
			return out, nil
		}
		if err != nil {
			return out, err
		}
		in := obstacle{unknown: firewallErr != nil, refusal: refusalOfGuard(failed)}
		d := desire(o, asked, at, w.firewalls.Access, finder.Claim, journal.Record, in, failed)
		if request.Save == nil && d.running && len(d.firewall.Guard) > 0 && m.lacksFirewallScope(ctx) {
			in.refusal = "the token lacks the scope firewall:read_write"
			d = desire(o, asked, at, w.firewalls.Access, finder.Claim, journal.Record, in, failed)
		}
		if !d.withheld {
			d.backends, d.choice = m.chooseBackends(ctx, request, asked, o, d)
			d.name, d.nameProblems = m.chooseName(ctx, asked.Name, o.Summary, finder.ListedSince, journal.Record)
		}
		if found.Borrowed && !ownership.HasTag(d.tags, ownership.PreserveTag) {
			d.tags = append(d.tags, ownership.PreserveTag)
		}
		changes := diff(o, d)
		if len(changes) == 0 {
			o.settled, o.early = d.choice, false
		}
		if changes = runnable(changes, failed, d.running); len(changes) == 0 || request.Save == nil {
			out = report(out, o, d, asked, found, finder.Claim, &journal.Record, changes, failed)
			out = m.tidy(ctx, request, out, o, d, asked, finder, w)
			// Last, so that it is stored only together with the status.
			if out.Status != nil && len(out.Status.Ingress) > 0 {
				journal.Shown = ownership.Shown(*out.Status)
			}
			return out, nil
		}
		var done []cloud.Change
		o, done, failed, err = m.act(ctx, w, finder, o, d, changes, failed)
		if out.Changes = append(out.Changes, done...); err != nil {
			return out, err
		}
	}
	return out, errors.New("the NodeBalancer still does not match the Service after many rounds of changes")
}

// act makes changes in their order, until the diff must be made again. It makes none that rests on something unread.
func (m *Manager) act(ctx context.Context, w writer, finder ownership.Finder, o observed, d desired, changes []change, failed []failure) (observed, []cloud.Change, []failure, error) {
	if changes[0].stage == claim {
		changes, o.fresh.summary, finder.Batch = changes[:1], false, time.Time{}
	}
	o, replan, err := m.refresh(ctx, finder, w.fence, o, changes, w.journal.Record)
	if err == nil && !replan && changes[0].stage == claim && (w.journal.Adopted || len(w.journal.Former) > 0) {
		// Once it is tagged, nothing else tells an adopted NodeBalancer from a new one, or which one the Service has left.
		err = w.journal.Save(ctx)
	}
	if replan || err != nil {
		return o, nil, failed, err
	}
	var done []cloud.Change
	for _, c := range changes {
		var made []cloud.Change
		if o, made, err = w.applyInTurn(ctx, o, d, c); err == nil {
			made = []cloud.Change{c.Change}
		} else if _, fenced := errors.AsType[errFenced](err); fenced {
			return o, append(done, made...), failed, err
		} else if blamed, retry := errors.AsType[*errReplan](err); retry {
			failed = append(failed, blamed.ports...)
		} else {
			failed = append(failed, failure{c, cloudapi.Explain(err, "Could not %s %s", c.Action, c.Target), cloudapi.Is(err, cloudapi.Rejected), m.isFinal(err, o)})
		}
		if done = append(done, made...); err != nil || c.kind == changeFirewall {
			break
		}
	}
	if changes[0].stage == claim && d.takesOver && finder.Owns(o.Summary) {
		// The former owner may have written since they were read.
		o, err = m.observe(ctx, o.doubted(), o.Summary)
		return o, done, failed, err
	}
	return o, done, failed, nil
}

// isFinal reports whether a refusal will stand. One that rests on a read that may have lagged, or on a label, may not.
func (m *Manager) isFinal(err error, o observed) bool {
	if cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden) {
		return true
	}
	return cloudapi.Is(err, cloudapi.Rejected, cloudapi.NotFound) && !cloudapi.Blames(err, "label") && !o.lagging() && time.Since(m.began()) >= readLag
}

// refusalOfGuard says why the firewall cannot be put in force, or returns "".
func refusalOfGuard(failed []failure) string {
	for _, f := range failed {
		if f.stage == guard && f.final {
			return "its firewall cannot be written (" + cloud.AsProblem(f.err, "").Cause + ")"
		}
	}
	return ""
}

// lacksFirewallScope lets a plan foresee the refusal that a sync would get.
func (m *Manager) lacksFirewallScope(ctx context.Context) bool {
	scopes, err := m.scopes.Get(ctx, time.Hour)
	return err == nil && len(scopes) > 0 && !slices.ContainsFunc(scopes, func(scope string) bool {
		return slices.Contains([]string{"*", "unknown", "firewall:*", "firewall:read_write"}, scope)
	})
}

// errReplan ends a round whose premises have changed. Ports are those that the API refused as part of a create.
type errReplan struct{ ports []failure }

func (*errReplan) Error() string { return "the changes must be planned again" }
