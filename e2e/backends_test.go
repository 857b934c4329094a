package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const privateIPAnnotation = "node.k8s.linode.com/private-ip"

func TestBadNodesAreLeftOutAndNamed(t *testing.T) {
	e := newEnv(t)
	good := e.AddWorker("good")
	e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "no-private-ip"}))
	e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "far-away", Region: "eu-west", PrivateIPv4: linodetest.Auto}))
	e.AddNode("home-lab", h.Reporting("192.168.200.9"))
	// Its Node claims an address of a Linode that is not in the cluster.
	stranger := e.AddLinode("stranger")
	e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "borrower"}), h.Reporting(stranger.PrivateIPv4), h.NodeAnnotation(privateIPAnnotation, stranger.PrivateIPv4))
	e.Start("--disable-node-manager")

	web := e.AddService("web")

	e.WaitBackends(web, good.PrivateIPv4)
	e.WaitCondition(web, h.InSync, true)
	e.WaitWarning(web, "", "no-private-ip", "private IP", "Fix:")
	e.WaitWarning(web, "", "far-away", "eu-west")
	e.WaitWarning(web, "", "home-lab")
	e.WaitWarning(web, "", "borrower")
	assert.Zero(t, e.Sim.Count(linodetest.Match{Status: http.StatusBadRequest}), "nothing bad was sent")
}

func TestServiceWaitsForAPrivateIP(t *testing.T) {
	e := newEnv(t)
	one := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "worker-one"}))
	e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "worker-two"}))
	e.Start()

	web := e.AddService("web", h.Ports(80, 443))
	says := []string{"worker-one", "worker-two", "private IP", "Fix:"}
	e.WaitWarning(web, "", says...)
	e.WaitCondition(web, h.InSync, false, says...)
	assert.Empty(t, e.Sim.Requests(anyWrite))

	fixed := e.Sim.UpdateLinode(one.ID, func(linode *linodetest.Linode) { linode.PrivateIPv4 = linodetest.Auto })

	e.WaitBackends(web, fixed.PrivateIPv4)
	e.WaitCondition(web, h.InSync, true)
}

func TestLastBackendIsNotRemoved(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	e.Start()
	web := e.AddService("web")
	before := e.WaitBackends(web, worker.PrivateIPv4)

	e.UpdateNode(worker.Node, h.NodeLabel(corev1.LabelNodeExcludeBalancers, ""))

	e.WaitCondition(web, h.InSync, false, "worker", corev1.LabelNodeExcludeBalancers)
	e.WaitWarning(web, "", "worker", corev1.LabelNodeExcludeBalancers)
	assert.Equal(t, []linodetest.NodeBalancer{before}, e.Sim.NodeBalancers())
}

func TestPortWithoutANodePortIsRefused(t *testing.T) {
	e := newEnv(t)
	e.AddWorker("worker")
	e.Start()

	web := e.AddService("web", func(service *corev1.Service) { service.Spec.AllocateLoadBalancerNodePorts = new(false) })

	e.WaitCondition(web, h.InSync, false, "80", "nodePort", "Fix:")
	assert.Empty(t, e.Sim.Requests(anyWrite))
}

func TestFailedLookupRemovesNoBackend(t *testing.T) {
	t.Parallel()
	serverError := linodetest.APIError(http.StatusInternalServerError, "Internal server error")
	hide := func(e *h.Env, worker h.Worker) {
		e.Sim.UpdateLinode(worker.ID, func(linode *linodetest.Linode) { linode.Hidden = true })
	}
	for name, spoil := range map[string]func(*h.Env, h.Worker){
		"500":                    func(e *h.Env, _ h.Worker) { e.Sim.Inject(linodeCalls, serverError) },
		"partial list, then 404": hide,
		"partial list, then 500": func(e *h.Env, second h.Worker) {
			e.Sim.Inject(linodetest.Match{Operation: "GET /linode/instances/{id}"}, serverError)
			hide(e, second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			// The Nodes report no private address, so only the API or the NodeBalancer can tell it.
			first, second := e.AddWorker("first", h.Reporting()), e.AddWorker("second", h.Reporting())
			ccm := e.Start("--disable-node-manager")
			web := e.AddService("web")
			before := e.WaitBackends(web, first.PrivateIPv4, second.PrivateIPv4)

			spoil(e, second)
			e.WaitCalls(listLinodes, 3)
			// A new process remembers nothing.
			ccm.Restart().WaitLog("Verified load balancers")
			e.WaitCalls(listLinodes, 3)

			assert.Equal(t, []linodetest.NodeBalancer{before}, e.Sim.NodeBalancers())
			assert.Len(t, e.Sim.Requests(anyWrite), 1)
		})
	}
}

func TestBackendGoesWhenItsLinodeLosesTheAddress(t *testing.T) {
	e := newEnv(t)
	first, second := e.AddWorker("first"), e.AddWorker("second")
	e.Start()
	web := e.AddService("web")
	e.WaitBackends(web, first.PrivateIPv4, second.PrivateIPv4)

	e.Sim.UpdateLinode(second.ID, func(linode *linodetest.Linode) { linode.PrivateIPv4 = "" })

	e.WaitBackends(web, first.PrivateIPv4)
}

func TestOverlappingRangesRaiseAWarning(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		podRange, overlap string
		args              []string
	}{
		"pods":     {podRange: "192.168.130.0/24", overlap: "192.168.130.0/24"},
		"Services": {podRange: "10.244.0.0/24", overlap: "192.168.0.0/16", args: []string{"--service-cluster-ip-range=192.168.0.0/16"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			worker := e.AddWorker("worker", func(node *corev1.Node) { node.Spec.PodCIDR = tc.podRange })
			e.Start(tc.args...)

			web := e.AddService("web")

			e.WaitWarning(web, "", tc.overlap, "192.168.128.0/17")
			e.WaitBackends(web, worker.PrivateIPv4)
		})
	}
}
