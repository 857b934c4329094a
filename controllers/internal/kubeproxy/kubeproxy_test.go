package kubeproxy

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func nodeWith(name string, external []string, internal ...string) *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, ip := range external {
		node.Status.Addresses = append(node.Status.Addresses, v1.NodeAddress{Type: v1.NodeExternalIP, Address: ip})
	}
	for _, ip := range internal {
		node.Status.Addresses = append(node.Status.Addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip})
	}
	return node
}

func TestCheckGoesByTheModeAndTheRanges(t *testing.T) {
	node := nodeWith("a", []string{"192.0.2.1", "2001:db8::1"}, "10.0.0.1", "192.168.128.1")
	for _, c := range []struct {
		config, reachedAt string
		served            bool
	}{
		{"mode: nftables", "10.0.0.1", true},
		{"mode: nftables", "2001:db8::1", true},
		{"mode: nftables", "192.168.128.1", false},
		{"mode: nftables", "192.0.2.1", false},
		{"mode: nftables", "2001:db8::2", false},
		{"{mode: '', nodePortAddresses: null}", "192.0.2.1", true},
		{"{mode: iptables, nodePortAddresses: [primary]}", "192.0.2.1", false},
		{"{mode: nftables, nodePortAddresses: [0.0.0.0/0]}", "192.0.2.1", true},
		{"{mode: nftables, nodePortAddresses: [all]}", "192.0.2.1", true},
		{"{mode: nftables, nodePortAddresses: [localhost]}", "10.0.0.1", false},
		{"{mode: nftables, nodePortAddresses: [primary, 192.168.128.0/17]}", "192.168.128.1", true},
		{"{mode: ipvs, nodePortAddresses: [192.168.128.0/17]}", "10.0.0.1", false},
		{"{mode: nftables, nodePortAddresses: [10.0.0.0/8]}", "2001:db8::2", true},
		{"mode: [unreadable", "192.0.2.1", true},
	} {
		configMap := &v1.ConfigMap{Data: map[string]string{"config.conf": c.config}}
		problems := Check(configMap, []*v1.Node{node}, map[string]netip.Addr{"a": netip.MustParseAddr(c.reachedAt)})
		assert.Equal(t, c.served, len(problems) == 0, "%s at %s", c.config, c.reachedAt)
	}
}

func TestAdviceNamesOnlyNodesThatAreReachedElsewhere(t *testing.T) {
	nodes := []*v1.Node{
		nodeWith("primary", []string{"192.0.2.1"}), nodeWith("no-address", nil), nodeWith("no-backend", nil, "10.0.0.3"),
		nodeWith("d", []string{"192.0.2.4"}, "10.0.0.4"), nodeWith("e", nil, "10.0.0.5"),
	}
	reachedAt := map[string]netip.Addr{
		"primary": netip.MustParseAddr("192.0.2.1"), "no-address": netip.MustParseAddr("192.0.2.2"),
		"d": netip.MustParseAddr("192.0.2.4"), "e": netip.MustParseAddr("192.0.2.5"),
	}
	assert.Empty(t, Advice(nodes[:3], reachedAt))
	assert.Regexp(t, `Node d at 192.0.2.4 \(its primary address is 10.0.0.4\), and 1 more .*--nodeport-addresses`,
		Advice(nodes, reachedAt))
}
