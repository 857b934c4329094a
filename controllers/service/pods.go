package service

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
	"unique"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

const byService = "service"

// slice is all that is kept of an EndpointSlice. It is never modified.
type slice struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	service string
	// pods has one entry for each Node.
	pods []podsOnNode
}

type podsOnNode struct {
	node  unique.Handle[string]
	state drain.PodState
}

func (s *slice) DeepCopyObject() runtime.Object { return new(*s) }

func trimSlice(object any) (any, error) {
	full, ok := object.(*discoveryv1.EndpointSlice)
	if !ok {
		return object, nil
	}
	best := map[string]drain.PodState{}
	for _, endpoint := range full.Endpoints {
		// The API asks that a condition which is not set be read as true, but for terminating.
		node, is := ptr.Deref(endpoint.NodeName, ""), endpoint.Conditions
		if terminating := ptr.Deref(is.Terminating, false); ptr.Deref(is.Ready, true) && !terminating {
			best[node] = drain.Ready
		} else if terminating && ptr.Deref(is.Serving, true) {
			best[node] = max(best[node], drain.Terminating)
		}
	}
	trimmed := &slice{
		ObjectMeta: metav1.ObjectMeta{Namespace: full.Namespace, Name: full.Name, ResourceVersion: full.ResourceVersion},
		service:    full.Labels[discoveryv1.LabelServiceName], pods: make([]podsOnNode, 0, len(best)),
	}
	for node, state := range best {
		trimmed.pods = append(trimmed.pods, podsOnNode{unique.Make(node), state})
	}
	return trimmed, nil
}

func (s *slice) serviceName() cache.ObjectName { return cache.NewObjectName(s.Namespace, s.service) }

func podsIn(slices ...any) map[string]drain.PodState {
	best := map[string]drain.PodState{}
	for _, object := range slices {
		for _, pods := range object.(*slice).pods {
			best[pods.node.Value()] = max(best[pods.node.Value()], pods.state)
		}
	}
	return best
}

// podWatcher knows which Nodes hold each Service's pods, in one namespace or in all.
type podWatcher struct {
	informer cache.SharedIndexInformer
	// brokeAt is the version at which the watch last failed. The cache is stale until it has moved on.
	brokeAt atomic.Pointer[string]
}

func newPodWatcher(factory informers.SharedInformerFactory, namespace string) *podWatcher {
	// Under a type of its own, so that another controller that asks for EndpointSlices gets them whole.
	return watchPods(factory.InformerFor(&slice{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return discoveryinformers.NewFilteredEndpointSliceInformer(client, namespace, 0, sliceIndexers(),
			func(options *metav1.ListOptions) { options.LabelSelector = "!" + v1.IsHeadlessService })
	}))
}

func sliceIndexers() cache.Indexers {
	return cache.Indexers{byService: func(object any) ([]string, error) { return []string{object.(*slice).serviceName().String()}, nil }}
}

func watchPods(informer cache.SharedIndexInformer) *podWatcher {
	w := &podWatcher{informer: informer}
	// These fail only on an informer that Setup has started, as a plan finds it.
	_ = w.informer.SetTransform(trimSlice)
	_ = w.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if !errors.Is(err, io.EOF) && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			w.brokeAt.Store(new(reflector.LastSyncResourceVersion()))
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	})
	return w
}

// pods returns where a Service's pods are, or nil if that is unknown.
func (c *controller) pods(service cache.ObjectName) map[string]drain.PodState {
	w := c.podWatchers[service.Namespace]
	if w == nil {
		w = c.podWatchers[metav1.NamespaceAll]
	}
	if w == nil {
		return nil
	}
	if broke := w.brokeAt.Load(); broke != nil && *broke == w.informer.LastSyncResourceVersion() {
		return nil
	}
	slices, _ := w.informer.GetIndexer().ByIndex(byService, service.String())
	return podsIn(slices...)
}

func anyReady(pods map[string]drain.PodState) bool {
	for _, state := range pods {
		if state == drain.Ready {
			return true
		}
	}
	return false
}

func isLocal(service *v1.Service) bool {
	return service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal
}
