package main

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// story prints "->" for what the demo does, and indents what it then observes.
type story struct {
	*h.Env
	t h.T

	ccm      *h.CCM
	token    string
	one, two h.Worker
	foreign  *corev1.Node
	web      *corev1.Service
}

// newStory turns on what the tests leave off, with periods that are short enough to watch.
func newStory(env *h.Env, t h.T) *story {
	env.Args = append(env.Args, "--backend-drain-period=10s", "--drain-delay=2s", "--service-health-period=2s")
	return &story{Env: env, t: t}
}

func (s *story) tell() {
	s.newToken()
	s.ccm = s.Start().WaitReady()
	s.play([]step{
		{"Linode Nodes are initialised", s.initialiseNodes},
		{"Another provider's Node is left alone", s.joinForeignNode},
		{"A Service that cannot be served is explained", s.explainService},
		{"doctor sees the same from outside", s.runDoctor},
		{"It is served once its Linodes have private IPs", s.serveService},
		{"A revoked token deletes nothing", s.revokeToken},
		{"A deleted Linode's Node is removed, on proof", s.deleteLinode},
		{drainTitle, func() { s.drain(s.one, s.AddLinode(spare)) }},
		{healthTitle, s.failChecks},
		{"plan shows what a change would do", s.runPlan},
		{"A restricted Service cannot be reached around its NodeBalancer", s.guardNodePorts},
		{"A port that cannot be restricted is not served", s.withholdUDP},
	})
}

type step struct {
	title string
	play  func()
}

func (s *story) play(steps []step) {
	for i, step := range steps {
		fmt.Printf("\n%d. %s\n", i+1, step.title)
		step.play()
	}
	s.checkForeignNode()
	fmt.Printf("\nEvery step held, in %d calls to the simulated Linode API.\n", s.Sim.Count(linodetest.Match{}))
}

func (s *story) initialiseNodes() {
	do("Two Linodes, neither with a private IP, register as Nodes.")
	s.one = s.Register(s.Sim.AddLinode(linodetest.Linode{Label: "worker-1"}))
	s.two = s.Register(s.Sim.AddLinode(linodetest.Linode{Label: "worker-2"}))
	for _, worker := range []h.Worker{s.one, s.two} {
		node := s.WaitInitialised(worker.Node)
		s.require(node.Spec.ProviderID == worker.ProviderID(), "the Node has its Linode's providerID")
		see("%s: %s, %s, %s, %s", node.Name, node.Spec.ProviderID, node.Labels[corev1.LabelTopologyRegion],
			node.Labels[corev1.LabelInstanceTypeStable], strings.Join(h.Addresses(node, corev1.NodeExternalIP), ", "))
	}
}

func (s *story) joinForeignNode() {
	do("An AWS machine joins as edge-1 and is NotReady. An unrelated Linode is called edge-1 too.")
	s.Sim.AddLinode(linodetest.Linode{Label: "edge-1"})
	s.foreign = s.AddNode("edge-1", h.ProviderID("aws:///us-east-1a/i-0123456789"), h.NotReady)
	s.WaitCalls(linodetest.Match{Operation: "GET /linode/instances"}, 2)
	s.checkForeignNode()
}

func (s *story) checkForeignNode() {
	writes := s.Audit().On("nodes").Named(s.foreign.Name).Writes()
	s.require(len(writes) == 0, "nothing is written to the foreign Node")
	node := s.Node(s.foreign)
	see("%s is still %s; the audit log shows %d writes to it", node.Name, node.Spec.ProviderID, len(writes))
}

func (s *story) explainService() {
	do("Service web asks for a load balancer on ports 80 and 443.")
	s.web = s.AddService("web", h.Ports(80, 443))
	seeCondition(s.WaitCondition(s.web, h.InSync, false, s.one.Label, s.two.Label, "private IP"))
	writes := s.Sim.Count(linodetest.Match{Writes: true})
	s.require(writes == 0, "nothing is created")
	see("writes to the Linode API: %d", writes)
}

func (s *story) serveService() {
	do("Both Linodes are given a private IP. Nothing is restarted.")
	for _, worker := range []*h.Worker{&s.one, &s.two} {
		worker.Linode = s.Sim.UpdateLinode(worker.ID, func(linode *linodetest.Linode) { linode.PrivateIPv4 = linodetest.Auto })
	}
	balancer := s.WaitBackends(s.web, s.one.PrivateIPv4, s.two.PrivateIPv4)
	see("web is at %s, NodeBalancer %s", s.WaitIngress(s.web).IP, balancer.Label)
	seeBackends(balancer)
}

func (s *story) revokeToken() {
	do("The token is revoked, and worker-2 turns NotReady.")
	s.Sim.Revoke(s.token)
	s.UpdateNodeStatus(s.two.Node, h.NotReady)
	seeEvent(s.WaitWarning(s.two.Node, "InstanceExistenceUnknown", "401"))
	s.WaitCalls(linodetest.Match{Token: s.token}, 2)
	s.require(s.NodeExists(s.two.Node), "the Node stays")
	see("%s is still there", s.two.Label)
	seeBackends(s.WaitBackends(s.web, s.one.PrivateIPv4, s.two.PrivateIPv4))
}

func (s *story) deleteLinode() {
	do("A new token is put in the token file, and worker-2's Linode is deleted.")
	s.newToken()
	s.Sim.DeleteLinode(s.two.ID)
	s.WaitNodeGone(s.two.Node)
	seeEvent(s.WaitEvent(s.two.Node, "InstanceGone"))
	see("%s is gone from the cluster", s.two.Label)
	seeBackends(s.WaitBackends(s.web, s.one.PrivateIPv4))
}

func (s *story) newToken() {
	s.token = s.Sim.Owner().AddToken()
	s.WriteTokenFile(s.token)
}

func (s *story) require(holds bool, claim string) {
	if !holds {
		s.t.Fatalf("expected that %s", claim)
	}
}

func do(action string) { fmt.Println("   ->", action) }

func see(format string, args ...any) {
	const width = 100
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		row := "     "
		for _, word := range strings.Fields(line) {
			if len(row)+len(word) >= width {
				fmt.Println(row)
				row = "       "
			}
			row += " " + word
		}
		fmt.Println(row)
	}
}

func seeCondition(c metav1.Condition) { see("%s=%s (%s): %s", c.Type, c.Status, c.Reason, c.Message) }

func seeEvent(event corev1.Event) { see("%s %s: %s", event.Type, event.Reason, event.Message) }

func seeBackends(balancer linodetest.NodeBalancer) {
	for _, config := range balancer.Configs {
		see("port %d goes to %s", config.Port, strings.Join(config.Addresses(), ", "))
	}
}
