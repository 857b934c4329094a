package spec

import (
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// Findings reads a manifest as a new Service, and gives each problem with an annotation a finding of its own.
func Findings(service *v1.Service, defaults Defaults) []cloud.Finding {
	r := newReader(service.Annotations, defaults.Service)
	spec := r.read(service, defaults, false)
	return append(cloud.Findings(spec.Problems, spec.Warnings), r.own.Findings()...)
}
