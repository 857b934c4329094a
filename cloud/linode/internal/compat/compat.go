// Package compat knows what Linode's own controller leaves on a cluster, so that each can take over from the other.
package compat

import (
	"regexp"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
)

// RuleDescription is what both controllers write into the firewall rules that they make.
const RuleDescription = "Created by linode-ccm"

// defaultPrefix is the default of --nodebalancer-prefix in both.
const defaultPrefix = "ccm"

var generatedLabel = regexp.MustCompile(`^(.+)-[0-9a-f]{12}$`)

// IsGeneratedLabel reports whether a controller made a NodeBalancer's label, with this prefix or the default one.
func IsGeneratedLabel(label, prefix string) bool {
	parts := generatedLabel.FindStringSubmatch(label)
	return parts != nil && (parts[1] == prefix || parts[1] == defaultPrefix)
}

// IsGeneratedFirewall reports whether a controller made a firewall. The description alone
// does not show it, since Linode's controller writes that into users' firewalls too.
func IsGeneratedFirewall(label string, rules linodego.FirewallRules) bool {
	return generatedLabel.MatchString(label) && slices.ContainsFunc(rules.Inbound, func(rule linodego.FirewallRuleInbound) bool {
		return strings.Contains(rule.Description, RuleDescription)
	})
}

// BackendLabel fits a Node's name to the 3 to 32 characters of a backend's label, as Linode's controller does.
func BackendLabel(node string) string {
	if len(node) < 3 {
		return "node-" + node
	}
	return node[:min(len(node), 32)]
}
