package nodebalancer

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestAPrivateAddressIsAdoptedOnlyInTheServicesOwnVPC(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		private := func(label string) (linodetest.NodeBalancer, int) {
			subnet := w.sim.AddVPC(linodetest.VPC{Label: label, Subnets: []linodetest.Subnet{{Label: "front", IPv4: "10.1.0.0/24"}}}).Subnets[0].ID
			balancer, _ := w.sim.NodeBalancer(w.sim.MustDo("POST", "/nodebalancers", fmt.Sprintf(
				`{"region": %q, "label": %q, "type": "premium", "frontend_vpcs": [{"subnet_id": %d, "ipv4_range": "10.1.0.40/30"}]}`,
				linodetest.Region, label, subnet)).ID())
			return balancer, subnet
		}
		other, _ := private("staging")
		own, subnet := private("production")
		require.Equal(t, own.IPv4, other.IPv4)
		s := w.add("frontend-subnet-id", fmt.Sprint(subnet), "enable-ipv6-backends", "true")
		s.service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: own.IPv4}}
		require.Equal(t, fmt.Sprint("NodeBalancer ", own.ID), s.plan(readPromptly).Changes[0].Target)

		w.sim.DeleteNodeBalancer(own.ID)
		w.restart()
		_, err := s.ensure()
		require.ErrorContains(t, err, "sees no NodeBalancer there")
		require.Empty(t, w.writes())
	})
}
