package nodelifecycle

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// recordWitnesses notes on each Node, Ready or not, which credentials see its
// instance. Once the instance is deleted it is too late to learn that.
func recordWitnesses(ctx context.Context, env controllers.Environment, nodes []*v1.Node) {
	workers := int(env.Upstream.NodeLifecycleController.ConcurrentNodeLifecycleSyncs)
	workqueue.ParallelizeUntil(ctx, workers, len(nodes), func(i int) {
		node := nodes[i]
		witness := newWitness(ctx, env, node)
		if witness == "" {
			return
		}
		if err := upstream.PatchNodeMetadata(ctx, env.Client, node, nil, map[string]string{view.WitnessAnnotation: witness}); err != nil {
			klog.ErrorS(err, "Could not record who sees the instance", "node", node.Name)
		}
	})
}

// newWitness returns "" unless the Node's record is out of date.
func newWitness(ctx context.Context, env controllers.Environment, node *v1.Node) string {
	instance, err := env.Cloud.Instances.Lookup(ctx, node)
	if err != nil || instance.Witness == node.Annotations[view.WitnessAnnotation] {
		return ""
	}
	return instance.Witness
}
