package cloud

import (
	"errors"
	"strings"
)

// Problem is something an operator should know, in the form that an Event needs.
// As an error, it lets a provider choose the Event's reason and name the fix.
type Problem struct {
	// Reason is one CamelCase word, used for Events, conditions and metric labels.
	Reason string `json:"reason"`
	// Cause names the object and what is wrong with it.
	Cause string `json:"cause"`
	// Fix says what the operator can do.
	Fix string `json:"fix,omitempty"`
}

// Error returns the cause and the fix as one message.
func (p Problem) Error() string {
	if p.Fix == "" {
		return p.Cause
	}
	return strings.TrimSuffix(p.Cause, ".") + ". Fix: " + p.Fix
}

// AsProblem returns the Problem inside err, or else one with the given reason.
func AsProblem(err error, reason string) Problem {
	if problem, ok := errors.AsType[Problem](err); ok {
		return problem
	}
	return Problem{Reason: reason, Cause: err.Error()}
}
