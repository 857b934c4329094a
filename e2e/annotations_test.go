package e2e

import (
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestAnnotationsAndFlagsReachTheNodeBalancer(t *testing.T) {
	e := newEnv(t)
	worker, edge := e.AddWorker("worker"), e.AddWorker("edge", h.NodeLabel("pool", "edge"))
	reserved := e.Sim.AddReservedIP("")
	e.Vars["LINODE_HOSTNAME_ONLY_INGRESS"] = "true"
	e.Start("--nodebalancer-prefix=shop", "--nodebalancer-tags=prod,europe", "--cluster-name=main", "--enable-ipv6-for-loadbalancers")
	withIP := h.Annotated("hostname-only-ingress", "no")

	web := e.AddService("web", h.Ports(80, 443), withIP, h.Annotated("reserved-ipv4", reserved), h.Annotated("retain-reserved-ipv4", "false"),
		h.Annotated("port-80", "{\n  \"protocol\": \"HTTP\",\n  \"stickiness\": \"http_cookie\"\n}\n"), h.Annotated("port-443", `{"check-type": "connection"}`),
		h.Annotated("check-type", "http"), h.Annotated("check-path", "/up"), h.Annotated("check-interval", " 9\n"),
		h.Annotated("default-algorithm", "leastconn"), h.Annotated("throttle", "5"), h.Annotated("tags", "red, blue,"))
	mixed := e.AddService("mixed", h.Ports(443), h.AlsoUDP(443), withIP, h.Annotated("enable-ipv6-ingress", "false"),
		h.Annotated("default-proxy-protocol", "v2"), h.Annotated("port-443", `{"udp-check-port": 8080}`))
	older := e.AddService("older", h.Annotated("proxy-protocol", "v2"), h.Annotated("nodebalancer-id", ""), h.Annotated("tags", ""), h.Annotated("preserve", "yes"),
		h.Annotated("check-type", "connection"), h.Annotated("check-path", "/"), h.Annotated("check-body", ""))
	local := e.AddService("local", h.AlsoUDP(53), h.Annotated("node-selector", "pool=edge"), func(service *corev1.Service) {
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	})

	nb := e.WaitBackends(web, worker.PrivateIPv4, edge.PrivateIPv4)
	assert.Regexp(t, "^shop-[0-9a-f]{12}$", nb.Label)
	assert.ElementsMatch(t, []string{"main", "prod", "europe", "red", "blue", e.ClusterTag(), "mooring-namespace:default", "mooring-service:web", "mooring:" + string(web.UID)}, nb.Tags)
	assert.Equal(t, 5, nb.ClientConnThrottle)
	assert.Equal(t, linodetest.Settings{
		Port: 80, Protocol: "http", ProxyProtocol: "none", Algorithm: "leastconn", Stickiness: "http_cookie", CipherSuite: "recommended", UDPCheckPort: 80,
		Check: "http", CheckPath: "/up", CheckInterval: 9, CheckTimeout: 3, CheckAttempts: 2, CheckPassive: true,
	}, nb.Port(80).Settings)
	assert.Equal(t, []string{"tcp", "connection"}, []string{nb.Port(443).Protocol, nb.Port(443).Check})
	vip := new(corev1.LoadBalancerIPModeVIP)
	assert.Equal(t, []corev1.LoadBalancerIngress{{IP: reserved, Hostname: nb.Hostname, IPMode: vip}, {IP: nb.IPv6, Hostname: nb.Hostname, IPMode: vip}},
		e.Service(web).Status.LoadBalancer.Ingress)

	nb = e.WaitBackends(mixed, worker.PrivateIPv4, edge.PrivateIPv4)
	tcp, udp := nb.Configs[0], nb.Configs[1]
	assert.Equal(t, []any{"v2", "udp", "none", 8080}, []any{tcp.ProxyProtocol, udp.Protocol, udp.ProxyProtocol, udp.UDPCheckPort})
	assert.Equal(t, []corev1.LoadBalancerIngress{{IP: nb.IPv4, Hostname: nb.Hostname, IPMode: new(corev1.LoadBalancerIPModeProxy)}},
		e.Service(mixed).Status.LoadBalancer.Ingress)

	preserved := e.WaitNodeBalancer(older)
	assert.Equal(t, "v2", preserved.Port(80).ProxyProtocol)
	assert.Equal(t, corev1.LoadBalancerIngress{Hostname: preserved.Hostname}, e.WaitIngress(older))
	assert.Empty(t, e.WaitCondition(older, h.InSync, true).Message, "there is nothing to warn of")

	nb = e.WaitBackends(local, edge.PrivateIPv4)
	assert.Equal(t, []any{"connection", "/healthz", int(local.Spec.HealthCheckNodePort)}, []any{nb.Port(80).Check, nb.Port(53).CheckPath, nb.Port(53).UDPCheckPort})
	assert.Equal(t, map[string]int{"POST /nodebalancers": 4}, e.Sim.CountByOperation(linodetest.Match{Writes: true, Path: "/nodebalancers"}))
	// It admits everyone, but uses PROXY protocol.
	e.WaitCondition(older, h.Guarded, true)
	e.UpdateNode(worker.Node, h.NodeLabel("pool", "edge"))
	e.WaitBackends(local, edge.PrivateIPv4, worker.PrivateIPv4)

	e.UpdateService(web, h.Annotated("nodebalancer-type", "premium"), h.Annotated("reserved-ipv4", "192.0.2.1"))
	e.WaitWarning(web, "FixedSettingChanged", "cannot change in place")
	e.WaitWarning(web, "NodeBalancerIPChangeIgnored", reserved)
	assert.Equal(t, 4, e.Sim.Count(createCall))

	e.DeleteService(web)
	e.DeleteService(older)
	e.WaitServiceGone(web)
	e.WaitServiceGone(older)
	assert.Empty(t, e.Sim.ReservedIPs())
	preserved, _ = e.Sim.NodeBalancer(preserved.ID)
	assert.ElementsMatch(t, []string{"main", "prod", "europe", e.ClusterTag(), "mooring-namespace:default", "mooring-service:older"}, preserved.Tags)
}

func TestBadInputIsNamedAndLosesNothing(t *testing.T) {
	e := newEnv(t)
	first := e.AddWorker("first")
	e.Sim.SetQuirks(linodetest.Quirks{UDPNeedsPremium: true})
	ungranted := e.Sim.MustDo("POST", "/nodebalancers", map[string]string{"region": linodetest.Region}).ID()
	user := e.Sim.AddRestrictedUser()
	user.Grant(linodetest.ReadOnly, first.ID)
	e.UseToken(user.AddToken())
	ccm := e.Start()

	typos := e.AddService("typos", h.Annotated("default-protocol", "htp"), h.Annotated("throttle", "fast"), h.Annotated("chek-type", "http"))
	missing := e.AddService("missing", h.Annotated("nodebalancer-id", "12345"))
	forbidden := e.AddService("forbidden", h.Annotated("nodebalancer-id", strconv.Itoa(ungranted)))
	e.WaitWarning(typos, "InvalidAnnotation", `default-protocol is "htp" (allowed: tcp, http, https, udp)`, `throttle is "fast"`, "did you mean check-type?")
	assert.Equal(t, "InvalidAnnotation", e.WaitCondition(typos, h.InSync, false, "htp").Reason)
	ccm.WaitMetric("mooring_service_out_of_sync", "service=typos", "reason=InvalidAnnotation")
	e.WaitWarning(missing, "NodeBalancerNotFound", "12345", "must exist", "keep an IP")
	e.WaitWarning(forbidden, "GrantMissing", strconv.Itoa(ungranted), "lacks a grant")
	require.Empty(t, e.Sim.Requests(anyWrite))

	guide := e.AddService("guide", h.Ports(443), h.Annotated("protocol", "https"), h.Annotated("tls", `[{"tls-secret-name": "tls", "port": 443}]`),
		h.Annotated("algorithm", "leastconn"), h.Annotated("label", "web"), h.Annotated("region", "eu-west"))
	e.WaitWarning(guide, "AnnotationIgnored", "use default-protocol", "use port-443", "use default-algorithm", "--nodebalancer-prefix", "LINODE_REGION")
	nb := e.WaitBackends(guide, first.PrivateIPv4)
	assert.Equal(t, []string{"tcp", "roundrobin"}, []string{nb.Port(443).Protocol, nb.Port(443).Algorithm})

	e.UpdateService(guide, h.Annotated("preserve", "ture"), h.Annotated("default-algorithm", "fastest"))
	e.WaitCondition(guide, h.InSync, false, "ture", "fastest")
	second := e.AddLinode("second")
	user.Grant(linodetest.ReadOnly, second.ID)
	e.Join(second)
	e.WaitBackends(guide, first.PrivateIPv4, second.PrivateIPv4)
	e.DeleteService(guide)
	e.WaitCondition(guide, h.InSync, false, "ture", "is not deleted")
	e.UpdateService(guide, h.Annotated("preserve", "true"))
	e.WaitServiceGone(guide)
	assert.Equal(t, map[string]int{"DELETE /nodebalancers/{id}/configs/{id}": 1},
		e.Sim.CountByOperation(linodetest.Match{Method: http.MethodDelete}), "the NodeBalancer stays, and leads to no nodePort")

	quic := e.AddService("quic", h.Ports(443), h.AlsoUDP(443))
	e.WaitWarning(quic, "APIRejected", "443/UDP", "premium")
	assert.Equal(t, "tcp", e.WaitNodeBalancer(quic).Port(443).Protocol)

	warnings := slices.DeleteFunc(e.Events(typos), func(event corev1.Event) bool { return event.Type != corev1.EventTypeWarning })
	require.Len(t, warnings, 1)
	assert.EqualValues(t, 1, warnings[0].Count)
	e.UpdateService(typos, h.Annotated("default-protocol", "http"), h.Annotated("throttle", ""))
	assert.Equal(t, "http", e.WaitNodeBalancer(typos).Port(80).Protocol)
}

func TestOnlyServicesOfTheClassAreServed(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	ofClass := func(class string) h.ServiceOption {
		return func(service *corev1.Service) { service.Spec.LoadBalancerClass = &class }
	}
	plain, foreign := e.AddService("plain"), e.AddService("foreign", ofClass("example.com/metallb"))
	ours := e.AddService("ours", ofClass("example.com/linode"))
	ccm := e.Start("--load-balancer-class=example.com/linode")

	e.WaitBackends(ours, worker.PrivateIPv4)
	assert.Equal(t, []string{"mooring-ccm.github.io/load-balancer-cleanup"}, e.Service(ours).Finalizers)
	e.UpdateService(ours, func(service *corev1.Service) { service.Spec.Type = corev1.ServiceTypeNodePort })
	e.Until("the finalizer is dropped", func() bool { return len(e.Service(ours).Finalizers) == 0 })
	assert.Empty(t, e.Sim.NodeBalancers())
	assert.Equal(t, plain.ResourceVersion, e.Service(plain).ResourceVersion)

	ccm.Restart("--load-balancer-class=")
	e.WaitBackends(plain, worker.PrivateIPv4)
	assert.Len(t, e.Sim.NodeBalancers(), 1)
	assert.Equal(t, foreign.ResourceVersion, e.Service(foreign).ResourceVersion)
	assert.Empty(t, e.Events(foreign))
}
