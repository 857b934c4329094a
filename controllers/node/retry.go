package node

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// rememberingNodes keeps the handler that upstream registers, which is the only way into its queue.
type rememberingNodes struct {
	coreinformers.NodeInformer
	handler cache.ResourceEventHandler
}

func (r *rememberingNodes) Informer() cache.SharedIndexInformer {
	return view.Intercept(r.NodeInformer.Informer(), func(handler cache.ResourceEventHandler) cache.ResourceEventHandler {
		r.handler = handler
		return handler
	})
}

// retryWaiting offers every waiting Node to upstream again. Its own back-off grows
// to 16 minutes, too long for a Node to wait after a token is mended.
func (r *rememberingNodes) retryWaiting(ctx context.Context, period time.Duration) {
	wait.UntilWithContext(ctx, func(context.Context) {
		for _, node := range view.List(r.Lister()) {
			if view.Waiting(node) {
				r.handler.OnAdd(node, false)
			}
		}
	}, period)
}
