package nodebalancer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// Each round writes something or learns something, so more than a few mean that the API is not doing as told.
const mostRounds = 16

// pass is one call of Ensure, Delete or Plan. A plan is the same walk, stopped before the first write.
type pass struct {
	*Manager
	request cloud.Request
	writes  bool
	spec    spec.Spec

	record record
	// saved is the record as the Service holds it.
	saved string

	// have is nil while there is no NodeBalancer.
	have, remembered *balancer
	// confirmed is set once the holder's tag has been read afresh, and the others once the ports or the firewall have.
	confirmed, portsRead, wallRead bool
	// spare is the Service's managed firewall while it is not attached.
	spare     *wall
	spareRead bool

	// failures holds the error for each target of a change that failed, which is not tried again in this pass.
	failures map[string]error
	// namedUnusable is set when the Service goes on with its own NodeBalancer, though it names another.
	namedUnusable bool
	// unguarded is set when a change to the firewall has failed.
	unguarded bool
	// deferred are the ports that the API refused as part of a create; they are added one by one.
	deferred []spec.PortKey
	result   cloud.Result
}

// serve is a Service's way from its spec to its NodeBalancer.
func (p *pass) serve(ctx context.Context) error {
	defer func() {
		p.result.Problems, p.result.Warnings = slices.Concat(p.spec.Problems, p.result.Problems), slices.Concat(p.spec.Warnings, p.result.Warnings)
	}()
	if p.spec.TakeOverFrom == "" && !p.spec.Unreadable(spec.Identity) {
		p.record.TookOverFrom = ""
	}
	found, err := p.locate(ctx)
	if err != nil {
		return err
	}
	if err := p.observe(ctx, found); err != nil {
		return err
	}
	p.readCertificates(ctx)
	for range mostRounds {
		want, err := p.want(ctx)
		if err != nil {
			return err
		}
		changes := p.possible(diff(p.have, want))
		if len(changes) == 0 || !p.writes {
			p.report(want, changes)
			return p.tidy(ctx, want)
		}
		if err := p.act(ctx, changes, want); err != nil {
			return err
		}
	}
	return fmt.Errorf("the NodeBalancer does not match the Service after %d rounds of changes", mostRounds)
}

// possible drops the changes that have failed in this pass, and those that a failed one guards.
func (p *pass) possible(changes []change) []change {
	var failed []change
	return slices.DeleteFunc(changes, func(c change) bool {
		if p.failures[c.Target] != nil {
			failed = append(failed, c)
			return true
		}
		return slices.ContainsFunc(failed, func(f change) bool { return f.guards != nil && f.guards(c) })
	})
}

// act makes the changes, unless they rest on something that must be read first.
func (p *pass) act(ctx context.Context, changes []change, want wanted) error {
	if p.have != nil {
		if !p.holds(p.have.header) {
			key := fmt.Sprint(p.have.id)
			p.adopting.LockKey(key)
			defer func() { _ = p.adopting.UnlockKey(key) }()
			p.confirmed = false
		}
		if stale, err := p.refresh(ctx, changes); stale || err != nil {
			return err
		}
	}
	if p.record.Adopted && p.record.NodeBalancer == 0 {
		// Once it is tagged, nothing else tells an adopted NodeBalancer from a new one.
		if err := p.save(ctx); err != nil {
			return err
		}
	}
	for _, c := range changes {
		err := p.apply(ctx, c, want)
		if errors.Is(err, errRethink) {
			return nil
		}
		if err != nil {
			p.failures[c.Target] = err
			p.unguarded = p.unguarded || c.onFirewall()
		} else {
			p.result.Changes = append(p.result.Changes, c.Change)
		}
		// What follows a failed guard must wait, and what follows a change to the firewall needs its new state.
		if c.onFirewall() || err != nil && c.guards != nil {
			break
		}
	}
	return nil
}

// errRethink ends a round whose premises have changed.
var errRethink = errors.New("the wanted state has changed")

// refused is a Problem that only the user can mend, as opposed to one that is retried.
type refused struct{ cloud.Problem }

func refuse(reason, fix, format string, args ...any) error {
	return refused{cloud.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...), Fix: fix}}
}

// fail notes an error that the rest of the pass can go on without.
func (p *pass) fail(target string, err error) {
	if refusal, ok := errors.AsType[refused](err); ok {
		p.result.Problems = append(p.result.Problems, refusal.Problem)
	} else {
		p.failures[target] = err
	}
}

// outcome sorts the end of a pass into problems for the user and errors to retry.
func (p *pass) outcome(err error) error {
	if refusal, ok := errors.AsType[refused](err); ok {
		p.result.Problems, p.have, err = append([]cloud.Problem{refusal.Problem}, p.result.Problems...), nil, nil
	}
	errs := []error{err}
	for _, target := range slices.Sorted(maps.Keys(p.failures)) {
		errs = append(errs, p.failures[target])
	}
	return errors.Join(errs...)
}
