package cloud

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
)

// LeftoverRequest asks a provider to look after the load balancers that no Service uses.
// It is made only by an installation that sees every namespace.
type LeftoverRequest struct {
	// DryRun asks for the changes without making them.
	DryRun bool
	// ListedSince is how new a list of load balancers must be.
	ListedSince time.Time
	// Cluster returns every Node and Service, from a cache. Call it only after
	// listing the load balancers, so that a new Service's is not taken for a leftover.
	Cluster func() ClusterState
	// ListServices asks the API server. Call it before a write: only its answer proves that a Service is gone.
	ListServices func(ctx context.Context) ([]*v1.Service, error)
}

// LeftoverResult is what a provider found, and did or would do. It is valid even beside an error.
type LeftoverResult struct {
	// Count is how many load balancers have outlived their Services without being preserved.
	Count int
	// Changes remove the backends that lead to this cluster's nodePorts, which Kubernetes gives to other Services.
	Changes []Change
}
