package cloudtest

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
)

// machine stays in the map once deleted, which is this cloud's proof.
type machine struct {
	providerID, name, address string
	poweredOff, deleted       bool
}

func (m *machine) describe() *cloud.Instance {
	return &cloud.Instance{
		ProviderID: m.providerID, Type: "standard", Region: "memory", Zone: "memory-a", PoweredOff: m.poweredOff,
		Addresses: []v1.NodeAddress{{Type: v1.NodeHostName, Address: m.name}, {Type: v1.NodeExternalIP, Address: m.address}},
	}
}

func (m *Memory) addInstance(name string) *v1.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	added := &machine{providerID: fmt.Sprintf("%s://%d", m.Name(), len(m.machines)+1), name: name, address: m.newAddress()}
	m.machines[added.providerID] = added
	node := unregistered(name)
	node.UID = uuid.NewUUID()
	node.Spec.ProviderID, node.Status.Addresses = added.providerID, added.describe().Addresses
	return node
}

func (m *Memory) powerOff(node *v1.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.machines[node.Spec.ProviderID].poweredOff = true
}

func (m *Memory) deleteInstance(node *v1.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.machines[node.Spec.ProviderID].deleted = true
}

// machineOf needs the lock.
func (m *Memory) machineOf(node *v1.Node) (*machine, error) {
	if found := m.machines[node.Spec.ProviderID]; found != nil && !found.deleted {
		return found, nil
	}
	return nil, cloud.Problem{Reason: "InstanceNotFound", Cause: fmt.Sprintf("Node %s is no instance of this cloud", node.Name), Fix: "add the instance"}
}

type memoryInstances struct{ *Memory }

func (m memoryInstances) Lookup(_ context.Context, node *v1.Node) (instance *cloud.Instance, err error) {
	err = m.call(func() error {
		found, err := m.machineOf(node)
		if err == nil {
			instance = found.describe()
		}
		return err
	})
	return instance, err
}

func (m memoryInstances) Search(_ context.Context, node *v1.Node) (matches cloud.Matches, err error) {
	err = m.call(func() error {
		for _, candidate := range m.machines {
			if candidate.deleted {
				continue
			}
			if candidate.name == node.Name {
				matches.ByName = candidate.describe()
			}
			if slices.ContainsFunc(node.Status.Addresses, func(a v1.NodeAddress) bool { return a.Address == candidate.address }) {
				matches.ByAddress = candidate.describe()
			}
		}
		return nil
	})
	return matches, err
}

func (m memoryInstances) Presence(_ context.Context, node *v1.Node, _ string) (presence cloud.Presence) {
	if err := m.call(func() error {
		if known := m.machines[node.Spec.ProviderID]; known != nil && known.deleted {
			presence = cloud.Presence{Existence: cloud.Gone, Proof: "the cloud recorded its deletion"}
			return nil
		}
		found, err := m.machineOf(node)
		if err == nil {
			presence = cloud.Presence{Existence: cloud.Present, PoweredOff: found.poweredOff}
		}
		return err
	}); err != nil {
		presence.Problem = cloud.AsProblem(err, "CloudCallFailed")
	}
	return presence
}
