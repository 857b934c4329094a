package main

import (
	"context"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// scheme starts the providerID of each machine. Lookup, Search and Presence make the inventory a cloud.Instances.
const scheme = "rack://"

func (f *inventoryFile) Lookup(_ context.Context, node *v1.Node) (*cloud.Instance, error) {
	found, err := f.machineOf(node)
	if err != nil {
		return nil, err
	}
	return found.describe(strings.TrimPrefix(node.Spec.ProviderID, scheme)), nil
}

func (f *inventoryFile) Search(_ context.Context, node *v1.Node) (matches cloud.Matches, err error) {
	read, err := f.read()
	if found, listed := read.Machines[node.Name]; listed && found.State != "retired" {
		matches.ByName = found.describe(node.Name)
	}
	return matches, err
}

func (f *inventoryFile) Presence(_ context.Context, node *v1.Node, _ string) cloud.Presence {
	found, err := f.machineOf(node)
	switch {
	case err != nil:
		// A missing line may be an editing mistake, so it is no proof.
		return cloud.Presence{Existence: cloud.Unknown, Problem: cloud.AsProblem(err, "LookupFailed")}
	case found.State == "retired":
		return cloud.Presence{Existence: cloud.Gone, Proof: "the inventory marks it retired"}
	}
	return cloud.Presence{Existence: cloud.Present, PoweredOff: found.State == "stopped"}
}

func (f *inventoryFile) machineOf(node *v1.Node) (machine, error) {
	read, err := f.read()
	found, listed := read.Machines[fold(strings.TrimPrefix(node.Spec.ProviderID, scheme))]
	if err == nil && !listed {
		err = cloud.Problem{
			Reason: "MachineNotListed", Cause: "The inventory lacks " + node.Spec.ProviderID,
			Fix: "list it, with state: retired if it is gone",
		}
	}
	return found, err
}

func (m machine) describe(name string) *cloud.Instance {
	addresses := []v1.NodeAddress{{Type: v1.NodeHostName, Address: name}, {Type: v1.NodeInternalIP, Address: m.Address.String()}}
	return &cloud.Instance{ProviderID: scheme + name, Zone: m.Zone, PoweredOff: m.State == "stopped", Addresses: addresses}
}
