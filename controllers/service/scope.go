package service

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// scope is the Service informer as upstream sees it: it delivers no events, and
// keeps the handler that upstream registers, which is the only way into its queue.
type scope struct {
	all     coreinformers.ServiceInformer
	present func(*v1.Service) *v1.Service
	handler cache.ResourceEventHandler
}

func newScope(all coreinformers.ServiceInformer, present func(*v1.Service) *v1.Service) *scope {
	all.Informer()
	return &scope{all: all, present: present}
}

func (s *scope) Informer() cache.SharedIndexInformer {
	return view.Intercept(s.all.Informer(), func(handler cache.ResourceEventHandler) cache.ResourceEventHandler {
		s.handler = handler
		return cache.ResourceEventHandlerFuncs{}
	})
}

func (s *scope) Lister() corelisters.ServiceLister { return presentingLister{s.all.Lister(), s} }

type presentingLister struct {
	corelisters.ServiceLister
	scope *scope
}

func (l presentingLister) Services(namespace string) corelisters.ServiceNamespaceLister {
	return presentingGetter{l.ServiceLister.Services(namespace), l.scope}
}

type presentingGetter struct {
	corelisters.ServiceNamespaceLister
	scope *scope
}

func (g presentingGetter) Get(name string) (*v1.Service, error) {
	service, err := g.ServiceNamespaceLister.Get(name)
	if err != nil {
		return nil, err
	}
	return g.scope.present(service), nil
}

// present restates a Service in upstream's terms, which know no class and one finalizer.
func (c *controller) present(service *v1.Service) *v1.Service {
	shown := *service
	shown.Spec.LoadBalancerClass = nil
	shown.Finalizers = []string{servicehelpers.LoadBalancerCleanupFinalizer}
	if c.duty(service) == cleanUp {
		shown.Spec.Type = v1.ServiceTypeClusterIP
	} else {
		// Upstream then calls Ensure, which declines whatever is not ours to serve.
		shown.Spec.Type, shown.DeletionTimestamp = v1.ServiceTypeLoadBalancer, nil
	}
	return &shown
}

// mutedCore swallows upstream's patches to Services. It builds them from the presented Service and
// sends them by name, so the wrapper writes the status and the finalizer itself, tied to the UID.
type mutedCore struct{ corev1.CoreV1Interface }

func (c mutedCore) Services(namespace string) corev1.ServiceInterface {
	return mutedServices{c.CoreV1Interface.Services(namespace)}
}

type mutedServices struct{ corev1.ServiceInterface }

func (mutedServices) Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (*v1.Service, error) {
	return &v1.Service{}, nil
}
