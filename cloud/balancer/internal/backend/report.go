package backend

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Report words a choice for the operator. With no backend at all it is a problem, which also names the excluded
// Nodes; otherwise the Nodes that are left out or unverified are warnings. The kind is the cloud's word for a load balancer.
func (choice Choice) Report(kind string, excluded map[string]string) (problems, warnings []cloud.Problem) {
	if len(choice.Unverified) > 0 {
		warnings = append(warnings, group("BackendUnverified", "Kept as backends, though unchecked", choice.Unverified))
	}
	if choice.Usable > 0 {
		if len(choice.LeftOut) > 0 {
			warnings = append(warnings, group("BackendSkipped", "Left out of the "+kind, choice.LeftOut))
		}
		return nil, warnings
	}
	all := slices.Clone(choice.LeftOut)
	for _, name := range slices.Sorted(maps.Keys(excluded)) {
		fault := balancer.Fault{Cause: excluded[name], Fix: "add a Node that is not excluded, or lift the exclusion"}
		all = append(all, Candidate{Node: name, Candidate: balancer.Candidate{Fault: fault}})
	}
	problem := group("NoUsableBackends", "No Node can be a backend, so no port is created or emptied", all)
	if len(all) == 0 {
		problem.Cause, problem.Fix = "The cluster has no Nodes, so no port is created or emptied", "add a Node"
	}
	return []cloud.Problem{problem}, warnings
}

// Unused names, in order, those of the Nodes that are not selected or are left out. It never returns nil.
func (choice Choice) Unused(nodes []*v1.Node, excluded map[string]string) []string {
	unused := []string{}
	for _, node := range nodes {
		if excluded[node.Name] != "" {
			unused = append(unused, node.Name)
		}
	}
	for _, c := range choice.LeftOut {
		if !c.NoRoom {
			unused = append(unused, c.Node)
		}
	}
	slices.Sort(unused)
	return unused
}

// group gives the Nodes that have the same fault one sentence.
func group(reason, lead string, candidates []Candidate) cloud.Problem {
	var faults []balancer.Fault
	names := map[balancer.Fault][]string{}
	for _, c := range candidates {
		if names[c.Fault] == nil {
			faults = append(faults, c.Fault)
		}
		names[c.Fault] = append(names[c.Fault], c.Node)
	}
	causes, fixes := []string{lead}, []string{}
	for _, fault := range faults {
		nodes := words.Some(names[fault])
		causes = append(causes, fmt.Sprintf("Node %s: %s", nodes, fault.Cause))
		if len(faults) > 1 {
			fault.Fix = "for " + nodes + ", " + fault.Fix
		}
		fixes = append(fixes, fault.Fix)
	}
	return cloud.Problem{Reason: reason, Cause: strings.Join(causes, ". "), Fix: strings.Join(fixes, "; and ")}
}
