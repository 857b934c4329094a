package node

import (
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/mooring-ccm/mooring/cloud"
)

func TestANameIsEnoughOnlyWithNoAddressThatTheInstanceLacks(t *testing.T) {
	named := &cloud.Instance{ProviderID: "any://1", Addresses: []v1.NodeAddress{
		{Type: v1.NodeExternalIP, Address: "203.0.113.7"}, {Type: v1.NodeInternalIP, Address: "10.0.0.7"},
	}}
	for name, tc := range map[string]struct {
		reports []string
		nodeIP  string
		says    []string
	}{
		"no address":              {},
		"its private address":     {reports: []string{"10.0.0.7"}},
		"its --node-ip":           {nodeIP: "10.0.0.7"},
		"another public address":  {reports: []string{"10.0.0.7", "203.0.113.8"}, says: []string{"not its public IP 203.0.113.8"}},
		"another private address": {reports: []string{"10.0.0.8"}, says: []string{"not its address 10.0.0.8", "--provider-id=any://1"}},
		"one of two":              {reports: []string{"10.0.0.7", "fd00::8"}, says: []string{"not its address fd00::8"}},
		"an overlay's --node-ip":  {nodeIP: "100.64.0.8", says: []string{"100.64.0.8", "overlay", "--provider-id=any://1"}},
	} {
		t.Run(name, func(t *testing.T) {
			node := &v1.Node{}
			node.Annotations = map[string]string{cloudproviderapi.AnnotationAlphaProvidedIPAddr: tc.nodeIP}
			for _, ip := range tc.reports {
				node.Status.Addresses = append(node.Status.Addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip})
			}
			chosen, err := choose(node, cloud.Matches{ByName: named}, true, nil)
			require.Equal(t, tc.says == nil, chosen == named, err)
			for _, part := range tc.says {
				require.ErrorContains(t, err, part)
			}

			chosen, _ = choose(node, cloud.Matches{ByAddress: named}, true, nil)
			require.Same(t, named, chosen, "a public address is proof, whatever else the Node reports")
		})
	}
}
