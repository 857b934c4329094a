package cloud

import (
	"context"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Examiner checks the provider's side for the doctor command. It writes nothing.
type Examiner interface {
	// Examine is given nil when there is no cluster to look at.
	Examine(ctx context.Context, cluster *ClusterState) Examination
}

// ClusterState is what an Examiner may know of a live cluster.
type ClusterState struct {
	Nodes    []*v1.Node
	Services []*v1.Service
	// AllServices is false where Services holds only some namespaces, so that nothing can be called a leftover.
	AllServices   bool
	ServiceRanges []netip.Prefix
}

// Examination is what an Examiner found.
type Examination struct {
	// Credentials describes them in one line, without revealing them.
	Credentials string
	// Backends says of each Node, by name, at which address it can be a backend or why it cannot.
	Backends map[string]string
	// ReachedAt holds those addresses, by Node name.
	ReachedAt map[string]netip.Addr
	// Firewalls names, by Node, the firewalls of its instance. A Node that is left out has no known answer.
	Firewalls map[string]string
	Leftovers []Leftover
	// Problems stop something from working, Warnings may, and Notes are advice.
	Problems, Warnings, Notes []Problem
}

// Leftover is a cloud resource that looks like this cluster's, and that no Service owns.
type Leftover struct {
	// Name is its kind and ID.
	Name  string `json:"name"`
	Label string `json:"label"`
	// MonthlyCost is in the Cloud's Currency, and nil if unknown.
	MonthlyCost *float64 `json:"monthlyCost"`
	Note        string   `json:"note,omitempty"`
	// Keep, unless nil, says why it should not be deleted.
	Keep *Problem `json:"keep,omitempty"`
}

// ServiceValidator is a Provider that can check a Service's manifest with no credentials and no cluster.
type ServiceValidator interface {
	// ValidateService returns an error only if the provider's own flags are wrong.
	ValidateService(service *v1.Service) ([]Finding, error)
}

// Finding is one problem with a manifest.
type Finding struct {
	Problem
	// Annotation is the key that it concerns, if any.
	Annotation string
	// Warning is set if the Service is served in spite of it.
	Warning bool
}

// Findings turns the problems and warnings that a Result would hold into findings.
func Findings(problems, warnings []Problem) (findings []Finding) {
	for i, problem := range slices.Concat(problems, warnings) {
		findings = append(findings, Finding{Problem: problem, Warning: i >= len(problems)})
	}
	return findings
}
