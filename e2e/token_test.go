package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestTokenWithTrailingNewline(t *testing.T) {
	e := newEnv(t)
	e.UseToken(e.Sim.Token() + "\n")
	e.Start()

	e.WaitInitialised(e.Register(e.AddLinode("worker")).Node)
	assert.Zero(t, e.Sim.Count(linodetest.Match{Status: http.StatusUnauthorized}))
}

// The variable holds a good token throughout, so this also shows that the file wins.
func TestRefusedTokenIsSurvivedAndItsFileReread(t *testing.T) {
	e := newEnv(t)
	e.WriteTokenFile("a-token-that-has-expired\n")
	worker := e.Register(e.AddLinode("worker"))
	web := e.AddService("web")
	ccm := e.Start()

	e.WaitWarning(worker.Node, "", "401", "Fix:")
	e.WaitCondition(web, h.InSync, false, "401", "Fix:")
	ccm.WaitReady()
	assert.True(t, h.HasTaint(e.Node(worker.Node), h.UninitializedTaint))

	e.WriteTokenFile(e.Sim.Owner().AddToken() + "\n")

	e.WaitInitialised(worker.Node)
	e.WaitBackends(web, worker.PrivateIPv4)
	assert.Zero(t, e.Sim.Count(linodetest.Match{Token: e.Sim.Token()}))
}
