package service

import (
	"context"
	"net/netip"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
)

type controller struct {
	env     controllers.Environment
	options options
	// started is when this process began to lead.
	started       time.Time
	serviceRanges []netip.Prefix

	// informers has one entry for each watched namespace, or one for the whole cluster.
	informers []cache.SharedIndexInformer
	// podWatchers lacks each namespace whose EndpointSlices may not be watched.
	podWatchers map[string]*podWatcher
	nodes       *nodeTracker
	services    *serviceTracker
	secrets     *secretCache

	queues queues
	// unchecked and unverified hold the Services that had an address at the start, until each has had its first dry
	// run, and until its load balancer has been read afresh. unreached holds those that a change of Nodes has yet to reach.
	unchecked, unverified, unreached countdown

	// inheritedUses is what the Nodes' conditions said at the start, and drainChanges wakes the loop that writes them.
	inheritedUses map[string]nodeUse
	drainChanges  chan struct{}

	upstream                               *upstream.ServiceBridge
	warnings, healthWarnings, holdWarnings *notice.Board
}

func newController(env controllers.Environment, o options) *controller {
	c := &controller{
		env:            env,
		options:        o,
		podWatchers:    map[string]*podWatcher{},
		nodes:          newNodeTracker(env.Informers(metav1.NamespaceAll).Core().V1().Nodes().Informer(), o.drainPeriod),
		services:       newServiceTracker(),
		secrets:        newSecretCache(env.Client, o.recheckPeriod),
		queues:         newQueues(int(env.Upstream.ServiceController.ConcurrentServiceSyncs)),
		warnings:       notice.NewBoard(env.Recorder),
		healthWarnings: notice.NewBoard(env.Recorder),
		holdWarnings:   notice.NewBoard(env.Recorder),
		drainChanges:   make(chan struct{}, 1),
	}
	namespaces := env.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		c.informers = append(c.informers, env.Informers(namespace).Core().V1().Services().Informer())
		if !o.disableEndpointSlices && !env.Denied("endpointslices", namespace) {
			c.podWatchers[namespace] = newPodWatcher(env.Informers(namespace), namespace)
		}
	}
	return c
}

// run serves the Services for as long as this process leads.
func (c *controller) run(ctx context.Context) (err error) {
	anyNodes := func() bool { return len(c.nodes.current().candidates) > 0 }
	if c.upstream, err = upstream.NewServiceBridge(c.env, anyNodes); err != nil {
		return err
	}
	c.unreached.emptied = c.upstream.NodesSynced
	if err := c.watch(ctx); err != nil {
		return err
	}
	c.inheritDrains()
	var loops sync.WaitGroup
	loops.Go(func() { c.nodes.backendChanges.run(ctx, c.nodesChanged) })
	loops.Go(func() { c.nodes.metadataChanges.run(ctx, c.nodeMetadataChanged) })
	loops.Go(func() { c.queues.syncs.Run(ctx, c.work) })
	loops.Go(func() { c.upstream.Run(ctx, c.queues.mostSyncs) })
	loops.Go(func() { c.verifyAll(ctx) })
	loops.Go(func() { c.queues.reads.Run(ctx, c.read) })
	loops.Go(func() { c.queues.health.Run(ctx, c.readHealth) })
	loops.Go(func() { c.secrets.run(ctx) })
	loops.Go(func() { c.watchLeftovers(ctx) })
	loops.Go(func() { c.publishDrains(ctx) })
	loops.Go(func() { c.holdEvictions(ctx) })
	loops.Wait()
	return nil
}

// watch learns the cluster as it is, and follows it from then on.
func (c *controller) watch(ctx context.Context) (err error) {
	c.started = time.Now()
	if c.serviceRanges, err = ranges.Services(ctx, c.env); err != nil {
		klog.FromContext(ctx).Error(err, "The Service range is unknown, so only ClusterIPs are checked for overlap")
	}
	if err := follow(ctx, c.nodes.informer, c.nodeChanged); err != nil {
		return err
	}
	for _, informer := range c.informers {
		if err := follow(ctx, informer, c.serviceChanged); err != nil {
			return err
		}
	}
	for _, watcher := range c.podWatchers {
		if err := follow(ctx, watcher.informer, c.sliceChanged); err != nil {
			return err
		}
	}
	return nil
}

// follow returns once changed has seen every object in the cache.
// Old is nil for a new object, and current is nil for a deleted one.
func follow[T any](ctx context.Context, informer cache.SharedIndexInformer, changed func(old, current *T, atStart bool)) error {
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, atStart bool) { changed(nil, object.(*T), atStart) },
		UpdateFunc: func(old, current any) { changed(old.(*T), current.(*T), false) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(*T); ok {
				changed(last, nil, false)
			}
		},
	})
	if err == nil && !cache.WaitFor(ctx, "", registration.HasSyncedChecker()) {
		return ctx.Err()
	}
	return err
}
