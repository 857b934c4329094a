package main

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// leftoverRequest is for a cluster of one Node, whose cache is current.
func leftoverRequest(node *v1.Node, services ...*v1.Service) cloud.LeftoverRequest {
	return cloud.LeftoverRequest{
		Cluster:      func() cloud.ClusterState { return cloud.ClusterState{Nodes: []*v1.Node{node}, Services: services} },
		ListServices: func(context.Context) ([]*v1.Service, error) { return services, nil },
	}
}

func (r *testRack) leftovers(request cloud.LeftoverRequest) (cloud.LeftoverResult, error) {
	opened, err := r.open()
	require.NoError(r.t, err)
	return opened.Leftovers(r.t.Context(), request)
}

func TestALeftoverKeepsItsAddressAndLeadsNowhere(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	gone, live := r.newService("gone", one), r.newService("live", one)
	gone.serveTLS(newSecret(t, "site"))
	gone.ensure()
	live.ensure()
	expect := func(count, changes int) {
		t.Helper()
		result, err := r.leftovers(leftoverRequest(one, live.Service))
		require.NoError(t, err)
		assert.Equal(t, count, result.Count)
		assert.Len(t, result.Changes, changes)
	}
	expect(1, 1)
	assert.Empty(t, gone.nodePorts())
	assert.ElementsMatch(t, []string{gone.path(), live.path()}, r.files(), "its key is gone")
	assert.Equal(t, "one", live.answering())
	r.newService("next", one).ensure("AddressPoolFull")
	expect(1, 0)

	live.Service.Spec.Type = v1.ServiceTypeClusterIP
	r.stopHAProxy()
	_, err := r.leftovers(leftoverRequest(one, live.Service))
	require.Error(t, err)
	r.startHAProxy()
	assert.Empty(t, live.nodePorts(), "its file was closed while HAProxy was down")
	expect(2, 1)
}

func TestALeftoverWhoseReloadWasMissedIsStillClosed(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	gone := r.newService("gone", one)
	gone.ensure()
	end := r.crashAfter(1)
	_, err := r.leftovers(leftoverRequest(one))
	require.Error(t, err)
	end()
	require.Empty(t, parseConfig(r.read(gone.path())).Ports)
	require.NotEmpty(t, gone.nodePorts())
	_, err = r.leftovers(leftoverRequest(one))
	require.NoError(t, err)
	assert.Empty(t, gone.nodePorts())
}

func TestALeftoverIsChangedOnlyOnProof(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	web := r.newService("web", one)
	web.ensure()
	dryRun, staleCache, noAnswer := leftoverRequest(one), leftoverRequest(one), leftoverRequest(one)
	dryRun.DryRun = true
	staleCache.ListServices = leftoverRequest(one, web.Service).ListServices
	noAnswer.ListServices = func(context.Context) ([]*v1.Service, error) { return nil, errors.New("no answer") }
	writes := r.countWrites()
	for name, request := range map[string]cloud.LeftoverRequest{
		"a dry run": dryRun, "a stale cache": staleCache, "no answer": noAnswer, "another cluster": leftoverRequest(r.addMachine("other")),
	} {
		result, err := r.leftovers(request)
		assert.Equal(t, name == "no answer", err != nil, name)
		assert.Equal(t, request.DryRun, len(result.Changes) > 0, name)
		assert.Equal(t, writes, r.countWrites(), name)
	}
}
