package cloudapi

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

// Class is the kind of a failed call. It doubles as an Event's reason.
type Class string

// The kinds of failure.
const (
	TokenInvalid Class = "TokenInvalid"
	ScopeMissing Class = "TokenScopeMissing"
	Forbidden    Class = "GrantMissing"
	// NotFound is the API's own 404. Alone it proves nothing: another account's object gets the same.
	NotFound Class = "NotFound"
	Rejected Class = "APIRejected"
	// Throttled is a call that the API refused for its rate limit, or that was not sent because of that limit.
	Throttled   Class = "APIThrottled"
	Unavailable Class = "APIUnavailable"
	TimedOut    Class = "APITimedOut"
	// Foreign is a reply that did not come from the API, such as a gateway's.
	Foreign Class = "APIReplyUnexpected"
	// Partial is a paged list that changed while it was being read.
	Partial Class = "APIListPartial"
)

// Error is a failed call. A Dialect fills in the first group of fields, and the Transport the second.
type Error struct {
	Class   Class
	Reasons []Reason
	// Busy is set if the API did nothing because the object is busy for a moment. Even a POST is then repeated.
	Busy bool
	// Fix says what the operator can do.
	Fix string

	// API is the Dialect's Name.
	API       string
	Operation string
	// Status is 0 when no reply came.
	Status int
	// RetryAt is when a Throttled operation has room again.
	RetryAt time.Time

	cause error
	// bucket is a Throttled call's limit. Blocked is set if the call was not sent because another got a 429.
	bucket  *bucket
	blocked bool
}

// Reason is one thing that the API says is wrong. Field is empty unless it is about a field of the request.
type Reason struct{ Reason, Field string }

func (e *Error) Error() string {
	switch {
	case e.Class == TimedOut:
		return e.Operation + " timed out"
	case e.Class == Partial:
		return e.Operation + " changed while it was being read"
	case e.Class == Foreign:
		return fmt.Sprintf("%s got a %d reply that is not the %s API's", e.Operation, e.Status, e.API)
	case e.blocked:
		return e.Operation + " waits, since the API has answered 429"
	case e.Class == Throttled && e.Status == 0:
		return e.Operation + " waits for its rate limit"
	case e.cause != nil:
		return fmt.Sprintf("%s failed: %v", e.Operation, e.cause)
	}
	return fmt.Sprintf("%s answered %d: %s", e.Operation, e.Status, strings.TrimSuffix(e.answer(), "."))
}

func (e *Error) answer() string {
	var parts []string
	for _, reason := range e.Reasons {
		if reason.Field != "" {
			parts = append(parts, "["+reason.Field+"] "+reason.Reason)
		} else if reason.Reason != "" {
			parts = append(parts, reason.Reason)
		}
	}
	if len(parts) == 0 {
		return http.StatusText(e.Status)
	}
	return strings.Join(parts, "; ")
}

func (e *Error) Unwrap() error { return e.cause }

// Says reports whether the API's answer holds these words.
func (e *Error) Says(text string) bool {
	return slices.ContainsFunc(e.Reasons, func(reason Reason) bool { return strings.Contains(reason.Reason, text) })
}

// Explain words a failure for the operator. The format says what could not be done.
// An error that is already a Problem is returned as it is.
func Explain(err error, format string, args ...any) cloud.Problem {
	if problem, ok := errors.AsType[cloud.Problem](err); ok {
		return problem
	}
	what := fmt.Sprintf(format, args...)
	if failure, ok := errors.AsType[*Error](err); ok {
		return cloud.Problem{Reason: string(failure.Class), Cause: what + ": " + failure.Error(), Fix: failure.Fix}
	}
	return cloud.Problem{Reason: "CloudCallFailed", Cause: what + ": " + err.Error()}
}

// WithFix gives a failed call a better fix than that of its class. Any other error is returned as it is.
func WithFix(err error, fix string) error {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	fixed := *failure
	fixed.Fix = fix
	return &fixed
}

// Is reports whether a call failed in one of these ways.
func Is(err error, classes ...Class) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(classes, failure.Class)
}

// Refused reports whether a call certainly changed nothing: the API said no, or it was never sent.
func Refused(err error) bool {
	return Is(err, TokenInvalid, ScopeMissing, Forbidden, NotFound, Rejected, Throttled)
}

// Answered reports whether the API has finished with a request, which a time-out or a gateway's reply does not show.
func Answered(err error) bool {
	if err == nil || Refused(err) {
		return true
	}
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Status == http.StatusInternalServerError || failure.Status == http.StatusServiceUnavailable)
}

// Reasons returns the API's reasons for rejecting a request's content.
func Reasons(err error) []Reason {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Class == Rejected {
		return failure.Reasons
	}
	return nil
}

// Blames reports whether the API rejected a request for this field.
func Blames(err error, field string) bool {
	return slices.ContainsFunc(Reasons(err), func(reason Reason) bool { return reason.Field == field })
}

// Says reports whether the API rejected a request with these words.
func Says(err error, text string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Class == Rejected && failure.Says(text)
}

// Deleted takes a 404 to a delete for success, which is right only for an object that the same token has just seen.
func Deleted(err error) error {
	if Is(err, NotFound) {
		return nil
	}
	return err
}
