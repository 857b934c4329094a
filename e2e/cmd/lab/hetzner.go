//go:build linux

package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// unserved gives source ranges to Services whose load balancers cannot filter clients.
func unserved(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	web := l.Serve("web", h.Ports(80, 81))
	l.Reach("outsider, before the ranges", web, outsider(web.Port(80), web.Port(81))...)
	l.StartLoad("outsider, in public-ports", web.Port(80).FromElsewhere())

	l.KeepOut("outsider, port added with the ranges", web, outsider(web.Port(82))...)
	l.Edit(web, h.Ports(80, 81, 82), officeOnly(), h.PublicPorts("80"))
	l.WaitCondition(web.Service, h.InSync, false, "public-ports")
	l.ShutOut("outsider, port that was open", web, outsider(web.Port(81))...)

	admin := l.Create("admin", h.Ports(80, 81), officeOnly(), h.PublicPorts("80"))
	l.KeepOut("outsider, restricted from the start", admin, outsider(admin.Port(81))...)
	l.Reach("outsider, its public port", admin, outsider(admin.Port(80))...)
}

// keptBalancers gives a Service the nodePorts that four load balancers led to, before their own Services were deleted.
func keptBalancers(l *lab.Lab) {
	sim := l.Provider.(*lab.Hetzner).Sim()
	sim.MustDo("POST", "/load_balancers", map[string]any{
		"name": "by-hand", "load_balancer_type": "lb11", "location": hetznertest.Location,
	})
	l.AddPods(l.Nodes...)
	preserved := l.Create("preserved", nodePort(30001), h.HetznerAnnotated("preserve", "true"))
	adopted := l.Create("adopted", nodePort(30002), h.HetznerAnnotated("name", "by-hand"))
	protected := l.Create("protected", nodePort(30003))
	sim.UpdateLoadBalancer(balancerID(l, protected), func(lb *hetznertest.LoadBalancer) { lb.Protected = true })
	leftover, heir := l.Create("leftover", nodePort(30004)), l.Serve("heir")
	l.StartLoad("the heir's own address", heir.Port(80))

	kept := []*lab.Service{preserved, adopted, protected}
	var freed []corev1.ServicePort
	for _, former := range kept {
		l.Reach("outsider, before: "+former.Name, former, outsider(former.Port(80))...)
		l.KeepOut("outsider, "+former.Name+" address", heir, outsider(former.Port(80))...)
		l.Delete(former)
		freed = append(freed, former.Spec.Ports...)
	}
	l.Edit(heir, takeNodePorts(freed...))
	l.Reach("the heir, reused nodePorts", heir, heir.Port(30001), heir.Port(30002), heir.Port(30003))

	leaveBehind(l, leftover, heir)
	for _, former := range append(kept, leftover) {
		balancerID(l, former)
	}
}

// balancerID fails the scenario unless a load balancer has the Service's address.
func balancerID(l *lab.Lab, service *lab.Service) int64 {
	for _, lb := range l.Provider.(*lab.Hetzner).Sim().LoadBalancers() {
		if lb.IPv4 == service.Port(80).Address.Addr().String() {
			return lb.ID
		}
	}
	l.Must(fmt.Errorf("the load balancer of Service %s is gone", service.Name))
	return 0
}
