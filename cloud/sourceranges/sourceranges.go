// Package sourceranges reads which clients a Service admits.
package sourceranges

import (
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Ranges are in their normal form, and in the order in which they were written.
type Ranges []netip.Prefix

// Read takes spec.loadBalancerSourceRanges, or else Kubernetes' annotation for the same. Spaces and extra commas do not matter,
// and a bare address is a range of one. The error names each entry that cannot be read, and comes with those that can.
func Read(service *v1.Service) (Ranges, error) {
	listed := service.Spec.LoadBalancerSourceRanges
	if len(listed) == 0 {
		listed = []string{service.Annotations[v1.AnnotationLoadBalancerSourceRangesKey]}
	}
	return address.ParseRanges("loadBalancerSourceRanges", listed)
}

// Restrict is false for no ranges, and for those that admit everyone. Charts write 0.0.0.0/0 to mean that,
// but beside IPv6 ranges it opens only its own family.
func (r Ranges) Restrict() bool { return len(r) > 0 && access.Only(r...).Restricted() }

// Clients returns whom the ranges admit.
func (r Ranges) Clients() access.Clients {
	if !r.Restrict() {
		return access.Everyone()
	}
	return access.Only(r...)
}
