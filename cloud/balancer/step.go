package balancer

import (
	"context"

	"github.com/mooring-ccm/mooring/cloud"
)

// Plan is the difference between a state and what is desired.
type Plan[State any] struct {
	Steps []Step[State]
	// Conflict is set if the guard that is asked for cannot be had. The engine then asks again, with Desired.KeepGuard.
	Conflict *Conflict
	Warnings []cloud.Problem
	// Notes explain the steps.
	Notes []string
}

// Conflict is why a guard cannot be put in force.
type Conflict struct {
	cloud.Problem
	// Why completes "The port is not served because ...", for one that the guard in force leaves too open. Empty closes none.
	Why string
}

// Phase is a step's place in the one order that all changes follow: guard the old and the new ports, open the new,
// close the old, unguard. So no restricted port is ever reachable without its guard, whichever write is the last.
type Phase int

const (
	// Claim marks the load balancer as the Service's. Nothing else is written before.
	Claim Phase = iota
	// CloseUnguarded closes the ports that cannot be restricted as asked.
	CloseUnguarded
	// CloseFirst closes the old ports early, where no guard can cover them and the new ones both.
	CloseFirst
	// PutGuard puts a guard in force that covers the old ports and the new.
	PutGuard
	// Update changes what is open already.
	Update
	// Open creates the load balancer, or gives a port its first backends.
	Open
	// Close removes the ports that the Service no longer has.
	Close
	// Unguard takes off what only those needed.
	Unguard
	// Cosmetic is last, so that a name that is refused holds nothing back.
	Cosmetic
)

// Step is one change. After one that has no Port, the engine observes and compares again.
type Step[State any] struct {
	cloud.Change
	Phase Phase
	// Port is set if the step concerns one port, whose failure then holds no other port back.
	Port PortKey
	// Subject names what a step without a Port writes to, so that one that has failed is known again. Empty is the Target.
	Subject string
	// Creates and Deletes mark the steps that do so to the load balancer. The engine stores the attempt first.
	Creates, Deletes bool
	// SeeksItself is set if the driver looks for the result of this write itself, should it get no answer.
	SeeksItself bool
	// Needs is how sure the state must be. The engine reads the load balancer afresh if it is not.
	Needs Certainty

	// Foresee, unless nil, lets a dry run report a refusal that Do would get.
	Foresee func(ctx context.Context) error
	// Prepare, unless nil, reads what Do must not take from memory, and reports whether the steps must be worked out again.
	// It is called for every step before the first is done.
	Prepare func(ctx context.Context, state State) (_ State, again bool, _ error)
	// Do writes, and returns the state as the replies show it. With an error, that state says what is in doubt.
	Do func(ctx context.Context, state State) (State, error)
}

// Certainty is what a state rests on.
type Certainty int

const (
	// Recalled is built from the record, and was not read. It is enough only for a write that the cloud checks by an ID.
	Recalled Certainty = iota - 1
	// Read may have come so soon after a write that it lacks it.
	Read
	// Certain lacks no write.
	Certain
)

// Replan is the error of a step that changed nothing, and has learnt something that calls for other steps.
type Replan struct {
	// Postponed are ports for which a create was refused. The next create leaves them out.
	Postponed []PortKey
}

func (*Replan) Error() string { return "the changes must be planned again" }

// Partial is the error of a step that made only a part of its change. With a nil Err nothing has failed, and the rest is planned again.
type Partial struct {
	Made cloud.Change
	Err  error
}

func (p *Partial) Error() string {
	if p.Err == nil {
		return "only a part of the change was made"
	}
	return p.Err.Error()
}

func (p *Partial) Unwrap() error { return p.Err }
