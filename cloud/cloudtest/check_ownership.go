package cloudtest

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func disconnectsPreserved(t *trial) {
	balancers, web := t.restart().LoadBalancers, t.newService("shop", t.AddInstance("worker"))
	t.Preserve(web.service)
	web.must(balancers)
	t.expect("before the deletion", web)

	web.leaving = true
	web.plan(balancers)
	web.must(balancers)
	assert.Len(t, t.LoadBalancers(), 1, "a preserved load balancer must outlive its Service")
	t.expectNoBackends("a preserved load balancer")
}

func disconnectsReleased(t *trial) {
	t.lendLoadBalancer()
	t.expectNoBackends("a released load balancer")
}

func deletesOnlyItsOwn(t *trial) {
	t.lendLoadBalancer()
	assert.Len(t, t.LoadBalancers(), 1, "a load balancer that was made by hand must outlive the Service that used it")
}

// lendLoadBalancer takes a Service through its life on a load balancer that was made by hand.
func (t *trial) lendLoadBalancer() {
	balancers, web := t.restart().LoadBalancers, t.newService("shop", t.AddInstance("worker"))
	t.AddLoadBalancer()(web.service)
	web.must(balancers)
	t.expect("a Service must use the load balancer that it names", web)
	web.leaving = true
	web.must(t.restart().LoadBalancers)
}

func disconnectsLeftover(t *trial) {
	worker, stranger := t.AddInstance("worker"), t.AddInstance("stranger")
	web := t.newService("shop", worker)
	web.must(t.restart().LoadBalancers)
	// The cache has the Node and no Service. The API server has the live ones.
	lookAfter := func(dryRun bool, node *v1.Node, live ...*v1.Service) cloud.LeftoverResult {
		result, err := t.restart().Leftovers(t.ctx, cloud.LeftoverRequest{
			DryRun: dryRun, ListedSince: time.Now(),
			Cluster:      func() cloud.ClusterState { return cloud.ClusterState{Nodes: []*v1.Node{node}, AllServices: true} },
			ListServices: func(context.Context) ([]*v1.Service, error) { return live, nil },
		})
		require.NoError(t, err)
		return result
	}
	lookAfter(false, worker, web.service)
	t.expect("a cache that lacks a Service is no proof that it is gone", web)
	lookAfter(false, stranger)
	t.expect("a load balancer that leads to none of the Nodes may be another cluster's", web)
	assert.NotEmpty(t, lookAfter(true, worker).Changes, "a dry run must show what a leftover is to lose")
	t.expect("a dry run must write nothing", web)

	assert.NotEmpty(t, lookAfter(false, worker).Changes, "what was done to a leftover must be reported")
	t.expectNoBackends("a leftover")
}

func (t *trial) expectNoBackends(what string) {
	for _, kept := range t.LoadBalancers() {
		assert.Empty(t, kept.Backends, "%s leads to nodePorts that Kubernetes will give to other Services", what)
	}
}

func loserWritesNoMore(t *trial) {
	one, two := t.AddInstance("one"), t.AddInstance("two")
	here, loser := t.restart().LoadBalancers, t.newService("shop", one)
	loser.must(here)

	winner := t.newService("shop", two)
	winner.setPorts(443, 8080)
	t.TakeOver(winner.service, loser.service)
	winner.must(t.restart().LoadBalancers)
	t.expect("after a take-over from another cluster", winner)

	writes := t.Writes()
	loser.setPorts(80, 443, 8443)
	for _, balancers := range []cloud.LoadBalancers{here, t.restart().LoadBalancers} {
		_, err := loser.sync(balancers)
		assert.Error(t, err, "the loser must say that its load balancer is another's")
	}
	loser.leaving = true
	loser.must(here)
	assert.Equal(t, writes, t.Writes(), "the loser of a take-over must write no more")
	t.expect("once the loser is deleted", winner)
}
