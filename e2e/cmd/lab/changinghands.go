//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// changingHands gives a restricted Service the nodePorts that four public addresses used to lead to.
func changingHands(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	byHand := l.Sim.MustDo("POST", "/nodebalancers", map[string]any{"region": linodetest.Region, "label": "by-hand"}).ID()
	preserved := l.Create("preserved", nodePort(30001), h.AlsoUDP(53), h.Annotated("preserve", "true"))
	released := l.Create("released", nodePort(30002), h.Annotated("nodebalancer-id", fmt.Sprint(byHand)))
	unmatched := l.Create("no-nodes", nodePort(30003))
	leftover := l.Create("leftover", nodePort(30004))
	admin := l.Create("admin", officeOnly())
	l.WaitServed()
	l.StartLoad("office", admin.Port(80))

	formerDNS := preserved.Port(53).OverUDP()
	l.Reach("outsider, before: preserved", preserved, outsider(preserved.Port(80), formerDNS)...)
	l.Reach("outsider, before: released", released, outsider(released.Port(80))...)
	l.Reach("outsider, before: no-nodes", unmatched, outsider(unmatched.Port(80))...)
	l.KeepOut("outsider, preserved address", admin, outsider(preserved.Port(80), formerDNS)...)
	l.KeepOut("outsider, released address", admin, outsider(released.Port(80))...)
	l.KeepOut("outsider, address with no Nodes", admin, outsider(unmatched.Port(80))...)

	l.Delete(preserved)
	l.Delete(released)
	l.Edit(unmatched, nodePort(30013), h.Annotated("node-selector", "pool=none"))
	l.WaitCondition(unmatched.Service, h.InSync, false)
	l.Edit(admin, takeNodePorts(preserved.Spec.Ports...), takeNodePorts(released.Spec.Ports...),
		takeNodePorts(corev1.ServicePort{Protocol: corev1.ProtocolTCP, NodePort: 30003}))
	l.Reach("office, reused nodePorts", admin, admin.Port(30001), admin.Port(30002), admin.Port(30003))

	leaveBehind(l, leftover, admin)
	for _, former := range []*lab.Service{preserved, released, leftover} {
		l.Until("the address of "+former.Name+" is kept", func() bool {
			return slices.ContainsFunc(l.Sim.NodeBalancers(), func(nb linodetest.NodeBalancer) bool {
				return nb.IPv4 == former.Port(80).Address.Addr().String()
			})
		})
	}
}

// takeNodePorts adds a port for each of these nodePorts, with the nodePort's number.
func takeNodePorts(ports ...corev1.ServicePort) h.ServiceOption {
	return func(service *corev1.Service) {
		for _, port := range ports {
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
				Name: fmt.Sprint("reused-", port.NodePort), Protocol: port.Protocol, Port: port.NodePort, NodePort: port.NodePort,
			})
		}
	}
}

// leftoverAlone is the part of changingHands that needs none of Linode's annotations.
func leftoverAlone(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	leftover, admin := l.Create("leftover"), l.Serve("admin", officeOnly())
	l.StartLoad("office", admin.Port(80))
	leaveBehind(l, leftover, admin)
}

// leaveBehind forces a Service's deletion while no controller runs, and gives its nodePort to another.
func leaveBehind(l *lab.Lab, leftover, heir *lab.Service) {
	l.CCM.Stop()
	l.Edit(leftover, func(service *corev1.Service) { service.Finalizers = nil })
	l.Delete(leftover)
	l.Edit(heir, takeNodePorts(leftover.Spec.Ports...))
	l.Reach("outsider, leftover with no controller", heir, outsider(leftover.Port(80))...)

	l.CCM = l.CCM.StartAnother()
	l.ShutOut("outsider, leftover address", heir, outsider(leftover.Port(80))...)
}

// takeOver moves a restricted Service's NodeBalancer to a public one, while the old owner is adding a port.
func takeOver(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	admin := l.Serve("admin", officeOnly())
	l.Reach("office, before", admin, admin.Port(80))
	l.KeepOut("outsider, to the old owner", admin, outsider(admin.Port(80), admin.Port(81))...)

	// The slow call guards the new port, so the next would open it.
	firewall := fmt.Sprint("/networking/firewalls/", l.WaitNodeBalancer(admin.Service).FirewallID)
	slow := l.Sim.InjectN(linodetest.Match{Path: firewall, Writes: true}, linodetest.HoldAfter(), 1)
	l.Edit(admin, h.Ports(80, 81))
	l.WaitFault(slow)
	web := l.Submit("web", h.Annotated("take-over-from", string(admin.UID)))
	// The new owner may go ahead or wait its turn. Either way it has time to finish before the slow call does.
	l.WatchFor(10 * time.Second)
	slow.Remove()

	l.WaitAddress(web)
	l.WaitCondition(admin.Service, h.InSync, false, "owned by")
	l.Reach("outsider, to the new owner", web, outsider(admin.Port(80))...)
	l.WatchFor(5 * time.Second)
}
