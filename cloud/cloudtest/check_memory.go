package cloudtest

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/internal/backoff"
)

const (
	// recheckPeriod is how often the suite asks whether anything has changed, as the service controller does.
	recheckPeriod = 10 * time.Second
	// mostRechecks is how often it asks before it takes a write for lost.
	mostRechecks = 30
)

func readsBackLateWrite(t *trial) {
	one, two := t.AddInstance("one"), t.AddInstance("two")
	balancers, web := t.restart().LoadBalancers, t.newService("shop", one)
	web.setPorts(80)
	web.must(balancers)
	right := []LoadBalancer{wanted(web.request())}

	land := t.DelayNextWrite()
	web.nodes = []*v1.Node{one, two}
	_, _ = web.sync(balancers) // It may fail, or recover by itself.
	balancers, web.nodes = t.restart().LoadBalancers, []*v1.Node{one}
	web.must(balancers)
	land()
	require.NotEqual(t, right, t.sortedLoadBalancers(), "World.DelayNextWrite must let the write take effect")

	for i := 0; i < mostRechecks && !assert.ObjectsAreEqual(right, t.sortedLoadBalancers()); i++ {
		require.NoError(t, backoff.Sleep(t.ctx, recheckPeriod))
		if len(web.recheck(balancers, time.Now(), time.Time{}).Changes) > 0 {
			web.must(balancers)
		}
	}
	t.expect("a write that took effect late must be found and undone", web)
}

func trustsRecord(t *trial) {
	node, balancers := t.AddInstance("worker"), t.restart().LoadBalancers
	services := make([]*subject, 4)
	for i := range services {
		services[i] = t.newService(fmt.Sprint("shop-", i), node)
		services[i].setPorts(8000 + int32(i))
		services[i].must(balancers)
	}
	edited, drifted := t.newService("edited", node), t.newService("drifted", node)
	edited.setPorts(80)
	drifted.setPorts(443)
	edited.must(balancers)
	drifted.must(balancers)

	edited.service.Spec.LoadBalancerSourceRanges = []string{allowedClients}
	// A copy, whose record is thrown away, stands for a change by hand.
	byHand := *drifted
	byHand.service = drifted.service.DeepCopy()
	byHand.setPorts(443, 8443)
	byHand.must(balancers)

	// The election is dated back, since a fake clock may stand still until the first list is read.
	balancers, elected := t.restart().LoadBalancers, time.Now().Add(-time.Nanosecond)
	var reads int
	for i, s := range services {
		assert.Empty(t, s.recheck(balancers, elected, time.Time{}).Changes, "a new leader must find an unchanged Service in step")
		if i == 0 {
			reads = t.Reads()
		}
	}
	assert.Equal(t, reads, t.Reads(), "a new leader must make no read for each unchanged Service")
	assert.NotEmpty(t, edited.recheck(balancers, elected, time.Time{}).Changes, "the record is no guide to a Service that was edited since")
	drifted.recheck(balancers, elected, time.Time{})
	assert.NotEmpty(t, drifted.recheck(balancers, elected, time.Now()).Changes, "the record is no answer to Request.NotOlderThan")
}
