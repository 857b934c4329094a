package nodebalancer

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestLongListsAreSplitWithinTheAPIsLimits(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ports := []int32{-53}
		for i := range int32(16) {
			ports = append(ports, 100+2*i)
		}
		s := w.add().ports(ports...).public("53/udp")
		for i := range 300 {
			s.service.Spec.LoadBalancerSourceRanges = append(s.service.Spec.LoadBalancerSourceRanges, fmt.Sprintf("10.%d.%d.0/24", i/256, i%256))
		}
		s.sync()
		assert.True(t, s.admits("TCP", "10.0.0.1", 100))
		assert.True(t, s.admits("TCP", "10.1.43.1", 130))
		assert.True(t, s.admits("UDP", "10.1.43.1", 53))
		assert.False(t, s.admits("TCP", "10.1.44.1", 130))
		assert.False(t, s.admits("TCP", "10.0.0.1", 101))
	})
}

func TestFirewallDoesNotOutliveAServiceThatNeverGotItsNodeBalancer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("firewall-acl", allowOffice, "reserved-ipv4", "192.0.2.99")
		for range 2 {
			_, err := s.ensure()
			require.Error(t, err)
			require.Len(t, w.sim.Firewalls(), 1)
		}
		s.remove()
		assert.Empty(t, w.sim.Firewalls())
	})
}

func TestNoPortOpensWhileItsFirewallCannotBeWritten(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("firewall-acl", denyOffice)
		s.sync()
		w.sim.Inject(linodetest.Match{Writes: true, Path: "/networking/firewalls"}, serverError)
		w.nodes = w.pool[:3]

		_, err := s.ports(80, 81).ensure()

		require.Error(t, err)
		assert.Len(t, s.balancer().Configs, 1)
		assert.Len(t, s.balancer().Port(80).Backends, 3)

		named := w.add("firewall-acl", allowOffice, "nodebalancer-id", fmt.Sprint(w.addBalancer("spare", 0).ID)).ports(81)
		_, err = named.ensure()
		require.Error(t, err)
		assert.Empty(t, named.service.Status.LoadBalancer.Ingress)
		assert.Zero(t, w.sim.NodeBalancers()[1].Port(81).ID)
	})
}

func TestDenyListCoversAPortUntilItIsClosed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("firewall-acl", denyOffice)
		s.sync()
		w.sim.Inject(linodetest.Match{Method: "DELETE"}, serverError)
		_, err := s.ports(81).ensure()
		require.Error(t, err)
		assert.False(t, s.admits("TCP", inOffice, 80))
		assert.False(t, s.admits("TCP", inOffice, 81))
	})
}

func TestUsersFirewallIsNeverEditedOrDeleted(t *testing.T) {
	for name, tc := range map[string]struct {
		label         string
		named, shared bool
	}{
		"a label of its own":   {label: "office"},
		"shared":               {label: "ccm-0123456789ab", shared: true},
		"named by firewall-id": {label: "ccm-0123456789ab", named: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				id := w.addFirewall(tc.label)
				if tc.shared {
					w.addBalancer("other", id)
				}
				s := w.add("firewall-acl", allowOffice).showing(w.addBalancer("ccm-ba9876543210", id))
				if tc.named {
					s.set("firewall-id", fmt.Sprint(id))
				}
				s.sync()
				if s.ports(80, 81); tc.named {
					s.sync()
				} else {
					s.sync("FirewallConflict")
					assert.Len(t, s.balancer().Configs, 1)
				}
				s.remove()
				assert.Empty(t, w.sim.Requests(linodetest.Match{Writes: true, Path: "/networking/firewalls"}))
			})
		})
	}
}

func TestFirewallOfLinodesControllerGoesWithItsService(t *testing.T) {
	for name, life := range map[string]func(*subject){
		"deleted before adoption": (*subject).remove,
		"deleted after adoption":  func(s *subject) { s.sync(); s.remove() },
		"annotation removed":      func(s *subject) { s.sync(); s.set("firewall-acl", "").sync() },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				life(w.add("firewall-acl", allowOffice).showing(w.addBalancer("ccm-0123456789ab", w.addFirewall("ccm-0123456789ab"))))
				assert.Empty(t, w.sim.Firewalls())
			})
		})
	}
}

func TestManagedFirewallCanBeNamedByIDAndHandedBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("firewall-acl", allowOffice)
		s.sync()
		w.sim.ResetLog()
		s.set("firewall-id", fmt.Sprint(s.balancer().FirewallID)).sync()
		s.set("firewall-id", "").sync()
		assert.Empty(t, w.writes())
		s.remove()
		assert.Empty(t, w.sim.Firewalls())
	})
}
