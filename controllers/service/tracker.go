package service

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/cloud"
)

// phase is where a Service stands in this process. Only a settled one is rechecked; the others have a sync coming.
type phase int

const (
	unverified phase = iota
	queued
	syncing
	settled
)

type state struct {
	key   cache.ObjectName
	phase phase
	batch time.Time
	// synced is closed and replaced whenever a sync ends.
	synced chan struct{}
	// readDue is when the drift check should next read its load balancer.
	readDue time.Time
	// written is our last write, kept until the informer has caught up with it.
	written *v1.Service

	problems          []cloud.Problem
	skippedNodes      int
	certificateExpiry map[string]time.Time
}

// tracker holds the state of each Service, and exports it as metrics.
type tracker struct {
	mu     sync.Mutex
	states map[types.UID]*state

	outOfSync, skipped, expiry *prometheus.Desc
}

func newTracker() *tracker {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{"namespace", "service"}, labels...), nil)
	}
	return &tracker{
		states:    map[types.UID]*state{},
		outOfSync: describe("mooring_service_out_of_sync", "1 for each Service whose load balancer does not match it.", "reason"),
		skipped:   describe("mooring_service_skipped_backends", "Nodes that are left out of a Service's load balancer as unusable."),
		expiry: describe("mooring_tls_certificate_expiry_timestamp_seconds",
			"When the certificate in a Service's TLS Secret expires, in Unix time.", "secret"),
	}
}

func (t *tracker) update(service *v1.Service, edit func(*state)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.states[service.UID] == nil {
		t.states[service.UID] = &state{key: cache.MetaObjectToName(service), readDue: time.Now(), synced: make(chan struct{})}
	}
	edit(t.states[service.UID])
}

func (t *tracker) forget(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.states, uid)
}

// forgetDeleted drops the states that a sync left behind by ending after its Service's deletion.
func (t *tracker) forgetDeleted(exists func(cache.ObjectName, types.UID) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.states, func(uid types.UID, s *state) bool { return !exists(s.key, uid) })
}

func (t *tracker) stateOf(service *v1.Service) (current state) {
	t.update(service, func(s *state) { current = *s })
	return current
}

// finish ends a sync. After an error the Service stays queued, for its retry.
func (t *tracker) finish(service *v1.Service, err error) {
	t.update(service, func(s *state) {
		close(s.synced)
		s.synced = make(chan struct{})
		if err != nil {
			s.phase = queued
		} else if s.phase == syncing {
			s.phase = settled
		}
	})
}

// settle marks a Service as verified, and reports whether no sync has overtaken the check.
func (t *tracker) settle(service *v1.Service) (isSettled bool) {
	t.update(service, func(s *state) {
		if s.phase == unverified {
			s.phase = settled
		}
		isSettled = s.phase == settled
	})
	return isSettled
}

// newest returns our own last write if the cached Service is older, so that no sync works from a stale record.
func (t *tracker) newest(cached *v1.Service) *v1.Service {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.states[cached.UID]
	if s == nil || s.written == nil {
		return cached
	}
	if order, err := resourceversion.CompareResourceVersion(s.written.ResourceVersion, cached.ResourceVersion); err == nil && order > 0 {
		return s.written
	}
	s.written = nil
	return cached
}

func (t *tracker) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- t.outOfSync
	descriptions <- t.skipped
	descriptions <- t.expiry
}

func (t *tracker) Collect(metrics chan<- prometheus.Metric) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A Service and its replacement can both be here for a moment, and a repeated series fails the scrape.
	seen := map[cache.ObjectName]bool{}
	for _, s := range t.states {
		if seen[s.key] {
			continue
		}
		seen[s.key] = true
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{s.key.Namespace, s.key.Name}, labels...)...)
		}
		if len(s.problems) > 0 {
			gauge(t.outOfSync, 1, s.problems[0].Reason)
		}
		gauge(t.skipped, float64(s.skippedNodes))
		for secret, at := range s.certificateExpiry {
			gauge(t.expiry, float64(at.Unix()), secret)
		}
	}
}
