package main

import (
	"fmt"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func (s *story) runDoctor() {
	do("linode-ccm doctor")
	s.command("doctor", "NoUsableBackends")
}

func (s *story) runPlan() {
	do("The controller is stopped. web swaps port 80 for 8443, and admits only 192.0.2.0/24.")
	s.ccm.Stop()
	s.UpdateService(s.web, h.Ports(443, 8443), h.SourceRanges("192.0.2.0/24"))
	do("linode-ccm plan")
	s.command("plan", "DELETE port 80")
	do("The controller is started again.")
	s.ccm = s.ccm.Restart()
	var balancer linodetest.NodeBalancer
	s.Until("the plan is carried out", func() bool {
		balancer = s.WaitNodeBalancer(s.web)
		return balancer.FirewallID != 0 && balancer.Port(80).ID == 0 && balancer.Port(8443).ID != 0
	})
	see("NodeBalancer %d is behind firewall %d", balancer.ID, balancer.FirewallID)
	seeBackends(balancer)
}

// command prints what a subcommand says, which must include the expected text.
func (s *story) command(name, expected string) {
	writes := s.Sim.Count(linodetest.Match{Writes: true})
	output, code := s.Exec(name, "--kubeconfig", s.Kubeconfig())
	for line := range strings.Lines(output) {
		fmt.Print("      | ", line)
	}
	s.require(code == 1 && strings.Contains(output, expected), name+" reports "+expected)
	s.require(s.Sim.Count(linodetest.Match{Writes: true}) == writes, name+" writes nothing")
}
