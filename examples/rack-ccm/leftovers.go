package main

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// leftovers closes the ports of each file whose Service went without clean-up, since Kubernetes gives
// its nodePorts to other Services. The file stays, and so keeps its address.
func (l *loadBalancers) leftovers(ctx context.Context, request cloud.LeftoverRequest) (cloud.LeftoverResult, error) {
	planned, err := l.closeLeftovers(ctx, request.Cluster, false)
	if request.DryRun || err == nil && len(planned.Changes) == 0 {
		return planned, err
	}
	// Only the API server's answer proves that a Service is gone. It may be slow, so no lock is held for it.
	listed, err := request.ListServices(ctx)
	if err != nil {
		return cloud.LeftoverResult{Count: planned.Count}, err
	}
	return l.closeLeftovers(ctx, func() cloud.ClusterState {
		cluster := request.Cluster()
		cluster.Services = slices.Concat(cluster.Services, listed)
		return cluster
	}, true)
}

func (l *loadBalancers) closeLeftovers(ctx context.Context, cluster func() cloud.ClusterState, write bool) (cloud.LeftoverResult, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	configs, err := l.dir.configs()
	if err != nil {
		return cloud.LeftoverResult{}, err
	}
	var result cloud.LeftoverResult
	for _, c := range findLeftovers(configs, cluster()) {
		changes, closeErr := l.closeLeftover(ctx, c, write)
		result.Count++
		result.Changes, err = append(result.Changes, changes...), errors.Join(err, closeErr)
	}
	return result, err
}

// findLeftovers passes over a file that leads to none of the Nodes, since the kubeconfig may be another cluster's.
func findLeftovers(configs []config, cluster cloud.ClusterState) (leftovers []config) {
	wanted, nodes := map[string]bool{}, map[netip.Addr]bool{}
	for _, service := range cluster.Services {
		if service.Spec.Type == v1.ServiceTypeLoadBalancer {
			wanted[nameOf(service)] = true
		}
	}
	for _, node := range cluster.Nodes {
		if address, usable := backendAddress(node); usable {
			nodes[address] = true
		}
	}
	for _, c := range configs {
		ours := len(c.Backends) == 0 || slices.ContainsFunc(c.Backends, func(b backend) bool { return nodes[b.Address] })
		if ours && !wanted[c.Name] {
			leftovers = append(leftovers, c)
		}
	}
	return leftovers
}

func (l *loadBalancers) closeLeftover(ctx context.Context, c config, write bool) ([]cloud.Change, error) {
	s := spec{name: c.Name} // It asks for no port.
	o, err := l.observe(ctx, s)
	if err != nil {
		if write {
			err = errors.Join(err, l.failClosed(ctx, s, o))
		}
		return nil, err
	}
	c.Ports, c.Backends = nil, nil
	d := compare(l.dir, s, o, desired{config: c})
	if d.isEmpty() {
		return nil, nil
	}
	if write {
		if err := l.apply(ctx, s, o, d); err != nil {
			return nil, err
		}
	}
	return []cloud.Change{describe(c.Name, o.stored, c, d.reload)}, nil
}
