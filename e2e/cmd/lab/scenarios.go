//go:build linux

package main

import (
	"time"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

// The providers, by the names that reports give them.
const linode, hetzner, rack = "linode", "hetzner", "rack"

type provider struct {
	name, binary string
	provider     lab.Provider
}

func providers() []provider {
	return []provider{
		{linode, "linode-ccm", &lab.Linode{}}, {hetzner, "hcloud-ccm", &lab.Hetzner{}}, {rack, "rack-ccm", &lab.Rack{}},
	}
}

type scenario struct {
	name  string
	play  lab.Scenario
	setup lab.Setup
	// only names the providers that it is for, if it is not for all.
	only []string
}

func on(providers ...string) []string { return providers }

// slowScenarios have every change applied a minute late, and take minutes each.
func slowScenarios() []scenario {
	clouds := on(linode, hetzner)
	return []scenario{
		{name: "every-node-replaced-60s", play: everyNodeReplaced, setup: slowly, only: clouds},
		{name: "reboot-60s", play: reboot, setup: slowly, only: clouds},
		{name: "killed-in-a-drain-60s", play: killedInADrain, setup: slowly, only: clouds},
		{name: "autoscaler-60s", play: autoscaler, setup: slowly, only: clouds},
		{name: "every-node-replaced-unheld-60s", play: losing(everyNodeReplaced), setup: unheld, only: clouds},
		{name: "reboot-unheld-60s", play: losing(reboot), setup: unheld, only: clouds},
	}
}

// scenarios has the longest first, so that the run ends sooner.
func scenarios() []scenario {
	return []scenario{
		{name: "every-node-replaced", play: everyNodeReplaced, setup: quickly},
		{name: "primary-address", play: primaryAddress, setup: lab.Setup{Overlay: true}, only: on(linode, hetzner)},
		{name: "autoscaler-unheld-60s", play: losing(autoscaler), setup: unheld, only: on(linode, hetzner)},
		{name: "local-rollout", play: localRollout, setup: briefly},
		{name: "firewall-drift", play: firewallDrift, only: on(linode)},
		{name: "access-settings", play: accessSettings, only: on(linode)},
		{name: "changing-hands", play: changingHands, only: on(linode)},
		{name: "changing-hands", play: keptBalancers, only: on(hetzner)},
		{name: "node-ports", play: nodePorts, only: on(linode)},
		{name: "restricting", play: restricting, only: on(linode)},
		{name: "local-only-pod-moves", play: localOnlyPodMoves, setup: briefly},
		{name: "reboot", play: reboot, setup: quickly},
		{name: "killed-in-a-drain", play: killedInADrain, setup: quickly},
		{name: "autoscaler", play: autoscaler, setup: quickly},
		{name: "excluded-node", play: excludedNode, setup: briefly},
		{name: "node-firewall", play: nodeFirewall, only: on(linode)},
		{name: "udp-nodes", play: udpNodes, setup: lab.Setup{DrainDelay: time.Second}, only: on(linode)},
		{name: "take-over", play: takeOver, only: on(linode)},
		{name: "leftover", play: leftoverAlone, only: on(rack)},
		{name: "failover", play: failover},
		{name: "restart", play: restart},
		{name: "joining-node", play: joiningNode},
		{name: "added-port", play: addedPort},
		{name: "protocols", play: protocols},
		{name: "http", only: on(linode), play: plainHTTP(
			h.Annotated("default-protocol", "http"), h.Annotated("check-type", "http_body"), h.Annotated("check-body", "pod-"),
		)},
		{name: "http", play: plainHTTP(h.HetznerAnnotated("protocol", "http")), only: on(hetzner)},
		{name: "source-ranges", play: sourceRanges, only: on(linode, rack)},
		{name: "unserved", play: unserved, only: on(hetzner)},
		{name: "local", play: local},
	}
}

func protocols(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	putCertificate := func(name string) lab.Check {
		pair := testcert.New(name, 90)
		l.PutTLSSecret("default", "tls", pair.Chain(), pair.Key)
		return func(a lab.Answer) bool { return a.Certificate == name }
	}
	first := putCertificate("first")
	web := l.Create("web", h.Ports(80, 443), l.Provider.HTTPS(443, "tls"))
	proxied := map[string]*lab.Service{}
	for version, option := range l.Provider.ProxyProtocols() {
		proxied[version] = l.Create(version, option)
	}
	l.WaitServed()

	seesClient := func(a lab.Answer) bool { return a.Peer == a.Client }
	l.Send("tcp", web.Port(80), func(a lab.Answer) bool { return !seesClient(a) && a.ForwardedFor == "" })
	for version, service := range proxied {
		l.Send("PROXY "+version+" carries the client's address", service.Port(80), seesClient)
	}

	https := web.Port(443).OverTLS()
	l.Send("https", https, first)
	l.StartLoad("https during a renewal", https)
	l.Flow()
	renewed := putCertificate("renewed")
	// The controller reads a Secret again after a minute.
	l.WaitLong("the renewed certificate is served", func() bool { return l.Answers(https, renewed) })
	l.Flow()
	l.Send("https with the renewed certificate", https, renewed)
}

func plainHTTP(options ...h.ServiceOption) lab.Scenario {
	return func(l *lab.Lab) {
		l.AddPods(l.Nodes...)
		web := l.Serve("web", options...)
		l.Send("http carries X-Forwarded-For", web.Port(80), func(a lab.Answer) bool { return a.ForwardedFor == a.Client })
	}
}

func sourceRanges(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	web := l.Serve("web", h.SourceRanges(lab.Office.String()))
	inside, outside := web.Port(80), web.Port(80).FromElsewhere()
	l.StartLoad("inside the ranges", inside)
	l.SendBlocked("outside the ranges", outside)

	l.Edit(web, h.SourceRanges(lab.Office.String(), lab.Elsewhere.String()))
	l.WaitAnswer(outside)
	l.Flow()
	l.Send("from a range that was added", outside)
}

func local(l *lab.Lab) {
	pod := l.AddPods(l.Nodes[0])[0]
	web := l.Serve("web", h.Local)
	l.Send("to the only Node with a pod", web.Port(80), func(a lab.Answer) bool { return a.Pod == pod.Name })
	l.Send("straight to that Node", web.Backend(l.Nodes[0]))
	l.SendBlocked("straight to a Node with no pod", web.Backend(l.Nodes[1]))
}

// underLoad serves a Service with a pod on each Node, and sends it steady traffic to the end of the scenario.
func underLoad(l *lab.Lab) *lab.Service {
	l.AddPods(l.Nodes...)
	web := l.Serve("web")
	l.StartLoad("port 80", web.Port(80))
	l.Flow()
	return web
}

func addedPort(l *lab.Lab) {
	web := underLoad(l)
	addPort(l, web)
}

// addPort also shows that a controller is at work.
func addPort(l *lab.Lab, web *lab.Service) {
	l.Edit(web, h.Ports(80, 81))
	l.WaitAnswer(web.Port(81))
	l.WaitServed()
	l.Send("the added port", web.Port(81))
}

func joiningNode(l *lab.Lab) {
	web := underLoad(l)
	node := join(l)
	l.WaitAnswer(web.Port(80), lab.Via(node))
}

// join lets traffic flow between a Node's registration and the start of its kube-proxy, whose image takes time to pull.
func join(l *lab.Lab) *lab.Node {
	node := l.Register()
	l.WaitInitialised(node.Node)
	l.Flow()
	l.MakeReady(node)
	l.WaitServed()
	return node
}

func restart(l *lab.Lab) {
	web := underLoad(l)
	l.Note("the controller is killed and started again")
	l.CCM = l.CCM.Restart()
	l.CCM.WaitMetric("leader_election_master_status")
	l.Flow()
	addPort(l, web)
}

func failover(l *lab.Lab) {
	web := underLoad(l)
	standby := l.CCM.StartAnother().WaitReady()
	l.Note("the leader is killed, and its lease runs out")
	l.CCM.Kill()
	l.CCM = standby
	addPort(l, web)
}
