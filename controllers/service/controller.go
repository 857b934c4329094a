package service

import (
	"context"
	"net/netip"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	upstreamservice "k8s.io/cloud-provider/controllers/service"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// A failed sync is retried at least this often, so that a mended token or Secret takes effect soon.
const longestRetryDelay = 20 * time.Second

type controller struct {
	env     controllers.Environment
	options options
	nodes   coreinformers.NodeInformer
	// scopes has one entry for each watched namespace, or one for the whole cluster under "".
	scopes        map[string]*scope
	serviceRanges []netip.Prefix

	tracker *tracker
	board   *notice.Board
	backoff workqueue.TypedRateLimiter[cache.ObjectName]
	later   workqueue.TypedDelayingInterface[cache.ObjectName]
	backlog workqueue.TypedInterface[cache.ObjectName]
}

func newController(env controllers.Environment, o options) *controller {
	c := &controller{
		env: env, options: o,
		nodes:   env.Informers(metav1.NamespaceAll).Core().V1().Nodes(),
		scopes:  map[string]*scope{},
		tracker: newTracker(),
		board:   notice.NewBoard(env.Recorder),
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](time.Second/2, longestRetryDelay),
	}
	c.nodes.Informer()
	namespaces := env.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		c.scopes[namespace] = newScope(env.Informers(namespace).Core().V1().Services(), c.present)
	}
	return c
}

func (c *controller) run(ctx context.Context) error {
	c.readServiceRanges(ctx)
	c.later, c.backlog = workqueue.NewTypedDelayingQueue[cache.ObjectName](), workqueue.NewTyped[cache.ObjectName]()
	context.AfterFunc(ctx, c.later.ShutDown)
	context.AfterFunc(ctx, c.backlog.ShutDown)

	var loops sync.WaitGroup
	workers := int(c.env.Upstream.ServiceController.ConcurrentServiceSyncs)
	client := upstream.WithCore(c.env.Client, mutedCore{c.env.Client.CoreV1()})
	for _, s := range c.scopes {
		wrapped, err := upstreamservice.New(upstream.Cloud{Name: c.env.Provider, Balancer: balancer{c: c}}, client,
			s, view.Silent(c.nodes), c.env.Upstream.KubeCloudShared.ClusterName, utilfeature.DefaultFeatureGate)
		if err != nil {
			return err
		}
		loops.Go(func() { wrapped.Run(ctx, workers, upstream.Metrics()) })
	}
	for range backlogTurns(workers) {
		loops.Go(func() { c.workOffBacklog(ctx) })
	}
	nodesChanged, err := c.watch(ctx)
	if err != nil {
		return err
	}
	loops.Go(func() { c.recheck(ctx, nodesChanged) })
	loops.Go(func() {
		c.verify(ctx)
		c.lookForDrift(ctx)
	})
	for key, stopped := c.later.Get(); !stopped; key, stopped = c.later.Get() {
		if service := c.current(key); service != nil {
			c.enqueue(service, time.Time{})
		}
		c.later.Done(key)
	}
	loops.Wait()
	return nil
}

func (c *controller) readServiceRanges(ctx context.Context) {
	var err error
	if c.serviceRanges, err = ranges.Services(ctx, c.env); err != nil {
		klog.ErrorS(err, "The Service range is unknown, so only ClusterIPs are checked for overlap")
	}
}

// enqueue puts a Service in upstream's queue, if it is ours to sync.
func (c *controller) enqueue(service *v1.Service, batch time.Time) {
	switch c.duty(service) {
	case serve, cleanUp:
		c.tracker.update(service, func(s *state) { s.phase, s.batch = queued, batch })
		c.scopeOf(service.Namespace).handler.OnAdd(c.present(service), false)
	case standBack:
		c.reportHolder(service)
	case ignore:
		c.tracker.forget(service.UID)
	}
}

func (c *controller) scopeOf(namespace string) *scope {
	if s, ok := c.scopes[namespace]; ok {
		return s
	}
	return c.scopes[metav1.NamespaceAll]
}

// current returns the newest known version of a Service, or nil if there is none.
func (c *controller) current(key cache.ObjectName) *v1.Service {
	service, err := c.cached(key)
	if err != nil {
		return nil
	}
	return c.tracker.newest(service)
}

func (c *controller) exists(key cache.ObjectName, uid types.UID) bool {
	service, err := c.cached(key)
	return err == nil && service.UID == uid
}

func (c *controller) cached(key cache.ObjectName) (*v1.Service, error) {
	return c.scopeOf(key.Namespace).all.Lister().Services(key.Namespace).Get(key.Name)
}

// services returns the Services that concern this installation.
func (c *controller) services() []*v1.Service {
	var services []*v1.Service
	for _, s := range c.scopes {
		listed, _ := s.all.Lister().List(labels.Everything())
		for _, service := range listed {
			if service = c.tracker.newest(service); c.duty(service) != ignore {
				services = append(services, service)
			}
		}
	}
	return services
}
