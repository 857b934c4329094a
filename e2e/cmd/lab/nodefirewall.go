//go:build linux

package main

import (
	"slices"
	"strings"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// nodePorts tries to get around a restricted Service's NodeBalancer, as ports and Nodes are added.
func nodePorts(l *lab.Lab) {
	l.ServeNodePortsEverywhere()
	l.AddPods(l.Nodes...)
	web, admin := l.Create("web"), l.Serve("admin", h.AlsoUDP(53))
	around := func(nodes ...*lab.Node) []lab.Target {
		return slices.Concat(outsider(admin.NodePorts(nodes...)...), lab.From(lab.Neighbours, admin.PrivateNodePorts(nodes[0])...))
	}
	l.Reach("outsider, before the ranges", admin, around(l.Nodes...)...)
	l.StartLoad("office", admin.Port(80))
	l.StartLoad("outsider, a public nodePort", web.NodePort(l.Nodes[0]).FromElsewhere())

	l.Edit(admin, officeOnly())
	l.WaitCondition(admin.Service, h.Guarded, true)
	watches := []*lab.Watch{l.KeepOut("outsider, every Node", admin, around(l.Nodes...)...)}

	l.Edit(admin, h.Ports(80, 81), h.AlsoUDP(53))
	watches = append(watches, l.ShutOut("outsider, with an added port", admin, around(l.Nodes[1])...))

	// The Linode gets its firewall while its kube-proxy is still being pulled.
	joined := l.Register()
	watches = append(watches, l.KeepOut("outsider, a joining Node", admin, around(joined)...))
	l.Until("the new Linode has a firewall", func() bool {
		_, attached := l.Sim.LinodeFirewall(l.Provider.(*lab.Linode).Worker(joined).ID)
		return attached
	})
	l.MakeReady(joined)
	l.WaitAnswer(admin.Port(80), lab.Via(joined))

	l.Note("the controller is killed and started again")
	l.CCM = l.CCM.Restart()
	l.CCM.WaitMetric("leader_election_master_status")
	l.Flow()

	for _, watch := range watches {
		watch.Stop()
	}
	l.Edit(admin, h.SourceRanges())
	l.Reach("outsider, once the ranges are gone", admin, around(l.Nodes...)...)
}

// nodeFirewall turns the full firewall on under load, in place of the guard, and then adds a Node.
func nodeFirewall(l *lab.Lab) {
	l.ServeNodePortsEverywhere()
	web := underLoad(l)
	admin := l.Serve("admin", officeOnly())
	kubelet, kubeletPort := l.ServeOnNode(l.Nodes[0], "kubelet", 10250)
	region := slices.Concat(lab.From(lab.Neighbours, kubeletPort), lab.From(lab.OthersBalancers, kubeletPort))
	l.WaitCondition(admin.Service, h.Guarded, true)
	l.KeepOut("outsider, restricted nodePorts", admin, outsider(admin.NodePorts(l.Nodes...)...)...)
	l.Reach("outsider, a public nodePort, before", web, outsider(web.NodePort(l.Nodes[0]))...)
	l.Reach("other customers, a kubelet, before", kubelet, region...)

	l.Note("the chart is upgraded, with the Nodes' firewall on and Calico's usual pod range")
	l.CCM.Stop()
	l.CCM = l.Install("controllers.nodeFirewall.enabled=true", "nodeFirewall.trialPeriod=1s", "clusterCIDR=192.168.0.0/16",
		"nodeFirewall.controlPlaneSources={"+lab.Office.String()+"}", "nodeFirewall.sshSources={none}").Start()
	waitFullFirewall(l)
	joined := join(l)
	waitFullFirewall(l)

	l.KeepOut("outsider, public nodePorts, after", web, outsider(web.NodePorts(l.Nodes...)...)...)
	l.KeepOut("other customers, a kubelet, after", kubelet, region...)
	for _, node := range []*lab.Node{l.Nodes[0], joined} {
		l.WaitAnswer(web.Port(80), lab.Via(node))
	}
}

// waitFullFirewall plays the kubelets' heartbeats, which end each Node's trial.
func waitFullFirewall(l *lab.Lab) {
	l.Until("every Linode has the full firewall", func() bool {
		all := true
		for _, worker := range workers(l) {
			l.Heartbeat(worker.Node)
			firewall, _ := l.Sim.LinodeFirewall(worker.ID)
			all = all && strings.HasPrefix(firewall.Label, "mooring-nodes-")
		}
		return all
	})
}
