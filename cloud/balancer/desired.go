package balancer

import (
	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
)

// Desired is what the engine wants of a load balancer. A port that it has, and that is in neither list, stays as it is.
type Desired struct {
	// Marks are the ones that it is to have. With MayStayUnmarked it is plainly the Service's even without them.
	Marks           Marks
	MayStayUnmarked bool

	// Ports are the ones that the guard is to cover. Each is to be served, unless it is Withheld.
	Ports   []DesiredPort
	Closing []Closing
	// HasBackends says that some Node can be a backend.
	HasBackends bool
	// KeepGuard is set while the guard must stay as it is, since what is asked for, or what is in force, is not known.
	KeepGuard bool
}

// DesiredPort is a port of the Intent, and what it is to have.
type DesiredPort struct {
	Port
	// Index is its place in Intent.Ports.
	Index int
	// Withheld is set if no step may open or change it.
	Withheld bool
	// Backends is its whole set, unless KeepBackends says that the ones which it has are right.
	Backends     []Backend
	KeepBackends bool
	// Certificate is nil without a usable Secret. Ports that name the same Secret share it.
	Certificate *tlssecret.Certificate
	// Postponed is set if a Replan has asked to leave it out of the create.
	Postponed bool
}

// Closing is a port that must go.
type Closing struct {
	PortKey
	// Phase is Close for one that the Service no longer has, which a driver may move to CloseFirst.
	Phase Phase
	// Why is for the Change's details, and may be empty.
	Why string
	// Waits is set if it is to stay for now, since the port that replaces it cannot be opened yet.
	Waits bool
}

// Change describes closing the port.
func (c Closing) Change() cloud.Change {
	change := cloud.Change{Action: cloud.Delete, Target: c.PortKey.String(), Disruption: "its connections are cut"}
	if c.Why != "" {
		change.Details = []string{c.Why}
	}
	return change
}
