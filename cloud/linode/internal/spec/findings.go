package spec

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// Findings reads a manifest as a new Service, and gives each problem with an annotation a finding of its own.
func Findings(service *v1.Service, defaults Defaults) []cloud.Finding {
	spec := Read(service, defaults, false)
	var findings []cloud.Finding
	for _, problem := range slices.Concat(spec.Problems, spec.Warnings) {
		if problem.Reason != "InvalidAnnotation" && problem.Reason != "AnnotationIgnored" {
			findings = append(findings, cloud.Finding{Problem: problem})
		}
	}
	for i, note := range spec.notes {
		finding := cloud.Finding{Problem: cloud.Problem{Reason: "InvalidAnnotation", Cause: note}, Annotation: subjectOf(note, service.Annotations)}
		if i >= spec.faults {
			finding.Reason = "AnnotationIgnored"
		}
		findings = append(findings, finding)
	}
	return findings
}

// subjectOf returns the annotation that a note is about, which is the one that it names first.
func subjectOf(note string, annotations map[string]string) string {
	note = strings.ToLower(note)
	// "protocol of port-443 is ..." is about port-443, even where a key is named protocol.
	if field, rest, _ := strings.Cut(note, " of "); !strings.Contains(field, " ") {
		note = rest
	}
	for word := range strings.FieldsSeq(note) {
		word = strings.TrimRight(word, ",:")
		for key := range annotations {
			if folded := strings.ToLower(key); folded == word || folded == Prefix+word {
				return key
			}
		}
	}
	return ""
}
