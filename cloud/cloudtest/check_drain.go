package cloudtest

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func drainsLeavingNode(t *trial) {
	type states = map[string]cloud.BackendState
	one, two, stranger := t.AddInstance("one"), t.AddInstance("two"), t.AddInstance("stranger")
	balancers, web := t.restart().LoadBalancers, t.newService("shop", one, two)
	web.must(balancers)
	web.watched = []*v1.Node{two}
	step := func(after string, drain cloud.Drain, desired states) {
		web.drain = drain
		changes := !assert.ObjectsAreEqual(desired, t.BackendStates())
		assert.Equal(t, changes, len(web.plan(balancers).Changes) > 0, "whether a dry run shows a change after %s", after)
		web.must(balancers)
		require.Equal(t, desired, t.BackendStates(), "the backends after %s", after)
		rest := web.plan(balancers)
		assert.Empty(t, rest.Changes, "a dry run must come to rest after %s", after)
		if state, has := desired["two"]; rest.InUse != nil {
			assert.Equal(t, has && state != cloud.Leaving, slices.Contains(rest.InUse, "two"), "whether it is InUse after %s", after)
		}
	}
	leaving := states{"one": cloud.Serving, "two": cloud.Leaving}
	step("a Node is cordoned", cloud.Drain{States: states{"two": cloud.Leaving}}, leaving)
	step("its last pod ends", cloud.Drain{States: states{"two": cloud.Standby}}, states{"one": cloud.Serving, "two": cloud.Standby})
	step("it serves again", cloud.Drain{}, states{"one": cloud.Serving, "two": cloud.Serving})

	// The stranger was never a backend, and must not become one.
	web.nodes = []*v1.Node{one}
	step("a Node is deleted", cloud.Drain{States: states{"two": cloud.Leaving, "stranger": cloud.Leaving}, Departing: []*v1.Node{stranger, two}}, leaving)
	balancers = t.restart().LoadBalancers
	step("a restart", cloud.Drain{KeepUnknown: true}, leaving)
	step("the drain period", cloud.Drain{}, states{"one": cloud.Serving})
}
