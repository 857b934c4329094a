package original

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// proveOriginalGone returns what shows that this cluster is all that is left of the original, or "".
// Deleted machines alone do not: the original may have replaced them since the snapshot, and its load balancers would show that.
func (g *Guard) proveOriginalGone(ctx context.Context) string {
	provider, cluster := g.env.Cloud, g.cluster()
	if provider.Instances == nil || provider.Deserted == nil {
		return ""
	}
	// A Node that waits to be initialised has joined since the restore.
	stored := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *v1.Node) bool {
		return !view.Owned(g.env.Schemes()...)(node) || view.Waiting(node)
	})
	mayRemain := func(node *v1.Node) bool {
		return provider.Instances.Presence(ctx, node, node.Annotations[view.WitnessAnnotation]).Existence != cloud.Gone
	}
	if len(stored) == 0 || slices.ContainsFunc(stored, mayRemain) || !provider.Deserted(ctx, cluster) {
		return ""
	}
	return "the machines of the stored Nodes are deleted, and the load balancers lead to no others"
}
