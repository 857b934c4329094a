package cloudtest

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

type balancer struct {
	LoadBalancer
	address string
}

// wanted is the load balancer that a Request asks for, sorted.
func wanted(request cloud.Request) (want LoadBalancer) {
	for _, port := range request.Service.Spec.Ports {
		want.Ports = append(want.Ports, port.Port)
	}
	for _, node := range request.Nodes {
		want.Backends = append(want.Backends, node.Name)
	}
	slices.Sort(want.Ports)
	slices.Sort(want.Backends)
	return want
}

func (m *Memory) listBalancers() (list []LoadBalancer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.balancers {
		list = append(list, LoadBalancer{slices.Clone(b.Ports), slices.Clone(b.Backends)})
	}
	return list
}

type memoryBalancers struct{ *Memory }

func (m memoryBalancers) Plan(_ context.Context, request cloud.Request) (result cloud.Result, err error) {
	err = m.call(func() error {
		result, _ = m.plan(request)
		return nil
	})
	return result, err
}

func (m memoryBalancers) Ensure(_ context.Context, request cloud.Request) (result cloud.Result, err error) {
	err = m.call(func() error {
		plan, next := m.plan(request)
		if len(plan.Changes) > 0 {
			if next.address == "" {
				next.address = m.newAddress()
			}
			m.balancers[request.Service.UID] = next
			if err := m.wrote(); err != nil {
				return err
			}
		}
		result = plan
		result.Status = next.status()
		return nil
	})
	return result, err
}

func (m memoryBalancers) Delete(_ context.Context, request cloud.Request) (result cloud.Result, err error) {
	request.Leaving = true
	err = m.call(func() error {
		if result, _ = m.plan(request); len(result.Changes) == 0 {
			return nil
		}
		delete(m.balancers, request.Service.UID)
		return m.wrote()
	})
	return result, err
}

// plan returns the changes, and the load balancer as they would leave it. It needs the lock.
func (m memoryBalancers) plan(request cloud.Request) (result cloud.Result, next balancer) {
	candidates := len(request.Nodes)
	request.Nodes = slices.DeleteFunc(slices.Clone(request.Nodes), func(node *v1.Node) bool {
		_, err := m.machineOf(node)
		return err != nil
	})
	result.SkippedNodes = candidates - len(request.Nodes)
	have, exists := m.balancers[request.Service.UID]
	next = balancer{wanted(request), have.address}
	change := func(action cloud.Action, details ...string) {
		result.Changes = []cloud.Change{{Action: action, Target: "load balancer", Details: details}}
	}
	details := []string{fmt.Sprint("ports ", next.Ports), fmt.Sprint("backends ", next.Backends)}
	switch {
	case request.Leaving && exists:
		change(cloud.Delete)
	case request.Leaving:
	case !exists:
		change(cloud.Create, details...)
	case !slices.Equal(have.Ports, next.Ports) || !slices.Equal(have.Backends, next.Backends):
		change(cloud.Update, details...)
	default:
		result.Status = have.status()
	}
	return result, next
}

func (b balancer) status() *v1.LoadBalancerStatus {
	return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: b.address}}}
}
