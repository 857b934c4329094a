package node

import (
	"cmp"
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// keeper keeps the provider's labels and annotations current. Upstream applies labels once and annotations never.
type keeper struct {
	*describer
	queue workqueue.TypedDelayingInterface[string]
}

func newKeeper(d *describer) keeper {
	return keeper{d, workqueue.NewTypedDelayingQueue[string]()}
}

func (k keeper) start(ctx context.Context) error {
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range k.env.Upstream.NodeController.ConcurrentNodeSyncs {
		go func() {
			for name, stopped := k.queue.Get(); !stopped; name, stopped = k.queue.Get() {
				k.refresh(ctx, name)
				k.queue.Done(name)
			}
		}()
	}
	_, err := k.nodes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { k.queue.Add(object.(*v1.Node).Name) },
		UpdateFunc: func(oldObject, newObject any) {
			old, node := oldObject.(*v1.Node), newObject.(*v1.Node)
			if view.Waiting(old) != view.Waiting(node) || !maps.Equal(old.Labels, node.Labels) || !maps.Equal(old.Annotations, node.Annotations) {
				k.queue.Add(node.Name)
			}
		},
	})
	return err
}

func (k keeper) refresh(ctx context.Context, name string) {
	node, err := k.nodes.Lister().Get(name)
	if err != nil || view.Waiting(node) {
		return
	}
	k.queue.AddAfter(name, cmp.Or(k.env.Cloud.InstanceRefresh, k.env.Upstream.NodeStatusUpdateFrequency.Duration))
	instance, err := k.env.Cloud.Instances.Lookup(ctx, node)
	if err != nil {
		// The address pass meets the same error and raises the Event.
		return
	}
	labels, annotations := missing(node.Labels, instance.Labels), missing(node.Annotations, instance.Annotations)
	if len(labels)+len(annotations) == 0 {
		return
	}
	if err := upstream.PatchNodeMetadata(ctx, k.env.Client, node, labels, annotations); err != nil {
		klog.ErrorS(err, "Could not update labels and annotations", "node", name)
		k.queue.AddAfter(name, k.env.Upstream.NodeLifecycleController.NodeMonitorPeriod.Duration)
	}
}

// missing returns the wanted entries that have lacks.
func missing(have, want map[string]string) map[string]string {
	lacking := maps.Clone(want)
	maps.DeleteFunc(lacking, func(key, value string) bool {
		current, present := have[key]
		return present && current == value
	})
	return lacking
}
