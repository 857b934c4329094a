package engine

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// readHealth answers a request that asks for nothing else.
func (c *call[Spec, State, Notes]) readHealth(ctx context.Context) (cloud.Result, error) {
	if c.journal.ID == 0 {
		return cloud.Result{}, nil
	}
	c.request.NotOlderThan = time.Time{}
	c.openMemory()
	state, health, err := c.extras.Health(ctx, c.job, c.known.state)
	if err == nil {
		c.known.state = state
		c.remember()
		c.locateDownPorts(ctx, health)
	}
	return cloud.Result{Health: health}, err
}

// locateDownPorts fills in ReachedAt for each port that has no backend up.
func (c *call[Spec, State, Notes]) locateDownPorts(ctx context.Context, ports []cloud.PortHealth) {
	// A state that was never observed does not say how the Nodes are reached.
	if !c.known.observed || !slices.ContainsFunc(ports, cloud.PortHealth.AllDown) {
		return
	}
	selector := selectorOf(c.job)
	nodes := slices.DeleteFunc(slices.Clone(c.request.Nodes), func(node *v1.Node) bool {
		return !selector.Matches(labels.Set(node.Labels))
	})
	reachedAt := balancer.ReachedAt(nodes, c.driver.Locate(ctx, c.known.state, nodes))
	for i := range ports {
		if ports[i].AllDown() {
			ports[i].ReachedAt = reachedAt
		}
	}
}
