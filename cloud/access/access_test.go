package access_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/access"
)

func only(texts ...string) access.Clients {
	var ranges []netip.Prefix
	for _, text := range texts {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return access.Only(ranges...)
}

func annotated(key, value string) *v1.Service {
	service := &v1.Service{}
	service.Annotations = map[string]string{key: value}
	return service
}

func ExampleClients() {
	office, guests := only("192.0.2.0/24"), only("192.0.2.128/25")
	fmt.Println(office.Without(guests))
	fmt.Println(access.Everyone().Without(guests))
	fmt.Println(access.Widening("port 80", guests, office))
	// Output:
	// 192.0.2.0/25
	// anyone but 192.0.2.128/25
	// port 80 opens to 192.0.2.0/25
}

func TestSetOperationsAgreeWithEachAddress(t *testing.T) {
	var addresses []netip.Addr
	for i := range 64 {
		addresses = append(addresses, netip.AddrFrom4([4]byte{255, 255, 255, byte(192 + i)}), netip.AddrFrom16([16]byte{15: byte(i)}))
	}
	has := func(c access.Clients, addr netip.Addr) bool {
		return slices.ContainsFunc(c.Ranges(), func(p netip.Prefix) bool { return p.Contains(addr) })
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		some := func() access.Clients {
			var ranges []netip.Prefix
			for range random.IntN(8) {
				addr := addresses[random.IntN(len(addresses))]
				ranges = append(ranges, netip.PrefixFrom(addr, addr.BitLen()-random.IntN(7)).Masked())
			}
			return access.Only(ranges...)
		}
		a, b := some(), some()
		both, either, left, within := a.Intersect(b), a.Union(b), a.Without(b), true
		for _, addr := range addresses {
			require.Equal(t, has(a, addr) && has(b, addr), has(both, addr), "seed %d", seed)
			require.Equal(t, has(a, addr) || has(b, addr), has(either, addr), "seed %d", seed)
			require.Equal(t, has(a, addr) && !has(b, addr), has(left, addr), "seed %d", seed)
			within = within && !has(left, addr)
		}
		require.Equal(t, within, a.Within(b), "seed %d", seed)
		require.Equal(t, access.Only(left.Ranges()...), left, "seed %d: the result is merged", seed)
	}
}

func TestEachFamilyFollowsItsOwnRanges(t *testing.T) {
	assert.False(t, access.Everyone().Restricted())
	assert.False(t, only("0.0.0.0/0", "192.0.2.0/24").Restricted())
	assert.True(t, only("0.0.0.0/0", "2001:db8:aaaa::/48").Restricted())
	assert.True(t, only("::/0").Restricted())
	assert.True(t, only().Restricted())
}

func TestReadPublicPorts(t *testing.T) {
	public, err := access.ReadPublicPorts(annotated(access.PublicPortsAnnotation, " 53/UDP,\n443 , 80 / tcp,"))
	require.NoError(t, err)
	assert.Equal(t, access.PublicPorts{{Number: 53, UDP: true}: true, {Number: 443}: true, {Number: 80}: true}, public)

	public, err = access.ReadPublicPorts(annotated(access.PublicPortsAnnotation, "53/udp, all, 0/udp, 70000, 9/sctp, 7/"))
	assert.ErrorContains(t, err, `has "all", "0/udp", "70000", "9/sctp", "7/" (allowed`)
	assert.Equal(t, access.PublicPorts{{Number: 53, UDP: true}: true}, public)
	assert.Contains(t, public.NotServedProblem([]access.Port{{Number: 123, UDP: true}}, "it is so", "").Fix,
		access.PublicPortsAnnotation+"=53/udp,123/udp", "the fix keeps what is public already")
}

func TestUnhonoured(t *testing.T) {
	const beta, own = "service.beta.kubernetes.io/", "service.beta.kubernetes.io/linode-loadbalancer-"
	const private, ranges = "ask for a private one", "spec.loadBalancerSourceRanges"
	for _, c := range []struct{ key, value, fix string }{
		{beta + "aws-load-balancer-internal", "true", private},
		{beta + "aws-load-balancer-internal", "0.0.0.0/0", private},
		{beta + "aws-load-balancer-internal", "false", ""},
		{beta + "aws-load-balancer-scheme", "internal", private},
		{beta + "aws-load-balancer-scheme", "internet-facing", ""},
		{beta + "aws-load-balancer-type", "nlb", ""},
		{beta + "azure-load-balancer-internal", "True", private},
		{beta + "azure-allowed-ip-ranges", "192.0.2.0/24", ranges},
		{"networking.gke.io/load-balancer-type", "Internal", private},
		{"cloud.google.com/load-balancer-type", "Internal", private},
		{"cloud.google.com/load-balancer-type", "External", ""},
		{beta + "openstack-internal-load-balancer", "true", private},
		{beta + "load-balancer-source-ranges", "192.0.2.0/24", ""},
		{beta + "load-balancer-source-range", "192.0.2.0/24", ranges},
		{beta + "loadBalancerSourceRanges", "192.0.2.0/24", ranges},
		{"service.kubernetes.io/load-balancer-source-ranges", "192.0.2.0/24", ranges},
		{own + "source-ranges", "192.0.2.0/24", ranges},
		{own + "source-ranges", "0.0.0.0/0", ""},
		{own + "whitelist", "192.0.2.0/24", ranges},
		{own + "internal", "true", private},
		{own + "internal", "no", ""},
		{own + "scheme", "internal", private},
		{own + "idle-timeout", "30", ""},
	} {
		service, offer := annotated(c.key, c.value), access.Offer{PrivateFix: private}
		if len(c.key) > len(own) && c.key[:len(own)] == own {
			offer.UnknownKeys = []string{c.key}
		}
		findings := access.Unhonoured(service, offer)
		if c.fix == "" {
			assert.Empty(t, findings, "%v", c)
			continue
		}
		require.Len(t, findings, 1, "%v", c)
		assert.Contains(t, findings[0].Cause, c.key)
		assert.Contains(t, findings[0].Fix, c.fix)
		assert.False(t, findings[0].Warning)

		service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "192.0.2.1"}}
		assert.True(t, access.Unhonoured(service, offer)[0].Warning, "a running Service keeps its address")
	}
	assert.Empty(t, access.Unhonoured(annotated(beta+"aws-load-balancer-internal", "true"), access.Offer{Private: true}))
	assert.Empty(t, access.Unhonoured(annotated(beta+"azure-allowed-ip-ranges", "192.0.2.0/24"), access.Offer{Restricted: true}))
}
