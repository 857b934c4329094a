package linodetest_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestListsLagUntilTheyCatchUp(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	old := w.nodeBalancer()
	w.SetQuirks(linodetest.Quirks{ListLag: time.Hour})
	fresh := w.nodeBalancer()
	w.DeleteNodeBalancer(old.ID)
	port := fresh.Port(80)
	w.MustDo("POST", fmt.Sprintf("/nodebalancers/%d/configs", fresh.ID), object{"port": 81})
	w.MustDo("POST", fmt.Sprintf("/nodebalancers/%d/configs/%d/rebuild", fresh.ID, port.ID), object{"nodes": []any{w.backend(1)}})
	w.MustDo("POST", "/networking/firewalls", `{"label":"new","rules":{"inbound_policy":"DROP","outbound_policy":"DROP"}}`)

	expect := func(id, ports, nodePort, firewalls int) {
		t.Helper()
		listed, backends := must(w.api.ListNodeBalancers(ctx, nil)), must(w.api.ListNodeBalancerNodes(ctx, fresh.ID, port.ID, nil))
		require.Len(t, listed, 1)
		assert.Equal(t, id, listed[0].ID)
		require.Len(t, backends, 1)
		assert.Equal(t, w.backend(nodePort).Address, backends[0].Address)
		assert.Len(t, must(w.api.ListNodeBalancerConfigs(ctx, fresh.ID, nil)), ports)
		assert.Len(t, must(w.api.ListFirewalls(ctx, nil)), firewalls)
	}
	expect(old.ID, 1, 30080, 0)
	w.CatchUp()
	expect(fresh.ID, 2, 1, 1)
}

func TestALateWriteLandsWhenTheTestSays(t *testing.T) {
	w := newWorld(t)
	var seen []int
	remove := w.AfterWrite(func(linodetest.Request) { seen = append(seen, len(w.NodeBalancers())) })
	fault := w.InjectN(linodetest.Match{Writes: true}, linodetest.Late(linodetest.HTML(504)), 1)

	assert.Equal(t, 504, must(w.send(w.Token(), http.MethodPost, "/nodebalancers", `{"region":"us-ord"}`)).status)
	assert.Empty(t, w.NodeBalancers())
	fault.Land()
	fault.Land()
	logged := w.Requests(linodetest.Match{})[0]
	assert.True(t, logged.Applied && logged.Status == 504)

	assert.Equal(t, 400, must(w.send(w.Token(), http.MethodPost, "/nodebalancers", `{}`)).status)
	w.get(w.Token(), "/nodebalancers")
	w.nodeBalancer()
	remove()
	w.nodeBalancer()
	assert.Equal(t, []int{1, 2}, seen, "the hook sees accepted writes only")
}

func TestBackendStatusAddsUpByPort(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	nb := w.nodeBalancer()
	rejected := w.backend(3)
	rejected.Mode = linodego.ModeReject
	for _, backend := range []linodego.NodeBalancerNodeCreateOptions{w.backend(2), rejected} {
		must(w.api.CreateNodeBalancerNode(ctx, nb.ID, nb.Port(80).ID, backend))
	}
	counts := func() linodego.NodeBalancerNodeStatus {
		return *must(w.api.ListNodeBalancerConfigs(ctx, nb.ID, nil))[0].NodesStatus
	}
	assert.Equal(t, linodego.NodeBalancerNodeStatus{Up: 2}, counts())
	w.SetBackendStatus(w.worker.PrivateIPv4, linodetest.Down)
	assert.Equal(t, linodego.NodeBalancerNodeStatus{Down: 2}, counts())
	w.SetBackendStatus(w.backend(2).Address, linodetest.Up)
	w.SetQuirks(linodetest.Quirks{RejectedCountAsDown: true, LowerCaseStatus: true})
	assert.Equal(t, linodego.NodeBalancerNodeStatus{Up: 1, Down: 2}, counts())
	assert.Equal(t, "down", must(w.api.ListNodeBalancerNodes(ctx, nb.ID, nb.Port(80).ID, nil))[0].Status)
	assert.Equal(t, linodetest.Down, w.NodeBalancers()[0].Port(80).Backends[0].Status)
}

func TestTheDefaultFirewallFiltersOnlyTCP(t *testing.T) {
	w := newWorld(t)
	firewall := w.MustDo("POST", "/networking/firewalls", `{"label":"default","rules":{
		"inbound_policy":"DROP","outbound_policy":"ACCEPT","inbound":[
		{"action":"DROP","protocol":"TCP","addresses":{"ipv4":["192.0.2.1/32"]}},
		{"action":"ACCEPT","protocol":"TCP","addresses":{"ipv4":["192.0.2.0/24"]}}]}}`).ID()
	assert.True(t, w.nodeBalancer().Reachable("TCP", "203.0.113.1", 80))
	w.SetDefaultFirewall(firewall)
	assert.Equal(t, firewall, *must(w.api.GetFirewallSettings(t.Context())).DefaultFirewallIDs.NodeBalancer)
	w.MustDo("POST", fmt.Sprintf("/nodebalancers/%d/configs", w.nodeBalancer().ID), object{"port": 53, "protocol": "udp"})

	nb := w.NodeBalancers()[1]
	assert.True(t, nb.Reachable("TCP", "192.0.2.2", 80))
	assert.False(t, nb.Reachable("TCP", "192.0.2.1", 80), "the first match wins")
	assert.False(t, nb.Reachable("TCP", "203.0.113.1", 80))
	assert.False(t, nb.Reachable("TCP", "192.0.2.2", 53), "there is no such port")
	assert.True(t, nb.Reachable("UDP", "203.0.113.1", 53))

	w.MustDo("PUT", fmt.Sprint("/networking/firewalls/", firewall), object{"status": "disabled"})
	assert.True(t, w.NodeBalancers()[1].Reachable("TCP", "203.0.113.1", 80))
	w.MustDo("DELETE", fmt.Sprint("/networking/firewalls/", firewall), nil)
	assert.Nil(t, w.nodeBalancer().Firewall)
}
