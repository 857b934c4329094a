package drained

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// FromPlans stands in for a provider that cannot show its backends. The Node is drained if nothing is left to change,
// and letting it serve again would change something. Without the second, a provider that cannot drain would pass.
func FromPlans(balancers cloud.LoadBalancers, node string) func(context.Context, cloud.Request) ([]cloud.Port, error) {
	return func(ctx context.Context, request cloud.Request) ([]cloud.Port, error) {
		request.DryRun = true
		var unused []string
		shown := func(state cloud.BackendState) []cloud.Port {
			backends := []cloud.Backend{{Node: node, State: state}}
			for _, other := range request.Nodes {
				if other.Name != node && !slices.Contains(unused, other.Name) {
					backends = append(backends, cloud.Backend{Node: other.Name})
				}
			}
			return []cloud.Port{{Backends: backends}}
		}
		differs := func() (bool, error) {
			result, err := balancers.Reconcile(ctx, request)
			if unused = result.UnusedNodes; err == nil && len(result.Problems) > 0 {
				err = result.Problems[0]
			}
			return len(result.Changes) > 0, err
		}
		if pending, err := differs(); pending || err != nil {
			return shown(cloud.Serving), err
		}
		if slices.Contains(unused, node) || !slices.ContainsFunc(slices.Concat(request.Nodes, request.Drain.Departing), func(n *v1.Node) bool { return n.Name == node }) {
			return []cloud.Port{{}}, nil
		}
		if state := request.Drain.States[node]; state != cloud.Leaving {
			return shown(state), nil
		}
		request.Drain.States = maps.Clone(request.Drain.States)
		delete(request.Drain.States, node)
		if drains, err := differs(); drains || err != nil {
			return shown(cloud.Leaving), err
		}
		return nil, cloud.Problem{
			Cause: "This provider shows no sign of draining the Node, so only its removal can be waited for",
			Fix:   "label it " + v1.LabelNodeExcludeBalancers + "=true, and allow for --backend-drain-period",
		}
	}
}
