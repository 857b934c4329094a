package service

import (
	"context"
	"net/netip"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/controllers/internal/scheduler"
)

// The lanes, from the most urgent. The first three sync, and the rest are checks, which write nothing to the cloud.
const (
	userLane = iota
	backendsLane
	retryLane
	// recheckLane plans from what the provider remembers. The others read afresh, and so may wait long for a rate limit.
	recheckLane
	healthLane
	readLane
)

const checkWorkers = 8

func lanes(workers int) []scheduler.Lane {
	return []scheduler.Lane{
		userLane:     {Workers: workers},
		backendsLane: {Workers: workers - workers/4},
		retryLane:    {Workers: max(workers/4, 1)},
		recheckLane:  {Workers: checkWorkers, Background: true},
		healthLane:   {Workers: checkWorkers, Background: true},
		readLane:     {Workers: checkWorkers, Background: true},
	}
}

func priority(lane int) cloud.Priority { return min(cloud.Priority(lane), cloud.PriorityCheck) }

type controller struct {
	env           controllers.Environment
	options       options
	serviceRanges []netip.Prefix
	// informers has one entry for each watched namespace, or one for the whole cluster.
	informers []cache.SharedIndexInformer
	// podWatchers lacks each namespace whose EndpointSlices may not be watched.
	podWatchers        map[string]*podWatcher
	nodes              *nodeTracker
	services           *serviceTracker
	scheduler          *scheduler.Scheduler[types.UID]
	upstream           *bridge
	board, healthBoard *notice.Board
	// started is when this process began to lead.
	started time.Time
}

func newController(env controllers.Environment, o options) *controller {
	c := &controller{
		env: env, options: o,
		nodes:     newNodeTracker(env.Informers(metav1.NamespaceAll).Core().V1().Nodes().Informer(), o.drainPeriod),
		services:  newServiceTracker(),
		scheduler: scheduler.New[types.UID](lanes(int(env.Upstream.ServiceController.ConcurrentServiceSyncs))...),
		board:     notice.NewBoard(env.Recorder), healthBoard: notice.NewBoard(env.Recorder),
		podWatchers: map[string]*podWatcher{},
	}
	c.upstream = &bridge{anyNodes: func() bool { return len(c.nodes.current().candidates) > 0 }}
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

// watch learns the cluster as it is, and follows it from then on.
func (c *controller) watch(ctx context.Context) (err error) {
	c.started = time.Now()
	if c.serviceRanges, err = ranges.Services(ctx, c.env); err != nil {
		klog.ErrorS(err, "The Service range is unknown, so only ClusterIPs are checked for overlap")
	}
	if err := follow(ctx, c.nodes.informer, c.nodes.changed); err != nil {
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

// follow returns once changed has seen every object in the cache. Old is nil for a new object, and current for a deleted one.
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

func (c *controller) run(ctx context.Context) error {
	runUpstream, err := c.upstream.start(ctx, c.env)
	if err != nil {
		return err
	}
	if err := c.watch(ctx); err != nil {
		return err
	}
	c.services.verified("")
	var loops sync.WaitGroup
	loops.Go(runUpstream)
	loops.Go(func() { c.nodes.debounce(ctx, c.nodesChanged) })
	loops.Go(func() { c.watchLeftovers(ctx) })
	c.scheduler.Run(ctx, c.work)
	loops.Wait()
	return nil
}

// work is one turn of one Service. It ends by asking for the Service's next turns.
func (c *controller) work(ctx context.Context, uid types.UID, lane int) {
	s, tracked := c.services.get(uid)
	if !tracked {
		return
	}
	switch role := c.role(s); {
	case role == ignore:
		return
	case role == skip:
		c.services.update(uid, func(s *state) { *s = state{service: s.service} })
		c.services.verified(uid)
		c.board.Post(s.service, c.ownedProblem(s.service))
	case lane == readLane:
		c.read(ctx, s)
	case lane == healthLane:
		c.checkHealth(ctx, s)
	case lane == recheckLane:
		c.recheck(ctx, s)
	case lane == backendsLane && role == serve && !s.outOfDate && s.retryAt.IsZero() && c.compare(ctx, s, c.request(s, lane)).inSync:
	default:
		c.sync(ctx, s, lane)
	}
	c.scheduleNext(uid)
}

func (c *controller) scheduleNext(uid types.UID) {
	s, tracked := c.services.get(uid)
	if !tracked {
		return
	}
	if !s.health.due.IsZero() {
		c.scheduler.Add(uid, healthLane, s.health.due)
	}
	if !s.drain.Next.IsZero() && s.failures == 0 {
		c.scheduler.Add(uid, backendsLane, s.drain.Next)
	}
	switch {
	case !s.retryAt.IsZero():
		c.scheduler.Add(uid, retryLane, s.retryAt)
	case s.outOfDate:
		c.scheduler.Add(uid, backendsLane, time.Now())
	default:
		c.scheduler.Add(uid, recheckLane, c.lastRecheck().Add(c.options.recheckPeriod))
		if !s.readDue.IsZero() {
			c.scheduler.Add(uid, readLane, s.readDue)
		}
	}
}

func (c *controller) nodesChanged() {
	now := time.Now()
	for _, s := range c.services.list() {
		if c.role(s) == serve && (s.retryAt.IsZero() || hasAddress(s.service)) {
			c.services.update(s.service.UID, func(s *state) { s.batch = now })
			c.backendsChanged(s, now)
		}
	}
}

// backendsChanged gives the Service a turn. One in trouble comes after the healthy ones, or in a lane of its own.
func (c *controller) backendsChanged(s state, due time.Time) {
	switch {
	case s.failures > 0:
		c.scheduler.Add(s.service.UID, retryLane, due)
	case len(s.result.Problems) > 0:
		c.scheduler.Add(s.service.UID, backendsLane, due.Add(time.Millisecond))
	default:
		c.scheduler.Add(s.service.UID, backendsLane, due)
	}
}
