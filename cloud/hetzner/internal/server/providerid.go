package server

import (
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// The schemes of providerIDs.
const (
	CloudScheme = "hcloud"
	RobotScheme = "hrobot"
)

// Ref is what a providerID names: a cloud server by its ID, or a Robot server by its number.
type Ref struct {
	ID    int64
	Robot bool
}

// ProviderID returns the form that is written to Nodes.
func (r Ref) ProviderID() string {
	if r.Robot {
		return fmt.Sprint(RobotScheme, "://", r.ID)
	}
	return fmt.Sprint(CloudScheme, "://", r.ID)
}

func (r Ref) String() string {
	if r.Robot {
		return fmt.Sprint("Robot server ", r.ID)
	}
	return fmt.Sprint("server ", r.ID)
}

// RefOf reads a Node's providerID. The form hcloud://bm-NUMBER, which a fork of Hetzner's controller wrote, is Robot's too.
func RefOf(node *v1.Node) (Ref, error) {
	scheme, rest, _ := strings.Cut(node.Spec.ProviderID, "://")
	digits, bareMetal := strings.CutPrefix(rest, "bm-")
	id, err := strconv.ParseUint(digits, 10, 63)
	if known := scheme == CloudScheme || scheme == RobotScheme && !bareMetal; known && err == nil && id > 0 {
		return Ref{ID: int64(id), Robot: bareMetal || scheme == RobotScheme}, nil //nolint:gosec // It has 63 bits.
	}
	return Ref{}, cloud.Problem{
		Reason: "ProviderIDInvalid",
		Cause: fmt.Sprintf("The providerID of Node %s is %q, which names no Hetzner server", node.Name,
			node.Spec.ProviderID),
		Fix: "give its kubelet --provider-id=hcloud://ID or hrobot://NUMBER, and delete the Node so that it registers again",
	}
}
