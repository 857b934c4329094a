package examine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/words"
)

// checkNodeFirewalls shows each Node's firewall. Having none is a finding only where the
// full firewall was asked for: elsewhere the Nodes may filter their own traffic.
func (e Examiner) checkNodeFirewalls(ctx context.Context, nodes []*v1.Node, found *cloud.Examination) {
	if len(nodes) == 0 {
		return
	}
	found.Firewalls = map[string]string{}
	var open []string
	surveyed := e.Firewalls.Survey(ctx, nodes)
	for _, node := range slices.Sorted(maps.Keys(surveyed)) {
		labels := slices.Compact(surveyed[node])
		if slices.Contains(labels, "") {
			open = append(open, node)
		}
		for i := range labels {
			labels[i] = cmp.Or(labels[i], "none")
		}
		found.Firewalls[node] = strings.Join(labels, ", ")
	}
	if len(open) > 0 && slices.Contains(e.Cluster.Controllers, "node-firewall") {
		found.Warnings = append(found.Warnings, cloud.Problem{
			Reason: "NodeWithoutFirewall",
			Cause:  "The token sees no enabled firewall on an interface of Node " + words.Some(open) + ", so every NodePort may be open there",
			Fix:    "the plan command shows when each gets the Nodes' firewall, and its Events say what is in the way",
		})
	}
}
