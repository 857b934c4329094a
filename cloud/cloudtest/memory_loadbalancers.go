package cloudtest

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	clients "github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/internal/memorydriver"
)

const throttleDelay = 30 * time.Second

func (m *Memory) newDriver() *memorydriver.Driver {
	return &memorydriver.Driver{Cloud: &m.balancers, Send: m.send, Address: m.addressOf}
}

func (m *Memory) addressOf(node *v1.Node) (netip.Addr, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, err := m.machineOf(node)
	if err != nil {
		return netip.Addr{}, err
	}
	return netip.ParseAddr(found.address)
}

// send takes one of the driver's calls through the faults.
func (m *Memory) send(call memorydriver.Call, apply func() error) error {
	return m.call(func() error {
		if !call.Write {
			m.reads++
			return apply()
		}
		if err := m.refusal(call); err != nil {
			return err
		}
		unanswered := balancer.Failure{Kind: balancer.Unanswered, Problem: cloud.Problem{Reason: "NoAnswer", Cause: "The reply was lost"}}
		if m.delayNextWrite {
			m.delayNextWrite, m.delayed = false, apply
			m.writes++
			return unanswered
		}
		err := apply()
		if m.wrote() != nil {
			return unanswered
		}
		return err
	})
}

// refusal needs the lock.
func (m *Memory) refusal(write memorydriver.Call) error {
	switch {
	case m.throttling:
		return balancer.Failure{
			Kind: balancer.Declined, RetryAfter: throttleDelay,
			Problem: cloud.Problem{Reason: "RateLimited", Cause: "The cloud has had too many calls"},
		}
	case m.crashing && m.writes >= m.lastWrite:
		return balancer.Failure{Kind: balancer.Declined, Problem: cloud.Problem{Reason: "Crashed", Cause: "The process has crashed"}}
	case m.brokenPort != 0 && write.Opens == int(m.brokenPort):
		return balancer.Refuse("PortRefused", "end the fault", "The cloud refuses port %d", m.brokenPort)
	}
	return nil
}

func (m *Memory) delayWrite() (land func()) {
	m.set(&m.delayNextWrite, true)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.delayed != nil {
			_ = m.delayed() // Nobody waits for its answer.
		}
		m.delayNextWrite, m.delayed = false, nil
	}
}

func (m *Memory) addBalancer() (use func(*v1.Service)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// No other has this name, so the create cannot fail.
	added, _ := m.balancers.Create(memorydriver.LoadBalancer{Name: "by hand at " + m.newAddress(), Clients: clients.Everyone()})
	return func(service *v1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, memorydriver.IDKey, fmt.Sprint(added.ID))
	}
}

func backendStatesOf(b memorydriver.LoadBalancer) map[string]cloud.BackendState {
	states := map[string]cloud.BackendState{}
	for _, backends := range b.Ports {
		for _, backend := range backends {
			states[backend.Label] = backend.State
		}
	}
	return states
}

func (m *Memory) listBalancers() (list []LoadBalancer) {
	for _, b := range m.balancers.All() {
		found := LoadBalancer{Backends: slices.Sorted(maps.Keys(backendStatesOf(b)))}
		for port := range b.Ports {
			found.Ports = append(found.Ports, int32(port.Number))
		}
		slices.Sort(found.Ports)
		list = append(list, found)
	}
	return list
}

func (m *Memory) openPorts() (ports []int32) {
	for _, b := range m.balancers.All() {
		for port := range b.Ports {
			if b.Admits(netip.MustParseAddr("198.51.100.1"), port) {
				ports = append(ports, int32(port.Number))
			}
		}
	}
	return ports
}

func (m *Memory) backendStates() map[string]cloud.BackendState {
	states := map[string]cloud.BackendState{}
	for _, b := range m.balancers.All() {
		maps.Copy(states, backendStatesOf(b))
	}
	return states
}
