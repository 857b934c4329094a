package e2e

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// killDuringCreate leaves a NodeBalancer that the Service's status does not show.
func killDuringCreate(t *testing.T, e *h.Env) (*h.CCM, *corev1.Service) {
	t.Helper()
	e.AddWorker("worker")
	reply := e.Sim.Inject(createCall, linodetest.HoldAfter())
	ccm := e.Start()
	web := e.AddService("web")
	e.WaitFault(reply)
	ccm.Kill()
	reply.Remove()
	require.Len(t, e.Sim.NodeBalancers(), 1)
	require.Empty(t, e.Service(web).Status.LoadBalancer.Ingress)
	return ccm, web
}

func TestKillBeforeTheStatusWriteBuysNoSecond(t *testing.T) {
	e := newEnv(t)
	ccm, web := killDuringCreate(t, e)

	ccm.Restart()

	e.WaitNodeBalancer(web)
	assert.Len(t, e.Sim.NodeBalancers(), 1)
}

func TestServiceDeletedAfterAKillLeavesNothing(t *testing.T) {
	e := newEnv(t)
	ccm, web := killDuringCreate(t, e)
	e.DeleteService(web)

	ccm.Restart()

	e.WaitServiceGone(web)
	assert.Empty(t, e.Sim.NodeBalancers())
}

func TestLostReplyBuysNoSecond(t *testing.T) {
	t.Parallel()
	for name, effect := range map[string]linodetest.Effect{
		"dropped connection": linodetest.LostReply(),
		"gateway time-out":   linodetest.Applied(linodetest.HTML(http.StatusGatewayTimeout)),
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			worker := e.AddWorker("worker")
			fault := e.Sim.InjectN(createCall, effect, 1)
			e.Start()

			e.WaitBackends(e.AddService("web"), worker.PrivateIPv4)

			assert.Equal(t, 1, fault.Hits())
			assert.Len(t, e.Sim.NodeBalancers(), 1)
		})
	}
}

func TestServiceDeletedDuringItsCreateLeavesNothing(t *testing.T) {
	e := newEnv(t)
	e.AddWorker("worker")
	create := e.Sim.Inject(createCall, linodetest.HoldBefore())
	e.Start()
	web := e.AddService("web")
	e.WaitFault(create)

	e.DeleteService(web)
	create.Remove()

	e.WaitServiceGone(web)
	assert.True(t, e.Sim.Requests(createCall)[0].Applied)
	assert.Empty(t, e.Sim.NodeBalancers())
}

func TestServiceThatWasNeverServedCanBeDeleted(t *testing.T) {
	e := newEnv(t)
	e.Start()
	web := e.AddService("web")
	e.WaitCondition(web, h.InSync, false)

	e.DeleteService(web)

	e.WaitServiceGone(web)
	assert.Empty(t, e.Sim.Requests(anyWrite))
}

func TestTokenThatCannotSeeTheNodeBalancerNeitherReplacesNorAbandonsIt(t *testing.T) {
	t.Parallel()
	for name, blindToken := range map[string]func(*h.Env, h.Worker) string{
		"403": restrictedTo,
		"404": func(e *h.Env, worker h.Worker) string {
			e.Sim.SetQuirks(linodetest.Quirks{NotFoundWithoutGrant: true})
			return restrictedTo(e, worker)
		},
		"another account": func(e *h.Env, worker h.Worker) string {
			// There a create would succeed: the label is free, and the backend's address is valid.
			account := e.Sim.AddAccount()
			account.AddLinode(worker.Linode)
			return account.Token()
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.WriteTokenFile(e.Sim.Token())
			worker := e.AddWorker("worker")
			ccm := e.Start()
			web := e.AddService("web")
			first := e.WaitNodeBalancer(web)

			e.WriteTokenFile(blindToken(e, worker))
			ccm.Restart()
			e.WaitCondition(web, h.InSync, false, strconv.Itoa(first.ID), "Fix:")
			assert.Equal(t, first.IPv4, e.WaitIngress(web).IP)

			e.DeleteService(web)
			e.WaitEvent(web, "DeletingLoadBalancer")
			e.WaitCalls(balancerCall, 3)
			assert.NotEmpty(t, e.Service(web).Finalizers)
			assert.Len(t, e.Sim.Requests(createCall), 1)

			e.WriteTokenFile(e.Sim.Token())
			e.WaitServiceGone(web)
			assert.Empty(t, e.Sim.NodeBalancers())
		})
	}
}

// restrictedTo returns a token of a user who sees this Linode and nothing else.
func restrictedTo(e *h.Env, worker h.Worker) string {
	user := e.Sim.AddRestrictedUser()
	user.Grant(linodetest.ReadOnly, worker.ID)
	return user.AddToken()
}
