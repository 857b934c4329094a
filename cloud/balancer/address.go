package balancer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/words"
)

// AskedAddress returns a Service's spec.loadBalancerIP in its normal form, for Intent.Address.
// Kubernetes does not check the field, so it may be any text.
func AskedAddress(service *v1.Service) string {
	const longest = 64
	text := strings.TrimSpace(service.Spec.LoadBalancerIP)
	if address, err := netip.ParseAddr(text); err == nil {
		text = address.String()
	}
	return words.Clip(text, longest)
}

// Shows reports whether a Service's status has an address.
func Shows(service *v1.Service, address string) bool {
	return slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(ingress v1.LoadBalancerIngress) bool {
		return ingress.IP == address
	})
}

// AddressUnavailable is the reason for a Service that stays pending because it cannot have Job.NewAddress.
const AddressUnavailable = "LoadBalancerIPUnavailable"

// AddressIgnored is the warning for a spec.loadBalancerIP that is not obeyed. The format says why.
func AddressIgnored(fix, format string, args ...any) cloud.Problem {
	return cloud.Problem{
		Reason: "LoadBalancerIPIgnored", Fix: fix,
		Cause: "spec.loadBalancerIP has no effect, since " + fmt.Sprintf(format, args...),
	}
}

// NewAddress returns the address that a new load balancer must have, or "" if any will do.
func (j *Job[Spec, Notes]) NewAddress() string {
	if j.Intent.Address == j.Record.IgnoredAddress {
		return ""
	}
	return j.Intent.Address
}
