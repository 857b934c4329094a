package nodefirewall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

// annotation holds a Node's stage and the firewall's ID, such as "trial 123". It is how a new leader knows where the rollout stands.
const annotation = "mooring-ccm.github.io/node-firewall"

// keeperAnnotation names the installation that wrote the stage, so that another does not take the firewall for abandoned.
const keeperAnnotation = "mooring-ccm.github.io/node-firewall-by"

const (
	// stageTrial is written before the attachment, so that no crash leaves the first Node unwatched.
	stageTrial = "trial"
	// stageFailed stops the rollout until the operator removes the annotation.
	stageFailed = "failed"
	// stageDone is for a Node that passed its trial, or that needed none because another had.
	stageDone = "done"
)

func stageOf(node *v1.Node) (stage, firewall string) {
	stage, firewall, _ = strings.Cut(node.Annotations[annotation], " ")
	return stage, firewall
}

// rollout is what may be done now.
type rollout struct {
	// admitted holds the Nodes that need no trial, and that lack the firewall or the annotation.
	admitted []*v1.Node
	// trial is the one Node to attach and watch, if any. It may have the firewall already.
	trial *v1.Node
	// waiting holds the Nodes that lack the firewall and must wait for a trial.
	waiting []*v1.Node
	failed  []*v1.Node
}

// decide lets one Node have the firewall until a trial has passed. Then all workers may, and the control
// plane one Node at a time, which keeps etcd's quorum. A Node that could not be attached is tried after the others.
func decide(nodes []*v1.Node, state cloud.NodeFirewallState, refusals map[types.UID]int) (r rollout) {
	stage := func(node *v1.Node) string {
		if stage, firewall := stageOf(node); firewall == state.ID {
			return stage
		}
		return ""
	}
	proven := slices.ContainsFunc(nodes, func(node *v1.Node) bool { return stage(node) == stageDone && state.Nodes[node.Name].Attached })
	var candidates []*v1.Node
	for _, node := range nodes {
		attachment := state.Nodes[node.Name]
		switch {
		case stage(node) == stageFailed:
			r.failed = append(r.failed, node)
		case attachment.Attach == nil && (!attachment.Attached || stage(node) == stageDone):
		case proven && !isControlPlane(node) && stage(node) != stageTrial:
			r.admitted = append(r.admitted, node)
		default:
			candidates = append(candidates, node)
		}
	}
	rank := func(node *v1.Node) int {
		switch {
		case stage(node) == stageTrial:
			return 0
		case state.Nodes[node.Name].Attached:
			return 1
		case !isControlPlane(node):
			return 2
		}
		return 3
	}
	slices.SortStableFunc(candidates, func(a, b *v1.Node) int {
		return cmp.Or(cmp.Compare(min(rank(a), 2), min(rank(b), 2)), cmp.Compare(refusals[a.UID], refusals[b.UID]), cmp.Compare(rank(a), rank(b)))
	})
	for _, node := range candidates {
		if r.trial == nil && len(r.failed) == 0 && (readiness.Ready(node) || stage(node) == stageTrial) {
			r.trial = node
		} else if state.Nodes[node.Name].Attach != nil {
			r.waiting = append(r.waiting, node)
		}
	}
	return r
}

func trialFailed(node *v1.Node, state cloud.NodeFirewallState) cloud.Problem {
	return cloud.Problem{
		Reason: "NodeFirewallTrialFailed",
		Cause: fmt.Sprintf("Node %s, or a Node that depends on it, did not stay Ready behind %s, or its load balancers lost it. "+
			"The firewall was detached from it, and no other Node is put on trial", node.Name, state.Name),
		Fix: fmt.Sprintf("correct the rules, then run kubectl annotate node %s %s-", node.Name, annotation),
	}
}

// isControlPlane knows the labels of kubeadm, k3s, Talos and RKE.
func isControlPlane(node *v1.Node) bool {
	return slices.ContainsFunc([]string{"control-plane", "controlplane", "master", "etcd"}, func(role string) bool {
		_, labelled := node.Labels["node-role.kubernetes.io/"+role]
		return labelled
	})
}
