package cloudtest

import (
	"context"
	"fmt"
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func (m *Memory) listRoutes() map[netip.Prefix]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := map[netip.Prefix]string{}
	for pods, target := range m.routes {
		names[pods] = target.name
	}
	return names
}

type memoryNetwork struct{ *Memory }

func (m memoryNetwork) List(context.Context, []*v1.Node) (table cloud.RouteTable, err error) {
	err = m.call(func() error {
		for pods, target := range m.routes {
			table.Routes = append(table.Routes, cloud.Route{Range: pods, ProviderID: target.providerID})
		}
		return nil
	})
	return table, err
}

func (m memoryNetwork) Create(_ context.Context, node *v1.Node, pods netip.Prefix) error {
	return m.call(func() error {
		target, err := m.machineOf(node)
		if err != nil || m.routes[pods] == target {
			return err
		}
		for routed, other := range m.routes {
			if routed.Overlaps(pods) {
				return fmt.Errorf("%s overlaps %s, which is routed to %s", pods, routed, other.providerID)
			}
		}
		m.routes[pods] = target
		return m.wrote()
	})
}

func (m memoryNetwork) Delete(_ context.Context, route cloud.Route) error {
	return m.call(func() error {
		if target := m.routes[route.Range]; target == nil || target.providerID != route.ProviderID {
			return nil
		}
		delete(m.routes, route.Range)
		return m.wrote()
	})
}

func (m memoryNetwork) Survey(context.Context, []*v1.Node, bool) (survey cloud.PodSurvey, err error) {
	err = m.call(func() error {
		for pods, target := range m.routes {
			survey.Taken = append(survey.Taken, cloud.Taken{Range: pods, By: "a range that is routed to " + target.providerID})
		}
		return nil
	})
	return survey, err
}
