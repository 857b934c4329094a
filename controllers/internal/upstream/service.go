package upstream

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"
	upstreamservice "k8s.io/cloud-provider/controllers/service"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/events"
)

// ServiceBridge runs each sync on a worker of upstream's service controller, so that its Events and metrics stay.
// That controller sees no cluster and no cloud: it is shown a Service only for the length of one sync.
type ServiceBridge struct {
	controller *upstreamservice.Controller
	metrics    serviceMetrics
	anyNodes   func() bool
	recorder   record.EventRecorder
	// enqueue is upstream's event handler, which is the only way into its queue.
	enqueue cache.ResourceEventHandler
	// offered holds a sync until upstream reads its Service, and taken until upstream calls the cloud.
	offered, taken sync.Map
}

// ServiceSync is one sync of one Service.
type ServiceSync struct {
	Service *v1.Service
	Leaving bool
	// ForBackends is set if a change of backends is its cause.
	ForBackends bool
	Run         func() Outcome
}

// Outcome decides which Event upstream raises for a sync.
type Outcome struct {
	Err        error
	RetryAfter time.Duration
	// Quiet asks for neither a Warning nor a claim of success. A Service that is leaving still gets the Warning.
	Quiet bool
	// UnderWay says that the error is only a wait for the sync's own write, of which a leaving Service is not warned either.
	UnderWay bool
}

type offer struct {
	standIn *v1.Service
	run     func() error
}

// NewServiceBridge returns a bridge whose upstream controller warns while anyNodes is false.
func NewServiceBridge(env controllers.Environment, anyNodes func() bool) (*ServiceBridge, error) {
	recorder := env.Recorder
	if ours, ok := recorder.(*events.Recorder); ok {
		recorder = ours.From("service-controller")
	}
	b := &ServiceBridge{anyNodes: anyNodes, recorder: recorder}
	var err error
	b.controller, err = upstreamservice.New(
		Cloud{Name: env.Provider, Balancer: bridgedBalancer{bridge: b}}, WithCore(env.Client, mutedCore{recorder: recorder}),
		offeredServices{bridge: b}, blankNodes{bridge: b},
		env.Upstream.KubeCloudShared.ClusterName, utilfeature.DefaultFeatureGate)
	b.metrics = findServiceMetrics()
	return b, err
}

// Run runs upstream's controller until ctx ends. It needs a worker for each sync that can be under way.
func (b *ServiceBridge) Run(ctx context.Context, workers int) {
	b.controller.Run(ctx, workers, Metrics())
}

// Sync has upstream run a sync, and waits for it. If ctx ends first, it may not run at all.
func (b *ServiceBridge) Sync(ctx context.Context, s ServiceSync) {
	standIn, done := standInFor(s), make(chan struct{})
	queued := *standIn
	// With the UID in its key, a Service never waits for an earlier one of the same name.
	queued.Name += "." + string(s.Service.UID)
	b.offered.Store(queued.Name, offer{standIn, func() error {
		defer close(done)
		began := time.Now()
		outcome := s.Run()
		b.metrics.synced(s, outcome, time.Since(began))
		if s.Leaving && outcome.Err == nil {
			b.recorder.Event(s.Service, v1.EventTypeNormal, deletedReason, "Deleted load balancer")
		}
		return outcome.asError(s.Leaving)
	}})
	b.enqueue.OnAdd(&queued, false)
	stop := context.AfterFunc(ctx, func() {
		if _, unread := b.offered.LoadAndDelete(queued.Name); unread {
			close(done)
		}
	})
	defer stop()
	<-done
}

// NodesSynced records how long a change of Nodes took to reach every Service.
func (b *ServiceBridge) NodesSynced(took time.Duration) {
	b.metrics.nodeSyncSeconds.Observe(took.Seconds())
}

// standInFor returns all that upstream is shown, since it knows no class and one finalizer, and keeps a copy.
func standInFor(s ServiceSync) *v1.Service {
	standIn := &v1.Service{Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer}, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Service.Namespace, Name: s.Service.Name, UID: s.Service.UID, ResourceVersion: s.Service.ResourceVersion,
		Finalizers: []string{servicehelpers.LoadBalancerCleanupFinalizer},
	}}
	if s.Leaving {
		standIn.Spec.Type = v1.ServiceTypeClusterIP
	}
	return standIn
}

func (o Outcome) asError(leaving bool) error {
	switch {
	case o.Quiet && !leaving:
		return cloudprovider.ImplementedElsewhere
	case o.Err != nil && !o.UnderWay:
		return cloudproviderapi.NewRetryError(o.Err.Error(), o.RetryAfter)
	}
	return nil
}

// bridgedBalancer answers upstream's calls to the cloud by running the sync that was offered.
type bridgedBalancer struct {
	cloudprovider.LoadBalancer
	bridge *ServiceBridge
}

func (b bridgedBalancer) EnsureLoadBalancer(
	ctx context.Context, cluster string, standIn *v1.Service, _ []*v1.Node,
) (*v1.LoadBalancerStatus, error) {
	// This is upstream's own copy. It now drops it in silence when a retry of its own finds no Service.
	standIn.Spec.Type = v1.ServiceTypeClusterIP
	return &standIn.Status.LoadBalancer, b.EnsureLoadBalancerDeleted(ctx, cluster, standIn)
}

func (b bridgedBalancer) EnsureLoadBalancerDeleted(_ context.Context, _ string, standIn *v1.Service) error {
	taken, found := b.bridge.taken.LoadAndDelete(standIn.UID)
	if !found {
		return errors.New("no sync was asked for")
	}
	return taken.(offer).run()
}

// GetLoadBalancer is asked only before a delete, which "does not exist" would skip.
func (bridgedBalancer) GetLoadBalancer(context.Context, string, *v1.Service) (*v1.LoadBalancerStatus, bool, error) {
	return nil, true, nil
}

// offeredServices is an informer whose lister finds each offered Service once.
type offeredServices struct {
	corelisters.ServiceNamespaceLister
	bridge *ServiceBridge
}

func (s offeredServices) Informer() cache.SharedIndexInformer                { return silent{keep: &s.bridge.enqueue} }
func (s offeredServices) Lister() corelisters.ServiceLister                  { return s }
func (s offeredServices) Services(string) corelisters.ServiceNamespaceLister { return s }

func (s offeredServices) Get(name string) (*v1.Service, error) {
	offered, found := s.bridge.offered.LoadAndDelete(name)
	if !found {
		return nil, apierrors.NewNotFound(v1.Resource("services"), name)
	}
	s.bridge.taken.Store(offered.(offer).standIn.UID, offered)
	return offered.(offer).standIn, nil
}

// blankNodes has one blank Node for all, since upstream keeps each Service's Nodes for ever and only warns if there are none.
type blankNodes struct {
	corelisters.NodeLister
	bridge *ServiceBridge
}

func (blankNodes) Informer() cache.SharedIndexInformer {
	return silent{keep: new(cache.ResourceEventHandler)}
}
func (n blankNodes) Lister() corelisters.NodeLister { return n }

func (n blankNodes) List(labels.Selector) ([]*v1.Node, error) {
	if n.bridge.anyNodes() {
		return []*v1.Node{blankNode}, nil
	}
	return nil, nil
}

var blankNode = &v1.Node{}

// silent is an informer that delivers no events. It only keeps the handler.
type silent struct {
	cache.SharedIndexInformer
	keep *cache.ResourceEventHandler
}

func (silent) HasSynced() bool { return true }

func (s silent) AddEventHandlerWithResyncPeriod(
	handler cache.ResourceEventHandler, _ time.Duration,
) (cache.ResourceEventHandlerRegistration, error) {
	*s.keep = handler
	return nil, nil
}

// mutedCore swallows upstream's patches, which go by name: sync writes the status and the finalizer itself, tied to the UID.
// It hands upstream's Events to a recorder that a burst does not overflow.
type mutedCore struct {
	corev1.CoreV1Interface
	recorder record.EventRecorder
}

func (mutedCore) Services(string) corev1.ServiceInterface { return mutedServices{} }
func (c mutedCore) Events(string) corev1.EventInterface   { return forwardedEvents{recorder: c.recorder} }

type mutedServices struct{ corev1.ServiceInterface }

func (mutedServices) Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (*v1.Service, error) {
	return &v1.Service{}, nil
}

// deletedReason is raised by the bridge itself: upstream would claim it for a deletion that is still under way.
const deletedReason = "DeletedLoadBalancer"

type forwardedEvents struct {
	corev1.EventInterface
	recorder record.EventRecorder
}

func (f forwardedEvents) CreateWithEventNamespace(event *v1.Event) (*v1.Event, error) {
	if event.Reason != deletedReason {
		f.recorder.Event(&event.InvolvedObject, event.Type, event.Reason, event.Message)
	}
	return event, nil
}

func (f forwardedEvents) PatchWithEventNamespace(event *v1.Event, _ []byte) (*v1.Event, error) {
	return f.CreateWithEventNamespace(event)
}
