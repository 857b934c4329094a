package e2e

import (
	"testing"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Every other scenario shortens the binary's periods. This one leaves them as
// users get them, and the harness gives each wait a minute.
func TestDefaultPeriodsAreShortEnough(t *testing.T) {
	e := newEnv(t)
	e.Args = nil
	delete(e.Vars, "LINODE_INSTANCE_CACHE_TTL")
	worker := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "worker"}))
	doomed := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "doomed"}))
	web := e.AddService("web")
	e.Start()
	e.WaitCondition(web, h.InSync, false, "private IP")

	fixed := e.Sim.UpdateLinode(worker.ID, func(linode *linodetest.Linode) { linode.PrivateIPv4 = linodetest.Auto })
	e.Sim.DeleteLinode(doomed.ID)
	e.UpdateNodeStatus(doomed.Node, h.NotReady)

	e.WaitBackends(web, fixed.PrivateIPv4)
	e.WaitNodeGone(doomed.Node)
}
