package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/boundedyaml"
)

const scheme = "rack://"

type inventory struct {
	// Pool holds the addresses that Services get, one each.
	Pool []netip.Prefix `json:"pool,omitempty"`
	// Proxy is the address that all Services share when there is no pool.
	Proxy netip.Addr `json:"proxy"`
	// Machines is keyed by name, which is never used twice.
	Machines map[string]machine `json:"machines"`
}

type machine struct {
	Address netip.Addr `json:"address"`
	Zone    string     `json:"zone"`
	// State is "stopped", "retired", or empty for a machine that runs.
	State string `json:"state"`
}

// inventoryFile implements cloud.Instances. It is read for each question, so an edit needs no restart.
type inventoryFile string

func (path inventoryFile) read() (read inventory, err error) {
	file, err := os.Open(string(path))
	if err == nil {
		defer file.Close()
		err = boundedyaml.Limits{Written: 1 << 20, Aliased: 1 << 20}.Decode(file, &read)
	}
	written := read.Machines
	read.Machines = map[string]machine{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		m, key := written[name], fold(name)
		m.State = fold(m.State)
		if _, listedTwice := read.Machines[key]; listedTwice || !slices.Contains([]string{"", "stopped", "retired"}, m.State) || !m.Address.IsValid() {
			err = errors.Join(err, fmt.Errorf("machine %s needs a name of its own, an address, and a state of stopped, retired or none", name))
		}
		read.Machines[key] = m
	}
	if err != nil {
		return inventory{}, cloud.Problem{Reason: "InventoryUnreadable", Cause: fmt.Sprintf("%s cannot be used: %v", path, err), Fix: "correct the file, or --rack-dir"}
	}
	return read, nil
}

// fold spells a name as a kubelet does.
func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func (path inventoryFile) Lookup(_ context.Context, node *v1.Node) (*cloud.Instance, error) {
	found, err := path.machineOf(node)
	if err != nil {
		return nil, err
	}
	return found.describe(strings.TrimPrefix(node.Spec.ProviderID, scheme)), nil
}

func (path inventoryFile) Search(_ context.Context, node *v1.Node) (matches cloud.Matches, err error) {
	read, err := path.read()
	if found, listed := read.Machines[node.Name]; listed && found.State != "retired" {
		matches.ByName = found.describe(node.Name)
	}
	return matches, err
}

func (path inventoryFile) Presence(_ context.Context, node *v1.Node, _ string) cloud.Presence {
	found, err := path.machineOf(node)
	switch {
	case err != nil:
		// A missing line may be an editing mistake, so it is no proof.
		return cloud.Presence{Existence: cloud.Unknown, Problem: cloud.AsProblem(err, "LookupFailed")}
	case found.State == "retired":
		return cloud.Presence{Existence: cloud.Gone, Proof: "the inventory marks it retired"}
	}
	return cloud.Presence{Existence: cloud.Present, PoweredOff: found.State == "stopped"}
}

func (path inventoryFile) machineOf(node *v1.Node) (machine, error) {
	read, err := path.read()
	found, listed := read.Machines[fold(strings.TrimPrefix(node.Spec.ProviderID, scheme))]
	if err == nil && !listed {
		err = cloud.Problem{Reason: "MachineNotListed", Cause: "The inventory lacks " + node.Spec.ProviderID, Fix: "list it, with state: retired if it is gone"}
	}
	return found, err
}

func (m machine) describe(name string) *cloud.Instance {
	addresses := []v1.NodeAddress{{Type: v1.NodeHostName, Address: name}, {Type: v1.NodeInternalIP, Address: m.Address.String()}}
	return &cloud.Instance{ProviderID: scheme + name, Zone: m.Zone, PoweredOff: m.State == "stopped", Addresses: addresses}
}
