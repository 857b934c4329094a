package cloud

import "context"

// SyncFunc makes LoadBalancers of one function, so that a plan cannot differ from what is done. The function compares
// the request with the cloud, and makes the changes only if write is set. A request that is Leaving asks for deletion.
type SyncFunc func(ctx context.Context, request Request, write bool) (Result, error)

// Reconcile calls f, with write unless the request is a DryRun.
func (f SyncFunc) Reconcile(ctx context.Context, request Request) (Result, error) {
	return f(ctx, request, !request.DryRun)
}
