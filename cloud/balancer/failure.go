package balancer

import (
	"errors"
	"fmt"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

// Failure is an error that says what may have come of a call, and whether trying again can help.
type Failure struct {
	cloud.Problem
	Kind FailureKind
	// RetryAfter, if above zero, is when to try again.
	RetryAfter time.Duration
}

// Unwrap lets cloud.AsProblem find the Problem.
func (f Failure) Unwrap() error { return f.Problem }

// FailureKind is how a call failed.
type FailureKind int

const (
	// Passing may have changed something, and is over. It is tried again soon.
	Passing FailureKind = iota
	// Unanswered may still take effect.
	Unanswered
	// Declined changed nothing, and may succeed later, as after a rate limit.
	Declined
	// Waiting is no failure: the call goes on after RetryAfter, and holds no worker meanwhile.
	Waiting

	// The rest changed nothing, and are tried again less and less often, since a person must act.

	// Rejected is a request whose content the cloud refuses.
	Rejected
	// Denied is one that the credentials may not make.
	Denied
	// Missing is one for something that the cloud does not show, which is no proof that it is gone.
	Missing
	// NameTaken is a create whose name is in use, perhaps by what an earlier attempt made.
	NameTaken
	// Stuck is any other such failure.
	Stuck
	// Refused is no failed call, but a wish that cannot be granted. It is reported as a Problem, not as an error.
	Refused
)

// ChangedNothing reports whether the cloud is sure to be as it was.
func (k FailureKind) ChangedNothing() bool { return k >= Declined }

// NeedsUser reports whether trying again is unlikely to help until a person has acted.
func (k FailureKind) NeedsUser() bool { return k >= Rejected }

// KindOf returns the kind of the Failure in an error, or Passing.
func KindOf(err error) FailureKind {
	failure, _ := errors.AsType[Failure](err)
	return failure.Kind
}

// Refuse returns a Failure of the kind Refused.
func Refuse(reason, fix, format string, args ...any) error {
	return Failure{Kind: Refused, Problem: cloud.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...), Fix: fix}}
}

// Wait returns a Failure of the kind Waiting. The cause says what for.
func Wait(until time.Time, format string, args ...any) error {
	return Failure{
		Kind: Waiting, RetryAfter: max(time.Until(until), time.Millisecond),
		Problem: cloud.Problem{Reason: cloud.WaitingReason, Cause: fmt.Sprintf(format, args...)},
	}
}

// UnsettledReason is the reason for something that was created, or may have been, and does not show yet.
const UnsettledReason = "CreateUnsettled"

// Unsettled returns the Failure for that. Its Service is looked at again every few seconds.
func Unsettled(cause, fix string) error {
	return Failure{RetryAfter: 5 * time.Second, Problem: cloud.Problem{Reason: UnsettledReason, Cause: cause, Fix: fix}}
}
