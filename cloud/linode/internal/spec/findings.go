package spec

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// Findings reads a manifest as a new Service, and gives each problem with an annotation a finding of its own.
func Findings(service *v1.Service, defaults Defaults) []cloud.Finding {
	r, spec := readYielding(service, defaults, false)
	if problem := CheckAddress(spec.Address); problem != nil {
		spec.Problems = append(spec.Problems, *problem)
	}
	// A firewall that firewall-id names cannot be read here, and is there to keep someone out.
	if r.unreadable&Access == 0 && (spec.FirewallID != 0 || spec.ACL.Restricts()) {
		spec.Problems = append(spec.Problems, spec.unfilteredUDP()...)
	}
	return slices.Concat(cloud.Findings(spec.Problems, spec.Warnings), r.unhonoured, r.own.Findings())
}
