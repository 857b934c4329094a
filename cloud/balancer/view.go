package balancer

import (
	"cmp"
	"iter"
	"net/netip"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
)

// View is what the engine must know of a State, beside its ports.
type View struct {
	// Balancer is as the last write left it.
	Balancer Balancer
	// Status is what the Service is to show once the load balancer serves it. With StatusUnknown, a running Service keeps its own.
	Status        *v1.LoadBalancerStatus
	StatusUnknown bool
	Guard         Guard

	// Network is comparable, and equal for load balancers that reach the Nodes alike, so that one Locate serves them all.
	Network any
	// MostBackends limits the backends of a port. 0 is no limit.
	MostBackends int

	// Obstacle, unless nil, says why nothing may be written. It is asked for at each check, so it must cost no call.
	Obstacle *cloud.Problem
	// Discard comes with an Obstacle, for a load balancer that was created a moment ago and is unfit. It is deleted.
	Discard bool
	// MarksRefused is set if the cloud does not let these credentials write the marks.
	MarksRefused bool

	// PortsReadAt is when the ports or their backends were last read. Health is as it was then.
	PortsReadAt time.Time
	Health      func() []cloud.PortHealth
	// Provisional is set if the ports were read so soon after a write that they may lack it. GuardProvisional says so of the guard.
	Provisional, GuardProvisional bool
	// Drifted is set if Observe has found that someone else changed it.
	Drifted bool

	Problems, Warnings []cloud.Problem
}

// Guard is what keeps clients from a load balancer's ports. In the zero value, the Intent tells all.
type Guard struct {
	// Restricted is set if the Service admits only some clients, though Intent.Clients may not show that.
	Restricted bool
	// Unenforceable lists the ports that cannot be restricted as asked, for a reason of the driver's own.
	Unenforceable []Unenforceable

	// InForce says who can reach a port now, and Asked whom the guard that is asked for admits. A nil Asked is Intent.Clients.
	InForce, Asked func(PortKey) access.Clients
	// Err says why the guard cannot be read. Backends follow the Nodes meanwhile, but nothing opens.
	Err error
	// Unknown is set if the guard that is asked for cannot be known, as with a bad value.
	Unknown bool
	// AskedMissing is set if the Service names a guard that cannot be seen or used.
	AskedMissing bool
	// Lost is set if the Service has had a guard, and none is in force.
	Lost bool
}

// Unenforceable is some ports, and why they cannot be restricted. Why completes "They are not served because ...".
type Unenforceable struct {
	Ports    []PortKey
	Why, Fix string
}

// OpenPort is a port that a load balancer has.
type OpenPort struct {
	PortKey
	// ID is the cloud's, and 0 if it has none or it is not known.
	ID int64
	// Checked says that the health of its backends is checked.
	Checked bool
	// PlainText says that it does not terminate TLS. Such a port is closed while a Secret that it is to serve cannot be used.
	PlainText bool
	// Backends must not be nil. Most checks only look at the first.
	Backends iter.Seq[Backend]
}

// NodePort returns where the port leads, or 0 if it has no backend.
func (p OpenPort) NodePort() uint16 {
	for b := range p.Backends {
		return b.NodePort
	}
	return 0
}

// Backend is one backend of one port.
type Backend struct {
	// ID is the cloud's, and 0 if it has none or it is not known.
	ID       int64
	Label    string
	Addr     netip.Addr
	NodePort uint16
	State    cloud.BackendState
	// KeepOnly marks a desired backend that may stay, and is never added. One that is Untouched also keeps its state.
	KeepOnly, Untouched bool
}

// Address is where traffic goes.
func (b Backend) Address() netip.AddrPort { return netip.AddrPortFrom(b.Addr, b.NodePort) }

// Candidate is what a driver knows of one Node: a usable address, or a fault.
type Candidate struct {
	Addr netip.Addr
	// ReachedAt is where traffic goes, if Addr only stands for the machine.
	ReachedAt netip.Addr
	Fault     Fault
	// Doubt marks a fault that is no positive fact, and so removes no backend. Failed marks one that comes from a failed call.
	Doubt, Failed bool
	// Refused comes with an address that the cloud has lately refused, and a Fault that says so. It is added nowhere.
	Refused bool
	// Confirmed is set if the Node's own machine is known to have the address, and Gone if that is proved deleted.
	Confirmed, Gone bool
	PoweredOff      bool
	// Reported holds the Node's own addresses, by which its backend is known where there is no Addr.
	Reported []netip.Addr
}

// ReachedAt returns, by Node name, where traffic goes for each usable candidate that Locate returned for these Nodes.
func ReachedAt(nodes []*v1.Node, candidates []Candidate) map[string]netip.Addr {
	addresses := map[string]netip.Addr{}
	for i, candidate := range candidates {
		if candidate.Addr.IsValid() && !candidate.Refused {
			addresses[nodes[i].Name] = cmp.Or(candidate.ReachedAt, candidate.Addr)
		}
	}
	return addresses
}

// Fault is why a Node is no backend. Nodes with the same fault share one message.
type Fault struct{ Cause, Fix string }
