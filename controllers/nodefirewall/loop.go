package nodefirewall

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

const (
	// debounce lets Nodes and Services that come together share one write of the rules.
	debounce = 300 * time.Millisecond
	// longestRetry is short, since until a retry succeeds a new Node is cut off, or a nodePort open.
	longestRetry = 20 * time.Second
)

// task is a sync that runs after a change, after a failure, and once in each period.
type task struct {
	sync   func(context.Context) (succeeded bool)
	period time.Duration

	changed  atomic.Bool
	failures int
	due      time.Time
}

// runIfDue reports whether it ran. A change starts the back-off anew, so that old failures do not delay new work.
func (t *task) runIfDue(ctx context.Context) bool {
	if t.changed.Swap(false) {
		t.failures = 0
	} else if time.Now().Before(t.due) {
		return false
	}
	delay := t.period
	if t.sync(ctx) {
		t.failures = 0
	} else {
		t.failures++
		delay = min(delay, backoff.Policy{First: time.Second, Longest: longestRetry}.Delay(t.failures))
	}
	t.due = time.Now().Add(delay)
	return true
}

// loop holds the two tasks, and wakes when either has a change to deal with.
type loop struct {
	firewall, guard task
	wake            chan struct{}
}

func (l *loop) signal(t *task) {
	t.changed.Store(true)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (c *controller) run(ctx context.Context) error {
	l := &loop{wake: make(chan struct{}, 1)}
	l.firewall.sync, l.firewall.period = c.warnIfAbandoned, time.Hour/2
	if c.options.full {
		l.firewall.sync, l.firewall.period = c.sync, c.options.resyncPeriod
	}
	l.guard.sync, l.guard.period = func(context.Context) bool { return true }, guardPeriod
	if c.guard != nil {
		l.guard.sync = c.guard.sync
	}
	if err := c.watch(l); err != nil {
		return err
	}
	for ticks := time.Tick(c.env.Upstream.NodeLifecycleController.NodeMonitorPeriod.Duration); ctx.Err() == nil; {
		// The full firewall may have taken the guard's place on a Node, or given it back.
		if l.firewall.runIfDue(ctx) && c.options.full {
			l.guard.due = time.Time{}
		}
		l.guard.runIfDue(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(l.firewall.due), time.Until(l.guard.due))):
		case <-ticks:
			if c.observeTrial(ctx) {
				l.firewall.changed.Store(true)
			}
		case <-l.wake:
			_ = backoff.Sleep(ctx, debounce) // The loop ends with the context.
			select {
			case <-l.wake:
			default:
			}
		}
	}
	return nil
}

func (c *controller) watch(l *loop) error {
	_, err := c.nodes.Informer().AddEventHandler(onChange(func(old, node *v1.Node) {
		if old == nil || node == nil || nodeMatters(old, node) {
			l.signal(&l.firewall)
			l.signal(&l.guard)
		}
	}))
	if err != nil {
		return err
	}
	for _, informer := range c.services.informers {
		if _, err := informer.Informer().AddEventHandler(onChange(func(old, service *v1.Service) {
			if c.options.full && balancerChanged(old, service) {
				l.signal(&l.firewall)
			}
			if c.guard != nil && c.guard.matters(old, service) {
				l.signal(&l.guard)
			}
		})); err != nil {
			return err
		}
	}
	return nil
}

// onChange calls handle with nil before an object exists and after it is gone. The first sync covers the first list.
func onChange[T any](handle func(old, current *T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) {
			if !initial {
				handle(nil, object.(*T))
			}
		},
		UpdateFunc: func(old, object any) { handle(old.(*T), object.(*T)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			handle(object.(*T), nil)
		},
	}
}

// nodeMatters reports whether a change to a Node bears on the rules or the rollout.
func nodeMatters(old, node *v1.Node) bool {
	stage, _ := stageOf(node)
	return old.UID != node.UID || old.Spec.ProviderID != node.Spec.ProviderID || readiness.Ready(old) != readiness.Ready(node) ||
		!slices.Equal(old.Spec.PodCIDRs, node.Spec.PodCIDRs) || !slices.Equal(address.OfNode(old), address.OfNode(node)) ||
		stage == "" && old.Annotations[annotation] != ""
}

// balancerChanged reports whether a load balancer may now connect from another source, or to another port.
func balancerChanged(old, service *v1.Service) bool {
	if !isBalanced(old) || !isBalanced(service) {
		return isBalanced(old) != isBalanced(service)
	}
	return recordOf(old) != recordOf(service) || !maps.Equal(old.Annotations, service.Annotations) ||
		!slices.Equal(cloud.NodePorts(old), cloud.NodePorts(service))
}
