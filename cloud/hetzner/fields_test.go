package hetzner

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func (s *service) asking(address string) *service {
	s.Spec.LoadBalancerIP = address
	return s
}

func TestLoadBalancerIPNamesAFreePrimaryIP(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		ip := w.sim.AddPrimaryIP(hetznertest.PrimaryIP{Name: "front", Location: "hel1"})
		for _, address := range []string{"front", fmt.Sprint(ip.ID), "10.0.0.9", "192.0.2.99", "2001:db8::1"} {
			assert.Contains(w, w.addService("other").asking(address).refused(balancer.AddressUnavailable).Fix, "remove spec.loadBalancerIP")
		}
		private := w.addService("private", "disable-public-network=true", "use-private-ip=true").asking(ip.IP)
		assert.Equal(w, []string{"LoadBalancerIPIgnored"}, reasonsOf(private.must().Warnings))

		web := w.addService("web").asking(ip.IP)
		assert.Empty(w, web.must().Warnings)
		assert.Equal(w, ip.IP, web.addresses()[0], "the default location has yielded")
		w.restart()
		assert.Contains(w, w.addService("second").asking(ip.IP).refused(balancer.AddressUnavailable).Cause, "has")
	})
}

func TestRunningServiceOutlivesFieldsThatCannotBeObeyed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		web := w.addService("web")
		web.must()
		web.asking("192.0.2.99").Spec.SessionAffinity = v1.ServiceAffinityClientIP
		w.addNodes(1)
		assert.ElementsMatch(w, []string{"LoadBalancerIPIgnored", "SessionAffinityIgnored"}, reasonsOf(web.must().Warnings))
		assert.Equal(w, []string{"add_target"}, w.writes())

		first := web.balancer().ID
		w.sim.MustDo("DELETE", fmt.Sprint("/load_balancers/", first), nil)
		w.sim.FinishActions()
		w.proveDeletions()
		w.restart()
		web.must()
		assert.NotEqual(w, first, web.balancer().ID)
	})
}

func TestDefaultPlaceAndTypeYield(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		w.restart("HCLOUD_LOAD_BALANCERS_LOCATION", "hel1", "HCLOUD_LOAD_BALANCERS_TYPE", "lb11")
		near := w.addService("near", "network-zone=eu-central", "type=lb21").setPorts(1, 2, 3, 4, 5, 6)
		near.must()
		assert.Empty(w, near.annotate("type").must().Problems)
		assert.Equal(w, []string{"hel1", "lb21"}, []string{near.balancer().Location, near.balancer().Type})
		near.setPorts(1).must()
		assert.Equal(w, "lb11", near.balancer().Type)

		w.restart("HCLOUD_LOAD_BALANCERS_LOCATION", "ash")
		far := w.addService("far", "network-zone=eu-central")
		far.must()
		assert.NotEqual(w, "ash", far.balancer().Location)
	})
}
