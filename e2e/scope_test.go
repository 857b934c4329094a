package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestNamespaceScopeWinsOverPermissions(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	e.Register(e.AddLinode("waiting"))
	deleted := e.AddWorker("deleted", h.NotReady)
	e.Sim.DeleteLinode(deleted.ID)
	outside := []*corev1.Service{e.AddService("web"), e.AddService("web", h.InNamespace("other"))}
	a, b := e.AddService("web", h.InNamespace("a")), e.AddService("web", h.InNamespace("b"))

	in := e.Install("namespace=a", "watchNamespaces={a,b}", "rbac.clusterRole.create=false")
	assert.NotContains(t, fmt.Sprint(in.Names()), "Cluster")
	refused := in.Start()
	assert.NotZero(t, refused.WaitExit())
	refused.WaitLog("list, watch on nodes", "cluster-wide")
	refused = in.Start("--controllers=service,node")
	assert.NotZero(t, refused.WaitExit())
	refused.WaitLog("asks for the node controller", "--watch-namespaces")

	e.Kubectl("create", "clusterrolebinding", "too-much", "--clusterrole=cluster-admin", "--user="+in.User)
	in.WaitAccess(true, h.Grant{Verb: "delete", Resource: "nodes"})
	in.Start()
	e.WaitBackends(a, worker.PrivateIPv4)
	e.WaitEvent(b, "LoadBalancerChanged")
	e.DeleteService(b)
	e.WaitServiceGone(b)

	assert.Empty(t, e.Audit().Where(func(r h.Request) bool {
		return r.Namespace != "a" && r.Namespace != "b" && r.Resource != "selfsubjectaccessreviews" &&
			(r.Resource != "nodes" || r.Verb != "list" && r.Verb != "watch")
	}))
	for _, service := range outside {
		assert.Equal(t, service.ResourceVersion, e.Service(service).ResourceVersion)
	}
	assert.Len(t, e.Sim.NodeBalancers(), 1)
}

func TestInstallsRunSideBySide(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	tokens := map[string]string{"a": e.Sim.Owner().AddToken(), "b": e.Sim.Owner().AddToken(), "default": e.Sim.Token()}
	a := e.InstallValues("{watchNamespaces: [a], allowUnauthorizedMetrics: true}", "--namespace=a", "--set=region="+linodetest.Region, "--set=apiToken="+tokens["a"])
	b := helmUp(e, "b", "deploy/chart", tokens["b"], "watchNamespaces: [b]")
	rest := e.Install("excludeNamespaces={a,b}")
	names := slices.Concat(a.Names(), b.Names(), rest.Names())
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(names))), len(names), "no object is shared")
	assert.ElementsMatch(t, []string{"list nodes", "watch nodes"}, b.ClusterWide())
	assert.False(t, b.Pod.HostNetwork)
	assert.Zero(t, b.Pod.Containers[0].Ports[0].HostPort)

	// Alone at first, so that it would win any Service that it did not exclude.
	services := map[string]*corev1.Service{}
	for _, namespace := range []string{"a", "b", "default"} {
		services[namespace] = e.AddService("web", h.InNamespace(namespace))
	}
	rest.Start()
	e.WaitIngress(services["default"])
	runA, runB := a.StartAsPod(), b.StartAsPod()
	for namespace, owner := range map[string]string{"a": "a/ccm-linode", "b": "b/ccm-linode", "default": "kube-system/cloud-controller-manager"} {
		e.WaitBackends(services[namespace], worker.PrivateIPv4)
		e.WaitCondition(services[namespace], h.Claimed, true, owner)
		assert.Equal(t, 1, e.Sim.Count(linodetest.Match{Operation: createCall.Operation, Token: tokens[namespace]}), namespace)
	}
	runA.WaitMetric("mooring_linode_api_requests_total")
	_, err := runB.Get("/metrics")
	assert.ErrorContains(t, err, "403")

	assert.Zero(t, runB.Stop())
	e.Helm("uninstall", "ccm-linode", "--namespace", "b")
	b.WaitAccess(false, b.Grants...)
	a.WaitAccess(true, a.Grants...)
	e.WaitBackends(services["a"], worker.PrivateIPv4, e.AddWorker("new").PrivateIPv4)
}

func TestNoTwoOwners(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	const firstLease = "kube-system/cloud-controller-manager"
	first := e.Start()
	web := e.AddService("web", h.InNamespace("shop"))
	balancer := e.WaitBackends(web, worker.PrivateIPv4)

	later := linodetest.Match{Token: e.Sim.Owner().AddToken(), Writes: true}
	e.UseToken(later.Token)
	scoped := e.Install("namespace=shop", "watchNamespaces={shop}").Start()
	wide := e.Install("name=second", "controllers.node.enabled=false", "controllers.nodeLifecycle.enabled=false").Start()
	e.WaitWarning(web, "HeldByAnotherInstall", firstLease+" owns", "shop/ccm-linode leaves", "--take-over-from")
	e.WaitWarning(web, "HeldByAnotherInstall", firstLease+" owns", "kube-system/second leaves")
	e.UpdateService(web, h.Ports(80, 81))
	e.WaitBackends(web, worker.PrivateIPv4)
	assert.Empty(t, e.Sim.Requests(later))

	// All three see these at once, and each has one winner.
	var raced []*corev1.Service
	for i := range 5 {
		raced = append(raced, e.AddService(fmt.Sprint("raced-", i), h.InNamespace("shop")))
	}
	for _, service := range raced {
		e.WaitCondition(service, h.InSync, true)
		owner := e.WaitCondition(service, h.Claimed, true).Message
		e.WaitWarning(service, "HeldByAnotherInstall", owner+" owns")
		assert.False(t, slices.ContainsFunc(e.Events(service, "HeldByAnotherInstall"), func(event corev1.Event) bool {
			return !strings.Contains(event.Message, owner+" owns")
		}), "the claim never changed hands")
	}
	assert.Equal(t, 1+len(raced), e.Sim.Count(createCall))

	// With its owner gone, not even a deletion is served until another is told to take over.
	assert.Zero(t, first.Stop())
	assert.Zero(t, wide.Stop())
	e.DeleteService(web)
	e.WaitBackends(e.AddService("after", h.InNamespace("shop")), worker.PrivateIPv4)
	exists := func() bool {
		return slices.ContainsFunc(e.Sim.NodeBalancers(), func(other linodetest.NodeBalancer) bool { return other.ID == balancer.ID })
	}
	assert.True(t, exists())
	scoped.Restart("--take-over-from=" + firstLease)
	e.WaitServiceGone(web)
	assert.False(t, exists())
}

func TestNodeBalancerOfAnExcludedNamespaceIsNotForTheTaking(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	theirs := e.LeftByLinodesController(e.AddService("web", h.InNamespace("bank")), 0, map[int32]map[string]any{80: {}}, worker)
	e.Start("--exclude-namespaces=bank")
	e.Sim.ResetLog()
	rival := e.AddService("rival", h.Annotated("nodebalancer-id", fmt.Sprint(theirs.ID)))
	e.WaitCondition(rival, h.InSync, false, "a Service in another namespace")
	assert.Empty(t, e.Sim.Requests(anyWrite))
}
