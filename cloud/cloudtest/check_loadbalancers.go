package cloudtest

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func followsService(t *trial) {
	one, two := t.AddInstance("one"), t.AddInstance("two")
	balancers, web := t.restart().LoadBalancers, t.newService("shop", one)
	converge := func(after string) {
		assert.NotEmpty(t, web.plan(balancers).Changes, "a sync is called only if a dry run shows a change, after %s", after)
		assert.NotEmpty(t, web.must(balancers).Changes, "a sync must report what it did after %s", after)
		t.expect("after "+after, web)
		assert.Empty(t, web.plan(balancers).Changes, "a dry run must come to rest after %s", after)
	}
	converge("a new Service")
	address := web.service.Status.LoadBalancer.Ingress
	require.NotEmpty(t, address, "a sync must return the address")

	writes := t.Writes()
	assert.Empty(t, web.must(balancers).Changes)
	assert.Equal(t, writes, t.Writes(), "a sync must write nothing when nothing has changed")

	web.nodes = []*v1.Node{one, two}
	converge("a Node joins")
	web.setPorts(443, 8080)
	converge("the ports change")
	balancers, web.nodes = t.restart().LoadBalancers, []*v1.Node{two}
	converge("a Node leaves while no controller runs")
	assert.Equal(t, address[0].IP, web.service.Status.LoadBalancer.Ingress[0].IP, "the address must not change")

	web.leaving = true
	assert.True(t, slices.ContainsFunc(web.plan(balancers).Changes, func(change cloud.Change) bool { return change.Action == cloud.Delete }),
		"a dry run must show the deletion")
	web.must(balancers)
	t.expect("after the deletion")
	web.must(t.restart().LoadBalancers)
}

func keepsServicesApart(t *trial) {
	node := t.AddInstance("worker")
	balancers, web, namesake := t.restart().LoadBalancers, t.newService("shop", node), t.newService("blog", node)
	namesake.setPorts(443)
	web.must(balancers)
	namesake.must(balancers)
	t.expect("Services of one name in two namespaces each get their own", web, namesake)

	for _, leaver := range []*subject{t.newService("never-served", node), web} {
		leaver.leaving = true
		leaver.must(balancers)
	}
	t.expect("a deletion must remove only its own", namesake)
}

func createsOnceAcrossCrash(t *trial) {
	node := t.AddInstance("worker")
	crash := func(web *subject) {
		// The Result never reaches the Service. Only what went through Save does.
		_, err := t.restart().LoadBalancers.Reconcile(t.ctx, web.request())
		require.NoError(t, err)
	}
	web := t.newService("shop", node)
	crash(web)
	web.must(t.restart().LoadBalancers)
	t.expect("a repeated sync must find what the first one made", web)

	brief := t.newService("blog", node)
	crash(brief)
	brief.leaving = true
	brief.must(t.restart().LoadBalancers)
	t.expect("a deletion must find what an unrecorded sync made", web)
}

func createsOnceAcrossLostReply(t *trial) {
	web := t.newService("shop", t.AddInstance("worker"))
	balancers := t.restart().LoadBalancers
	t.LoseNextReply()
	_, _ = web.sync(balancers) // It may fail, or recover by itself.
	web.must(balancers)
	t.expect("a create whose reply was lost must not be made again", web)
}

func failureIsNoAbsence(t *trial, fault func() func()) {
	web := t.newService("shop", t.AddInstance("worker"))
	running := t.restart().LoadBalancers
	web.must(running)
	address := web.service.Status.LoadBalancer

	end := fault()
	_, err := web.sync(t.restart().LoadBalancers)
	assert.Error(t, err, "a sync must not succeed without seeing the load balancer")
	assert.Equal(t, address, web.service.Status.LoadBalancer, "a failure must leave the address alone")
	web.leaving = true
	for _, balancers := range []cloud.LoadBalancers{running, t.restart().LoadBalancers} {
		_, err = web.sync(balancers)
		assert.Error(t, err, "a deletion that succeeds drops the finalizer, and the load balancer leaks")
	}

	end()
	t.expect("after the failure", web)
	web.must(t.restart().LoadBalancers)
	t.expect("after the deletion")
}

func servesTheRest(t *trial) {
	one, two := t.AddInstance("one"), t.AddInstance("two")
	balancers, web := t.restart().LoadBalancers, t.newService("shop", one)
	web.setPorts(80)
	web.must(balancers)
	address := web.service.Status.LoadBalancer.Ingress
	require.NotEmpty(t, address, "a sync must return the address")

	web.nodes = []*v1.Node{one, two}
	rest := wanted(web.request())
	web.setPorts(443, 80)
	fix := t.BreakPort(web.service, web.service.Spec.Ports[0].Port)
	result, err := web.sync(balancers)
	assert.Error(t, err, "a sync must report the port that it could not serve")
	assert.NotEmpty(t, result.Changes, "a sync must report what it did, even beside a failure")
	require.NotEmpty(t, web.service.Status.LoadBalancer.Ingress, "a failure must leave the address alone")
	assert.Equal(t, address[0].IP, web.service.Status.LoadBalancer.Ingress[0].IP, "a failure must leave the address alone")
	require.Equal(t, []LoadBalancer{rest}, t.sortedLoadBalancers(), "one port's trouble must not keep a Node from the others")

	writes := t.Writes()
	_, err = web.sync(balancers)
	assert.Error(t, err, "a sync must report the port for as long as it is not served")
	assert.Equal(t, writes, t.Writes(), "a retry must not repeat the writes that succeeded")

	fix()
	web.must(balancers)
	t.expect("once the port is fixed", web)
}

func saysWhenToRetry(t *trial) {
	web := t.newService("shop", t.AddInstance("worker"))
	balancers, began := t.restart().LoadBalancers, time.Now()
	delay, end := t.Throttle()
	result, err := web.sync(balancers)
	assert.Error(t, err, "a sync must report that it was turned away")
	assert.Positive(t, result.RetryAfter, "a sync must return the delay in Result.RetryAfter")
	assert.GreaterOrEqual(t, time.Since(began)+result.RetryAfter, delay, "the retry would come too soon")

	end()
	web.must(t.restart().LoadBalancers)
	t.expect("after the delay", web)
}

// holdsNoWorker runs on a fake clock, on which only waiting takes time.
func holdsNoWorker(t *trial) {
	node, balancers := t.AddInstance("worker"), t.restart().LoadBalancers
	delay, end := t.Throttle()
	defer end()
	// The second comes when the provider knows of the limit.
	for _, namespace := range []string{"shop", "blog"} {
		began := time.Now()
		_, err := balancers.Reconcile(t.ctx, t.newService(namespace, node).request())
		assert.Error(t, err, "a sync must report that it was turned away")
		assert.Less(t, time.Since(began), delay/10, "a sync must return the delay, and not wait it out")
	}
}

// expect compares the cloud with the load balancers that these Services should have.
func (t *trial) expect(why string, services ...*subject) {
	var desired []LoadBalancer
	for _, s := range services {
		desired = append(desired, wanted(s.request()))
	}
	require.ElementsMatch(t, desired, t.sortedLoadBalancers(), why)
}

func (t *trial) sortedLoadBalancers() (list []LoadBalancer) {
	for _, found := range t.LoadBalancers() {
		list = append(list, LoadBalancer{slices.Sorted(slices.Values(found.Ports)), slices.Sorted(slices.Values(found.Backends))})
	}
	return list
}
