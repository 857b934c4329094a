package node

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// retryWaiting offers every waiting Node to upstream again. Its own back-off grows
// to 16 minutes, too long for a Node to wait after a token is fixed.
func retryWaiting(ctx context.Context, nodes *upstream.Tapped, period time.Duration) {
	wait.UntilWithContext(ctx, func(context.Context) {
		for _, node := range view.List(nodes.Lister()) {
			if view.Waiting(node) {
				nodes.Handler.OnAdd(node, false)
			}
		}
	}, period)
}
