package upstream

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/component-base/metrics/legacyregistry"
)

type counter interface{ Inc() }

// serviceMetrics are the four of upstream's service controller. It moves them only on its own path for a change of
// Nodes, which waits for the slowest Service and is bypassed. So the bridge moves them.
type serviceMetrics struct {
	syncs, nodeSyncErrors         counter
	nodeSyncSeconds, hostsSeconds prometheus.Observer
}

func (m serviceMetrics) synced(s ServiceSync, outcome Outcome, took time.Duration) {
	m.syncs.Inc()
	if !s.ForBackends {
		return
	}
	m.hostsSeconds.Observe(took.Seconds())
	if outcome.Err != nil && !outcome.Quiet {
		m.nodeSyncErrors.Inc()
	}
}

// findServiceMetrics must follow the making of upstream's controller, which registers them.
func findServiceMetrics() serviceMetrics {
	// An error concerns some other metric, and the rest are returned with it.
	families, _ := legacyregistry.DefaultGatherer.Gather()
	help := map[string]string{}
	for _, family := range families {
		help[family.GetName()] = family.GetHelp()
	}
	count := func(name string) counter {
		return registered[counter](help[name], prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help[name]}))
	}
	observe := func(name string) prometheus.Observer {
		twin := prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help[name]})
		return registered[prometheus.Observer](help[name], twin)
	}
	return serviceMetrics{
		syncs:           count("service_controller_loadbalancer_sync_total"),
		nodeSyncErrors:  count("service_controller_nodesync_error_total"),
		nodeSyncSeconds: observe("service_controller_nodesync_latency_seconds"),
		hostsSeconds:    observe("service_controller_update_loadbalancer_host_latency_seconds"),
	}
}

// registered returns upstream's unexported metric, which the registry hands to whoever registers its twin.
// A metric that is disabled has no help, and its twin, which nothing exports, stands in for it.
func registered[Metric any](help string, twin prometheus.Collector) Metric {
	if help == "" {
		return twin.(Metric)
	}
	err := legacyregistry.Registerer().Register(twin)
	if already, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if metric, ok := already.ExistingCollector.(Metric); ok {
			return metric
		}
	}
	return twin.(Metric)
}
