// Package view shows an upstream controller only part of a shared informer.
package view

import (
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudproviderapi "k8s.io/cloud-provider/api"
	upstreamservice "k8s.io/cloud-provider/controllers/service"

	"github.com/mooring-ccm/mooring/internal/address"
)

// WitnessAnnotation holds the last Instance.Witness of a Node.
const WitnessAnnotation = "mooring-ccm.github.io/instance-witness"

// Owned accepts the Nodes whose providerID has one of the provider's schemes.
func Owned(schemes ...string) func(*v1.Node) bool {
	return func(node *v1.Node) bool {
		scheme, _, found := strings.Cut(node.Spec.ProviderID, "://")
		return found && slices.Contains(schemes, scheme)
	}
}

// Waiting reports whether the Node's kubelet asked a cloud provider to initialise it.
func Waiting(node *v1.Node) bool { return HasTaint(node, cloudproviderapi.TaintExternalCloudProvider) }

// AutoscalerTaint is on a Node that the cluster autoscaler is removing.
const AutoscalerTaint = upstreamservice.ToBeDeletedTaint

// HasTaint reports whether the Node has a taint with this key.
func HasTaint(node *v1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == key })
}

// ExcludedByLabel reports whether the Node has the exclusion label, with any value but false.
func ExcludedByLabel(node *v1.Node) bool {
	value, labelled := node.Labels[v1.LabelNodeExcludeBalancers]
	excluded, err := strconv.ParseBool(value)
	return labelled && (excluded || err != nil)
}

// Exclusion says why a Node is no candidate for load balancers, or "". These are
// upstream's rules, under which a NotReady Node stays: health checks take it out sooner.
func Exclusion(node *v1.Node) string {
	if ExcludedByLabel(node) {
		return "it is labelled " + v1.LabelNodeExcludeBalancers
	}
	if node.DeletionTimestamp != nil {
		return "it is being deleted"
	}
	if HasTaint(node, AutoscalerTaint) {
		return "the autoscaler is removing it"
	}
	// Not upstream's rule: nothing can be said of such a Node yet, and every new one would raise a Warning.
	if Waiting(node) && node.Spec.ProviderID == "" && len(address.OfNode(node)) == 0 {
		return "it waits to be initialised"
	}
	return ""
}

// Nodes returns an informer whose lister and events hold only the accepted Nodes.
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
		informer: intercept(all.Informer(), func(handler cache.ResourceEventHandler) cache.ResourceEventHandler {
			return cache.FilteringResourceEventHandler{FilterFunc: filter, Handler: handler}
		}),
	}
}

// intercept returns an informer that passes each new handler through wrap.
func intercept(informer cache.SharedIndexInformer, wrap func(cache.ResourceEventHandler) cache.ResourceEventHandler) cache.SharedIndexInformer {
	return intercepted{informer, wrap}
}

// Tapped is a Node informer that keeps the handler that upstream registers, which is the only way into its queue.
type Tapped struct {
	coreinformers.NodeInformer
	Handler cache.ResourceEventHandler
}

// Informer implements coreinformers.NodeInformer.
func (t *Tapped) Informer() cache.SharedIndexInformer {
	return intercept(t.NodeInformer.Informer(), func(handler cache.ResourceEventHandler) cache.ResourceEventHandler {
		t.Handler = handler
		return handler
	})
}

type intercepted struct {
	cache.SharedIndexInformer
	wrap func(cache.ResourceEventHandler) cache.ResourceEventHandler
}

func (i intercepted) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandler(i.wrap(handler))
}

// AddEventHandlerWithResyncPeriod drops the period: the wrappers decide when to look again.
func (i intercepted) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, _ time.Duration) (cache.ResourceEventHandlerRegistration, error) {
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

// List returns every Node of a lister, by name. A cache cannot fail to list.
func List(lister corelisters.NodeLister) []*v1.Node {
	nodes, _ := lister.List(labels.Everything())
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
