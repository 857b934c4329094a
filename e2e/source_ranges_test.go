package e2e

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const officeRange, officeIP, strangerIP = "192.0.2.0/24", "192.0.2.7", "203.0.113.7"

func TestSourceRangesAreEnforcedOrTheServiceIsNotExposed(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	own := e.Sim.MustDo("POST", "/networking/firewalls", `{"label": "own", "rules": {"inbound_policy": "DROP", "outbound_policy": "ACCEPT"}}`).ID()
	before := e.Sim.Firewalls()
	e.Sim.SetQuirks(linodetest.Quirks{FirewallLimit: 1})
	e.Start("--guard-node-ports=false") // so that every firewall here is a NodeBalancer's

	web := e.AddService("web", h.SourceRanges(officeRange))
	e.WaitWarning(web, "APIRejected", "firewall", "limit")
	require.Zero(t, e.Sim.Count(createCall))
	e.Sim.SetQuirks(linodetest.Quirks{})
	nb := e.WaitNodeBalancer(web)
	assert.Contains(t, e.Sim.Requests(createCall)[0].Body, `"firewall_id":`+strconv.Itoa(nb.FirewallID), "it is guarded from its first moment")
	assert.False(t, e.Admits(nb, "TCP", strangerIP, 80))

	e.UpdateService(web, h.Ports(443), h.AlsoUDP(53))
	e.WaitWarning(web, "PortNotServed", "53/udp", "public-ports=53/udp")
	nb, _ = e.Sim.NodeBalancer(nb.ID)
	assert.False(t, nb.Reachable("UDP", strangerIP, 53))
	e.UpdateService(web, func(service *corev1.Service) {
		service.Annotations = map[string]string{access.PublicPortsAnnotation: "53/udp"}
	})
	e.WaitCondition(web, h.InSync, true)
	nb = e.WaitBackends(web, worker.PrivateIPv4)
	assert.True(t, nb.Reachable("UDP", strangerIP, 53))
	assert.Equal(t, []bool{true, false, false}, []bool{e.Admits(nb, "TCP", officeIP, 443), e.Admits(nb, "TCP", strangerIP, 443), e.Admits(nb, "TCP", officeIP, 80)})

	acl := func(ipv4 string) h.ServiceOption {
		return h.Annotated("firewall-acl", `{"allowList": {"ipv6": ["2001:DB8::/128"], "ipv4": [`+ipv4+`]}}`)
	}
	e.UpdateService(web, acl(`"192.0.2.10", "203.0.113.0/24"`))
	e.Until("the ACL narrows the ranges", func() bool { return !e.Admits(nb, "TCP", officeIP, 443) })
	assert.Equal(t, []bool{true, false}, []bool{e.Admits(nb, "TCP", "192.0.2.10", 443), e.Admits(nb, "TCP", strangerIP, 443)})
	e.UpdateService(web, h.SourceRanges())
	e.Until("the ACL alone decides", func() bool { return e.Admits(nb, "TCP", strangerIP, 443) && e.Admits(nb, "TCP", "2001:db8::", 443) })
	e.UpdateService(web, acl(`"192.0.2.10"`))
	e.Until("the ACL shrinks", func() bool { return !e.Admits(nb, "TCP", strangerIP, 443) })

	e.Sim.ResetLog()
	bad := acl(`"203.0.113.0/24", "${OFFICE_CIDR}"`)
	e.UpdateService(web, bad)
	e.WaitCondition(web, h.InSync, false, "${OFFICE_CIDR}")
	e.WaitCondition(e.AddService("fresh", bad), h.InSync, false, "${OFFICE_CIDR}")
	e.UpdateService(web, acl(`"192.0.2.10"`))
	e.WaitCondition(web, h.InSync, true)
	assert.Empty(t, e.Sim.Requests(anyWrite))

	upstream := e.AddService("upstream", func(service *corev1.Service) {
		service.Annotations = map[string]string{corev1.AnnotationLoadBalancerSourceRangesKey: officeRange}
	})
	named := e.AddService("named", h.Annotated("firewall-id", strconv.Itoa(own)))
	never := e.AddService("never", h.SourceRanges(officeRange), h.Annotated("reserved-ipv4", "192.0.2.99"))
	assert.False(t, e.Admits(e.WaitNodeBalancer(upstream), "TCP", strangerIP, 80))
	assert.Equal(t, own, e.WaitNodeBalancer(named).FirewallID)
	e.WaitWarning(never, "APIRejected", "ipv4")
	require.Len(t, e.Sim.Firewalls(), 4)

	for _, service := range []*corev1.Service{web, upstream, named, never} {
		e.DeleteService(service)
		e.WaitServiceGone(service)
	}
	require.Len(t, e.Sim.Firewalls(), 1)
	assert.Equal(t, before[0].Rules, e.Sim.Firewalls()[0].Rules)
}
