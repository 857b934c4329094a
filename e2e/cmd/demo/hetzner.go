package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// hetznerStory is the demo of hcloud-ccm.
type hetznerStory struct {
	story
	cloud   *h.Hetzner
	workers []h.HetznerWorker
}

func runHetzner(binary string, keep, inVPC bool) error {
	if inVPC {
		return errors.New("VPC=1 is for Linode, and Hetzner's demo always has a private network: leave it out")
	}
	suite, err := h.NewSuite(binary)
	if err != nil {
		return err
	}
	defer suite.Close()
	return h.Run(func(t h.T) {
		fmt.Println("Starting etcd, kube-apiserver, the Hetzner API simulator and hcloud-ccm...")
		cloud := suite.NewHetznerEnv(t)
		s := &hetznerStory{story: *newStory(cloud.Env, t), cloud: cloud}
		s.tell()
		if keep {
			s.stay()
		}
	})
}

func (s *hetznerStory) tell() {
	s.cloud.AddNetwork()
	s.ccm = s.cloud.Start("{networking: {enabled: true}, env: {HCLOUD_LOAD_BALANCERS_LOCATION: {value: fsn1}}}").WaitReady()
	for i, step := range []step{
		{"Hetzner Nodes are initialised, and their pod ranges routed", s.initialiseNodes},
		{"A bad value is explained before any write", s.explainService},
		{"The Service is served with one write", s.serveService},
		{"A deleted server's Node is removed, on proof, and another provider's Node is not", s.deleteServer},
		{drainTitle, s.drain},
		{healthTitle, s.failChecks},
		{"plan shows what a change would do", s.runPlan},
	} {
		fmt.Printf("\n%d. %s\n", i+1, step.title)
		step.play()
	}
	s.checkForeignNode()
	fmt.Printf("\nEvery step held, in %d calls to the simulated Hetzner API.\n", s.cloud.Sim.Count(simulator.Match{}))
}

func (s *hetznerStory) initialiseNodes() {
	do("Two servers register as Nodes. An AWS machine joins as edge-1, and is NotReady.")
	s.foreign = s.AddNode("edge-1", h.ProviderID("aws:///eu-central-1a/i-0123"), h.NotReady)
	for i := 1; i <= 2; i++ {
		route := hetznertest.Route{Destination: fmt.Sprintf("10.244.%d.0/24", i)}
		worker := s.cloud.Register(fmt.Sprint("worker-", i), func(node *corev1.Node) { node.Spec.PodCIDR = route.Destination })
		s.workers, route.Gateway = append(s.workers, worker), worker.Networks[0].IP
		node := s.WaitInitialised(worker.Node)
		s.require(node.Spec.ProviderID == worker.ProviderID(), "the Node has its server's providerID")
		s.Until("its pod range is routed", func() bool { return slices.Contains(s.cloud.Sim.Networks()[0].Routes, route) })
		see("%s: %s, %s, %s; %s goes to %s", node.Name, node.Spec.ProviderID, node.Labels[corev1.LabelTopologyZone],
			node.Labels[corev1.LabelInstanceTypeStable], route.Destination, route.Gateway)
	}
}

func (s *hetznerStory) balancerWrites() int {
	return s.cloud.Sim.Count(simulator.Match{Path: "/load_balancers", Writes: true})
}

func (s *hetznerStory) explainService() {
	do("Service web asks for ports 80 and 443, and for the algorithm fastest.")
	s.web = s.AddService("web", h.Ports(80, 443), h.HetznerAnnotated("algorithm-type", "fastest"))
	seeCondition(s.WaitCondition(s.web, h.InSync, false, "algorithm-type"))
	s.require(s.balancerWrites() == 0, "nothing is created")
}

func (s *hetznerStory) serveService() {
	do("It asks for least_connections instead.")
	s.UpdateService(s.web, h.HetznerAnnotated("algorithm-type", "least_connections"))
	s.seeBalancer()
	s.require(s.balancerWrites() == 1, "one write creates it")
	s.command("describe", "service", "web")
}

func (s *hetznerStory) deleteServer() {
	gone := s.workers[1]
	do("The server " + gone.Name + " is deleted, and its Node stops being ready.")
	s.WaitWitnessed(gone.Node)
	s.cloud.Sim.DeleteServer(gone.ID)
	s.UpdateNodeStatus(gone.Node, h.NotReady)
	s.WaitNodeGone(gone.Node)
	see("Node %s is gone", gone.Name)
	s.workers = s.workers[:1]
	s.seeBalancer()
}

func (s *hetznerStory) runPlan() {
	do("The controller is stopped, and web swaps port 80 for 8443.")
	s.ccm.Stop()
	s.UpdateService(s.web, h.Ports(443, 8443))
	s.require(strings.Contains(s.command("plan"), "port 8443"), "plan shows the new port")
	do("The controller is started again.")
	s.ccm = s.ccm.Restart()
	s.seeBalancer()
}

func (s *hetznerStory) seeBalancer() {
	balancer := s.cloud.WaitTargets(s.web, s.workers...)
	see("load balancer %d has the address %s", balancer.ID, balancer.IPv4)
	for _, backend := range s.cloud.Sim.Backends(balancer.ID) {
		see("port %d goes to %s", backend.ListenPort, backend.Address)
	}
}

// command prints what a subcommand says, and returns it.
func (s *hetznerStory) command(args ...string) string {
	do("hcloud-ccm " + strings.Join(args, " "))
	output, code := s.Exec(append(args, "--fail-on=never", "--kubeconfig", s.Kubeconfig())...)
	for line := range strings.Lines(output) {
		fmt.Print("      | ", line)
	}
	s.require(code == 0, "the command runs")
	return output
}

func (s *hetznerStory) stay() {
	ctx, stop := signal.NotifyContext(s.Ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf(`
It is all still running. In another terminal:

  export KUBECONFIG=%s HCLOUD_ENDPOINT=%s
%s
  bin/hcloud-ccm describe service shop
  tail -f %s

Press Ctrl-C to stop.
`, s.Kubeconfig(), s.cloud.Sim.Endpoint(), thingsToTry, s.ccm.LogPath())
	<-ctx.Done()
}
