// Package e2e tests the built binary against a real control plane and the Linode API simulator.
//
// Set E2E_BINARY to test a binary of your own instead of building one.
package e2e

import (
	"flag"
	"log"
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

var suite *h.Suite

// The calls to the Linode API that most scenarios count or spoil.
var (
	anyCall      = linodetest.Match{}
	anyWrite     = linodetest.Match{Writes: true}
	linodeCalls  = linodetest.Match{Path: "/linode/instances"}
	listLinodes  = linodetest.Match{Operation: "GET /linode/instances"}
	balancerCall = linodetest.Match{Path: "/nodebalancers"}
	createCall   = linodetest.Match{Operation: "POST /nodebalancers"}
)

func TestMain(m *testing.M) {
	// Scenarios mostly wait, so by default more run at once than there are cores. Each holds a control plane.
	if err := flag.Set("test.parallel", strconv.Itoa(min(3*runtime.GOMAXPROCS(0), 8))); err != nil {
		log.Fatal(err)
	}
	var err error
	if suite, err = h.NewSuite(os.Getenv("E2E_BINARY")); err != nil {
		log.Fatal(err)
	}
	defer suite.Close()
	m.Run()
}

func newEnv(t *testing.T) *h.Env {
	t.Helper()
	t.Parallel()
	return suite.NewEnv(t)
}
