package harness

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// AddVPCLinode adds a Linode whose only internal address is on this interface.
func (e *Env) AddVPCLinode(label, generation string, in linodetest.VPCInterface) linodetest.Linode {
	return e.Sim.AddLinode(linodetest.Linode{Label: label, InterfaceGeneration: generation, VPC: &in})
}

// PodRanges sets the Node's pod ranges, as another allocator would.
func PodRanges(ranges ...string) NodeOption {
	return func(node *corev1.Node) { node.Spec.PodCIDR, node.Spec.PodCIDRs = ranges[0], ranges }
}

// WaitPodRanges waits until the Node has pod ranges, and returns them.
func (e *Env) WaitPodRanges(node *corev1.Node) []string {
	e.t.Helper()
	return e.WaitNode(node, "has pod ranges", func(node *corev1.Node) bool { return len(node.Spec.PodCIDRs) > 0 }).Spec.PodCIDRs
}

// WaitRoutes waits until exactly these ranges are routed to the Linode.
func (e *Env) WaitRoutes(linodeID int, ranges ...string) {
	e.t.Helper()
	e.Eventually(func() error {
		if have := e.Sim.RoutedRanges()[linodeID]; !slices.Equal(slices.Sorted(slices.Values(have)), slices.Sorted(slices.Values(ranges))) {
			return fmt.Errorf("Linode %d has the ranges %v, not %v", linodeID, have, ranges)
		}
		return nil
	})
}

// WaitNetworkUnavailable waits until the Node's condition of that name has this status.
func (e *Env) WaitNetworkUnavailable(node *corev1.Node, status corev1.ConditionStatus) {
	e.t.Helper()
	e.WaitNode(node, "has NetworkUnavailable="+string(status), func(node *corev1.Node) bool {
		_, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeNetworkUnavailable)
		return condition != nil && condition.Status == status
	})
}
