package drain

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/internal/readiness"
)

// clockSkew is how far a kubelet's clock may be ahead of the API server's.
const clockSkew = 30 * time.Second

// Node is a Node with what has been seen of it over time.
type Node struct {
	*v1.Node
	// Causes say why it is leaving. Excluding are those that also keep it from being a candidate.
	Causes, Excluding Causes
	// Since is when it began to leave.
	Since time.Time
	// DeletedAt is set once the Node object is gone.
	DeletedAt time.Time
	NotReady  bool
	// Joining is set for a Node that has not been Ready since it registered.
	Joining bool
	// AlwaysExcluded is set if it has had the exclusion label since it was first seen, as control planes do.
	// It may never have been a backend, so it does not count as one that leaves.
	AlwaysExcluded bool
}

// See returns what is known after seeing a version of the Node. The receiver is zero for a Node that is new to this process.
func (n Node) See(node *v1.Node, atStart bool, now time.Time) Node {
	if n.Node == nil || n.UID != node.UID {
		n = Node{Joining: !atStart || neverReady(node), AlwaysExcluded: true}
	}
	n.Node = node
	n.Causes, n.Excluding = CausesOf(node)
	n.NotReady = readiness.NotReady(node)
	n.Joining = n.Joining && n.NotReady
	n.AlwaysExcluded = n.AlwaysExcluded && n.Causes&Exclusion != 0
	if n.Causes == 0 {
		n.Since = time.Time{}
	} else if n.Since.IsZero() {
		n.Since = now
	}
	return n
}

// neverReady reports whether the Node itself shows that it has not been Ready: the condition is as old as the Node.
func neverReady(node *v1.Node) bool {
	changed := readiness.Condition(node).LastTransitionTime
	return readiness.NotReady(node) && !changed.IsZero() && changed.Sub(node.CreationTimestamp.Time) <= clockSkew
}

// Delete returns what is known once the Node object is gone.
func (n Node) Delete(now time.Time) Node {
	if n.Causes == 0 {
		n.Since = now
	}
	n.Causes, n.Excluding, n.DeletedAt = n.Causes|Deletion, n.Excluding|Deletion, now
	return n
}
