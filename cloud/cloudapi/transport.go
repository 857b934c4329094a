package cloudapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/inflight"
)

const (
	attempts                           = 3
	firstRetryDelay, longestRetryDelay = 200 * time.Millisecond, time.Second
	// A longer wait after a 429 is left to the caller's own retry, so that the operator hears of it.
	longestThrottleWait = 5 * time.Second
)

// Config is how to reach an API.
type Config struct {
	Dialect Dialect
	Token   *Token
	// AuthScheme goes before the token in the Authorization header. Empty is "Bearer".
	AuthScheme string
	// Timeout bounds each attempt.
	Timeout     time.Duration
	Metrics     prometheus.Registerer
	MetricNames MetricNames
	// RootCAs is nil for the system's.
	RootCAs *x509.CertPool
	// Network carries the requests. Nil is HTTP.
	Network http.RoundTripper
	// Wrap, unless nil, goes around Network, and so sees each attempt and its raw reply.
	Wrap func(http.RoundTripper) http.RoundTripper
	// Leading, unless nil, must agree just before each write is sent.
	Leading func() error
	// Observe, unless nil, is told of each attempt. The failure is nil for a success.
	Observe func(ctx context.Context, exchange Exchange, failure *Error)
}

// Transport goes under a cloud's SDK, whose own retries must be off. It lets only the API's successes through,
// since an SDK may take a gateway's error for an empty list or a finished delete. Every other reply becomes an *Error.
type Transport struct {
	config  Config
	pacer   pacer
	metrics *metrics
}

// NewTransport registers the metrics. It makes no call.
func NewTransport(config Config) (*Transport, error) {
	if config.Network == nil {
		network := http.DefaultTransport.(*http.Transport).Clone()
		network.TLSClientConfig = &tls.Config{RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12}
		network.MaxIdleConnsPerHost = 32
		config.Network = network
	}
	if config.Wrap != nil {
		config.Network = config.Wrap(config.Network)
	}
	metrics, err := newMetrics(config.Dialect.Name(), config.MetricNames, config.Metrics)
	if err != nil {
		return nil, err
	}
	return &Transport{config: config, metrics: metrics}, nil
}

// RoundTrip makes a call, and repeats it a few times if that is safe and may soon help.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	payload, err := readBody(request)
	if err != nil {
		return nil, err
	}
	ctx := t.config.Token.Pin(request.Context())
	call := Exchange{Operation: t.config.Dialect.Operation(request), Request: request, Sent: payload}
	retry := backoff.Policy{First: firstRetryDelay, Longest: longestRetryDelay}
	for attempt := 1; ; attempt++ {
		response, failure, err := t.attempt(ctx, call)
		if failure == nil {
			return response, err
		}
		pause := wait.Jitter(retry.Delay(attempt), 1)
		if attempt == attempts || !mayRepeat(request.Method, failure) || !waiterOf(ctx).allowPause(pause) {
			waiterOf(ctx).failed(failure)
			return nil, failure
		}
		if err := backoff.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// attempt sends the call once. It returns a response, or the API's failure, or the error that kept it from being sent.
func (t *Transport) attempt(ctx context.Context, call Exchange) (*http.Response, *Error, error) {
	bucket, err := t.acquire(ctx, call.Operation)
	if err != nil {
		return nil, nil, err
	}
	defer bucket.release()
	// The cloud cannot refuse a former leader, and the wait may have outlasted the lease.
	if call.Request.Method != http.MethodGet && t.config.Leading != nil {
		if err := t.config.Leading(); err != nil {
			return nil, nil, err
		}
	}
	waiterOf(ctx).sent()
	sent := time.Now()
	call.Response, call.Received, err = t.send(ctx, call)
	failure := t.classify(ctx, call, err)
	if call.Response != nil {
		t.learn(bucket, call.Response.Header, sent, failure)
	}
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	t.metrics.called(call.Operation, failure, time.Since(sent))
	if t.config.Observe != nil {
		t.config.Observe(ctx, call, failure)
	}
	if failure != nil {
		return nil, failure, nil
	}
	call.Response.Body = io.NopCloser(bytes.NewReader(call.Received))
	return call.Response, nil, nil
}

// acquire waits for the operation's turn under its rate limit.
func (t *Transport) acquire(ctx context.Context, operation string) (*bucket, error) {
	bucket := t.pacer.bucket(t.config.Dialect.Bucket(operation))
	waited, err := bucket.acquire(ctx, func() Error {
		return Error{Class: Throttled, API: t.config.Dialect.Name(), Operation: operation, Fix: t.config.Dialect.Fix(Throttled)}
	})
	t.metrics.waited(operation, waited, err)
	return bucket, err
}

func (t *Transport) send(ctx context.Context, call Exchange) (*http.Response, []byte, error) {
	if call.Request.Method != http.MethodGet {
		var release func()
		ctx, release = inflight.Finish(ctx)
		defer release()
	}
	ctx, cancel := context.WithTimeout(ctx, t.config.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, call.Request.Method, call.Request.URL.String(), bytes.NewReader(call.Sent))
	if err != nil {
		return nil, nil, err
	}
	request.Header = call.Request.Header.Clone()
	request.Header.Set("Authorization", cmp.Or(t.config.AuthScheme, "Bearer")+" "+t.config.Token.For(ctx))
	response, err := t.config.Network.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response, body, err
}

// classify returns nil for a success. The error is the network's.
func (t *Transport) classify(ctx context.Context, call Exchange, err error) *Error {
	var failure *Error
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		failure = &Error{Class: TimedOut}
	case err != nil:
		failure = &Error{Class: Unavailable, cause: withoutAddresses(err)}
	default:
		if failure = t.config.Dialect.Classify(call); failure == nil {
			return nil
		}
		failure.Status = call.Response.StatusCode
	}
	failure.API, failure.Operation = t.config.Dialect.Name(), call.Operation
	failure.Fix = cmp.Or(failure.Fix, t.config.Dialect.Fix(failure.Class))
	for i := range failure.Reasons {
		failure.Reasons[i].Reason = t.config.Token.Redact(ctx, failure.Reasons[i].Reason)
	}
	return failure
}

// learn tells the bucket what a reply said, and tells a throttled call how long it must wait.
func (t *Transport) learn(bucket *bucket, header http.Header, sent time.Time, failure *Error) {
	report := quotaReport{Quota: t.config.Dialect.Quota(header), sent: sent, received: time.Now()}
	var err error
	if report.apiTime, err = http.ParseTime(header.Get("Date")); err != nil {
		report.apiTime = report.received
	}
	bucket.learn(report)
	if failure != nil && failure.Class == Throttled {
		failure.RetryAt, failure.bucket = bucket.block(report), bucket
	}
}

// mayRepeat reports whether to try again at once. A POST is repeated only when it certainly had no effect.
func mayRepeat(method string, failure *Error) bool {
	switch {
	case failure.Class == Throttled:
		return time.Until(failure.RetryAt) <= longestThrottleWait
	case failure.Busy:
		return true
	case method == http.MethodPost:
		return false
	}
	return failure.Status == http.StatusRequestTimeout || failure.Status == http.StatusServiceUnavailable
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer func() { _ = request.Body.Close() }()
	return io.ReadAll(request.Body)
}

// withoutAddresses leaves out the local port, which would make every failure a new message.
func withoutAddresses(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	return err
}
