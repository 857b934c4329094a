package nodebalancer

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestWhatAnOlderServicePreservedIsNotAnotherNamespaces(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("preserve", "true", "firewall-acl", allowOffice)
		s.sync()
		s.fromLastRelease()
		nb := s.balancer()
		s.remove()
		w.add("nodebalancer-id", fmt.Sprint(nb.ID)).in("other").sync(held)
		w.add("firewall-id", fmt.Sprint(nb.FirewallID)).in("other").sync("FirewallConflict")
	})
}

func TestTenantsOwnNodePortUnlocksNoOtherPort(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("nodebalancer-id", fmt.Sprint(w.addBalancerTo(w.nodes[0].Status.Addresses[0].Address+":6443")))
		s.service.Spec.Ports[0].NodePort = 6443
		s.sync(held)
	})
}

func TestNamespaceTagByHandIsNeitherConsentNorLeaveToDelete(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		id := w.addBalancerTo(addressesAt(w.pool[4:], 80)[0])
		w.setTags(id, "mooring-namespace:shop")
		s := w.add("nodebalancer-id", fmt.Sprint(id))
		w.consent(id, s.sync(held))
		s.sync()
		s.remove()
		assert.Len(t, w.sim.NodeBalancers(), 1)
	})
}

func TestTakerWithNoBackendsWidensNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		owner := w.add("firewall-acl", allowOffice)
		owner.sync()
		w.add("take-over-from", string(owner.service.UID), "firewall-acl", denyOffice, "node-selector", "no=such").sync("NoUsableBackends")
		assert.True(t, owner.balancer().Reachable("TCP", inOffice, 80))
		assert.False(t, owner.balancer().Reachable("TCP", outside, 80))
	})
}

func TestCorrectedIDGetsItsOwnVPCAttachments(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		subnet := w.sim.AddVPC(linodetest.VPC{Subnets: []linodetest.Subnet{{IPv4: "10.1.0.0/24"}}}).Subnets[0].ID
		private := w.sim.MustDo("POST", "/nodebalancers", fmt.Sprintf(`{"region": %q, "type": "premium", "frontend_vpcs": [{"subnet_id": %d}]}`, linodetest.Region, subnet)).ID()
		s := w.add("frontend-subnet-id", fmt.Sprint(subnet), "enable-ipv6-backends", "true", "nodebalancer-id", fmt.Sprint(w.addEmptyBalancer()))
		s.sync("PrivateFrontendUnavailable")
		s.set("nodebalancer-id", fmt.Sprint(private)).sync()
		require.Equal(t, private, s.balancer().ID)
	})
}
