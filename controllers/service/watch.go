package service

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// watch queues Services as they change. The channel that it returns fires when Nodes do.
func (c *controller) watch(ctx context.Context) (<-chan struct{}, error) {
	for _, s := range c.scopes {
		registration, err := s.all.Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
			AddFunc:    c.serviceAdded,
			UpdateFunc: c.serviceUpdated,
			DeleteFunc: c.serviceDeleted,
		})
		if err != nil {
			return nil, err
		}
		cache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
	}
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, err := c.nodes.Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(_ any, atStart bool) {
			if !atStart {
				signal()
			}
		},
		UpdateFunc: func(old, node any) {
			if !sameAsBackend(old.(*v1.Node), node.(*v1.Node)) {
				signal()
			}
		},
		DeleteFunc: func(any) { signal() },
	})
	return changed, err
}

func (c *controller) serviceAdded(object any, atStart bool) {
	service := object.(*v1.Service)
	if atStart && c.duty(service) == serve && len(service.Status.LoadBalancer.Ingress) > 0 {
		// It already takes traffic. verify gets to it without holding up new Services.
		return
	}
	c.enqueue(service, time.Time{})
}

func (c *controller) serviceUpdated(oldObject, newObject any) {
	old, service := oldObject.(*v1.Service), newObject.(*v1.Service)
	if old.UID != service.UID {
		c.tracker.forget(old.UID)
	} else if c.duty(old) == c.duty(service) && maps.Equal(old.Annotations, service.Annotations) && equality.Semantic.DeepEqual(old.Spec, service.Spec) {
		return
	}
	c.enqueue(service, time.Time{})
}

func (c *controller) serviceDeleted(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if service, ok := object.(*v1.Service); ok {
		c.tracker.forget(service.UID)
		c.backoff.Forget(cache.MetaObjectToName(service))
	}
}

func sameAsBackend(a, b *v1.Node) bool {
	return a.Spec.ProviderID == b.Spec.ProviderID && view.Exclusion(a) == view.Exclusion(b) &&
		slices.Equal(a.Status.Addresses, b.Status.Addresses) && slices.Equal(a.Spec.PodCIDRs, b.Spec.PodCIDRs) &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(withoutWitness(a), withoutWitness(b))
}

// A new user's token rewrites every witness, which must not put every unverified Service in the backlog.
func withoutWitness(node *v1.Node) map[string]string {
	annotations := maps.Clone(node.Annotations)
	delete(annotations, view.WitnessAnnotation)
	return annotations
}
