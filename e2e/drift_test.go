package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestChangeOfNodesCostsOneWriteForEachPort(t *testing.T) {
	e := newEnv(t)
	const ports = "/nodebalancers/{id}/configs/{id}"
	one := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "one", PrivateIPv4: linodetest.Auto, ExtraIPv4: []string{"192.168.250.1"}}))
	ccm := e.Start()
	web := e.AddService("web", h.Ports(80, 443))
	e.WaitBackends(web, one.PrivateIPv4)
	costs := func(operation string, ips ...string) linodetest.NodeBalancer {
		t.Helper()
		nb := e.WaitBackends(web, ips...)
		assert.Equal(t, map[string]int{operation: 2}, e.Sim.CountByOperation(anyWrite))
		e.Sim.ResetLog()
		return nb
	}
	e.Sim.ResetLog()

	two := e.AddWorker("two")
	costs("POST "+ports+"/nodes", one.PrivateIPv4, two.PrivateIPv4)
	e.DeleteNode(two.Node)
	before := costs("DELETE "+ports+"/nodes/{id}", one.PrivateIPv4)

	ccm.Kill()
	three, four := e.AddWorker("three"), e.AddWorker("four")
	ccm.Restart()
	after := costs("POST "+ports+"/rebuild", one.PrivateIPv4, three.PrivateIPv4, four.PrivateIPv4)
	assert.Contains(t, after.Port(80).Backends, before.Port(80).Backends[0], "the backend that stays keeps its ID")

	e.UpdateNode(one.Node, h.NodeAnnotation(privateIPAnnotation, "192.168.250.1"))
	costs("POST "+ports+"/rebuild", "192.168.250.1", three.PrivateIPv4, four.PrivateIPv4)

	fault := e.Sim.Inject(linodetest.Match{Writes: true, Path: fmt.Sprintf("/nodebalancers/%d/configs/%d", after.ID, after.Port(80).ID)},
		linodetest.APIError(http.StatusInternalServerError, "Internal server error"))
	e.DeleteNode(four.Node)
	e.WaitCondition(web, h.InSync, false, "port 80")
	assert.Len(t, e.WaitNodeBalancer(web).Port(443).Backends, 2)
	fault.Remove()
	e.WaitBackends(web, "192.168.250.1", three.PrivateIPv4)
	e.WaitCondition(web, h.InSync, true)
	assert.Zero(t, e.Sim.Reloads())
}

func TestDriftIsRepairedUnlessPaused(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	e.Start("--nodebalancer-resync-period=1s", "--guard-node-ports=false")
	web, guarded := e.AddService("web", h.Ports(80, 443)), e.AddService("guarded", h.SourceRanges(officeRange))
	nb, firewalled := e.WaitBackends(web, worker.PrivateIPv4), e.WaitNodeBalancer(guarded)
	port := func(number int) string { return fmt.Sprintf("/nodebalancers/%d/configs/%d", nb.ID, nb.Port(number).ID) }

	e.Sim.MustDo("DELETE", fmt.Sprint(port(80), "/nodes/", nb.Port(80).Backends[0].ID), nil)
	e.Sim.MustDo("DELETE", fmt.Sprint("/networking/firewalls/", firewalled.FirewallID), nil)
	e.WaitWarning(web, "DriftDetected", "add backend worker")
	e.WaitWarning(guarded, "DriftDetected", "create firewall")
	e.WaitBackends(web, worker.PrivateIPv4)
	e.WaitBalancer(guarded, "is guarded again", func(nb linodetest.NodeBalancer) bool { return !e.Admits(nb, "TCP", strangerIP, 80) })
	// A sync that is still running would meet the next damage itself, and report no drift.
	e.WaitEvent(web, "LoadBalancerChanged", "add backend worker")
	e.WaitEvent(guarded, "LoadBalancerChanged", "attachment")

	e.Sim.MustDo("DELETE", port(443), nil)
	e.Sim.DeleteNodeBalancer(firewalled.ID)
	e.WaitWarning(web, "DriftDetected", "create port 443")
	e.WaitWarning(guarded, "DriftDetected", "create NodeBalancer")
	e.WaitBackends(web, worker.PrivateIPv4)
	replaced := e.WaitBackends(guarded, worker.PrivateIPv4)
	assert.False(t, e.Admits(replaced, "TCP", strangerIP, 80))
	assert.Len(t, e.Sim.Firewalls(), 1)

	e.UpdateService(web, h.Annotated("paused", "true"))
	e.WaitCondition(web, h.InSync, false, "paused")
	e.Sim.ResetLog()
	e.Sim.MustDo("PUT", port(80), `{"algorithm": "source"}`)
	second := e.AddWorker("second")
	e.WaitBackends(guarded, worker.PrivateIPv4, second.PrivateIPv4)
	e.WaitCalls(linodetest.Match{Operation: "GET /nodebalancers/{id}/configs"}, 2)
	assert.Len(t, e.Sim.Requests(anyWrite), 1, "the other Service's")

	e.UpdateService(web, h.Annotated("paused", "false"))
	assert.Equal(t, "roundrobin", e.WaitBackends(web, worker.PrivateIPv4, second.PrivateIPv4).Port(80).Algorithm)
}
