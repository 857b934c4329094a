//go:build linux

package lab

import (
	"fmt"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// firewall is the nftables table that plays a Cloud Firewall.
type firewall struct {
	host   *host
	chains string
}

// load replaces the table in one step, if it differs.
func (f *firewall) load(h *host, chains string) error {
	if *f == (firewall{h, chains}) {
		return nil
	}
	*f = firewall{h, chains}
	_, err := h.run("table ip cloud\ndelete table ip cloud\ntable ip cloud {\n"+chains+"}\n", "nft", "-f", "-")
	return err
}

// nodeBalancerRules filter only inbound TCP to the public address.
func nodeBalancerRules(nb linodetest.NodeBalancer) string {
	if nb.Firewall == nil || nb.Firewall.Status != "enabled" {
		return ""
	}
	exempt := "meta l4proto != tcp accept\nip daddr != " + nb.IPv4 + " accept"
	return chain("prerouting", exempt, "saddr", nb.Firewall.Rules.Inbound, nb.Firewall.Rules.InboundPolicy)
}

// linodeRules filter all that crosses the machine's link, on its public and private addresses alike.
func linodeRules(f linodetest.Firewall) string {
	if f.Status != "enabled" {
		return ""
	}
	return chain("prerouting", `iifname != "eth0" accept`, "saddr", f.Rules.Inbound, f.Rules.InboundPolicy) +
		chain("postrouting", `oifname != "eth0" accept`, "daddr", f.Rules.Outbound, f.Rules.OutboundPolicy)
}

// chain sees a packet before kube-proxy's rules rewrite it. It is stateful, and the first match wins.
func chain(hook, exempt, peer string, rules []linodetest.Rule, policy string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "chain %s {\ntype filter hook %[1]s priority mangle; policy %s;\n%s\nct state established,related accept\n", hook, strings.ToLower(policy), exempt)
	for _, rule := range rules {
		if len(rule.Addresses.IPv4) == 0 {
			continue
		}
		fmt.Fprintf(&text, "ip %s { %s } ", peer, strings.Join(rule.Addresses.IPv4, ", "))
		if protocol := linodetest.ProtocolNumber(rule.Protocol); protocol >= 0 {
			fmt.Fprintf(&text, "ip protocol %d ", protocol)
		}
		if rule.Ports != "" {
			fmt.Fprintf(&text, "th dport { %s } ", rule.Ports)
		}
		fmt.Fprintln(&text, strings.ToLower(rule.Action))
	}
	return text.String() + "}\n"
}
