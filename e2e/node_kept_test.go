package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const unknownMetric = "mooring_node_existence_unknown"

// assertKept waits for the Warning and the metric that name the cause, and for the
// controller to ask again, and then checks that the Node is as it was.
func assertKept(t *testing.T, e *h.Env, ccm *h.CCM, node *corev1.Node, reason string, says ...string) {
	t.Helper()
	e.WaitWarning(node, "InstanceExistenceUnknown", append(says, reason, node.Spec.ProviderID, "Fix:", "kubectl delete node "+node.Name)...)
	ccm.WaitMetric(unknownMetric, "node="+node.Name, "reason="+reason)
	e.WaitCalls(anyCall, 1)
	assert.Equal(t, node.Spec, e.Node(node).Spec)
	assert.Empty(t, e.Audit().On("nodes").Verb("delete"))
}

// The Linode is alive in each case, and was seen before the API turned bad.
func TestNodeIsKeptWhileTheAPIFails(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name         string
		effect       linodetest.Effect
		reason, says string
	}{
		{"401", linodetest.APIError(http.StatusUnauthorized, "Invalid Token"), "TokenInvalid", "401"},
		{"403", linodetest.APIError(http.StatusForbidden, "Unauthorized"), "GrantMissing", "403"},
		{"429", linodetest.Throttle(1), "APIThrottled", "429"},
		{"500", linodetest.APIError(http.StatusInternalServerError, "Internal server error"), "APIUnavailable", "500"},
		{"time-out", linodetest.Hang(), "APITimedOut", "timed out"},
		{"API-like 404 to everything", linodetest.APIError(http.StatusNotFound, "Not found"), "NotFound", "404"},
		{"gateway's 404", linodetest.GatewayJSON(http.StatusNotFound), "APIReplyUnexpected", "404"},
		{"HTML 404", linodetest.HTML(http.StatusNotFound), "APIReplyUnexpected", "404"},
		{"HTML 200", linodetest.HTML(http.StatusOK), "APIReplyUnexpected", "200"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := newEnv(t)
			if tc.name == "time-out" {
				e.Vars["LINODE_REQUEST_TIMEOUT_SECONDS"] = "1"
			}
			worker := e.AddWorker("worker")
			ccm := e.Start()
			e.WaitWitnessed(worker.Node)

			fault := e.Sim.Inject(anyCall, tc.effect)
			e.UpdateNodeStatus(worker.Node, h.NotReady)
			assertKept(t, e, ccm, worker.Node, tc.reason, tc.says)

			fault.Remove()
			e.Until("the metric is cleared", func() bool { return ccm.Metric(unknownMetric) == 0 })
			assert.True(t, e.NodeExists(worker.Node))
		})
	}
}

// The Linode is alive in each case, and was seen before the token was replaced.
func TestNodeIsKeptWhenTheTokenCannotSeeItsLinode(t *testing.T) {
	t.Parallel()
	restricted := func(e *h.Env, granted ...int) string {
		user := e.Sim.AddRestrictedUser()
		user.Grant(linodetest.ReadWrite, granted...)
		return user.AddToken()
	}
	for _, tc := range []struct {
		name         string
		token        func(e *h.Env) string
		reason, says string
	}{
		{"no Linode scope", func(e *h.Env) string { return e.Sim.Owner().AddToken("events:read_only") }, "TokenScopeMissing", "linodes"},
		{"empty list, then 403", func(e *h.Env) string { return restricted(e) }, "GrantMissing", "403"},
		{"partial list, then 404", func(e *h.Env) string {
			e.Sim.SetQuirks(linodetest.Quirks{NotFoundWithoutGrant: true})
			return restricted(e, e.AddLinode("visible").ID)
		}, "DeletionNotProven", "restricted"},
		{"the same user, now restricted", func(e *h.Env) string {
			e.Sim.SetQuirks(linodetest.Quirks{NotFoundWithoutGrant: true})
			e.Sim.Owner().SetRestricted(true)
			return e.Sim.Token()
		}, "DeletionNotProven", "restricted"},
		{"another account", func(e *h.Env) string { return e.Sim.AddAccount().Token() }, "DeletionNotProven", "account"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := newEnv(t)
			e.WriteTokenFile(e.Sim.Token())
			worker := e.AddWorker("worker")
			ccm := e.Start()
			e.WaitWitnessed(worker.Node)

			e.WriteTokenFile(tc.token(e))
			e.UpdateNodeStatus(worker.Node, h.NotReady)

			assertKept(t, e, ccm, worker.Node, tc.reason, tc.says)
		})
	}
}

func TestNodeOfABrandNewLinodeIsKept(t *testing.T) {
	e := newEnv(t)
	linode := e.Sim.AddLinode(linodetest.Linode{Label: "worker", Hidden: true})
	known := e.Register(linode, h.NotReady, h.ProviderID(h.Worker{Linode: linode}.ProviderID()))
	nameless := e.Register(e.Sim.AddLinode(linodetest.Linode{Label: "no-provider-id", Hidden: true}), h.NotReady)
	ccm := e.Start()

	assertKept(t, e, ccm, known.Node, "DeletionNotProven")
	e.WaitWarning(nameless.Node, "InstanceNotMatched", "no visible instance")

	for _, worker := range []h.Worker{known, nameless} {
		e.Sim.UpdateLinode(worker.ID, func(linode *linodetest.Linode) { linode.Hidden = false })
		e.WaitInitialised(worker.Node)
	}
}

func TestNodeOutsideTheTagFilterIsKept(t *testing.T) {
	e := newEnv(t)
	worker := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "worker", Tags: []string{"prod"}}))
	ccm := e.Start("--linode-tag-filter=prod")
	e.WaitWitnessed(worker.Node)

	e.Sim.UpdateLinode(worker.ID, func(linode *linodetest.Linode) { linode.Tags = nil })
	e.UpdateNodeStatus(worker.Node, h.NotReady)

	assertKept(t, e, ccm, worker.Node, "OutsideTagFilter", "--linode-tag-filter")
}

func TestFailedDeleteEventIsNoProof(t *testing.T) {
	e := newEnv(t)
	worker := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "worker", Hidden: true}), h.NotReady)
	e.Sim.AddEvent("linode_delete", "failed", worker.ID)

	assertKept(t, e, e.Start(), worker.Node, "DeletionNotProven")
}

// Paging is by offset, so each deletion between two pages hides the Linode that was first on the next.
func TestNodeSkippedBetweenPagesIsKept(t *testing.T) {
	const pageSize = 500
	e := newEnv(t)
	for i := range pageSize {
		e.AddLinode(fmt.Sprint("filler-", i))
	}
	skipped := e.AddWorker("skipped")
	e.AddLinode("last")
	e.Start("--disable-service")
	e.WaitWitnessed(skipped.Node)
	require.Contains(t, e.Sim.Requests(listLinodes)[0].Query, fmt.Sprint("page_size=", pageSize))

	// A Linode with a low ID comes back before each first page and goes after it, so that every list is short of one.
	low := e.Sim.Linodes()[0]
	e.Sim.DeleteLinode(low.ID)
	firstPage := listLinodes
	firstPage.Where = func(r linodetest.Request) bool { return !strings.Contains(r.Query, "page=2") }
	var flicker sync.Mutex
	e.Sim.Inject(firstPage, linodetest.Before(func(linodetest.Request) { flicker.Lock(); e.Sim.AddLinode(low) }))
	e.Sim.Inject(firstPage, linodetest.After(func(linodetest.Request) { e.Sim.DeleteLinode(low.ID); flicker.Unlock() }))
	e.UpdateNodeStatus(skipped.Node, h.NotReady)

	e.WaitCalls(linodetest.Match{Path: fmt.Sprint("/linode/instances/", skipped.ID)}, 2)
	waitNodePasses(e)
	assert.True(t, e.NodeExists(skipped.Node))
}
