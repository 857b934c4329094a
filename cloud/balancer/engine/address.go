package engine

import (
	"slices"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// checkAddress warns of a spec.loadBalancerIP that the Service's load balancer lacks, and records it. Such a value
// is often left from another cloud, and must not hold up a replacement if the load balancer is lost.
func (c *call[Spec, State, Notes]) checkAddress() {
	asked, b := c.job.Intent.Address, c.job.Balancer
	if len(b.Addresses) == 0 {
		return
	}
	if asked == "" || slices.Contains(b.Addresses, asked) {
		c.job.Record.IgnoredAddress = ""
		return
	}
	c.job.Record.IgnoredAddress = asked
	c.result.Warnings = append(c.result.Warnings, balancer.AddressIgnored(
		"remove the field, or create the Service anew to get that address",
		"the address of %s is fixed at creation: it stays %s, not %s", b, b.Addresses[0], asked))
}
