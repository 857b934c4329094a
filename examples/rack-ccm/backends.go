package main

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// chooseBackends takes addresses from the Nodes, so that a line lost from the inventory removes no backend.
func chooseBackends(request cloud.Request, stored []backend, result *cloud.Result) (chosen []backend) {
	unused := []string{} // Nil would keep the last answer.
	for _, node := range request.Nodes {
		if address, usable := backendAddress(node); usable {
			chosen = append(chosen, backend{node.Name, address, request.Drain.States[node.Name]})
		} else {
			unused = append(unused, node.Name)
		}
	}
	for _, b := range stored {
		if state, kept := request.Keeps(b.Node, b.State); kept {
			chosen = append(chosen, backend{b.Node, b.Address, state})
		}
	}
	slices.SortFunc(chosen, func(a, b backend) int { return strings.Compare(a.Node, b.Node) })
	slices.Sort(unused)
	result.UnusedNodes, result.SkippedNodes = unused, len(unused)
	if len(chosen) == 0 {
		result.Warnings = append(result.Warnings, cloud.Problem{
			Reason: "NoUsableBackends", Cause: "No candidate Node has an InternalIP", Fix: "list the machines in inventory.yaml",
		})
	} else if len(unused) > 0 {
		result.Warnings = append(result.Warnings, cloud.Problem{
			Reason: "BackendSkipped", Fix: "list their machines in inventory.yaml, or label them " + v1.LabelNodeExcludeBalancers + "=true",
			Cause: fmt.Sprintf("Nodes that have no InternalIP or are another provider's are left out: %d, such as %s", len(unused), unused[0]),
		})
	}
	return chosen
}

func backendAddress(node *v1.Node) (address netip.Addr, usable bool) {
	i := slices.IndexFunc(node.Status.Addresses, func(a v1.NodeAddress) bool { return a.Type == v1.NodeInternalIP })
	if id := node.Spec.ProviderID; i < 0 || id != "" && !strings.HasPrefix(id, scheme) {
		return address, false
	}
	address, err := netip.ParseAddr(node.Status.Addresses[i].Address)
	return address, err == nil && address.Zone() == "" // An IPv6 zone is free text.
}
