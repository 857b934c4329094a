// Command hetzner-soak puts hcloud-ccm through random changes, faults and crashes, on a real control plane against the
// Hetzner API simulator. At intervals it lets the faults end, and checks that the project is what the cluster asks for.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const stepsPerCheck = 25

type soak struct {
	*h.Hetzner
	t      h.T
	random *rand.Rand
	ccm    *h.CCM

	made              int
	workers           []h.HetznerWorker
	services, deleted []*corev1.Service
	// balancers holds the ID of each Service's load balancer, by the Service's name, from its first check on.
	balancers map[string]int64

	// Neither of these is the controller's to touch.
	bystander hetznertest.LoadBalancer
	foreign   *corev1.Node
}

func main() {
	binary := flag.String("binary", "bin/hcloud-ccm", "the hcloud-ccm to run")
	seed := flag.Uint64("seed", 1, "chooses the steps")
	steps := flag.Int("steps", 2000, "how many steps to take")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *binary, *seed, *steps)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "The soak failed, with SEED=%d: %v\n", *seed, err)
		os.Exit(1)
	}
	fmt.Printf("Every check held, with SEED=%d.\n", *seed)
}

func run(ctx context.Context, binary string, seed uint64, steps int) error {
	suite, err := h.NewSuite(binary)
	if err != nil {
		return err
	}
	defer suite.Close()
	return h.Run(func(t h.T) {
		s := &soak{Hetzner: suite.NewHetznerEnv(t), t: t, random: rand.New(rand.NewPCG(seed, 0)), balancers: map[string]int64{}}
		s.Ctx = ctx
		s.begin()
		for step := 1; step <= steps; step++ {
			s.step()
			if step%stepsPerCheck == 0 || step == steps {
				s.check()
				t.Logf("step %d: %d Nodes and %d Services are as they should be", step, len(s.workers), len(s.services))
			}
		}
		s.end()
	})
}

func (s *soak) begin() {
	s.Sim.SetLatency(5 * time.Millisecond)
	s.Sim.SetActionTime(100 * time.Millisecond)
	s.addWorker()
	s.foreign = s.AddNode("foreign", h.ProviderID("aws:///eu-central-1a/i-0123"), h.NotReady)
	s.bystander, _ = s.Sim.LoadBalancer(s.Sim.MustDo("POST", "/load_balancers", `{
		"name": "bystander", "load_balancer_type": "lb11", "location": "fsn1",
		"services": [{"protocol": "tcp", "listen_port": 80, "destination_port": 30000, "proxyprotocol": false}]}`).ID())
	s.ccm = s.Start("args: {load-balancer-resync-period: 1s}")
}

func (s *soak) check() {
	s.Sim.ClearFaults()
	for _, command := range failingActions() {
		s.Sim.FailActions(command, "action_failed", 0)
	}
	s.awaitDeletions()
	for _, service := range s.services {
		id := s.WaitTargets(service, s.workers...).ID
		if first, known := s.balancers[service.Name]; known && first != id {
			s.t.Fatalf("Service %s moved from load balancer %d to %d", service.Name, first, id)
		}
		s.balancers[service.Name] = id
		s.WaitCondition(service, h.InSync, true)
	}
	s.Until("only the Services and the bystander have a load balancer", func() bool {
		return len(s.Sim.LoadBalancers()) == len(s.services)+1
	})
	if now, _ := s.Sim.LoadBalancer(s.bystander.ID); !reflect.DeepEqual(now, s.bystander) {
		s.t.Fatalf("the bystander has become %+v", now)
	}
}

// awaitDeletions is more patient than other waits: after a create that got no answer, a deletion waits 90 seconds for it.
func (s *soak) awaitDeletions() {
	for _, service := range s.deleted {
		s.Kubectl("wait", "--for=delete", "--timeout=4m", "service/"+service.Name)
	}
	s.deleted = nil
}

// end checks that a new process finds nothing to do, and that nothing outlives its Service.
func (s *soak) end() {
	s.ccm.Stop()
	if output, _ := s.Exec("plan", "--kubeconfig", s.Kubeconfig()); !strings.Contains(output, "0 to create, 0 to update, 0 to delete") {
		s.t.Errorf("plan still has changes:\n%s", output)
	}
	s.ccm = s.ccm.Restart()
	for len(s.services) > 0 {
		s.deleteService()
	}
	s.check()
	if writes := s.Audit().On("nodes").Named(s.foreign.Name).Writes(); len(writes) > 0 {
		s.t.Errorf("the foreign Node was written to: %v", writes)
	}
	s.t.Logf("%d calls, of which %d writes", s.Sim.Count(simulator.Match{}), s.Sim.Count(simulator.Match{Writes: true}))
}
