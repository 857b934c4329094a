//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// outsider returns the targets with clients that no Service here means to admit.
func outsider(targets ...lab.Target) []lab.Target { return lab.From(lab.Elsewhere, targets...) }

func officeOnly() h.ServiceOption { return h.SourceRanges(lab.Office.String()) }

// nodePort chooses the nodePort of a Service's first port. Kubernetes hands out those below 30086 last.
func nodePort(number int32) h.ServiceOption {
	return func(service *corev1.Service) { service.Spec.Ports[0].NodePort = number }
}

// restricting gives a public Service source ranges under load, and then more ports.
func restricting(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	web := l.Serve("web", h.Ports(80, 81), h.AlsoUDP(53))
	dns := web.Port(53).OverUDP()
	l.Reach("outsider, before the ranges", web, outsider(web.Port(80), web.Port(81), dns)...)
	l.StartLoad("office", web.Port(81))

	restrictWhileTheFirewallFails(l, web)
	l.WaitCondition(web.Service, h.InSync, false, "public-ports")
	l.KeepOut("outsider, TCP", web, outsider(web.Port(81))...)
	noDNS := l.KeepOut("outsider, UDP", web, outsider(dns)...)

	l.KeepOut("outsider, added ports", web, outsider(web.Port(82), web.Port(54).OverUDP())...)
	l.Edit(web, h.Ports(80, 81, 82), h.AlsoUDP(53), h.AlsoUDP(54))
	l.Reach("office, added TCP port", web, web.Port(82))

	noDNS.Stop()
	l.Edit(web, h.PublicPorts("53/udp"))
	l.Reach("outsider, UDP in public-ports", web, outsider(dns)...)

	// Port 82 must be closed before the firewall goes.
	admin := l.Create("admin", h.Ports(80, 82), officeOnly())
	l.Reach("office, port to be dropped", admin, admin.Port(82))
	l.KeepOut("outsider, port dropped with the ranges", admin, outsider(admin.Port(82))...)
	l.Edit(admin, h.Ports(80), h.SourceRanges(), func(service *corev1.Service) {
		// Its nodePort lives on under another number, so the old port would still lead to the pods.
		kept := admin.Spec.Ports[1]
		kept.Port = 83
		service.Spec.Ports = append(service.Spec.Ports, kept)
	})
	l.Reach("outsider, once the ranges are gone", admin, outsider(admin.Port(80), admin.Port(83))...)
}

// restrictWhileTheFirewallFails makes one edit that adds ranges and gives port 80 a new nodePort.
func restrictWhileTheFirewallFails(l *lab.Lab, web *lab.Service) {
	balancer := fmt.Sprint(l.WaitNodeBalancer(web.Service).ID)
	attaches := linodetest.Match{Writes: true, Where: func(r linodetest.Request) bool {
		return mentions(r, "firewalls") && mentions(r, balancer)
	}}
	failing := l.Sim.Inject(attaches, linodetest.APIError(http.StatusInternalServerError, "Please try again"))
	l.Edit(web, officeOnly(), nodePort(30080))
	l.KeepOut("outsider, new nodePort", web, outsider(web.Port(80))...)
	l.Until("attaching the firewall has failed three times", func() bool { return failing.Hits() >= 3 })
	l.Flow()
	failing.Remove()
	l.WaitAnswer(web.Port(80))
	l.WaitServed()
}

// accessSettings starts on Services that an earlier controller left open, and then combines and withdraws settings.
func accessSettings(l *lab.Lab) {
	l.AddPods(l.Nodes...)
	everyone := h.SourceRanges("0.0.0.0/0")
	both := l.Create("acl-and-ranges", h.Annotated("firewall-acl", allowList(lab.Office.String(), lab.Elsewhere.String())))
	named := l.Create("firewall-id", h.Ports(80, 81), h.Annotated("firewall-id", fmt.Sprint(addUsersFirewall(l))))
	mistyped := l.Create("host-bits", h.Annotated("firewall-acl", allowList(lab.Office.String())))
	defaulted := l.Create("defaulted")
	l.CCM.Stop()
	adopted, adoptedOpen := leftByLinodesController(l, "adopted", officeOnly()), leftByLinodesController(l, "adopted-open", everyone)
	l.WaitServed()

	services := []*lab.Service{adopted, adoptedOpen, both, defaulted}
	for _, service := range services {
		l.Reach("outsider, before: "+service.Name, service, outsider(service.Port(80))...)
	}
	l.Reach("outsider, before: "+named.Name, named, outsider(named.Port(81))...)
	for _, service := range append(services, named, mistyped) {
		l.StartLoad("office: "+service.Name, service.Port(80))
	}
	l.KeepOut("outsider: firewall-id, narrow port", named, outsider(named.Port(80))...)
	l.KeepOut("outsider: "+mistyped.Name, mistyped, outsider(mistyped.Port(80))...)

	l.Note("the controller starts with a default ACL")
	l.CCM = l.Start("--service-default=firewall-acl=" + allowList(lab.Office.String()))
	l.WaitCondition(adoptedOpen.Service, h.InSync, true)
	for _, service := range []*lab.Service{adoptedOpen, both, named} {
		l.Edit(service, officeOnly())
	}
	// Under its mask this address would be a quarter of the internet, with the outsider in it.
	l.Edit(mistyped, h.Annotated("firewall-acl", allowList("203.0.113.5/2")))
	l.WaitCondition(mistyped.Service, h.InSync, false, "203.0.113.5/2")
	var keptByDefault *lab.Watch
	for _, service := range services {
		keptByDefault = l.ShutOut("outsider: "+service.Name, service, outsider(service.Port(80))...)
	}
	l.ShutOut("outsider: firewall-id, wide port", named, outsider(named.Port(81))...)

	l.Note("the default is withdrawn")
	l.CCM.Stop()
	l.CCM = l.Start()
	l.WaitCondition(defaulted.Service, h.InSync, true, "0.0.0.0/0")
	l.Flow()
	keptByDefault.Stop()
	l.Edit(defaulted, everyone)
	l.Reach("outsider, once 0.0.0.0/0 opens it", defaulted, outsider(defaulted.Port(80))...)
}

func leftByLinodesController(l *lab.Lab, name string, options ...h.ServiceOption) *lab.Service {
	service := l.Submit(name, options...)
	quickChecks := map[int32]map[string]any{80: {"check_interval": 2, "check_timeout": 1}}
	l.LeftByLinodesController(service.Service, 0, quickChecks, workers(l)...)
	l.WaitAddress(service)
	return service
}

func workers(l *lab.Lab) (all []h.Worker) {
	for _, node := range l.Nodes {
		all = append(all, l.Provider.(*lab.Linode).Worker(node))
	}
	return all
}

// addUsersFirewall makes one that admits the office to port 80, and the outsider too to port 81.
func addUsersFirewall(l *lab.Lab) int {
	office := []string{lab.Office.String()}
	accept := func(port string, ranges []string) linodetest.Rule {
		return linodetest.Rule{Action: "ACCEPT", Protocol: "TCP", Ports: port, Addresses: linodetest.Addresses{IPv4: ranges}}
	}
	rules := linodetest.Rules{
		InboundPolicy: "DROP", OutboundPolicy: "ACCEPT",
		Inbound: []linodetest.Rule{accept("80", office), accept("81", append(slices.Clone(office), lab.Elsewhere.String()))},
	}
	return l.Sim.MustDo("POST", "/networking/firewalls", map[string]any{"label": "users", "rules": rules}).ID()
}

func allowList(ranges ...string) string {
	quoted, _ := json.Marshal(ranges)
	return fmt.Sprintf(`{"allowList": {"ipv4": %s}}`, quoted)
}

func mentions(request linodetest.Request, text string) bool {
	return strings.Contains(request.Path+request.Body, text)
}
