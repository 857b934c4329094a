package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestDeletedLinodesNodeGoesOnceNotReady(t *testing.T) {
	e := newEnv(t)
	doomed, stillReady, alive := e.AddWorker("doomed"), e.AddWorker("still-ready"), e.AddWorker("alive", h.NotReady)
	e.Start()
	e.WaitWitnessed(doomed.Node)

	e.Sim.DeleteLinode(stillReady.ID)
	e.Sim.DeleteLinode(doomed.ID)
	e.UpdateNodeStatus(doomed.Node, h.NotReady)

	e.WaitNodeGone(doomed.Node)
	e.WaitEvent(doomed.Node, "InstanceGone", doomed.ProviderID())
	waitNodePasses(e)
	assert.True(t, e.NodeExists(stillReady.Node))
	assert.True(t, e.NodeExists(alive.Node))
}

// With no delete event, the proof rests on what the first process recorded on the Node.
func TestLinodeDeletedWhileTheControllerWasDown(t *testing.T) {
	e := newEnv(t)
	e.UseToken(e.Sim.Owner().AddToken("linodes:read_only"))
	worker := e.AddWorker("worker")
	ccm := e.Start()
	e.WaitWitnessed(worker.Node)
	ccm.Kill()

	e.Sim.DeleteLinodeWithoutEvent(worker.ID)
	e.UpdateNodeStatus(worker.Node, h.NotReady)
	ccm.Restart()

	e.WaitNodeGone(worker.Node)
}

func TestRestrictedUserProvesDeletionByEvent(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker", h.NotReady)
	user := e.Sim.AddRestrictedUser()
	user.Grant(linodetest.ReadOnly, worker.ID)
	e.UseToken(user.AddToken("linodes:read_only", "events:read_only"))
	e.Sim.DeleteLinode(worker.ID)
	e.Start()

	e.WaitNodeGone(worker.Node)
}

func TestShutdownTaintFollowsPower(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker", h.NotReady)
	e.SetStatus(worker.ID, "offline")
	e.Start()
	e.WaitNode(worker.Node, "is tainted", func(node *corev1.Node) bool { return h.HasTaint(node, h.ShutdownTaint) })

	e.SetStatus(worker.ID, "running")
	e.UpdateNodeStatus(worker.Node, h.Ready)
	e.WaitNode(worker.Node, "is untainted", func(node *corev1.Node) bool { return !h.HasTaint(node, h.ShutdownTaint) })
}

func TestRebootingLinodesNodeIsKeptAndInitialisedAgain(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker", h.NotReady)
	e.SetStatus(worker.ID, "rebooting")
	e.Start()
	waitNodePasses(e)
	assert.Empty(t, e.Node(worker.Node).Spec.Taints)

	e.DeleteNode(worker.Node)
	again := e.Register(worker.Linode, h.NotReady)
	assert.Equal(t, worker.ProviderID(), e.WaitInitialised(again.Node).Spec.ProviderID)
}

func TestDeletionBudget(t *testing.T) {
	e := newEnv(t)
	var nodes []*corev1.Node
	for i := range 5 {
		worker := e.AddWorker(fmt.Sprint("worker-", i), h.NotReady)
		e.Sim.DeleteLinode(worker.ID)
		nodes = append(nodes, worker.Node)
	}
	e.Start("--node-deletion-budget=2")

	// Every Node is either deleted or deferred; the budget is not renewed for a minute.
	e.Until("every Node is judged", func() bool {
		return !slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			return e.NodeExists(node) && len(e.Events(node, "NodeDeletionDeferred")) == 0
		})
	})
	kept := slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !e.NodeExists(node) })
	require.Len(t, kept, 3)
	e.WaitWarning(kept[0], "NodeDeletionDeferred", "--node-deletion-budget")
}

func TestSlowProofSparesAReplacementOfTheSameName(t *testing.T) {
	e := newEnv(t)
	old := e.AddWorker("worker", h.NotReady)
	e.Sim.DeleteLinode(old.ID)
	proof := e.Sim.Inject(linodetest.Match{Path: "/account/events"}, linodetest.HoldAfter())
	e.Start()
	e.WaitFault(proof)

	e.DeleteNode(old.Node)
	replacement := e.AddWorker("worker", h.NotReady)
	proof.Remove()

	waitNodePasses(e)
	assert.True(t, e.NodeExists(replacement.Node))
}
