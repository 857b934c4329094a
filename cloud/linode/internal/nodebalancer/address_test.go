package nodebalancer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

func (s *subject) asking(address string) *subject {
	s.service.Spec.LoadBalancerIP = address
	return s
}

func TestLoadBalancerIPNamesAFreeReservedAddress(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		reserved := w.sim.AddReservedIP("")
		web := w.add("preserve", "true").asking(reserved)
		assert.Empty(t, web.sync().Warnings)
		w.sim.DeleteNodeBalancer(web.balancer().ID)
		w.restart()
		web.sync()
		assert.Equal(t, reserved, web.balancer().IPv4, "its replacement has the address too")

		web.remove()
		for _, address := range []string{reserved, "192.0.2.99"} {
			_, err := w.add().asking(address).ensure()
			require.ErrorContains(t, err, "remove it to get a new address")
			assert.Equal(t, balancer.AddressUnavailable, cloud.AsProblem(err, "").Reason)
		}
		for _, address := range []string{"10.0.0.1", "2001:db8::1", "web"} {
			w.add().asking(address).sync(balancer.AddressUnavailable)
		}
		assert.Len(t, w.sim.NodeBalancers(), 1, "only the preserved one, which no Service has taken")
	})
}

func TestRunningServiceOutlivesAStaleLoadBalancerIP(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, stale := range []string{"192.0.2.99", "10.0.0.1", w.sim.AddReservedIP("")} {
			web := w.add()
			web.sync()
			before := web.balancer()
			result := web.asking(stale).ports(80, 81).sync()
			assert.Equal(t, []string{"LoadBalancerIPIgnored"}, reasonsOf(result.Warnings))
			assert.Equal(t, before.IPv4, web.balancer().IPv4)
			assert.Len(t, web.balancer().Configs, 2)

			w.sim.DeleteNodeBalancer(before.ID)
			w.restart()
			web.sync()
			assert.NotEqual(t, stale, web.balancer().IPv4)
		}
	})
}

func TestSessionAffinityChangesARunningPortInPlace(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		web := w.add()
		web.sync()
		before := web.balancer().Port(80)
		web.service.Spec.SessionAffinity = v1.ServiceAffinityClientIP
		assert.Empty(t, web.sync().Warnings)
		after := web.balancer().Port(80)
		assert.Equal(t, []any{before.ID, before.Backends, "source"}, []any{after.ID, after.Backends, after.Algorithm})
	})
}
