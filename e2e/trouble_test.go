package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestTroubleHoldsUpNoHealthyService(t *testing.T) {
	e := newEnv(t)
	first := e.AddWorker("first")
	e.Start("--concurrent-service-syncs=4", "--nodebalancer-resync-period=1s")
	web, slow := e.AddService("web"), e.AddService("slow")
	e.WaitBackends(web, first.PrivateIPv4)
	hungRead := e.Sim.InjectN(linodetest.Match{Path: fmt.Sprint("/nodebalancers/", e.WaitBackends(slow, first.PrivateIPv4).ID)}, linodetest.Hang(), 1)
	e.WaitFault(hungRead)

	// More Services than there are workers fail, and then their retries hang.
	failing := e.Sim.Inject(createCall, linodetest.APIError(http.StatusInternalServerError, "Internal server error"))
	for i := range 6 {
		broken := e.AddService(fmt.Sprint("broken-", i))
		e.WaitWarning(broken, "SyncLoadBalancerFailed", "Internal server error")
		defer func() { assert.Empty(t, e.Events(broken, "DeletingLoadBalancer", "DeletedLoadBalancer")) }()
	}
	hungRetries := e.Sim.Inject(createCall, linodetest.Hang())
	failing.Remove()
	e.Until("every retry hangs, since none keeps its worker", func() bool { return hungRetries.Hits() >= 6 })

	second := e.AddWorker("second")
	e.WaitBackends(web, first.PrivateIPv4, second.PrivateIPv4)
	e.WaitBackends(slow, first.PrivateIPv4, second.PrivateIPv4)
	e.UpdateService(web, h.Ports(80, 443))
	e.WaitBackends(web, first.PrivateIPv4, second.PrivateIPv4)
	assert.Equal(t, 6, hungRetries.Hits(), "a Service has one sync at a time")

	hungRetries.Remove()
	e.Until("the broken Services recover", func() bool { return len(e.Sim.NodeBalancers()) == 8 })
}
