package process

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/mooring-ccm/mooring/cloud"
)

const syncTimeout = 3 * time.Minute

// Caches holds an informer factory for each namespace that a controller asks about.
type Caches struct {
	client    kubernetes.Interface
	factories map[string]informers.SharedInformerFactory
	// filled holds those that Fill has started.
	filled []informers.SharedInformerFactory
	synced atomic.Bool
}

// NewCaches returns caches that hold nothing yet.
func NewCaches(client kubernetes.Interface) *Caches {
	return &Caches{client: client, factories: map[string]informers.SharedInformerFactory{}}
}

// Factory returns the informers of a namespace, where "" is the whole cluster.
func (c *Caches) Factory(namespace string) informers.SharedInformerFactory {
	if c.factories[namespace] == nil {
		c.factories[namespace] = informers.NewSharedInformerFactoryWithOptions(c.client, 0,
			informers.WithNamespace(namespace), informers.WithTransform(trim))
	}
	return c.factories[namespace]
}

// Fill starts the informers and waits for them. It returns false if stopped first, or after syncTimeout.
func (c *Caches) Fill(ctx context.Context) bool {
	c.filled = slices.Collect(maps.Values(c.factories))
	for _, factory := range c.filled {
		factory.Start(ctx.Done())
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for _, factory := range c.filled {
		factory.WaitForCacheSync(ctx.Done())
	}
	c.synced.Store(ctx.Err() == nil)
	return c.synced.Load()
}

// cluster lists the Nodes and Services in the full caches. It has only what a controller watches, since an informer
// that is first asked for now is never started.
func (c *Caches) cluster() (state cloud.ClusterState) {
	for _, factory := range c.filled {
		// A cache cannot fail to list.
		nodes, _ := factory.Core().V1().Nodes().Lister().List(labels.Everything())
		services, _ := factory.Core().V1().Services().Lister().List(labels.Everything())
		state.Nodes, state.Services = append(state.Nodes, nodes...), append(state.Services, services...)
	}
	return state
}

func (c *Caches) ready(*http.Request) error {
	if !c.synced.Load() {
		return errors.New("the caches have not synced")
	}
	return nil
}

// trim drops the bulky fields that no controller reads. A Node's metadata and
// spec stay whole, because upstream writes them back with an update.
func trim(object any) (any, error) {
	if accessor, err := meta.Accessor(object); err == nil {
		accessor.SetManagedFields(nil)
	}
	switch typed := object.(type) {
	case *v1.Node:
		info := typed.Status.NodeInfo
		typed.Status = v1.NodeStatus{
			Addresses: typed.Status.Addresses, Conditions: typed.Status.Conditions,
			NodeInfo: v1.NodeSystemInfo{MachineID: info.MachineID, SystemUUID: info.SystemUUID, BootID: info.BootID},
		}
	case *v1.Service:
		delete(typed.Annotations, v1.LastAppliedConfigAnnotation)
	}
	return object, nil
}
