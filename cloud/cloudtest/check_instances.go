package cloudtest

import (
	"cmp"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func findsInstances(t *trial) {
	nodes := []*v1.Node{t.AddInstance("worker-1"), t.AddInstance("worker-10")}
	instances := t.restart().Instances
	for _, node := range nodes {
		instance := t.lookup(instances, node)
		assert.Equal(t, node.Spec.ProviderID, instance.ProviderID)
		assert.Subset(t, instance.Addresses, node.Status.Addresses)

		matches, err := instances.Search(t.ctx, unregistered(node.Name))
		require.NoError(t, err)
		require.NotNil(t, matches.ByName, "Search must find an instance by its name")
		assert.Equal(t, node.Spec.ProviderID, matches.ByName.ProviderID)
		assert.Nil(t, matches.ByAddress, "a Node that reports no address cannot match by one")
	}
	matches, err := instances.Search(t.ctx, unregistered("worker"))
	require.NoError(t, err, "finding nothing is not an error")
	assert.Zero(t, matches, "part of a name is no match")

	namesake := unregistered(nodes[0].Name)
	elsewhere := v1.NodeAddress{Type: v1.NodeInternalIP, Address: "172.31.254.253"}
	namesake.Status.Addresses = []v1.NodeAddress{elsewhere}
	matches, err = instances.Search(t.ctx, namesake)
	require.NoError(t, err)
	assert.Nil(t, matches.ByAddress, "no instance has that address")
	if matches.ByName != nil {
		assert.NotContains(t, matches.ByName.Addresses, elsewhere,
			"Search must not repeat a Node's address, or a machine from elsewhere is bound to the instance of its name")
	}
}

func followsInstance(t *trial) {
	node, neighbour := t.AddInstance("worker"), t.AddInstance("neighbour")
	witness := t.lookup(t.restart().Instances, node).Witness
	presence := func(node *v1.Node) cloud.Presence { return t.restart().Instances.Presence(t.ctx, node, witness) }
	assert.Equal(t, cloud.Presence{Existence: cloud.Present}, presence(node))

	t.PowerOff(node)
	assert.Equal(t, cloud.Presence{Existence: cloud.Present, PoweredOff: true}, presence(node), "powered off is not gone")

	t.DeleteInstance(node)
	gone := presence(node)
	assert.Equal(t, cloud.Gone, gone.Existence, "a deleted instance is gone: %+v", gone)
	assert.NotEmpty(t, gone.Proof, "Gone must name its proof")
	assert.Equal(t, cloud.Present, presence(neighbour).Existence)
}

func failureIsNoProof(t *trial, fault func() func()) {
	node := t.AddInstance("worker")
	running := t.restart().Instances
	witness := t.lookup(running, node).Witness

	end := fault()
	assert.NotEqual(t, cloud.Gone, running.Presence(t.ctx, node, witness).Existence, "Gone would delete a living Node")
	for _, witness := range []string{witness, ""} {
		presence := t.restart().Instances.Presence(t.ctx, node, witness)
		assert.Equal(t, cloud.Unknown, presence.Existence, "a provider that cannot see must say Unknown")
		assert.NotEmpty(t, presence.Problem.Reason, "Unknown must have a reason")
		assert.NotEmpty(t, presence.Problem.Cause, "Unknown must have a cause")
	}
	_, err := t.restart().Instances.Lookup(t.ctx, node)
	assert.Error(t, err, "Lookup must not describe what it cannot see")
	matches, _ := t.restart().Instances.Search(t.ctx, unregistered(node.Name))
	assert.Nil(t, cmp.Or(matches.ByAddress, matches.ByName), "Search must not match what it cannot see")

	end()
	assert.Equal(t, cloud.Present, t.restart().Instances.Presence(t.ctx, node, witness).Existence)
}

func (t *trial) lookup(instances cloud.Instances, node *v1.Node) *cloud.Instance {
	instance, err := instances.Lookup(t.ctx, node)
	require.NoError(t, err)
	require.NotNil(t, instance)
	return instance
}

// unregistered is a Node as its kubelet first writes it.
func unregistered(name string) *v1.Node { return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }
