package main

import (
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const handMadeRange = "10.192.0.0/24"

type vpcStory struct {
	*story
	subnet linodetest.Subnet
}

func (s *story) tellOfVPC() {
	v := vpcStory{s, s.Sim.AddVPC(linodetest.VPC{Label: "prod", Subnets: []linodetest.Subnet{{IPv4: "10.0.0.0/8", IPv6: linodetest.Auto}}}).Subnets[0]}
	s.newToken()
	s.ccm = s.Install("routeController.vpcNames=prod", "routeController.clusterCIDR=10.192.0.0/10", "routeController.routeReconciliationPeriod=1s",
		"enableNodeIPAM=true", "nodeBalancerBackendIPv4Subnet=10.100.0.0/24").Start().WaitReady()
	s.play([]step{
		{"Nodes get VPC addresses, pod ranges and routes", v.joinNodes},
		{"Another provider's Node is left alone", s.joinForeignNode},
		{"A NodeBalancer reaches the Nodes through the VPC", v.serve},
		{"A private frontend has no public address", v.servePrivately},
		{"A deleted Node's route goes, and no other", v.deleteNode},
		{drainTitle, v.drain},
	})
}

func (v vpcStory) joinNodes() {
	do("Two Linodes register, one of each interface generation. worker-1 has " + handMadeRange + " routed to it by hand.")
	in := linodetest.VPCInterface{SubnetID: v.subnet.ID, IPv6Range: linodetest.Auto}
	withRange := in
	withRange.Ranges = []string{handMadeRange}
	v.one = v.Register(v.AddVPCLinode("worker-1", linodetest.LegacyConfig, withRange))
	v.two = v.Register(v.AddVPCLinode("worker-2", linodetest.LinodeInterfaces, in))
	for _, worker := range []h.Worker{v.one, v.two} {
		node, pods := v.WaitInitialised(worker.Node), v.WaitPodRanges(worker.Node)
		v.WaitRoutes(worker.ID, append(worker.VPC.Ranges, pods[0])...)
		v.WaitNetworkUnavailable(node, corev1.ConditionFalse)
		see("%s: internal %s; pods %s; routed %s", node.Name, strings.Join(h.Addresses(node, corev1.NodeInternalIP), ", "),
			strings.Join(pods, ", "), strings.Join(v.Sim.RoutedRanges()[worker.ID], ", "))
	}
}

func (v vpcStory) serve() {
	do("Service web asks for a load balancer.")
	v.web = v.AddService("web")
	balancer := v.WaitBackends(v.web, v.one.VPC.IPv4, v.two.VPC.IPv4)
	see("web is at %s, and connects from %s", balancer.IPv4, balancer.VPCs[0].IPv4Range)
	seeBackends(balancer)
	seeEvent(v.WaitWarning(v.web, "", v.foreign.Name))
}

func (v vpcStory) servePrivately() {
	do("Service admin asks for a premium NodeBalancer with its frontend in the subnet.")
	admin := v.AddService("admin", h.Annotated("nodebalancer-type", "premium"),
		h.Annotated("frontend-subnet-id", strconv.Itoa(v.subnet.ID)), h.Annotated("frontend-ipv4-range", "10.101.0.0/30"))
	balancer := v.WaitBackends(admin, v.one.VPC.IPv4, v.two.VPC.IPv4)
	v.require(netip.MustParseAddr(balancer.IPv4).IsPrivate(), "the address is private")
	see("admin is at %s", balancer.IPv4)
}

func (v vpcStory) drain() {
	in := linodetest.VPCInterface{SubnetID: v.subnet.ID}
	v.story.drain(v.two, v.AddVPCLinode(spare, linodetest.LinodeInterfaces, in))
}

func (v vpcStory) deleteNode() {
	do("Node worker-1 is deleted. Its Linode stays, so its backend drains for 10 s.")
	v.DeleteNode(v.one.Node)
	v.WaitRoutes(v.one.ID, handMadeRange)
	see("still routed to its Linode: %s", handMadeRange)
	seeBackends(v.WaitBackends(v.web, v.two.VPC.IPv4))
}
