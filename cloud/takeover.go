package cloud

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// TakeOverCondition is an administrator's consent that a Service takes the load balancer of the Service whose UID is
	// its message. It is in the status, which no tenant may write and no backup brings back.
	TakeOverCondition = "LoadBalancerTakeOver"
	// NewAddressAnnotation is "true" on a Service that wants no Predecessor.
	NewAddressAnnotation = "mooring-ccm.github.io/new-address"
)

// Predecessor is a load balancer whose owner has a Service's namespace and name but another UID, as after a restore.
type Predecessor struct {
	ID int64 `json:"id"`
	// Name is its kind and ID.
	Name    string    `json:"name"`
	Address string    `json:"address"`
	Owner   types.UID `json:"owner"`
	Use     Use       `json:"use"`
	// Replaces names the load balancer that the Service has now, if any.
	Replaces string `json:"replaces,omitempty"`
}

// Use says whether another cluster uses a load balancer that no Service of this cluster owns.
type Use string

const (
	// Orphaned is one that this cluster made, or that leads to no machine but this cluster's Nodes.
	Orphaned Use = "orphaned"
	// InUse is one that leads to machines which run outside this cluster.
	InUse Use = "in use by another cluster"
	// MaybeInUse is one whose backends neither answer nor are proven gone.
	MaybeInUse Use = "may be another cluster's"
)

// ClusterUID tells a cluster from others of the same name. It is the UID of the Service default/kubernetes, which the
// API server makes once, and which needs no permission of its own. It is empty if that is not among the Services.
func ClusterUID(services ...*v1.Service) types.UID {
	for _, service := range services {
		if service.Namespace == v1.NamespaceDefault && service.Name == "kubernetes" {
			return service.UID
		}
	}
	return ""
}
