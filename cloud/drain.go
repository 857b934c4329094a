package cloud

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Drain says what a load balancer's backends are to receive. In the zero value every one serves.
type Drain struct {
	// States holds, by Node name, each backend that is not Serving.
	States map[string]BackendState
	// Departing are excluded or deleted Nodes whose backends are kept for now, by name. None is ever added.
	// A deleted Node's backend may go as soon as its instance is proved gone.
	Departing []*v1.Node
	// KeepUnknown is set for one drain period after a start. A backend that is draining already, and whose
	// Node is unknown, then stays: the last leader may have seen that Node deleted a moment ago.
	KeepUnknown bool
	// Relabelled holds, by Node name, the keys of the labels that changed less than a drain period ago. If a selector
	// names one of them and no longer matches the Node, a backend that the Node has is kept, as Leaving.
	Relabelled map[string][]string
}

// Keeps reports whether an existing backend, which is in the current state, stays although its Node
// is no candidate, as Drain.Departing and Drain.KeepUnknown ask. If so, it returns the state to give it.
func (r Request) Keeps(node string, current BackendState) (BackendState, bool) {
	named := func(n *v1.Node) bool { return n.Name == node }
	if slices.ContainsFunc(r.Drain.Departing, named) {
		return r.Drain.States[node], true
	}
	return current, r.Drain.KeepUnknown && current == Leaving && r.Excluded[node] == "" && !slices.ContainsFunc(r.Nodes, named)
}

// BackendState is what one backend is to receive.
type BackendState int

const (
	// Serving gets new connections.
	Serving BackendState = iota
	// Standby gets new connections only while no serving backend is up.
	Standby
	// Leaving gets no new connections, and keeps those that it has.
	Leaving
)

// String returns "serving", "standby" or "leaving".
func (s BackendState) String() string {
	switch s {
	case Standby:
		return "standby"
	case Leaving:
		return "leaving"
	default:
		return "serving"
	}
}
