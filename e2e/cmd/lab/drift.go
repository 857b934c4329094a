//go:build linux

package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// firewallDrift opens three firewalls behind the controller's back, while a Node's annotation changes every second.
// The lab gives up on any wait after a minute, which is what the controller has to close them again.
func firewallDrift(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	detached, edited, late := l.Create("detached", officeOnly()), l.Create("edited", officeOnly()), l.Create("late-write", officeOnly())
	services := []*lab.Service{detached, edited, late}
	l.WaitServed()
	for _, service := range services {
		l.StartLoad("office: "+service.Name, service.Port(80))
	}
	firewallOf := func(service *lab.Service) string {
		return fmt.Sprint("/networking/firewalls/", l.WaitNodeBalancer(service.Service).FirewallID)
	}
	widening := widenLate(l, late, firewallOf(late))
	l.Churn(l.Nodes[0], time.Second)

	// The repairs are held up until the outsider has shown that there is something to repair.
	repairs := l.Sim.Inject(linodetest.Match{Writes: true}, linodetest.HoldBefore())
	l.Note("one firewall is detached, one is edited, and the write that got a 504 takes effect")
	l.Sim.MustDo("PUT", fmt.Sprintf("/nodebalancers/%d/firewalls", l.WaitNodeBalancer(detached.Service).ID), `{"firewall_ids": []}`)
	l.Sim.MustDo("PUT", firewallOf(edited)+"/rules", `{"inbound_policy": "ACCEPT", "outbound_policy": "ACCEPT"}`)
	widening.Land()
	for _, service := range services {
		l.Reach("outsider, until the repair: "+service.Name, service, outsider(service.Port(80))...)
	}
	repairs.Remove()

	l.Until("every firewall is put right", func() bool {
		return !slices.ContainsFunc(l.Sim.NodeBalancers(), func(nb linodetest.NodeBalancer) bool {
			return nb.Reachable("TCP", lab.Elsewhere.Addr().String(), 80)
		})
	})
	for _, service := range services {
		l.KeepOut("outsider, after: "+service.Name, service, outsider(service.Port(80))...)
	}
}

// widenLate widens the ranges and takes the edit back. The write gets a 504, and takes effect when the fault is told to.
func widenLate(l *lab.Lab, service *lab.Service, firewall string) *linodetest.Fault {
	watch := l.KeepOut("outsider, before: "+service.Name, service, outsider(service.Port(80))...)
	defer watch.Stop()
	widens := linodetest.Match{Writes: true, Path: firewall, Where: func(r linodetest.Request) bool {
		return mentions(r, lab.Elsewhere.String())
	}}
	fault := l.Sim.Inject(widens, linodetest.Late(linodetest.HTML(http.StatusGatewayTimeout)))
	l.Edit(service, h.SourceRanges(lab.Office.String(), lab.Elsewhere.String()))
	l.WaitCondition(service.Service, h.InSync, false)
	l.Edit(service, officeOnly())
	l.WaitCondition(service.Service, h.InSync, true)
	return fault
}
