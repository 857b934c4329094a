package nodebalancer

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// leftover is what was found out about a NodeBalancer that no Service uses, so that it costs no calls while it lasts.
type leftover struct {
	// tags are those that it had then. Any Service that has had it since has changed them.
	tags []string
	// counted is set where it was this cluster's, and was not preserved.
	counted bool
	// ports are those at which it still leads to the Nodes.
	ports []uint16
}

// Leftovers is the provider's cloud.Cloud.Leftovers.
func (m *Manager) Leftovers(ctx context.Context, request cloud.LeftoverRequest) (result cloud.LeftoverResult, err error) {
	ctx = cloudapi.WithShare(ctx, cloudapi.Prompt)
	all, err := m.list.Since(ctx, request.ListedSince)
	if err != nil {
		return result, err
	}
	cluster := request.Cluster()
	var errs []error
	for _, nb := range m.unused(all, cluster.Services) {
		slot := m.leftovers.Use(nb.ID, func() *atomic.Pointer[leftover] { return &atomic.Pointer[leftover]{} })
		known := slot.Load()
		if known == nil || !slices.Equal(known.tags, nb.Tags) || slices.ContainsFunc(known.ports, m.isFormerNodePort(nb, cluster.Services)) {
			var changes []cloud.Change
			known, changes, err = m.disconnectLeftover(ctx, request, nb, cluster)
			result.Changes, errs = append(result.Changes, changes...), append(errs, err)
			if err == nil && !request.DryRun {
				slot.Store(known)
			}
		}
		if known.counted {
			result.Count++
		}
	}
	return result, errors.Join(errs...)
}

// unused returns the NodeBalancers that look like this cluster's, and that no Service of type LoadBalancer owns or shows.
func (m *Manager) unused(all []api.Summary, services []*v1.Service) []api.Summary {
	services = slices.DeleteFunc(slices.Clone(services), func(s *v1.Service) bool { return s.Spec.Type != v1.ServiceTypeLoadBalancer })
	live := map[types.UID]bool{}
	for _, service := range services {
		live[service.UID] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(nb api.Summary) bool {
		return nb.LKECluster != nil || !m.looksOurs(nb.Label, nb.Tags) ||
			slices.ContainsFunc(ownership.Owners(nb.Tags), func(owner types.UID) bool { return live[owner] }) ||
			slices.ContainsFunc(services, func(service *v1.Service) bool { return ownership.Claim{Service: service}.Shows(nb) })
	})
}

// isFormerNodePort tells which of a Node's ports a leftover must not lead to. It may go on
// serving a Service that asks to have it, as one that is restored from a backup does.
func (m *Manager) isFormerNodePort(nb api.Summary, services []*v1.Service) func(port uint16) bool {
	return func(port uint16) bool {
		i := slices.IndexFunc(services, func(service *v1.Service) bool { return hasNodePort(service, port) })
		if i < 0 {
			return inNodePortRange(port)
		}
		asked := spec.Read(services[i], m.config.Defaults, false)
		return asked.NodeBalancerID != nb.ID && !ownership.Owns(asked.TakeOverFrom, nb.Tags)
	}
}

// disconnectLeftover touches only the backends that are this cluster's Nodes, since another cluster may have the same name.
func (m *Manager) disconnectLeftover(ctx context.Context, request cloud.LeftoverRequest, nb api.Summary, cluster cloud.ClusterState) (*leftover, []cloud.Change, error) {
	found := &leftover{tags: nb.Tags}
	o, err := m.readPorts(ctx, observed{Summary: nb})
	if err != nil {
		return found, nil, err
	}
	nodes, certain, err := m.nodeAddresses(ctx, o, cluster.Nodes)
	if err != nil {
		return found, nil, err
	}
	for _, p := range o.ports {
		for _, b := range p.members {
			if nodes[b.address().Addr()] && !slices.Contains(found.ports, b.port) {
				found.ports = append(found.ports, b.port)
			}
		}
	}
	named := slices.ContainsFunc(cluster.Services, func(service *v1.Service) bool {
		return m.uses(service, nb) && service.Spec.Type == v1.ServiceTypeLoadBalancer
	})
	if len(ownership.Owners(nb.Tags)) > 0 && !named {
		leads := m.leadsTo(ctx, o, cluster.Nodes)
		found.counted = leads == toNodes || leads == toNothing
	}
	changes, err := m.removeFormerNodePorts(ctx, request, o, found, func(b member) bool { return nodes[b.address().Addr()] })
	if err == nil && !certain && len(o.backends()) > 0 {
		// It is read again next time.
		found.tags = nil
	}
	return found, changes, err
}

func (m *Manager) removeFormerNodePorts(ctx context.Context, request cloud.LeftoverRequest, o observed, found *leftover, isNode func(member) bool) ([]cloud.Change, error) {
	paused := spec.Read(&v1.Service{}, m.config.Defaults, false).Paused
	if paused || !slices.ContainsFunc(found.ports, m.isFormerNodePort(o.Summary, request.Cluster().Services)) {
		return nil, nil
	}
	// A cache that lacks a Service is no proof that it is gone.
	services, err := request.ListServices(ctx)
	if err != nil || len(m.unused([]api.Summary{o.Summary}, services)) == 0 {
		return nil, err
	}
	r := &removal{manager: m, writing: !request.DryRun, writer: writer{client: m.client, fence: m.fence(func(now api.Summary) error {
		if !slices.Equal(now.Tags, o.Tags) {
			return errors.New("a Service has just claimed it")
		}
		return nil
	})}}
	isFormer := m.isFormerNodePort(o.Summary, services)
	former := slices.DeleteFunc(slices.Clone(found.ports), func(port uint16) bool { return !isFormer(port) })
	found.ports = slices.DeleteFunc(found.ports, isFormer)
	err = r.disconnect(ctx, o, func(b member) bool { return isNode(b) && slices.Contains(former, b.port) })
	return r.changes, err
}
