package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const (
	legacyConfig     = linodetest.LegacyConfig
	linodeInterfaces = linodetest.LinodeInterfaces
)

var (
	listVPCs     = linodetest.Match{Operation: "GET /vpcs"}
	listVPCIPs   = linodetest.Match{Operation: "GET /vpcs/{id}/ips"}
	listVPCIPv6s = linodetest.Match{Operation: "GET /vpcs/{id}/ipv6s"}
)

// addClusterVPC adds the VPC "prod" with the subnet "default" and any others, and returns them all.
func addClusterVPC(e *h.Env, ipv4, ipv6 string, more ...linodetest.Subnet) []linodetest.Subnet {
	e.Vars["LINODE_ROUTES_CACHE_TTL_SECONDS"] = "0.5"
	return e.Sim.AddVPC(linodetest.VPC{Label: "prod", Subnets: append([]linodetest.Subnet{{IPv4: ipv4, IPv6: ipv6}}, more...)}).Subnets
}

// whileRefused answers the calls with 401 and then with 403, and runs check with the words that each should lead to.
func whileRefused(e *h.Env, calls linodetest.Match, check func(says ...string)) {
	unauthorised := e.Sim.Inject(calls, linodetest.APIError(401, "Invalid Token"))
	check(calls.Operation+" answered 401", "replace the token")
	forbidden := e.Sim.Inject(calls, linodetest.APIError(403, "Unauthorized"))
	unauthorised.Remove()
	check(calls.Operation+" answered 403", "grant")
	forbidden.Remove()
}

func TestVPCNodeAddresses(t *testing.T) {
	e := newEnv(t)
	subnets := addClusterVPC(e, "10.0.0.0/16", linodetest.Auto, linodetest.Subnet{Label: "storage", IPv4: "10.1.0.0/16"})
	e.Vars["LINODE_EXTERNAL_SUBNET"], e.Vars["LINODE_METADATA_TTL"], e.Vars["LINODE_INSTANCE_CACHE_TTL"] = "172.24.0.0/16", "0.5", "0.5"
	var workers []h.Worker
	for _, generation := range []string{legacyConfig, linodeInterfaces} {
		workers = append(workers, e.Register(e.Sim.AddLinode(linodetest.Linode{
			InterfaceGeneration: generation, PrivateIPv4: linodetest.Auto,
			VPC: &linodetest.VPCInterface{SubnetID: subnets[0].ID, IPv6Range: linodetest.Auto},
		})))
	}
	elsewhere := e.Register(e.Sim.AddLinode(linodetest.Linode{ExtraIPv4: []string{"172.24.0.7"}, VPC: &linodetest.VPCInterface{SubnetID: subnets[1].ID}}))
	e.Install("vpcNames=prod").Start("--node-status-update-frequency=500ms")

	const prefix = "node.k8s.linode.com/"
	hasAddresses := func(node *corev1.Node, w h.Worker) bool {
		return slices.Equal(h.Addresses(node, corev1.NodeHostName), []string{w.Label}) &&
			slices.Equal(h.Addresses(node, corev1.NodeInternalIP), []string{w.VPC.IPv4, w.PrivateIPv4, w.VPC.IPv6()}) &&
			slices.Equal(h.Addresses(node, corev1.NodeExternalIP), []string{w.PublicIPv4, w.IPv6})
	}
	waitCurrent := func(w h.Worker) {
		e.WaitNode(w.Node, "matches its Linode", func(node *corev1.Node) bool {
			return hasAddresses(node, w) && node.Labels[prefix+"host-uuid"] == w.HostUUID &&
				node.Annotations[prefix+"private-ip"] == w.PrivateIPv4 && node.Annotations[prefix+"public-ipv6"] == w.IPv6+"/128"
		})
		e.WaitWitnessed(w.Node)
	}
	waitCurrent(workers[0])
	waitCurrent(workers[1])
	node := e.WaitInitialised(elsewhere.Node)
	assert.Empty(t, h.Addresses(node, corev1.NodeInternalIP), "its subnet is not the cluster's")
	assert.Contains(t, h.Addresses(node, corev1.NodeExternalIP), "172.24.0.7")

	workers[0].Linode = e.Sim.UpdateLinode(workers[0].ID, func(l *linodetest.Linode) {
		l.HostUUID, l.PrivateIPv4, l.IPv6, l.VPC.IPv4 = "migrated", linodetest.Auto, linodetest.Auto, "10.0.0.99"
	})
	waitCurrent(workers[0])
	e.UpdateNodeStatus(workers[1].Node, h.NotReady)
	e.WaitCalls(listVPCIPs, 2)

	writes := len(e.Audit().On("nodes").Writes())
	for _, calls := range []linodetest.Match{listVPCs, listVPCIPs, listVPCIPv6s} {
		whileRefused(e, calls, func(says ...string) { e.WaitWarning(workers[1].Node, "", append(says, "VPC addresses")...) })
	}
	failing := e.Sim.Inject(listVPCIPs, linodetest.APIError(500, "Internal error"))
	e.WaitWarning(workers[1].Node, "", "answered 500")
	failing.Remove()
	e.WaitCalls(listVPCIPv6s, 2)
	assert.Len(t, e.Audit().On("nodes").Writes(), writes, "neither a failed lookup nor an unchanged Linode writes to a Node")
	assert.True(t, hasAddresses(e.Node(workers[1].Node), workers[1]))
}
