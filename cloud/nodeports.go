package cloud

import (
	"cmp"
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodePortGuard closes the nodePorts of restricted Services. The guard is a firewall
// that drops those ports for all but the cluster and its load balancers, and admits all other traffic. It goes on each
// instance that has no firewall, and gives way to the Nodes' firewall. No two calls overlap, nor with NodeFirewall's.
type NodePortGuard interface {
	// EnsureGuard creates, repairs or deletes the guard. An error is retried, and the state is valid beside it.
	EnsureGuard(ctx context.Context, request GuardRequest) (GuardState, error)
	// PlanGuard returns the changes that EnsureGuard would make, and what is open now. It writes nothing.
	PlanGuard(ctx context.Context, request GuardRequest) (GuardState, error)
}

// GuardRequest says whose nodePorts are to be closed.
type GuardRequest struct {
	// Key identifies this installation's guard. It is 16 hex digits.
	Key string
	// Install names the installation, and is unique only within its cluster. It helps to find a guard whose key is lost.
	Install string
	// Cluster tells this cluster from others, though not from a restored copy of it. It is empty if it is not known.
	Cluster string
	// Services are the restricted ones, oldest first. With none, the guard is deleted.
	Services []RecordedService
	// Nodes holds every Node, other providers' too.
	Nodes []*v1.Node
	// Withheld, if set, says why this installation is to have no guard. Other firewalls are still examined.
	Withheld *Problem
	// OnlyOpen says that a plan's Changes are not used, as when Services holds only some of them.
	OnlyOpen bool
	// BeforeCreate, if set, stores the key ahead of a create, so that no crash leaves a guard that nothing remembers.
	BeforeCreate func(ctx context.Context, key string)
}

// RecordedService is a Service with the provider's record of its load balancer, as in a Request.
type RecordedService struct {
	*v1.Service
	Record string
}

// GuardState is how the nodePorts stand after a call.
type GuardState struct {
	// Key replaces the request's, if it is not empty.
	Key string
	// Exists says that the guard is still there.
	Exists  bool
	Changes []Change
	// Open lists, by Service, the Nodes on which its nodePorts are or may be open. It is nil if that is unknown.
	Open map[types.UID][]OpenNodes
}

// OpenNodes are the Nodes on which a Service's nodePorts are open for one cause.
type OpenNodes struct {
	Nodes []string
	Problem
	// Pending is set if a guard is expected to close them shortly.
	Pending bool
}

// NodePort is a port that each Node opens for a Service.
type NodePort struct {
	Protocol v1.Protocol
	Number   int
}

// NodePorts returns the Service's nodePorts, with that for health checks.
func NodePorts(service *v1.Service) (ports []NodePort) {
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 {
			ports = append(ports, NodePort{cmp.Or(port.Protocol, v1.ProtocolTCP), int(port.NodePort)})
		}
	}
	if health := service.Spec.HealthCheckNodePort; health != 0 {
		ports = append(ports, NodePort{v1.ProtocolTCP, int(health)})
	}
	return ports
}

// String is as in "30080/TCP".
func (p NodePort) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Protocol) }
