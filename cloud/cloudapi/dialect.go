// Package cloudapi is what every provider needs to call its cloud's HTTP API well. Read it in this order:
//
//	dialect.go    what the provider says about its API
//	transport.go  one call: wait for its turn, send it, classify the reply, perhaps try again
//	errors.go     the classes of failure, and their words for the operator
//	pacer.go      whose turn it is under a rate limit, which allowance.go counts
//	patience.go   giving up a long wait, so that it holds no worker
//	shared.go     one read that serves many callers, which follow its progress.go
//	token.go      the token, which may change
//	proof.go      when a 404 means that something is gone
//	debug.go      logging calls without their secrets
package cloudapi

import (
	"net/http"
	"time"
)

// Dialect is what differs between clouds' APIs.
type Dialect interface {
	// Name is the cloud's name in prose, such as "Linode".
	Name() string
	// Operation names a request in messages and metrics: its method and its path, with the IDs left out.
	Operation(request *http.Request) string
	// Bucket names the rate limit that an operation counts against.
	Bucket(operation string) string
	// Quota reads what a reply's headers say of that limit.
	Quota(header http.Header) Quota
	// Classify returns nil for the API's own success. A gateway's 200 is not one.
	Classify(exchange Exchange) *Error
	// Fix says what the operator can do about a failure for which Classify gave no Fix.
	Fix(class Class) string
}

// Quota is the state of a rate limit.
type Quota struct {
	// Limit calls are allowed in each Period. It is 0 if the reply states no limit. Period is always set.
	Limit  int
	Period time.Duration
	// Remaining is how many more calls are allowed now.
	Remaining int
	// Gradual is set if calls come back one by one, evenly over the Period.
	// Otherwise they all come back at Reset, which is a time on the API's clock.
	Gradual bool
	Reset   time.Time
	// RetryAfter is how long to wait if the call was throttled, or 0 if the reply does not say.
	RetryAfter time.Duration
}

// Exchange is one request and its reply. The request does not hold the token.
type Exchange struct {
	Operation string
	Request   *http.Request
	// Response is nil if no reply came, which Classify is never asked about.
	Response *http.Response
	// Sent and Received are the two bodies.
	Sent, Received []byte
}

// BadReply is the error for a fault that shows only once a success has been decoded.
func BadReply(dialect Dialect, class Class, operation string) error {
	return &Error{Class: class, API: dialect.Name(), Operation: operation, Status: http.StatusOK, Fix: dialect.Fix(class)}
}
