package e2e

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func newDualStackEnv(t *testing.T) *h.Env {
	t.Helper()
	t.Parallel()
	return suite.NewDualStackEnv(t)
}

func TestDualStackCluster(t *testing.T) {
	e := newDualStackEnv(t)
	e.NameServiceRangesIfNeeded()
	linode := e.AddLinode("worker")
	worker := e.Register(linode, h.NodeIP(linode.PrivateIPv4+","+linode.IPv6), h.Reporting(linode.PrivateIPv4, linode.IPv6))
	e.Start()
	node := e.WaitInitialised(worker.Node)
	assert.Equal(t, []string{linode.PrivateIPv4, linode.IPv6}, []string{node.Status.Addresses[0].Address, node.Status.Addresses[1].Address})

	both := e.AddService("both", h.IPFamilies(corev1.IPFamilyPolicyRequireDualStack),
		h.Annotated("enable-ipv6-backends", "true"), h.Annotated("enable-ipv6-ingress", "true"))
	single, grows := e.AddService("single", h.Annotated("enable-ipv6-backends", "true")), e.AddService("grows")
	require.Len(t, both.Spec.ClusterIPs, 2)
	assert.True(t, netip.MustParsePrefix(h.ServiceRangeIPv6).Contains(netip.MustParseAddr(both.Spec.ClusterIPs[1])))

	balancer := e.WaitBackends(both, linode.IPv6)
	var addresses []string
	for _, ingress := range e.Service(both).Status.LoadBalancer.Ingress {
		addresses = append(addresses, ingress.IP)
	}
	assert.Equal(t, []string{balancer.IPv4, balancer.IPv6}, addresses)
	e.WaitWarning(single, "ServiceNotDualStack", "ipFamilyPolicy")
	assert.Empty(t, e.Events(both, "ServiceNotDualStack"))

	// A Service that gains a family keeps its NodeBalancer and its IPv4 backends.
	before := e.WaitBackends(grows, linode.PrivateIPv4)
	grown := e.UpdateService(grows, h.IPFamilies(corev1.IPFamilyPolicyPreferDualStack, corev1.IPv4Protocol))
	require.Len(t, grown.Spec.IPFamilies, 2)
	assert.Equal(t, before.ID, e.WaitBackends(grows, linode.PrivateIPv4, e.AddWorker("second").PrivateIPv4).ID)
	e.WaitWarning(grows, "IPv6AddressNotShown", "enable-ipv6-ingress=true")
	assert.Len(t, e.Service(grows).Status.LoadBalancer.Ingress, 1)

	// With no annotation, a new Service gets what its families ask for.
	required := e.AddService("required", h.IPFamilies(corev1.IPFamilyPolicyRequireDualStack), func(service *corev1.Service) {
		service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	})
	e.WaitIngress(required)
	e.WaitBalancer(required, "keeps each client on a Node", func(nb linodetest.NodeBalancer) bool { return nb.Port(80).Algorithm == "source" })
	assert.Len(t, e.Service(required).Status.LoadBalancer.Ingress, 2)
	assert.Empty(t, e.Events(required, "IPv6AddressNotShown"))
	only := e.AddService("only", h.IPFamilies(corev1.IPFamilyPolicySingleStack, corev1.IPv6Protocol))
	assert.Equal(t, "ipv6", e.WaitNodeBalancer(only).BackendConnectivity)
}
