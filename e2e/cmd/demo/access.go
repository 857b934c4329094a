package main

import (
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// outsider is outside web's source ranges, and nodeBalancers is an address that they connect from.
const outsider, nodeBalancers = "203.0.113.9", "192.168.255.1"

func (s *story) guardNodePorts() {
	do("Nothing more is done. Kubernetes has opened web's nodePorts on worker-1's public address.")
	seeCondition(s.WaitCondition(s.web, h.Guarded, true))
	firewall, attached := s.Sim.LinodeFirewall(s.one.ID)
	s.require(attached, "worker-1 has a firewall")
	for _, port := range s.Service(s.web).Spec.Ports {
		admits := func(source string) bool { return firewall.Admits("TCP", source, int(port.NodePort)) }
		s.require(admits(nodeBalancers) && !admits(outsider), "the nodePort admits NodeBalancers, and no outsider")
		see("firewall %d admits NodeBalancers to nodePort %d, and drops %s", firewall.ID, port.NodePort, outsider)
	}
	s.require(firewall.Admits("TCP", outsider, 22), "no other port is closed")
	see("every other port, such as 22, is as it was")
}

func (s *story) withholdUDP() {
	do("web adds the UDP port 53. A NodeBalancer's firewall filters only TCP.")
	s.UpdateService(s.web, h.AlsoUDP(53))
	seeCondition(s.WaitCondition(s.web, h.InSync, false, h.PublicPortsKey))
	balancer := s.WaitNodeBalancer(s.web)
	s.require(balancer.Port(53).ID == 0 && balancer.Port(443).ID != 0, "only the UDP port is left out")
	seeBackends(balancer)

	do("web is annotated with " + h.PublicPortsKey + "=53/udp.")
	s.UpdateService(s.web, h.PublicPorts("53/udp"))
	s.WaitCondition(s.web, h.InSync, true)
	seeBackends(s.WaitBalancer(s.web, "serves port 53", func(nb linodetest.NodeBalancer) bool { return len(nb.Port(53).Backends) > 0 }))
}
