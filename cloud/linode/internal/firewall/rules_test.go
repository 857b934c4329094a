package firewall

import (
	"net/netip"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/compat"
)

func office(deny bool) *ACL {
	return NewACL(deny, []netip.Prefix{netip.MustParsePrefix("2001:db8::/32"), netip.MustParsePrefix("192.0.2.1/32")})
}

func TestPortLists(t *testing.T) {
	odd := []int{1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27}
	const oddList = "1,3,5,7,9,11,13,15,17,19,21,23,25,27"
	for _, tc := range []struct {
		ports []int
		want  []string
	}{
		{nil, nil},
		{[]int{443, 80, 81, 80}, []string{"80,81,443"}},
		{[]int{80, 81, 82, 443}, []string{"80-82,443"}},
		{append([]int{29}, odd...), []string{oddList + ",29"}},
		{append([]int{29, 31}, odd...), []string{oddList + ",29", "31"}},
		{append([]int{29, 30, 31}, odd...), []string{oddList, "29-31"}},
	} {
		assert.Equal(t, tc.want, PortLists(tc.ports))
	}
}

func TestRulesAreSplitBySourcesAndProtocol(t *testing.T) {
	var sources []netip.Prefix
	for i := range MostRuleSources + 1 {
		sources = append(sources, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, byte(i), 0}), 24))
	}
	rules := NewACL(false, append(sources, sources[0])).Rules([]int{80}, []int{53})
	require.Len(t, rules.Inbound, 4)
	assert.Equal(t, "DROP", rules.InboundPolicy)
	assert.Len(t, rules.Inbound[0].Addresses.IPv4, MostRuleSources)
	last := rules.Inbound[3]
	assert.Equal(t, []any{"ACCEPT", linodego.UDP, "53", []string{"10.0.255.0/24"}}, []any{last.Action, last.Protocol, last.Ports, last.Addresses.IPv4})
}

func TestDiffComparesEffects(t *testing.T) {
	want := office(false).Rules([]int{80, 81, 82}, nil)
	respelt := linodego.FirewallRules{InboundPolicy: "DROP", Inbound: []linodego.FirewallRuleInbound{
		{Action: "ACCEPT", Protocol: linodego.TCP, Ports: "82, 80,81", Addresses: linodego.NetworkAddresses{IPv6: []string{"2001:DB8::/32"}}},
		{Action: "ACCEPT", Protocol: linodego.TCP, Ports: "80-82", Addresses: linodego.NetworkAddresses{IPv4: []string{"192.0.2.1"}}},
	}}
	assert.Empty(t, Diff(respelt, want))
	respelt.Inbound[1].Ports = ""
	assert.Equal(t, []string{"add ACCEPT TCP 80-82 from 192.0.2.1/32", "remove ACCEPT TCP  from 192.0.2.1/32"}, Diff(respelt, want))
	assert.Contains(t, Diff(office(true).Rules([]int{80, 81, 82}, nil), want), "default ACCEPT -> DROP")
	assert.NotEmpty(t, Diff(office(false).Rules(nil, []int{80, 81, 82}), want))
}

func TestOwnershipNeedsTheLabelAndTheMarker(t *testing.T) {
	marked := office(false).Rules([]int{80}, nil)
	assert.True(t, compat.IsGeneratedFirewall("ccm-0123456789ab", marked))
	assert.False(t, compat.IsGeneratedFirewall("office", marked))
	marked.Inbound[0].Description = "mine"
	assert.False(t, compat.IsGeneratedFirewall("ccm-0123456789ab", marked))
}

func TestLabelMeetsTheStricterRules(t *testing.T) {
	for prefix, want := range map[string]string{"prod_eu": "prod_eu", "1st": "ccm", "a--b": "ccm", "end-": "ccm"} {
		assert.Equal(t, want+"-0123456789ab", Label(prefix+"-0123456789ab"))
	}
}
