//go:build linux

package lab

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A load opens a long-lived connection after every 22 short requests. That makes 23 connections, a prime,
	// so that round robin does not put all the long-lived ones on one backend.
	connectionEvery = 22
	// keepAlivePeriod is the time between two requests on a long-lived connection.
	keepAlivePeriod  = 200 * time.Millisecond
	maxConnections   = 6
	maxShortRequests = 30000
)

// Load is steady traffic to one target: short requests, each on a new connection, and long-lived connections,
// which UDP lacks. Short requests leave on time, whatever became of those before.
type Load struct {
	short, long *tally
	started     atomic.Int64 // short requests
	stopped     <-chan struct{}
	// Stop ends the load, once its last requests have.
	Stop func()
}

// StartLoad starts a load that lasts to the end of the scenario, as its long-lived connections do. It may lose nothing.
func (l *Lab) StartLoad(label string, target Target) *Load {
	return l.StartLoadWithLifetime(label, target, maxShortRequests*l.requestPeriod)
}

// StartLoadWithLifetime is StartLoad with clients that replace each long-lived connection after a time.
func (l *Lab) StartLoadWithLifetime(label string, target Target, lifetime time.Duration) *Load {
	ctx, cancel := context.WithCancel(l.ctx)
	var clients sync.WaitGroup
	load := &Load{stopped: ctx.Done(), Stop: func() {
		cancel()
		clients.Wait()
	}}
	if target.UDP {
		load.short = l.newTally(label)
	} else {
		load.short, load.long = l.newTally(label+", short"), l.newTally(label+", long-lived")
	}
	var open atomic.Int32
	clients.Go(func() {
		repeat(ctx, l.requestPeriod, maxShortRequests, func() bool {
			clients.Go(func() { load.short.count(l.request(target, requestTimeout, nil)) })
			if load.started.Add(1)%connectionEvery == 1 && !target.UDP && open.Load() < maxConnections {
				open.Add(1)
				clients.Go(func() {
					defer open.Add(-1)
					l.converse(ctx, load.long, target, lifetime)
				})
			}
			return true
		})
	})
	l.loads = append(l.loads, load)
	return load
}

// MayLose makes the load a comparison, with no goal of its own.
func (load *Load) MayLose() {
	load.short.goal, load.long.goal = anyLost, anyLost
}

// MustLose lets every load lose requests, and requires it of the first, which
// proves that the scenario can do harm.
func (l *Lab) MustLose() {
	for _, load := range l.loads {
		load.MayLose()
	}
	l.loads[0].short.goal = someLost
}

// converse sends requests on one connection until its time is up, the server ends it in good order, or one is lost.
func (l *Lab) converse(ctx context.Context, t *tally, target Target, lifetime time.Duration) {
	conn, err := l.connect(target, requestTimeout)
	if err != nil {
		t.count(err)
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	repeat(ctx, keepAlivePeriod, maxShortRequests, func() bool {
		_, last, err := conn.get(requestTimeout)
		t.count(err)
		return err == nil && !last
	})
}

// repeat calls step at once, and then at each period while it returns true.
func repeat(ctx context.Context, period time.Duration, limit int, step func() bool) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for i := 0; i < limit && ctx.Err() == nil && step(); i++ {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// Flow lets enough requests pass to reach every backend many times.
func (l *Lab) Flow() { l.FlowFor(batchSize * l.requestPeriod) }

// FlowFor waits until each load has sent as many more requests as it does in this time.
// So the wait is longer on a machine that is too busy to keep up.
func (l *Lab) FlowFor(duration time.Duration) {
	goals := map[*Load]int64{}
	for _, load := range l.loads {
		select {
		case <-load.stopped:
		default:
			goals[load] = load.started.Load() + int64(duration/l.requestPeriod)
		}
	}
	for load, goal := range goals {
		for sent := load.started.Load(); sent < goal; sent = load.started.Load() {
			l.Until("the load goes on", func() bool { return load.started.Load() > sent })
		}
	}
}
