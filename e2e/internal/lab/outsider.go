//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

const (
	// sweepPeriod is the time between two probes of one target.
	sweepPeriod = 100 * time.Millisecond
	// probesPerTarget is enough for round robin to try every backend twice.
	probesPerTarget = 8
)

// Watch is an outsider who keeps trying to reach a Service.
type Watch struct {
	sweeps  atomic.Int64
	stopped <-chan struct{}
	// Stop ends the watch, once its last probes have. Call it before a change that rightly lets the outsider in.
	Stop func()
}

// From returns the targets with clients in another range.
func From(clients netip.Prefix, targets ...Target) []Target {
	targets = slices.Clone(targets)
	for i := range targets {
		targets[i].From = clients
	}
	return targets
}

// Reach waits until the Service answers at every target, and then sends requests of which none may be lost.
// Before a guard is in place, it shows that the outsider's probes can get through.
func (l *Lab) Reach(label string, service *Service, targets ...Target) {
	for _, target := range targets {
		l.WaitAnswer(target, service.answered)
	}
	t := l.newTally(label)
	probeAll(targets, func(target Target) { t.count(l.request(target, requestTimeout, []Check{service.answered})) })
}

// KeepOut probes the targets from now to the end of the scenario. The Service must answer none, though another may.
func (l *Lab) KeepOut(label string, service *Service, targets ...Target) *Watch {
	l.Must(l.Provider.catchUp())
	t := l.newTally(label)
	t.goal, t.unwanted = allLost, true
	ctx, cancel := context.WithCancel(l.ctx)
	var probes sync.WaitGroup
	watch := &Watch{stopped: ctx.Done(), Stop: func() {
		cancel()
		probes.Wait()
	}}
	sweep := func() bool {
		for _, target := range targets {
			probes.Go(func() { t.count(l.probe(service, target)) })
		}
		watch.sweeps.Add(1)
		return true
	}
	sweep()
	probes.Go(func() { repeat(ctx, sweepPeriod, maxShortRequests, sweep) })

	l.Note("from now on: %s", label)
	l.watchesMu.Lock()
	defer l.watchesMu.Unlock()
	l.watches = append(l.watches, watch)
	return watch
}

// ShutOut waits until the Service no longer answers at any target, and then keeps the outsider out.
func (l *Lab) ShutOut(label string, service *Service, targets ...Target) *Watch {
	l.Eventually(func() error {
		var open atomic.Pointer[Target]
		probeAll(targets, func(target Target) {
			if l.probe(service, target) == nil {
				open.Store(&target)
			}
		})
		if target := open.Load(); target != nil {
			return fmt.Errorf("%s: Service %s still answers at %s", label, service.Name, target.Address)
		}
		return nil
	})
	return l.KeepOut(label, service, targets...)
}

// exposeWrite holds the cloud as a write left it until the outsiders have tried that state, however short it would be.
func (l *Lab) exposeWrite(write simulator.Request) {
	if len(l.allWatches()) == 0 {
		return
	}
	l.Note("the API applies %s %s", write.Method, write.Path)
	l.mustInBackground(l.Provider.catchUp())
	// The start of the second sweep gives the first a period to arrive in.
	l.WatchFor(2 * sweepPeriod)
}

// probe returns nil if the Service answers.
func (l *Lab) probe(service *Service, target Target) error {
	answer, err := l.exchange(target, blockedTimeout)
	if err == nil && !service.answered(answer) {
		return errors.New("another Service answered")
	}
	return err
}

func probeAll(targets []Target, probe func(Target)) {
	var probes sync.WaitGroup
	for _, target := range targets {
		for range probesPerTarget {
			probes.Go(func() { probe(target) })
		}
	}
	probes.Wait()
}

func (l *Lab) allWatches() []*Watch {
	l.watchesMu.Lock()
	defer l.watchesMu.Unlock()
	return slices.Clone(l.watches)
}

// WatchFor waits until each outsider has tried its targets as often as it does in this time. Any goroutine may call it.
func (l *Lab) WatchFor(duration time.Duration) {
	goals := map[*Watch]int64{}
	for _, watch := range l.allWatches() {
		goals[watch] = watch.sweeps.Load() + int64(duration/sweepPeriod)
	}
	for watch, goal := range goals {
		watch.waitSweep(goal)
	}
}

func (w *Watch) waitSweep(goal int64) {
	for w.sweeps.Load() < goal {
		select {
		case <-w.stopped:
			return
		case <-time.After(sweepPeriod / 5):
		}
	}
}
