package backend

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Overlaps warns of pod and Service ranges that cover the addresses that NodeBalancers
// connect from, since a Node then routes its replies into the cluster.
func Overlaps(podRanges, serviceRanges []netip.Prefix, nodeRanges, clusterIPs []string) []cloud.Problem {
	private := instance.PrivateRange()
	var found []string
	note := func(what string, wide []netip.Prefix, narrow []string) {
		// The parts are named only where the whole is unknown or fine, which keeps the message steady as Nodes come and go.
		if i := slices.IndexFunc(wide, private.Overlaps); i >= 0 {
			found = append(found, fmt.Sprintf("the %s range %s", what, wide[i]))
		} else if i := slices.IndexFunc(narrow, overlapsPrivate); i >= 0 {
			found = append(found, fmt.Sprintf("the %s range that holds %s", what, narrow[i]))
		}
	}
	note("pod", podRanges, nodeRanges)
	note("Service", serviceRanges, clusterIPs)
	if len(found) == 0 {
		return nil
	}
	return []cloud.Problem{{
		Reason: "RangeOverlap",
		Cause:  fmt.Sprintf("Linode's private network %s, from which NodeBalancers connect, overlaps %s; health checks and replies may be lost", private, strings.Join(found, " and ")),
		Fix:    "move the range, for example into 10.0.0.0/8",
	}}
}

// OverlappingRanges returns the Nodes' pod ranges that Overlaps would warn of.
func OverlappingRanges(nodes []*v1.Node) (ranges []string) {
	for _, node := range nodes {
		ranges = append(ranges, node.Spec.PodCIDRs...)
	}
	return slices.DeleteFunc(ranges, func(text string) bool { return !overlapsPrivate(text) })
}

func overlapsPrivate(text string) bool {
	prefix, err := address.ParseRange(text)
	return err == nil && instance.PrivateRange().Overlaps(prefix)
}
