package api

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	requests, compatible, waits *prometheus.CounterVec
	latency                     *prometheus.HistogramVec
	tokenValid                  *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) (*metrics, error) {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		requests: counter("mooring_linode_api_requests_total", "Calls to the Linode API.", "operation", "result"),
		compatible: counter("ccm_linode_client_requests_total",
			"Calls to the Linode API, under the name and labels that Linode's controller uses.", "method", "result"),
		waits: counter("mooring_linode_api_throttled_seconds_total", "Time that calls waited for a rate limit.", "operation"),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mooring_linode_api_request_duration_seconds", Help: "How long the Linode API took to answer.",
			Buckets: prometheus.ExponentialBuckets(0.05, 2, 10),
		}, []string{"operation"}),
		tokenValid: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "mooring_linode_token_valid", Help: "1 if the API accepted the token on the last call, 0 if it refused it.",
		}, nil),
	}
	return m, errors.Join(registry.Register(m.requests), registry.Register(m.compatible), registry.Register(m.waits),
		registry.Register(m.latency), registry.Register(m.tokenValid))
}

func (m *metrics) waited(operation string, duration time.Duration) {
	m.waits.WithLabelValues(operation).Add(duration.Seconds())
}

func (m *metrics) called(operation string, failure *Error, duration time.Duration) {
	result, outcome := "ok", "ok"
	if failure != nil {
		result, outcome = string(failure.Class), "error"
	}
	m.requests.WithLabelValues(operation, result).Inc()
	m.compatible.WithLabelValues(methodName(operation), outcome).Inc()
	m.latency.WithLabelValues(operation).Observe(duration.Seconds())
	if failure == nil {
		m.tokenValid.WithLabelValues().Set(1)
	} else if failure.Class == TokenInvalid {
		m.tokenValid.WithLabelValues().Set(0)
	}
}

// methodName gives an operation the name of its linodego method, which existing dashboards select by.
func methodName(operation string) string {
	method, path, _ := strings.Cut(operation, " ")
	collection, single := strings.CutSuffix(path, "/{id}")
	noun, known := map[string]string{
		"/linode/instances":                              "Instance",
		"/linode/instances/{id}/interfaces":              "Interface",
		"/linode/instances/{id}/configs/{id}/interfaces": "InstanceConfigInterface",
		"/nodebalancers":                                 "NodeBalancer",
		"/nodebalancers/{id}/configs":                    "NodeBalancerConfig",
		"/nodebalancers/{id}/configs/{id}/nodes":         "NodeBalancerNode",
		"/nodebalancers/{id}/firewalls":                  "NodeBalancerFirewall",
		"/networking/firewalls":                          "Firewall",
		"/networking/firewalls/{id}/rules":               "FirewallRules",
		"/networking/firewalls/{id}/devices":             "FirewallDevice",
		"/networking/reserved/ips":                       "ReservedIPAddress",
		"/account/events":                                "Event",
		"/vpcs":                                          "VPC",
		"/vpcs/{id}/subnets":                             "VPCSubnet",
		"/vpcs/{id}/ips":                                 "VPCIPAddress",
		"/vpcs/{id}/ipv6s":                               "VPCIPv6Address",
	}[collection]
	switch {
	case path == "/profile":
		return "GetProfile"
	case strings.HasSuffix(path, "/rebuild"):
		return "RebuildNodeBalancerConfig"
	case !known:
		return operation
	case method == "GET" && !single && strings.HasSuffix(noun, "Address"):
		return "List" + noun + "es"
	case method == "GET" && !single:
		return "List" + noun + "s"
	}
	return map[string]string{"GET": "Get", "POST": "Create", "PUT": "Update", "DELETE": "Delete"}[method] + noun
}
