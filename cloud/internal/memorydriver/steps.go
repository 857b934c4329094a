package memorydriver

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Step is the driver's balancer.Step.
type Step = balancer.Step[State]

// Diff implements balancer.Driver.
func (d *Driver) Diff(job *Job, state State, desired balancer.Desired) balancer.Plan[State] {
	if state.ID == 0 {
		return balancer.Plan[State]{Steps: []Step{d.create(LoadBalancer{Name: job.Name, Marks: desired.Marks, Clients: job.Spec})}}
	}
	var steps []Step
	if !reflect.DeepEqual(state.Marks, desired.Marks) {
		steps = append(steps, d.mark(state.ID, "claim", desired.Marks))
	}
	if !desired.KeepGuard && !state.Clients.Within(job.Spec) {
		steps = append(steps, d.admit(state.ID, "restrict", balancer.PutGuard, state.Clients.Intersect(job.Spec)))
	}
	if !desired.KeepGuard && !job.Spec.Within(state.Clients) {
		steps = append(steps, d.admit(state.ID, "widen", balancer.Unguard, job.Spec))
	}
	for _, port := range desired.Ports {
		if !port.Withheld && !port.KeepBackends && !sameBackends(state.Ports[port.PortKey], port.Backends) {
			steps = append(steps, d.setBackends(state, port.PortKey, port.Backends))
		}
	}
	for _, closing := range desired.Closing {
		if !closing.Waits {
			steps = append(steps, d.closePort(state.ID, closing))
		}
	}
	return balancer.Plan[State]{Steps: steps}
}

// sameBackends pays no heed to labels, which a recalled state lacks.
func sameBackends(have, want []balancer.Backend) bool {
	return len(have) == len(want) && !slices.ContainsFunc(want, func(w balancer.Backend) bool {
		return !slices.ContainsFunc(have, func(h balancer.Backend) bool { return h.Address() == w.Address() && h.State == w.State })
	})
}

// Disconnect implements balancer.Driver.
func (d *Driver) Disconnect(state State, goes func(balancer.Backend) bool) (steps []Step) {
	for _, port := range d.Ports(state) {
		switch staying := slices.DeleteFunc(slices.Collect(port.Backends), goes); len(staying) {
		case len(state.Ports[port.PortKey]):
		case 0:
			steps = append(steps, d.closePort(state.ID, balancer.Closing{PortKey: port.PortKey}))
		default:
			steps = append(steps, d.setBackends(state, port.PortKey, staying))
		}
	}
	return steps
}

// Release implements balancer.Driver.
func (d *Driver) Release(_ *Job, b balancer.Balancer, marks balancer.Marks) Step {
	return d.mark(b.ID, "release", marks)
}

// Teardown implements balancer.Driver.
func (d *Driver) Teardown(_ context.Context, _ *Job, b balancer.Balancer, run func(Step) error) (State, error) {
	return State{}, run(Step{
		Change: cloud.Change{Action: cloud.Delete, Target: b.Title}, Deletes: true,
		Do: d.write(Call{Name: "delete"}, func() (LoadBalancer, error) {
			d.Cloud.Delete(b.ID)
			return LoadBalancer{}, nil
		}),
	})
}

func (d *Driver) create(b LoadBalancer) Step {
	return Step{
		Change: cloud.Change{Action: cloud.Create, Target: "load balancer"}, Phase: balancer.Open, Creates: true,
		Do: d.write(Call{Name: "create"}, func() (LoadBalancer, error) { return d.Cloud.Create(b) }),
	}
}

func (d *Driver) mark(id balancer.ID, call string, marks balancer.Marks) Step {
	return Step{
		Change: cloud.Change{Action: cloud.Update, Target: "marks"}, Phase: balancer.Claim,
		Do: d.update(Call{Name: call}, id, func(b *LoadBalancer) { b.Marks = marks }),
	}
}

func (d *Driver) admit(id balancer.ID, call string, phase balancer.Phase, clients access.Clients) Step {
	return Step{
		Change: cloud.Change{Action: cloud.Update, Target: "clients", Details: []string{clients.String()}}, Phase: phase,
		Do: d.update(Call{Name: call}, id, func(b *LoadBalancer) { b.Clients = clients }),
	}
}

func (d *Driver) setBackends(state State, port balancer.PortKey, backends []balancer.Backend) Step {
	step := Step{Change: cloud.Change{Action: cloud.Update, Target: port.String()}, Phase: balancer.Update, Port: port}
	call := Call{Name: "update " + port.String()}
	if len(state.Ports[port]) == 0 {
		step.Action, step.Phase, call = cloud.Create, balancer.Open, Call{Name: "open " + port.String(), Opens: port.Number}
	}
	for _, backend := range backends {
		step.Details = append(step.Details, fmt.Sprintf("%s is %s", backend.Address(), backend.State))
	}
	step.Do = d.update(call, state.ID, func(b *LoadBalancer) { b.Ports[port] = backends })
	return step
}

func (d *Driver) closePort(id balancer.ID, closing balancer.Closing) Step {
	return Step{
		Change: closing.Change(), Phase: closing.Phase, Port: closing.PortKey,
		Do: d.update(Call{Name: "close " + closing.String()}, id, func(b *LoadBalancer) { delete(b.Ports, closing.PortKey) }),
	}
}

type action = func(context.Context, State) (State, error)

func (d *Driver) update(call Call, id balancer.ID, change func(*LoadBalancer)) action {
	return d.write(call, func() (LoadBalancer, error) { return d.Cloud.Update(id, change) })
}

// write returns the state as the reply shows it or, where the call may have changed something without one, as unknown.
func (d *Driver) write(call Call, apply func() (LoadBalancer, error)) action {
	call.Write = true
	return func(_ context.Context, state State) (State, error) {
		var reply LoadBalancer
		err := d.Send(call, func() (err error) {
			reply, err = apply()
			return err
		})
		if err == nil {
			state.LoadBalancer, state.known = reply, true
		} else if !balancer.KindOf(err).ChangedNothing() {
			state.known = false
		}
		return state, err
	}
}
