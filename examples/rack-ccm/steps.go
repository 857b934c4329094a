package main

import (
	"context"
	"errors"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Diff returns at most one step, since one file holds a Service's ports, source ranges and backends.
func (d *driver) Diff(job *job, o state, desired balancer.Desired) balancer.Plan[state] {
	want := func(o state) contents { return desire(d.dir, job.Spec, o, desired) }
	return balancer.Plan[state]{Steps: d.stepsTo(want, job.Spec, o)}
}

// Disconnect closes every port, since all lead to the same Nodes. The file stays, and so keeps its address.
func (d *driver) Disconnect(o state, goes func(balancer.Backend) bool) []step {
	leadsThere := func(p balancer.OpenPort) bool { return slices.ContainsFunc(slices.Collect(p.Backends), goes) }
	if !slices.ContainsFunc(d.Ports(o), leadsThere) {
		return nil
	}
	withoutPorts := func(o state) contents {
		o.stored.Ports, o.stored.Backends = nil, nil
		return contents{config: o.stored}
	}
	return d.stepsTo(withoutPorts, spec{name: o.name}, o)
}

// Release refuses. The engine asks for it only where a Service can preserve a load balancer, or name another's.
func (*driver) Release(_ *job, b balancer.Balancer, _ balancer.Marks) step {
	return step{
		Change: cloud.Change{Action: cloud.Update, Target: b.Title},
		Do:     func(_ context.Context, o state) (state, error) { return o, errors.ErrUnsupported },
	}
}

func (d *driver) Teardown(ctx context.Context, job *job, _ balancer.Balancer, run func(step) error) (state, error) {
	return state{}, d.removeAll(ctx, job, run)
}

// cleanUp is for a Service whose file is gone already. HAProxy may still run it, and its keys may still be stored.
func (d *driver) cleanUp(ctx context.Context, job *job, after balancer.Retirement[state], run func(step) error) error {
	if !job.Request.Leaving || len(after.Deleted) > 0 {
		return nil
	}
	return d.removeAll(ctx, job, run)
}

func (d *driver) removeAll(ctx context.Context, job *job, run func(step) error) error {
	s := spec{name: job.Spec.name, owner: job.Spec.owner} // It asks for no port.
	o, err := d.readInTurn(ctx, s)
	if err != nil {
		return err
	}
	if steps := d.stepsTo(func(state) contents { return contents{} }, s, o); len(steps) > 0 {
		return run(steps[0])
	}
	return nil
}

// stepsTo returns the step that gives the files and HAProxy what is wanted, unless they have it.
// It sets neither Creates nor Deletes: no reply can be lost, so the engine need not store the attempt.
func (d *driver) stepsTo(want func(state) contents, s spec, o state) []step {
	planned := compare(d.dir, s, o, want(o))
	if planned.isEmpty() && o.proxyFault == nil {
		return nil
	}
	return []step{{
		Change: planned.change, Phase: balancer.Update,
		Foresee: func(context.Context) error { return o.proxyFault },
		Do: func(ctx context.Context, _ state) (state, error) {
			return d.applyInTurn(ctx, want, s, planned.change)
		},
	}}
}

// applyInTurn reads again under the lock, since another Service may have taken the address or a port meanwhile.
func (d *driver) applyInTurn(ctx context.Context, want func(state) contents, s spec, planned cloud.Change) (state, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	o, err := d.read(ctx, s)
	if err = errors.Join(err, o.proxyFault); err != nil {
		return o, besides(err, d.failClosed(ctx, s, o))
	}
	wanted := want(o)
	diff := compare(d.dir, s, o, wanted)
	if diff.isEmpty() {
		return o, &balancer.Replan{}
	}
	if err := d.apply(ctx, s, o, diff); err != nil {
		return o, err
	}
	if o.stored = wanted.config; !slices.Equal(diff.change.Details, planned.Details) {
		return o, &balancer.Partial{Made: diff.change}
	}
	return o, nil
}
