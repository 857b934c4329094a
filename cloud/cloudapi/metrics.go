package cloudapi

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// MetricNames are written out by the provider, so that whoever searches for one finds it.
type MetricNames struct {
	// Requests counts calls by operation and result, and Duration is a histogram of their times.
	Requests, Duration string
	// ThrottledSeconds counts the time spent behind rate limits.
	ThrottledSeconds string
	// TokenValid is 1 or 0.
	TokenValid string
}

type metrics struct {
	requests, waits *prometheus.CounterVec
	latency         *prometheus.HistogramVec
	// tokenValid is a vector with no labels, so that it is absent until a call shows its value.
	tokenValid *prometheus.GaugeVec
}

func newMetrics(api string, names MetricNames, registry prometheus.Registerer) (*metrics, error) {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: names.Requests, Help: "Calls to the " + api + " API.",
		}, []string{"operation", "result"}),
		waits: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: names.ThrottledSeconds, Help: "Time that calls waited, or were put off, for a rate limit.",
		}, []string{"operation"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: names.Duration, Help: "How long the " + api + " API took to answer.",
			Buckets: prometheus.ExponentialBuckets(0.05, 2, 10),
		}, []string{"operation"}),
		tokenValid: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: names.TokenValid, Help: "1 if the API accepted the token on the last call, 0 if it refused it.",
		}, nil),
	}
	return m, errors.Join(
		registry.Register(m.requests), registry.Register(m.waits), registry.Register(m.latency), registry.Register(m.tokenValid))
}

// waited counts a wait and, for a call that gave up, what was left of it.
func (m *metrics) waited(operation string, duration time.Duration, err error) {
	if failure, gaveUp := errors.AsType[*Error](err); gaveUp {
		duration += max(time.Until(failure.RetryAt), 0)
	}
	m.waits.WithLabelValues(operation).Add(duration.Seconds())
}

func (m *metrics) called(operation string, failure *Error, duration time.Duration) {
	result := "ok"
	if failure != nil {
		result = string(failure.Class)
	}
	m.requests.WithLabelValues(operation, result).Inc()
	m.latency.WithLabelValues(operation).Observe(duration.Seconds())
	if failure == nil {
		m.tokenValid.WithLabelValues().Set(1)
	} else if failure.Class == TokenInvalid {
		m.tokenValid.WithLabelValues().Set(0)
	}
}
