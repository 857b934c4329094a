package linodetest_test

import (
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// inVPC adds a Linode to a new dual-stack subnet, 10.0.0.0/16.
func (w *world) inVPC(generation string) (linodetest.Subnet, linodetest.Linode) {
	subnet := w.AddVPC(linodetest.VPC{Label: "net", Subnets: []linodetest.Subnet{{IPv4: "10.0.0.0/16", IPv6: linodetest.Auto}}}).Subnets[0]
	return subnet, w.AddLinode(linodetest.Linode{
		InterfaceGeneration: generation, VPC: &linodetest.VPCInterface{SubnetID: subnet.ID, NAT: true, IPv6Range: linodetest.Auto},
	})
}

func (w *world) route(l linodetest.Linode, ranges ...string) error {
	ctx := w.t.Context()
	if l.InterfaceGeneration == linodetest.LegacyConfig {
		config := must(w.api.ListInstanceConfigs(ctx, l.ID, nil))[0]
		id := must(w.api.ListInstanceConfigInterfaces(ctx, l.ID, config.ID))[1].ID
		_, err := w.api.UpdateInstanceConfigInterface(ctx, l.ID, config.ID, id, linodego.InstanceConfigInterfaceUpdateOptions{
			IPRanges: append([]string{}, ranges...),
		})
		return err
	}
	ipv4 := &linodego.VPCInterfaceIPv4CreateOptions{Ranges: []linodego.VPCInterfaceIPv4RangeCreateOptions{}}
	for _, r := range ranges {
		ipv4.Ranges = append(ipv4.Ranges, linodego.VPCInterfaceIPv4RangeCreateOptions{Range: r})
	}
	id := must(w.api.ListInterfaces(ctx, l.ID, nil))[1].ID
	_, err := w.api.UpdateInterface(ctx, l.ID, id, linodego.LinodeInterfaceUpdateOptions{VPC: &linodego.VPCInterfaceUpdateOptions{IPv4: ipv4}})
	return err
}

func TestRoutesOnBothInterfaceGenerations(t *testing.T) {
	for _, generation := range []string{linodetest.LegacyConfig, linodetest.LinodeInterfaces} {
		t.Run(generation, func(t *testing.T) {
			w := newWorld(t)
			subnet, l := w.inVPC(generation)
			other := w.AddLinode(linodetest.Linode{VPC: &linodetest.VPCInterface{SubnetID: subnet.ID, Ranges: []string{"10.0.9.0/24"}}})
			assert.Equal(t, []string{"10.0.0.2", "10.0.0.3"}, []string{l.VPC.IPv4, other.VPC.IPv4})

			require.NoError(t, w.route(l, "10.0.1.0/24"))
			require.NoError(t, w.route(l, "10.0.1.0/24", "10.0.2.0/24"))
			for _, bad := range []string{"10.0.9.0/25", "10.1.0.0/24", "10.0.255.0/24", "10.0.0.3/32", "10.0.3.1/24", "2001:db8::/112"} {
				require.ErrorContains(t, w.route(l, bad), "ranges[0]", bad)
			}
			assert.Equal(t, []string{"10.0.1.0/24", "10.0.2.0/24"}, w.RoutedRanges()[l.ID])

			rows := must(w.api.ListVPCIPAddresses(t.Context(), subnet.VPCID, &linodego.ListOptions{Filter: `{"subnet_id":"1"}`}))
			require.Len(t, rows, 5)
			assert.Equal(t, []string{"10.0.0.2", l.PublicIPv4, "10.0.1.0/24"}, []string{*rows[0].Address, *rows[0].NAT1To1, *rows[1].AddressRange})
			assert.Equal(t, generation == linodetest.LegacyConfig, rows[0].ConfigID != 0)

			require.NoError(t, w.route(l))
			assert.Equal(t, map[int][]string{other.ID: {"10.0.9.0/24"}}, w.RoutedRanges())
		})
	}
}

func TestVPCListsAndIPv6(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	subnet, l := w.inVPC("")
	w.inVPC("")
	assert.Equal(t, "default", must(w.api.ListVPCs(ctx, nil))[0].Subnets[0].Label)
	assert.Equal(t, l.ID, must(w.api.GetVPCSubnet(ctx, subnet.VPCID, subnet.ID)).Linodes[0].ID)
	assert.Len(t, must(w.api.ListVPCSubnets(ctx, subnet.VPCID, nil)), 1)
	assert.Len(t, must(w.api.ListAllVPCIPAddresses(ctx, nil)), 2)

	rows := must(w.api.ListVPCIPv6Addresses(ctx, subnet.VPCID, nil))
	require.Len(t, rows, 1)
	assert.Equal(t, l.VPC.IPv6Range, *rows[0].IPv6Range)
	assert.Equal(t, l.VPC.IPv6(), rows[0].IPv6Addresses[0].SLAACAddress)
	next := w.AddLinode(linodetest.Linode{VPC: &linodetest.VPCInterface{SubnetID: subnet.ID, IPv6Range: linodetest.Auto}})
	assert.NotEqual(t, l.VPC.IPv6Range, next.VPC.IPv6Range)

	w.SetQuirks(linodetest.Quirks{NoVPCIPv6: true})
	_, err := w.api.ListVPCIPv6Addresses(ctx, subnet.VPCID, nil)
	require.Error(t, err)
}

func TestNodeBalancerInAVPC(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	subnet, l := w.inVPC("")
	create := func(ipv4Range string, carve bool) (*linodego.NodeBalancer, error) {
		return w.api.CreateNodeBalancer(ctx, linodego.NodeBalancerCreateOptions{
			Region: linodetest.Region,
			VPCs:   []linodego.NodeBalancerVPCOptions{{SubnetID: subnet.ID, IPv4Range: ipv4Range, IPv4RangeAutoAssign: carve}},
			Configs: []linodego.NodeBalancerConfigCreateOptions{{
				Port: 80, Nodes: []linodego.NodeBalancerNodeCreateOptions{{Label: "node", Address: l.VPC.IPv4 + ":1", SubnetID: subnet.ID}},
			}},
		})
	}
	place := func(nb *linodego.NodeBalancer, err error) linodego.NodeBalancerVPCConfig {
		return must(w.api.ListNodeBalancerVPCConfigs(ctx, must(nb, err).ID, nil))[0]
	}
	first := place(create("", false))
	assert.Equal(t, "10.0.0.4/30", first.IPv4Range)
	assert.Equal(t, "10.0.8.0/29", place(create("10.0.8.0/29", false)).IPv4Range)
	assert.Equal(t, "10.0.8.8/30", place(create("10.0.8.0/24", true)).IPv4Range)
	for _, carve := range []bool{false, true} {
		_, err := create("10.0.8.0/29", carve)
		require.ErrorContains(t, err, "vpcs[0].ipv4_range")
	}
	require.ErrorContains(t, w.route(l, "10.0.8.0/24"), "in use")
	assert.Len(t, must(w.api.GetVPCSubnet(ctx, subnet.VPCID, subnet.ID)).Nodebalancers, 3)

	nodes := must(w.api.ListNodeBalancerNodes(ctx, first.NodeBalancerID, w.NodeBalancers()[0].Port(80).ID, nil))
	assert.Equal(t, first.ID, nodes[0].VPCConfigID)
}

func TestVPCFrontend(t *testing.T) {
	w := newWorld(t)
	subnet, _ := w.inVPC("")
	body := object{
		"region": linodetest.Region, "vpcs": []object{{"subnet_id": subnet.ID}},
		"frontend_vpcs": []object{{"subnet_id": subnet.ID, "ipv4_range": "10.0.0.4/30"}},
	}
	_, err := w.Do("POST", "/nodebalancers", body)
	assert.Equal(t, []string{"frontend_vpcs"}, refusedFields(t, err))

	body["type"] = "premium"
	assert.Contains(t, string(w.MustDo("POST", "/nodebalancers", body)), `"frontend_address_type":"vpc"`)
	nb := w.NodeBalancers()[0]
	assert.Equal(t, []string{"10.0.0.4", ""}, []string{nb.IPv4, nb.Hostname})
	assert.Equal(t, []string{"frontend", "backend", "10.0.0.8/30"}, []string{nb.VPCs[0].Purpose, nb.VPCs[1].Purpose, nb.VPCs[1].IPv4Range})

	w.SetQuirks(linodetest.Quirks{IgnoreFrontendVPCs: true})
	assert.Contains(t, string(w.MustDo("POST", "/nodebalancers", body)), `"frontend_address_type":"public"`)
}
