// Package kubeproxy works out on which of a Node's addresses kube-proxy serves nodePorts.
package kubeproxy

import (
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
)

// The ConfigMap in kube-system where kubeadm keeps kube-proxy's settings, and the key that has them.
const ConfigMapName, configKey = "kube-proxy", "config.conf"

const fix = "set kube-proxy's --nodeport-addresses (nodePortAddresses in its ConfigMap) to ranges that " +
	"hold the addresses that the load balancer uses, and restart it"

// settings are the fields of a KubeProxyConfiguration that decide where nodePorts answer.
type settings struct {
	Mode              string   `json:"mode"`
	NodePortAddresses []string `json:"nodePortAddresses"`
}

// Advice is for a port whose backends are all down, where kube-proxy's settings are not known.
// It is empty if each Node is reached at its primary address.
func Advice(nodes []*v1.Node, reachedAt map[string]netip.Addr) string {
	missed := settings{Mode: "nftables"}.misses(nodes, reachedAt)
	if missed == "" {
		return ""
	}
	return "if kube-proxy is in nftables mode, it serves nodePorts only on a Node's primary address, and " +
		"the load balancer reaches " + missed + ", so " + fix
}

// Check returns a problem if the ConfigMap keeps the nodePorts off an address at which a Node is reached.
func Check(configMap *v1.ConfigMap, nodes []*v1.Node, reachedAt map[string]netip.Addr) []cloud.Problem {
	var s settings
	if yaml.Unmarshal([]byte(configMap.Data[configKey]), &s) != nil {
		return nil
	}
	missed := s.misses(nodes, reachedAt)
	if missed == "" {
		return nil
	}
	where := "is in nftables mode, and so serves nodePorts only on a Node's primary address"
	if len(s.NodePortAddresses) > 0 {
		where = fmt.Sprint("serves nodePorts only on ", s.NodePortAddresses)
	}
	return []cloud.Problem{{
		Reason: "NodePortAddressNotServed", Fix: fix,
		Cause: fmt.Sprintf("By its ConfigMap, kube-proxy %s, but a load balancer reaches %s", where, missed),
	}}
}

// misses describes the Nodes that are reached where no nodePort answers, or returns "" if there is none.
func (s settings) misses(nodes []*v1.Node, reachedAt map[string]netip.Addr) string {
	missed := slices.DeleteFunc(slices.Clone(nodes), func(node *v1.Node) bool {
		addr := reachedAt[node.Name]
		return !addr.IsValid() || s.serves(node, addr)
	})
	if len(missed) == 0 {
		return ""
	}
	addr := reachedAt[missed[0].Name]
	text := fmt.Sprintf("Node %s at %s", missed[0].Name, addr)
	if own := primary(missed[0], addr); own.IsValid() && own != addr {
		text += fmt.Sprintf(" (its primary address is %s)", own)
	}
	if len(missed) > 1 {
		text += fmt.Sprintf(", and %d more likewise", len(missed)-1)
	}
	return text
}

func (s settings) serves(node *v1.Node, addr netip.Addr) bool {
	entries := s.NodePortAddresses
	if len(entries) == 0 && s.Mode == "nftables" {
		entries = []string{"primary"}
	}
	// kube-proxy serves every address of a family for which it has no range.
	restricted := false
	for _, entry := range entries {
		served, err := address.ParseRange(entry)
		switch {
		case entry == "primary":
			served = netip.PrefixFrom(primary(node, addr), addr.BitLen())
		case entry == "localhost":
			restricted = true
		case err != nil:
			// It is "all", or a word that we do not know.
			return true
		}
		if served.Contains(addr) {
			return true
		}
		restricted = restricted || served.Addr().BitLen() == addr.BitLen()
	}
	return !restricted
}

// primary returns the Node's first InternalIP in the family of an address, or else its first ExternalIP, if any.
func primary(node *v1.Node, family netip.Addr) netip.Addr {
	for _, kind := range []v1.NodeAddressType{v1.NodeInternalIP, v1.NodeExternalIP} {
		for _, entry := range node.Status.Addresses {
			if addr, _ := netip.ParseAddr(entry.Address); entry.Type == kind && addr.BitLen() == family.BitLen() {
				return addr
			}
		}
	}
	return netip.Addr{}
}
