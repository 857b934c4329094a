package firewall

import (
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud/access"
)

func ruleFor(action string, protocol linodego.NetworkProtocol, ports, source string) linodego.FirewallRuleInbound {
	return linodego.FirewallRuleInbound{
		Action: action, Protocol: protocol, Ports: ports, Addresses: linodego.NetworkAddresses{IPv4: []string{source}},
	}
}

func enabledWith(policy string, inbound ...linodego.FirewallRuleInbound) *Firewall {
	return &Firewall{Firewall: linodego.Firewall{
		Status: linodego.FirewallEnabled, Rules: linodego.FirewallRules{InboundPolicy: policy, Inbound: inbound},
	}}
}

func TestRuleIsNeverTakenToKeepOutMoreThanItDoes(t *testing.T) {
	const source = "192.0.2.0/24"
	for _, tc := range []struct {
		protocol linodego.NetworkProtocol
		ports    string
		want     Match
	}{
		{"TCP", "22, 80", Yes}, {"6", "80", Yes}, {"ALL", "", Yes},
		{"TCP", "81-90", No}, {"17", "80", No}, {"50", "", No}, {"ICMP", "", No}, {"ANY", "22", No},
		{"ANY", "", Maybe}, {"TCP", "22,http", Maybe},
	} {
		web := access.Port{Number: 80}
		accepting := enabledWith(drop, ruleFor(accept, tc.protocol, tc.ports, source)).Admissions()(web)
		assert.Equal(t, tc.want == No, accepting.Within(access.Only()), "accepting %v", tc)
		dropping := enabledWith(accept, ruleFor(drop, tc.protocol, tc.ports, source)).Admissions()(web)
		assert.Equal(t, tc.want == Yes, dropping.Restricted(), "dropping %v", tc)
		assert.Equal(t, tc.want == No, dropping.Open, "dropping %v", tc)
	}
}

func TestClosingPortKeepsARuleThatNamesItsProtocolInAnotherWay(t *testing.T) {
	for _, rule := range []linodego.FirewallRuleInbound{
		ruleFor(drop, "ALL", "", "203.0.113.0/24"), ruleFor(drop, "6", "80,81", "203.0.113.0/24"),
	} {
		before := enabledWith(accept, rule)
		during := enabledWith(accept, bridge(before.Rules, office(true).Rules([]int{80}, nil), []int{81}).Inbound...)
		closing := access.Port{Number: 81}
		assert.True(t, during.Admissions()(closing).Within(before.Admissions()(closing).Clients), rule.Protocol)
	}
}

func TestListThatIsReadBackLeavesOutOtherProtocols(t *testing.T) {
	rules := append(office(false).Rules([]int{80}, nil).Inbound, ruleFor(accept, "50", "", "0.0.0.0/0"))
	assert.Equal(t, office(false), enabledWith(drop, rules...).ACL())
}
