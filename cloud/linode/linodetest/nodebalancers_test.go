package linodetest_test

import (
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestNodeBalancerLifecycle(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	reserved := w.AddReservedIP("")
	options := linodego.NodeBalancerCreateOptions{
		Label: new("web"), Region: linodetest.Region, Tags: []string{"prod"}, IPv4: &reserved,
		Configs: []linodego.NodeBalancerConfigCreateOptions{{
			Port: 80, Protocol: linodego.ProtocolTCP, Nodes: []linodego.NodeBalancerNodeCreateOptions{w.backend(30080)},
		}},
	}
	nb := must(w.api.CreateNodeBalancer(ctx, options))
	assert.Equal(t, reserved, *nb.IPv4)
	assert.Equal(t, nb.ID, must(w.api.GetReservedIPAddress(ctx, reserved)).AssignedEntity.ID)

	_, err := w.api.CreateNodeBalancer(ctx, options)
	require.ErrorContains(t, err, "[label] Label must be unique")
	require.ErrorContains(t, err, "[ipv4]")

	config := must(w.api.ListNodeBalancerConfigs(ctx, nb.ID, nil))[0]
	added := must(w.api.CreateNodeBalancerNode(ctx, nb.ID, config.ID, w.backend(30081)))
	must(w.api.UpdateNodeBalancerNode(ctx, nb.ID, config.ID, added.ID, linodego.NodeBalancerNodeUpdateOptions{Weight: 7}))
	assert.Equal(t, 7, must(w.api.GetNodeBalancerNode(ctx, nb.ID, config.ID, added.ID)).Weight)
	require.NoError(t, w.api.DeleteNodeBalancerNode(ctx, nb.ID, config.ID, added.ID))
	assert.Equal(t, []string{w.backend(30080).Address}, w.NodeBalancers()[0].Port(80).Addresses())

	updated := must(w.api.UpdateNodeBalancer(ctx, nb.ID, linodego.NodeBalancerUpdateOptions{ClientConnThrottle: new(5)}))
	assert.Equal(t, []string{"prod"}, updated.Tags, "omitted tags stay")
	updated = must(w.api.UpdateNodeBalancer(ctx, nb.ID, linodego.NodeBalancerUpdateOptions{Tags: []string{}}))
	assert.Empty(t, updated.Tags)
	assert.Equal(t, 5, updated.ClientConnThrottle)

	w.SetLKECluster(nb.ID, 9)
	assert.Equal(t, 9, must(w.api.GetNodeBalancer(ctx, nb.ID)).LKECluster.ID)
	w.SetLocks(nb.ID, linodetest.CannotDeleteWithSubresources)
	require.ErrorContains(t, w.api.DeleteNodeBalancer(ctx, nb.ID), "locked")
	require.ErrorContains(t, w.api.DeleteNodeBalancerConfig(ctx, nb.ID, config.ID), "locked")
	w.SetLocks(nb.ID)
	require.NoError(t, w.api.DeleteNodeBalancerConfig(ctx, nb.ID, config.ID))
	require.NoError(t, w.api.DeleteNodeBalancer(ctx, nb.ID))

	assert.Empty(t, w.NodeBalancers())
	assert.Len(t, must(w.api.ListEvents(ctx, &linodego.ListOptions{Filter: `{"action":"nodebalancer_delete"}`})), 1)
	assert.Nil(t, must(w.api.ListReservedIPAddresses(ctx, nil))[0].AssignedEntity)
	require.NoError(t, w.api.DeleteReservedIPAddress(ctx, reserved))
	assert.Empty(t, w.ReservedIPs())
}

func TestRebuildKeepsBackendsByIDAndCountsReloads(t *testing.T) {
	w := newWorld(t)
	nb := w.nodeBalancer()
	config := nb.Port(80)
	rebuild := func(nodes ...linodego.NodeBalancerConfigRebuildNodeOptions) error {
		_, err := w.api.RebuildNodeBalancerConfig(t.Context(), nb.ID, config.ID, linodego.NodeBalancerConfigRebuildOptions{Port: 80, Nodes: nodes})
		return err
	}
	node := func(id, port int) linodego.NodeBalancerConfigRebuildNodeOptions {
		return linodego.NodeBalancerConfigRebuildNodeOptions{ID: id, NodeBalancerNodeCreateOptions: w.backend(port)}
	}
	first := config.Backends[0].ID

	require.NoError(t, rebuild(node(first, 30080), node(0, 30081)))
	assert.Equal(t, first, w.NodeBalancers()[0].Port(80).Backends[0].ID)
	assert.Zero(t, w.Reloads())

	require.NoError(t, rebuild(node(0, 30080)))
	assert.Equal(t, 1, w.Reloads())
	require.ErrorContains(t, rebuild(node(first, 30080)), "nodes[0].id")

	now := w.NodeBalancers()[0].Port(80)
	require.Len(t, now.Backends, 1)
	assert.Equal(t, "tcp", now.Protocol)

	w.DeleteLinode(w.worker.ID)
	require.ErrorContains(t, rebuild(node(now.Backends[0].ID, 30080)), "nodes[0].address")
	w.SetQuirks(linodetest.Quirks{TrustKeptBackends: true, RebuildResetsOmitted: true})
	require.NoError(t, rebuild(node(now.Backends[0].ID, 30080)))
	assert.Equal(t, "http", w.NodeBalancers()[0].Port(80).Protocol)
}

func TestSnapshotsAreCopies(t *testing.T) {
	w := newWorld(t)
	w.nodeBalancer().Configs[0].Backends[0].Label = "changed"
	assert.Equal(t, "worker", w.NodeBalancers()[0].Configs[0].Backends[0].Label)
}

func TestNodeBalancerPricesNeedNoToken(t *testing.T) {
	types := must(newWorld(t).client("").ListNodeBalancerTypes(t.Context(), nil))
	assert.Equal(t, []float64{10, 150}, []float64{types[0].Price.Monthly, types[1].Price.Monthly})
}
