package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestNodeIsInitialised(t *testing.T) {
	e := newEnv(t)
	byName := e.Register(e.Sim.AddLinode(linodetest.Linode{Label: "by-name", Type: "g6-dedicated-8", Region: "eu-west", PrivateIPv4: linodetest.Auto}))
	labelled := h.Worker{Linode: e.AddLinode("label-one")}
	byAddress := e.AddNode("by-address", h.Waiting, h.Reporting(labelled.PublicIPv4))
	given := h.Worker{Linode: e.AddLinode("label-two")}
	byProviderID := e.AddNode("by-provider-id", h.Waiting, h.ProviderID(given.ProviderID()))
	e.Start()

	node := e.WaitInitialised(byName.Node)
	assert.Equal(t, byName.ProviderID(), node.Spec.ProviderID)
	assert.Equal(t, "eu-west", node.Labels[corev1.LabelTopologyRegion])
	assert.Equal(t, "g6-dedicated-8", node.Labels[corev1.LabelInstanceTypeStable])
	assert.NotContains(t, node.Labels, corev1.LabelTopologyZone)
	assert.Equal(t, []string{"by-name"}, h.Addresses(node, corev1.NodeHostName))
	assert.Equal(t, []string{byName.PrivateIPv4}, h.Addresses(node, corev1.NodeInternalIP))
	assert.Equal(t, []string{byName.PublicIPv4, byName.IPv6}, h.Addresses(node, corev1.NodeExternalIP))

	assert.Equal(t, labelled.ProviderID(), e.WaitInitialised(byAddress).Spec.ProviderID)
	assert.Equal(t, []string{given.PrivateIPv4}, h.Addresses(e.WaitInitialised(byProviderID), corev1.NodeInternalIP))
}

func TestDoubtfulMatchIsRefused(t *testing.T) {
	e := newEnv(t)
	unknown := e.AddNode("unknown", h.Waiting, h.Reporting("203.0.113.1"))
	namesake := e.Register(e.AddLinode("namesake"), h.Reporting("203.0.113.2"))
	off := e.Register(e.Sim.AddLinode(linodetest.Linode{Label: "off", Status: "offline"}))
	taken := e.Register(e.AddLinode("taken"))
	e.AddNode("owner", h.ProviderID(taken.ProviderID()))
	e.Start()

	e.WaitWarning(unknown, "InstanceNotMatched", "203.0.113.1", "its name", "Fix:")
	e.WaitWarning(namesake.Node, "InstanceNotMatched", namesake.ProviderID(), "203.0.113.2")
	e.WaitWarning(off.Node, "InstanceNotMatched", "powered off")
	e.WaitWarning(taken.Node, "InstanceNotMatched", "owner")
	for _, node := range []*corev1.Node{unknown, namesake.Node, off.Node, taken.Node} {
		assert.Equal(t, node, e.Node(node))
	}

	e.SetStatus(off.ID, "running")
	assert.Equal(t, off.ProviderID(), e.WaitInitialised(off.Node).Spec.ProviderID)
}

func TestNodeMatchAddressNeverUsesTheName(t *testing.T) {
	e := newEnv(t)
	silent := e.Register(e.AddLinode("silent"))
	linode := e.AddLinode("reporting")
	reporting := e.Register(linode, h.Reporting(linode.PublicIPv4))
	e.Start("--node-match=address")

	assert.Equal(t, reporting.ProviderID(), e.WaitInitialised(reporting.Node).Spec.ProviderID)
	e.WaitWarning(silent.Node, "InstanceNotMatched", "--node-match=address")
	assert.Equal(t, silent.Node, e.Node(silent.Node))
}

func TestAnUnlistedNodeIPNeedsProofAndIsNoBackend(t *testing.T) {
	e := newEnv(t)
	onVLAN := e.Register(e.Sim.AddLinode(linodetest.Linode{Label: "on-vlan", PrivateIPv4: linodetest.Auto, VLAN: "10.0.0.1/24"}), h.NodeIP("10.0.0.1"))
	namesake := e.Register(e.AddLinode("namesake"), h.Reporting("10.0.0.2"))
	overlay := e.Register(e.AddLinode("overlay"), h.NodeIP("100.64.0.3"))
	e.Start()

	assert.Equal(t, []string{"10.0.0.1"}, h.Addresses(e.WaitInitialised(onVLAN.Node), corev1.NodeInternalIP))
	e.WaitWarning(namesake.Node, "InstanceNotMatched", "not its address 10.0.0.2")
	e.WaitWarning(overlay.Node, "InstanceNotMatched", "overlay network", "--provider-id="+overlay.ProviderID())
	assert.Equal(t, namesake.Node, e.Node(namesake.Node))
	web := e.AddService("web")
	e.WaitBackends(web, onVLAN.PrivateIPv4)

	// Each follows the Warning's advice. The machine from elsewhere still does not make its namesake a backend.
	e.UpdateNode(namesake.Node, func(node *corev1.Node) { node.Spec.Taints = nil })
	e.DeleteNode(overlay.Node)
	overlay = e.Register(overlay.Linode, h.NodeIP("100.64.0.3"), h.ProviderID(overlay.ProviderID()))
	assert.Equal(t, []string{"100.64.0.3"}, h.Addresses(e.WaitInitialised(overlay.Node), corev1.NodeInternalIP))
	e.WaitWarning(web, "BackendSkipped", "namesake")
	e.WaitBackends(web, onVLAN.PrivateIPv4, overlay.PrivateIPv4)
	assert.Empty(t, e.Node(namesake.Node).Spec.ProviderID)
}

func TestForeignNodesAreNeverTouched(t *testing.T) {
	e := newEnv(t)
	// Each shares its name with a Linode that is powered off or deleted, which would tempt a taint or a deletion.
	foreign := []*corev1.Node{
		e.AddNode("aws", h.NotReady, h.ProviderID("aws:///us-east-1a/i-0123"), h.Reporting("10.1.0.1")),
		e.AddNode("aws-waiting", h.NotReady, h.Waiting, h.ProviderID("aws:///us-east-1a/i-4567")),
		e.AddNode("metal", h.NotReady, h.Reporting("10.1.0.2")),
		e.AddNode("metal-ready", h.Reporting("10.1.0.3")),
		e.AddNode("metal-alone", h.NotReady),
	}
	e.SetStatus(e.AddLinode("aws").ID, "offline")
	e.AddLinode("aws-waiting")
	e.SetStatus(e.AddLinode("metal").ID, "offline")
	e.AddLinode("metal-ready")
	e.Sim.DeleteLinode(e.AddLinode("metal-alone").ID)
	k3s := e.AddLinode("worker-1")
	foreign = append(foreign, e.AddNode("worker-1", h.NotReady, h.ProviderID("k3s://worker-1"), h.Reporting(k3s.PrivateIPv4)))
	e.Start()

	e.WaitBackends(e.AddService("web"), k3s.PrivateIPv4)
	waitNodePasses(e)

	for _, node := range foreign {
		assert.Equal(t, node, e.Node(node))
		assert.Empty(t, e.Audit().On("nodes").Named(node.Name).Writes())
		assert.Empty(t, e.Events(node))
	}
}

// waitNodePasses returns once the node and lifecycle controllers have each been over every Node.
// It gives them work twice, since the first piece may be met part-way through a pass.
func waitNodePasses(e *h.Env) {
	for i := range 2 {
		canary := e.Register(e.AddLinode(fmt.Sprint("canary-", i)))
		e.WaitInitialised(canary.Node)
		e.Sim.DeleteLinode(canary.ID)
		e.UpdateNodeStatus(canary.Node, h.NotReady)
		e.WaitNodeGone(canary.Node)
	}
}

func TestFailingVPCListKeepsNodesAndAddresses(t *testing.T) {
	e := newEnv(t)
	vpc := e.Sim.AddVPC(linodetest.VPC{Label: "cluster", Subnets: []linodetest.Subnet{{Label: "default", IPv4: "10.0.0.0/24"}}})
	worker := e.Register(e.Sim.AddLinode(linodetest.Linode{Label: "worker", VPC: &linodetest.VPCInterface{SubnetID: vpc.Subnets[0].ID}}))
	e.Start("--vpc-names=cluster")
	before := e.WaitInitialised(worker.Node)
	assert.Equal(t, []string{worker.VPC.IPv4}, h.Addresses(before, corev1.NodeInternalIP))

	vpcAddresses := linodetest.Match{Path: "/vpcs"}
	e.Sim.Inject(vpcAddresses, linodetest.APIError(http.StatusInternalServerError, "Internal server error"))
	e.UpdateNodeStatus(worker.Node, h.NotReady)
	e.WaitCalls(vpcAddresses, 1)
	e.WaitCalls(listLinodes, 3)

	assert.Equal(t, before.Status.Addresses, e.Node(worker.Node).Status.Addresses)
}
