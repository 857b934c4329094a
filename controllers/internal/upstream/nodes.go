package upstream

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Nodes shows a controller only part of a shared informer. Its lister and events hold only the accepted Nodes.
func Nodes(all coreinformers.NodeInformer, accept func(*v1.Node) bool) coreinformers.NodeInformer {
	filter := func(object any) bool {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		node, ok := object.(*v1.Node)
		return ok && accept(node)
	}
	return nodeInformer{
		lister: nodeLister{all.Lister(), accept},
		informer: intercepted{all.Informer(), func(handler cache.ResourceEventHandler) cache.ResourceEventHandler {
			return cache.FilteringResourceEventHandler{FilterFunc: filter, Handler: handler}
		}},
	}
}

// Tapped is a Node informer that keeps the handler that upstream registers, which is the only way into its queue.
type Tapped struct {
	coreinformers.NodeInformer
	Handler cache.ResourceEventHandler
}

// Informer implements coreinformers.NodeInformer.
func (t *Tapped) Informer() cache.SharedIndexInformer {
	return intercepted{t.NodeInformer.Informer(), func(handler cache.ResourceEventHandler) cache.ResourceEventHandler {
		t.Handler = handler
		return handler
	}}
}

// intercepted is an informer that passes each new handler through wrap.
type intercepted struct {
	cache.SharedIndexInformer
	wrap func(cache.ResourceEventHandler) cache.ResourceEventHandler
}

func (i intercepted) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandler(i.wrap(handler))
}

// AddEventHandlerWithResyncPeriod drops the period: the wrappers decide when to look again.
func (i intercepted) AddEventHandlerWithResyncPeriod(
	handler cache.ResourceEventHandler, _ time.Duration,
) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

type nodeInformer struct {
	informer cache.SharedIndexInformer
	lister   corelisters.NodeLister
}

func (n nodeInformer) Informer() cache.SharedIndexInformer { return n.informer }
func (n nodeInformer) Lister() corelisters.NodeLister      { return n.lister }

type nodeLister struct {
	all    corelisters.NodeLister
	accept func(*v1.Node) bool
}

func (l nodeLister) List(selector labels.Selector) ([]*v1.Node, error) {
	nodes, err := l.all.List(selector)
	return slices.DeleteFunc(nodes, func(node *v1.Node) bool { return !l.accept(node) }), err
}

func (l nodeLister) Get(name string) (*v1.Node, error) {
	node, err := l.all.Get(name)
	if err == nil && !l.accept(node) {
		return nil, apierrors.NewNotFound(v1.Resource("nodes"), name)
	}
	return node, err
}
