package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

func TestTakeoverFromLinodesControllerChangesNoTraffic(t *testing.T) {
	e := newEnv(t)
	one, two := e.AddWorker("one"), e.AddWorker("two")
	pair := testcert.New("web", 30)
	e.PutTLSSecret("default", "tls", pair.Chain(), pair.Key)
	firewall := e.Sim.MustDo("POST", "/networking/firewalls", `{"label": "ccm-17f0a1b2c3d4", "tags": ["kubernetes"], "rules": {
		"inbound_policy": "DROP", "outbound_policy": "ACCEPT", "inbound": [{"action": "ACCEPT", "label": "ACCEPT-web", "protocol": "TCP", "ports": "443,80",
		"description": "Created by linode-ccm: ccm-17f0a1b2c3d4, for web", "addresses": {"ipv4": ["192.0.2.0/24"]}}]}}`).ID()
	web := e.AddService("web", h.Ports(443, 80), h.Annotated("default-protocol", "http"), h.Annotated("port-443", `{"protocol": "https", "tls-secret-name": "tls"}`),
		h.Annotated("firewall-acl", `{"allowList": {"ipv4": ["192.0.2.0/24"]}}`))
	renamed := e.LeftByLinodesController(web, firewall, map[int32]map[string]any{
		80: {"protocol": "http", "stickiness": "table"}, 443: {"protocol": "https", "stickiness": "table", "ssl_cert": string(pair.Chain()), "ssl_key": string(pair.Key)},
	}, one, two)
	e.Sim.MustDo("PUT", fmt.Sprint("/nodebalancers/", renamed.ID), `{"label": "shop-front", "tags": ["kubernetes", "billing"]}`)
	proxied := e.AddService("proxied", h.AlsoUDP(53), h.Annotated("port-80", `{"proxy-protocol": "v2"}`), h.SourceRanges(officeRange),
		h.Annotated("enforce-source-ranges", "false"), func(service *corev1.Service) {
			service.Annotations[access.PublicPortsAnnotation] = "53/udp"
			service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		})
	e.LeftByLinodesController(proxied, 0, map[int32]map[string]any{
		80: {"proxy_protocol": "v2"}, 53: {"protocol": "udp", "check": "none", "check_passive": false, "stickiness": "session", "udp_check_port": 80},
	}, one, two)
	before, rules := e.Sim.NodeBalancers(), e.Sim.Firewalls()[0].Rules
	services := []*corev1.Service{e.Service(web), e.Service(proxied)}

	ccm := e.Start("--guard-node-ports=false") // so that every write is one to a NodeBalancer or its firewall

	for i, service := range services {
		e.WaitCondition(service, h.InSync, true)
		before[i].Tags = append(before[i].Tags, e.ClusterTag(), "mooring-namespace:default", "mooring-service:"+service.Name, "mooring:"+string(service.UID))
		if attached := before[i].Firewall; attached != nil {
			attached.Tags = append(attached.Tags, "mooring:"+string(service.UID))
		}
		// Linode's controller needs these three as it left them, to take the Service back.
		after := e.Service(service)
		assert.Equal(t, service.Status.LoadBalancer, after.Status.LoadBalancer)
		assert.Equal(t, service.Finalizers, after.Finalizers)
		assert.Equal(t, service.Annotations, after.Annotations)
	}
	assert.EqualExportedValues(t, before, e.Sim.NodeBalancers())
	assert.Equal(t, rules, e.Sim.Firewalls()[0].Rules)
	assert.Equal(t, map[string]int{"PUT /nodebalancers/{id}": 2, "PUT /networking/firewalls/{id}": 1}, e.Sim.CountByOperation(anyWrite), "only tags")
	e.WaitWarning(proxied, "SourceRangesNotEnforced", "enforce-source-ranges is false")
	// One is restricted, and the other uses PROXY protocol.
	for _, service := range services {
		e.WaitCondition(service, h.Guarded, false, "--guard-node-ports=false")
	}

	e.Sim.ResetLog()
	patches := len(e.Audit().On("services").Writes())
	ccm.Restart().WaitLog("Verified load balancers")
	e.WaitCalls(listLinodes, 1)
	assert.Empty(t, e.Sim.Requests(anyWrite))
	assert.Len(t, e.Audit().On("services").Writes(), patches)

	e.UpdateService(proxied, h.Annotated("enforce-source-ranges", ""), h.Annotated("ip-mode", "auto"))
	e.Until("ipMode is Proxy", func() bool { return *e.WaitIngress(proxied).IPMode == corev1.LoadBalancerIPModeProxy })
	guarded := e.WaitNodeBalancer(proxied)
	assert.False(t, e.Admits(guarded, "TCP", strangerIP, 80))

	// The step before a rollback keeps the same firewall, under an annotation that Linode's controller knows.
	e.Sim.ResetLog()
	e.UpdateService(proxied, h.Annotated("firewall-acl", `{"allowList": {"ipv4": ["192.0.2.0/24"]}}`), h.Annotated("throttle", "1"))
	e.WaitEvent(proxied, "LoadBalancerChanged", "throttle")
	assert.Equal(t, map[string]int{"PUT /nodebalancers/{id}": 1}, e.Sim.CountByOperation(anyWrite))

	e.DeleteService(web)
	e.WaitServiceGone(web)
	require.Len(t, e.Sim.Firewalls(), 1)
	assert.Equal(t, guarded.FirewallID, e.Sim.Firewalls()[0].ID)
	assert.Zero(t, e.Sim.Reloads())
}

func TestNodeBalancerOfAnotherClusterIsRefusedUntilClaimed(t *testing.T) {
	production := newEnv(t)
	staging := suite.NewEnv(t)
	staging.Sim, staging.Vars = production.Sim, production.Vars
	old, fresh := production.AddWorker("old"), staging.AddWorker("fresh")
	production.Start("--nodebalancer-resync-period=1s")
	staging.Start()
	sim, web := production.Sim, production.AddService("web", h.SourceRanges(officeRange))
	nb := production.WaitBackends(web, old.PrivateIPv4)
	production.WaitCondition(web, h.Guarded, true)
	byID, ownerUID := h.Annotated("nodebalancer-id", strconv.Itoa(nb.ID)), string(web.UID)
	sim.ResetLog()

	for e, restored := range map[*h.Env]*corev1.Service{
		staging: staging.AddService("web", byID), production: production.AddService("web", byID, h.InNamespace("other")),
	} {
		assert.NotContains(t, e.WaitWarning(restored, "NodeBalancerHeld", "take-over-from", "doctor").Message, ownerUID)
		e.DeleteService(restored)
		e.WaitServiceGone(restored)
	}
	require.Empty(t, sim.Requests(anyWrite))

	moved := staging.AddService("web", h.SourceRanges(officeRange), h.Annotated("take-over-from", ownerUID))
	after := staging.WaitBackends(moved, fresh.PrivateIPv4)
	assert.Equal(t, []any{nb.ID, nb.IPv4, nb.FirewallID}, []any{after.ID, after.IPv4, after.FirewallID})

	production.WaitCondition(web, h.InSync, false, "is owned by the Service default/web")
	production.DeleteService(web)
	production.WaitServiceGone(web)
	assert.Equal(t, []linodetest.NodeBalancer{after}, sim.NodeBalancers())
	assert.False(t, staging.Admits(after, "TCP", strangerIP, 80))
}
