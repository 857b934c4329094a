package linode_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestRouteThatADisabledFirewallHoldsUpNamesIt(t *testing.T) {
	s := newSimulated(t)
	s.SetQuirks(linodetest.Quirks{DisabledFirewallFreezesInterface: true})
	s.generation = linodetest.LinodeInterfaces
	s.subnetID = s.AddVPC(linodetest.VPC{Label: "cluster", Subnets: []linodetest.Subnet{{IPv4: "10.0.0.0/16"}}}).Subnets[0].ID
	node, pods := s.addInstance("worker"), netip.MustParsePrefix("10.0.128.0/24")
	id := s.MustDo(http.MethodPost, "/networking/firewalls", fmt.Sprintf(`{"label": "nodes", "devices": {"linode_interfaces": [%d]},
		"rules": {"inbound_policy": "DROP", "outbound_policy": "ACCEPT"}}`, s.Linodes()[0].VPC.ID)).ID()
	path := fmt.Sprint("/networking/firewalls/", id)
	opened, err := s.open()
	require.NoError(t, err)

	s.MustDo(http.MethodPut, path, `{"status": "disabled"}`)
	problem := cloud.AsProblem(opened.Routes.Create(t.Context(), node, pods), "")
	require.Contains(t, problem.Fix, fmt.Sprintf("enable or detach firewall %d (nodes)", id))

	s.MustDo(http.MethodPut, path, `{"status": "enabled"}`)
	require.NoError(t, opened.Routes.Create(t.Context(), node, pods))
	require.Equal(t, map[netip.Prefix]string{pods: "worker"}, s.routes())
}
