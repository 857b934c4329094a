package service

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/cloud"
)

// collector exports the state of each Service.
type collector struct {
	c                                      *controller
	outOfSync, skipped, expiry, queueDepth *prometheus.Desc
	backends, unhealthy, draining          *prometheus.Desc
}

func newCollector(c *controller) collector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{"namespace", "service"}, labels...), nil)
	}
	return collector{
		c: c,
		outOfSync: describe("mooring_service_out_of_sync",
			"1 for each Service whose load balancer does not match it.", "reason"),
		skipped: describe("mooring_service_skipped_backends",
			"Nodes that are left out of a Service's load balancer as unusable."),
		expiry: describe("mooring_tls_certificate_expiry_timestamp_seconds",
			"When the certificate in a Service's TLS Secret expires, in Unix time.", "secret"),
		backends: describe("mooring_service_backends",
			"Backends of a port that passed or failed their health check when it was last read.", "port", "status"),
		unhealthy: describe("mooring_service_unhealthy",
			"1 if every backend of one of a Service's ports is down, and otherwise 0."),
		draining: describe("mooring_service_draining_backends",
			"Nodes that a Service has on standby, or that are leaving it.", "state"),
		queueDepth: prometheus.NewDesc("mooring_service_queue_depth",
			"Services that wait for a worker, a rate limit or a slow call.", []string{"lane"}, nil),
	}
}

func (m collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		m.outOfSync, m.skipped, m.expiry, m.queueDepth, m.backends, m.unhealthy, m.draining,
	} {
		descriptions <- description
	}
}

func (m collector) Collect(metrics chan<- prometheus.Metric) {
	states := m.c.services.list()
	m.collectQueues(metrics, states)
	// A Service and its replacement can both be here for a moment, and a repeated series fails the scrape.
	seen := sets.New[cache.ObjectName]()
	for _, s := range states {
		if name := cache.MetaObjectToName(s.service); !seen.Has(name) && s.goneAt.IsZero() && m.c.role(s) != skip {
			seen.Insert(name)
			m.collectService(metrics, s)
		}
	}
}

func (m collector) collectQueues(metrics chan<- prometheus.Metric, states []state) {
	deferred := map[cloud.Priority]int{}
	for _, s := range states {
		if s.retry.deferred() && time.Now().Before(s.retry.at) {
			deferred[s.retry.priority]++
		}
	}
	queues := m.c.queues
	delayed := func(priority cloud.Priority) int { return queues.syncs.Delayed(int(priority)) + deferred[priority] }
	for name, depth := range map[string]int{
		"user": delayed(cloud.PriorityUser), "backends": delayed(cloud.PriorityBackends), "retry": delayed(cloud.PriorityRetry),
		"recheck": delayed(cloud.PriorityCheck), "health": queues.health.Delayed(0), "read": queues.reads.Delayed(0),
	} {
		metrics <- prometheus.MustNewConstMetric(m.queueDepth, prometheus.GaugeValue, float64(depth), name)
	}
}

func (m collector) collectService(metrics chan<- prometheus.Metric, s state) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		labels = append([]string{s.service.Namespace, s.service.Name}, labels...)
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	if len(s.result.Problems) > 0 {
		gauge(m.outOfSync, 1, s.result.Problems[0].Reason)
	}
	gauge(m.skipped, float64(s.result.SkippedNodes))
	for secret, at := range s.result.CertificateExpiry {
		gauge(m.expiry, float64(at.Unix()), secret)
	}
	unhealthy := 0.0
	for _, port := range s.health.ports {
		gauge(m.backends, float64(port.Up), port.Port, "up")
		gauge(m.backends, float64(port.Down), port.Port, "down")
		if port.AllDown() {
			unhealthy = 1
		}
	}
	if len(s.health.ports) > 0 {
		gauge(m.unhealthy, unhealthy)
	}
	draining := map[cloud.BackendState]float64{cloud.Standby: 0, cloud.Leaving: 0}
	for _, state := range s.drain.States {
		draining[state]++
	}
	for state, count := range draining {
		gauge(m.draining, count, state.String())
	}
}
