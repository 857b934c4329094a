package balancer

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
)

// Intent is what the engine must know of what a Service asks for. The rest is in the driver's Spec.
type Intent struct {
	Ports []Port
	// Address is AskedAddress, unless something overrules that. A create takes it from Job.NewAddress.
	Address string

	// Clients is whom the Service admits. The zero value is nobody, so an open Service needs access.Everyone.
	Clients access.Clients
	Public  access.PublicPorts
	// ClientsUnknown is set if a bad value hides who may connect. No port is then opened, or led anywhere new.
	ClientsUnknown bool

	// Selector picks the backends. Nil is every Node. With SelectorUnknown, the last one that could be read stands.
	Selector        labels.Selector
	SelectorUnknown bool

	// Named is an existing load balancer that the Service asks for, and TakeOverFrom the Service that it may take one from.
	Named        ID
	TakeOverFrom types.UID
	// IdentityUnknown is set if a bad value hides either of those.
	IdentityUnknown bool
	// AnyNamespace lets it take one from another namespace without Marks.Allowed.
	AnyNamespace bool
	// Renames is set if the load balancer is to have a name that does not show who created it.
	Renames bool

	// Preserve keeps the load balancer when the Service goes. DeleteUnmanaged lets even one go that no controller created.
	Preserve, DeleteUnmanaged bool
	// RemovalUnknown is set if a bad value hides whether to keep it. The deletion then waits.
	RemovalUnknown bool

	// Paused, unless nil, says why nothing may be written.
	Paused *cloud.Problem
	// Invalid is set if any value was refused. A new Service then gets nothing, and a running one stays on its load balancer.
	Invalid bool
	// Problems, Warnings and Notes go into the Result. With Invalid, the first problem names the bad values.
	Problems, Warnings []cloud.Problem
	Notes              []string
}

// PortKey identifies a port of a load balancer. UDP may reuse a number.
type PortKey struct {
	Number int
	UDP    bool
}

// String is such as "port 443" or "port 53/UDP".
func (k PortKey) String() string {
	if k.UDP {
		return fmt.Sprintf("port %d/UDP", k.Number)
	}
	return fmt.Sprintf("port %d", k.Number)
}

// Port is one port as the Service asks for it.
type Port struct {
	PortKey
	// NodePort is 0 where the port cannot have backends.
	NodePort uint16
	// Checked says that the load balancer checks the health of its backends.
	Checked bool
	// Secret names its TLS Secret, if it has one.
	Secret string
	// Frozen is set where its settings cannot be read: an existing port keeps its own, and a new one waits.
	Frozen bool
}
