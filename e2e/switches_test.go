package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Each controller has work waiting. Those that are on do theirs; the rest is left.
func TestSwitchesChooseControllers(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, runs   string
		values, args []string
	}{
		{name: "all by default", runs: "node,node-lifecycle,service"},
		{name: "chart without node", values: []string{"controllers.node.enabled=false"}, runs: "node-lifecycle,service"},
		{name: "chart without nodeLifecycle", values: []string{"controllers.nodeLifecycle.enabled=false"}, runs: "node,service"},
		{name: "chart without service", values: []string{"controllers.service.enabled=false"}, runs: "node,node-lifecycle"},
		{name: "disable-node-manager", args: []string{"--disable-node-manager"}, runs: "service"},
		{name: "upstream's name", args: []string{"--controllers=cloud-node-controller"}, runs: "node"},
		{name: "upstream's minus", args: []string{"--controllers=*,-cloud-node,-service"}, runs: "node-lifecycle"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := newEnv(t)
			on := strings.Split(tc.runs, ",")
			node, lifecycle, service := slices.Contains(on, "node"), slices.Contains(on, "node-lifecycle"), slices.Contains(on, "service")
			e.AddWorker("backend")
			waiting := e.Register(e.AddLinode("waiting"))
			deleted := e.AddWorker("deleted", h.NotReady)
			e.Sim.DeleteLinode(deleted.ID)
			web := e.AddService("web")

			ccm := e.Install(tc.values...).Start(tc.args...)

			if node {
				e.WaitInitialised(waiting.Node)
			}
			if lifecycle {
				e.WaitNodeGone(deleted.Node)
			}
			if service {
				e.WaitNodeBalancer(web)
			}
			e.WaitCalls(listLinodes, 2)

			assert.Equal(t, node, !h.HasTaint(e.Node(waiting.Node), h.UninitializedTaint))
			assert.Equal(t, lifecycle, !e.NodeExists(deleted.Node))
			assert.Equal(t, service, len(e.Audit().On("services")) > 0, "a Service informer runs")
			assert.Equal(t, service, e.Sim.Count(balancerCall) > 0)
			if !node && !lifecycle {
				assert.Empty(t, e.Audit().On("nodes").Writes())
			}
			ccm.WaitLog("Starting", `controllers="`+tc.runs+map[bool]string{true: ",node-firewall"}[node || service]+`"`)
		})
	}
}

func TestNodeBalancerOnlyModeNeedsNoLinodeScope(t *testing.T) {
	e := newEnv(t)
	e.UseToken(e.Sim.Owner().AddToken("nodebalancers:read_write"))
	byAddress := e.AddWorker("by-address")
	annotated := e.AddLinode("annotated")
	e.AddNode("annotated", h.NodeAnnotation(privateIPAnnotation, annotated.PrivateIPv4))
	e.AddNode("metal", h.Reporting("10.0.0.7"))
	e.Install("controllers.node.enabled=false", "controllers.nodeLifecycle.enabled=false").Start("--disable-node-manager")

	web := e.AddService("web")
	e.WaitBackends(web, byAddress.PrivateIPv4, annotated.PrivateIPv4)
	e.WaitWarning(web, "", "metal")

	e.DeleteService(web)
	e.WaitServiceGone(web)
	assert.Empty(t, e.Sim.NodeBalancers())
	assert.Empty(t, e.Audit().On("nodes").Writes())
}
