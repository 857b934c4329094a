package nodefirewall

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

type verdict int

const (
	pending verdict = iota
	passed
	failed
)

// trial watches a Node that has the firewall. It lives only in memory, so a new leader starts it again.
//
// A Ready condition proves nothing alone: it outlasts a silent kubelet, for ever if the control plane is
// cut off too. So after the trial period each heartbeat is noted, and must then advance. No two clocks are compared.
// Heartbeats are outbound, so at the end the load balancers are asked whether they still get in.
type trial struct {
	node     types.UID
	firewall string
	began    time.Time
	// watched holds the Node and, for the control plane, another whose kubelet must still get through to it.
	watched []*v1.Node
	noted   map[types.UID]time.Time
	verdict verdict
	// cutOffBefore is set if a load balancer did not reach the Node even without the firewall.
	cutOffBefore bool
}

// newTrial returns nil for a control-plane Node while the cluster has other Nodes and none of them is Ready.
func newTrial(node *v1.Node, firewall string, nodes []*v1.Node) *trial {
	t := &trial{node: node.UID, firewall: firewall, began: time.Now(), watched: []*v1.Node{node}, noted: map[types.UID]time.Time{}}
	if !isControlPlane(node) || len(nodes) == 1 {
		return t
	}
	i := slices.IndexFunc(nodes, func(other *v1.Node) bool { return other.UID != node.UID && readiness.Ready(other) })
	if i < 0 {
		return nil
	}
	t.watched = append(t.watched, nodes[i])
	return t
}

func (t *trial) concerns(node *v1.Node, firewall string) bool {
	return t != nil && t.node == node.UID && t.firewall == firewall
}

// observeTrial looks at the watched Nodes, and reports whether the trial needs a sync.
func (c *controller) observeTrial(ctx context.Context) bool {
	t := c.trial
	if t == nil || t.verdict != pending {
		return false
	}
	alive := 0
	for _, before := range t.watched {
		node, err := c.nodes.Lister().Get(before.Name)
		if err != nil || node.UID != before.UID {
			c.trial = nil
			return true
		}
		if !readiness.Ready(node) || readiness.Condition(node).LastTransitionTime.Unix() != readiness.Condition(before).LastTransitionTime.Unix() {
			t.verdict = failed
			return true
		}
		if time.Since(t.began) < c.options.trialPeriod {
			continue
		}
		beat, err := c.heartbeat(ctx, node)
		if noted, known := t.noted[node.UID]; err != nil {
			klog.ErrorS(err, "Could not read the kubelet's heartbeat", "node", node.Name)
		} else if !known {
			t.noted[node.UID] = beat
		} else if beat.After(noted) {
			alive++
		}
	}
	if alive == len(t.watched) {
		t.verdict = c.inboundVerdict(ctx, t)
	}
	return t.verdict != pending
}

func (c *controller) inboundVerdict(ctx context.Context, t *trial) verdict {
	if t.cutOffBefore {
		return passed
	}
	switch cutOff, err := c.cutOff(ctx, t.watched[0]); {
	case err != nil:
		klog.ErrorS(err, "Could not learn whether load balancers reach the Node", "node", t.watched[0].Name)
		return pending
	case cutOff:
		return failed
	}
	return passed
}

func (c *controller) cutOff(ctx context.Context, node *v1.Node) (bool, error) {
	if observer := c.env.Cloud.NodeFirewallObserver; observer != nil {
		return observer.CutOff(ctx, node, c.services.balanced())
	}
	return false, nil
}

// heartbeat returns when the kubelet last reached the API server, by its own clock.
func (c *controller) heartbeat(ctx context.Context, node *v1.Node) (time.Time, error) {
	beat := readiness.Condition(node).LastHeartbeatTime.Time
	if c.env.Denied("leases", v1.NamespaceNodeLease) {
		return beat, nil
	}
	lease, err := c.env.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).Get(ctx, node.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return beat, nil
	}
	if err == nil && lease.Spec.RenewTime != nil && lease.Spec.RenewTime.After(beat) {
		beat = lease.Spec.RenewTime.Time
	}
	return beat, err
}

// rollBack detaches the firewall from a Node that failed its trial. It needs no other call to the
// cloud, and detaches before it writes the Node, since the API server may be what was cut off.
func (c *controller) rollBack(ctx context.Context) error {
	for _, node := range view.List(c.nodes.Lister()) {
		stage, firewall := stageOf(node)
		if stage != stageTrial || !view.Owned(c.env.Schemes()...)(node) || readiness.Ready(node) && !(c.trial.concerns(node, firewall) && c.trial.verdict == failed) {
			continue
		}
		if err := c.env.Cloud.NodeFirewall.Detach(ctx, firewall, node); err != nil {
			return err
		}
		if err := c.setStage(ctx, node, stageFailed, firewall); err != nil {
			return err
		}
	}
	if c.trial != nil && c.trial.verdict == failed {
		c.trial = nil
	}
	return nil
}

// runTrial attaches the firewall to the Node if need be, and starts to watch it.
func (c *controller) runTrial(ctx context.Context, node *v1.Node, s *syncState) error {
	attachment := s.Nodes[node.Name]
	var cutOffBefore bool
	if attachment.Attach != nil {
		c.trial = nil
		// If this is unknown, the firewall gets the blame, which is the safe side.
		cutOffBefore, _ = c.cutOff(ctx, node)
		if err := c.setStage(ctx, node, stageTrial, s.ID); err != nil {
			return err
		}
		if err := c.attach(ctx, node, s); err != nil {
			return c.afterRefusal(ctx, node, attachment.Attached, err)
		}
	}
	c.refusedSince = time.Time{}
	if !c.trial.concerns(node, s.ID) {
		if c.trial = newTrial(node, s.ID, s.nodes); c.trial != nil {
			c.trial.cutOffBefore = cutOffBefore
			c.env.Recorder.Eventf(node, v1.EventTypeNormal, "NodeFirewallTrial",
				"The rollout of %s goes on once this Node has stayed Ready for %s and its kubelet has reported again", s.Name, c.options.trialPeriod)
		}
	}
	return nil
}

// afterRefusal gives the trial to another Node once this one has been seen without the firewall for a whole
// trial period. Until then a call that failed may still have attached it.
func (c *controller) afterRefusal(ctx context.Context, node *v1.Node, attached bool, refusal error) error {
	switch {
	case c.refusedSince.IsZero() || attached:
		c.refusedSince = time.Now()
	case time.Since(c.refusedSince) > c.options.trialPeriod:
		if err := c.setStage(ctx, node, "", ""); err != nil {
			return err
		}
		c.refusals[node.UID]++
		c.refusedSince = time.Time{}
	}
	return refusal
}
