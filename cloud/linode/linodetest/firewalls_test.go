package linodetest_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestFirewallLifecycle(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	create := func(label string) (*linodego.Firewall, error) {
		return w.api.CreateFirewall(ctx, linodego.FirewallCreateOptions{
			Label: label, Rules: linodego.FirewallRulesCreateOptions{InboundPolicy: "DROP", OutboundPolicy: "ACCEPT"},
		})
	}
	first, second := must(create("first")), must(create("second"))
	_, err := create("first")
	require.ErrorContains(t, err, "unique")
	w.SetQuirks(linodetest.Quirks{FirewallLimit: 2})
	_, err = create("third")
	require.ErrorContains(t, err, "limit")

	rules := must(w.api.UpdateFirewallRules(ctx, first.ID, linodego.FirewallRulesUpdateOptions{
		InboundPolicy: "DROP", OutboundPolicy: "ACCEPT",
		Inbound: []linodego.FirewallRuleInbound{{
			Action: "ACCEPT", Label: "office", Protocol: linodego.TCP, Ports: "22, 80-90",
			Addresses: linodego.NetworkAddresses{IPv4: []string{"192.0.2.0/24"}},
		}},
	}))
	assert.Equal(t, 2, rules.Version)
	f := w.Firewalls()[0]
	assert.True(t, f.Admits("TCP", "192.0.2.9", 85))
	assert.False(t, f.Admits("UDP", "192.0.2.9", 85))
	assert.False(t, f.Admits("TCP", "192.0.3.9", 85))
	assert.False(t, f.Admits("TCP", "192.0.2.9", 91))

	nb := must(w.api.CreateNodeBalancer(ctx, linodego.NodeBalancerCreateOptions{Region: linodetest.Region, FirewallID: first.ID}))
	attached := func() int { return w.NodeBalancers()[0].FirewallID }
	assert.Equal(t, first.ID, must(w.api.ListNodeBalancerFirewalls(ctx, nb.ID, nil))[0].ID)
	assert.Equal(t, nb.ID, must(w.api.ListFirewalls(ctx, nil))[0].Entities[0].ID)

	device := linodego.FirewallDeviceCreateOptions{ID: nb.ID, Type: linodego.FirewallDeviceNodeBalancer}
	_, err = w.api.CreateFirewallDevice(ctx, second.ID, device)
	require.ErrorContains(t, err, "Max allowed 1")
	require.NoError(t, w.api.DeleteFirewallDevice(ctx, first.ID, must(w.api.ListFirewallDevices(ctx, first.ID, nil))[0].ID))
	assert.Zero(t, attached())
	must(w.api.CreateFirewallDevice(ctx, second.ID, device))
	assert.Equal(t, second.ID, attached())

	swap := fmt.Sprintf("/nodebalancers/%d/firewalls", nb.ID)
	w.MustDo("PUT", swap, object{"firewall_ids": []int{first.ID}})
	assert.Equal(t, first.ID, attached())
	assert.Empty(t, w.Firewalls()[1].Devices)
	require.NoError(t, w.api.DeleteFirewall(ctx, first.ID))
	assert.Zero(t, attached())

	w.MustDo("PUT", swap, object{"firewall_ids": []int{second.ID}})
	require.NoError(t, w.api.DeleteNodeBalancer(ctx, nb.ID))
	left := must(w.api.UpdateFirewall(ctx, second.ID, linodego.FirewallUpdateOptions{Status: linodego.FirewallDisabled}))
	assert.Empty(t, left.Entities)
	assert.True(t, w.Firewalls()[0].Admits("TCP", "192.0.3.9", 85), "a disabled firewall stops nothing")
	w.MarkFirewallDeleted(second.ID)
	assert.Equal(t, linodego.FirewallDeleted, must(w.api.GetFirewall(ctx, second.ID)).Status)
}

func TestFirewallValidation(t *testing.T) {
	sim := linodetest.New()
	refused := func(label string, count int, changes object) []string {
		rule := object{"action": "ACCEPT", "protocol": "TCP", "addresses": object{"ipv4": []string{"0.0.0.0/0"}}}
		maps.Copy(rule, changes)
		_, err := sim.Do("POST", "/networking/firewalls", object{"label": label, "rules": object{
			"inbound_policy": "DROP", "outbound_policy": "ACCEPT", "inbound": slices.Repeat([]object{rule}, count),
		}})
		return refusedFields(t, err)
	}
	assert.Empty(t, refused("at-the.limits", 25, object{"ports": strings.Repeat("1-2,", 7) + "3"}))
	assert.Equal(t, []string{"rules.inbound"}, refused("many", 26, nil))
	for _, label := range []string{"ab", "1st", "end-", "two--dashes", "a b"} {
		assert.Equal(t, []string{"label"}, refused(label, 1, nil), label)
	}
	for _, tc := range []struct {
		field   string
		changes object
	}{
		{"label", object{"label": strings.Repeat("a", 33)}},
		{"description", object{"description": strings.Repeat("a", 101)}},
		{"ports", object{"ports": strings.Repeat("1-2,", 7) + "3-4"}},
		{"ports", object{"ports": "65536"}},
		{"addresses", object{"addresses": object{}}},
		{"addresses", object{"addresses": object{"ipv4": slices.Repeat([]string{"0.0.0.0/0"}, 256)}}},
		{"addresses.ipv4[0]", object{"addresses": object{"ipv4": []string{"192.0.2.1"}}}},
		{"addresses.ipv4[0]", object{"addresses": object{"ipv4": []string{"::/0"}}}},
		{"addresses.ipv4", object{"addresses": object{"ipv4": []string{}, "ipv6": []string{"::/0"}}}},
	} {
		assert.Equal(t, []string{"rules.inbound[0]." + tc.field}, refused("fine", 1, tc.changes))
	}
}
