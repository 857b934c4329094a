package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

func TestCommandsAboutOneServiceOrNode(t *testing.T) {
	e := newEnv(t)
	i := newInspector(t, e)
	first, second, third := e.AddWorker("worker-1"), e.AddWorker("worker-2"), e.AddWorker("worker-3")
	e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "public-only"}))
	e.AddWorker("control", h.NodeLabel(corev1.LabelNodeExcludeBalancers, ""))
	pair := testcert.New("shop.example", 60)
	e.PutTLSSecret("shop", "tls", pair.Chain(), pair.Key)
	services := []*corev1.Service{e.AddService("web", h.InNamespace("shop"), h.Ports(80, 443), h.SourceRanges("192.0.2.0/24"),
		h.Annotated("port-443", `{"protocol": "https", "tls-secret-name": "tls"}`))}
	for n := range 4 {
		services = append(services, e.AddService(fmt.Sprint("other-", n), h.InNamespace([]string{"shop", "default"}[n%2])))
	}
	e.Sim.SetBackendStatus(first.PrivateIPv4, linodetest.Up)
	e.Sim.SetBackendStatus(second.PrivateIPv4, linodetest.Up)
	e.Sim.SetBackendStatus(third.PrivateIPv4, linodetest.Down)
	ccm := e.Start()
	for _, service := range services {
		e.WaitCondition(service, h.InSync, true)
	}
	balancer := e.WaitNodeBalancer(services[0])
	// The commands' calls are told from the controller's by their token.
	counted := func(code int, args ...string) (string, linodetest.Match) {
		token := e.Sim.Owner().AddToken()
		e.UseToken(token)
		output := exits(t, e, code, append(args, "--kubeconfig", e.Kubeconfig())...)
		require.Zero(t, e.Sim.Count(linodetest.Match{Token: token, Writes: true}))
		t.Log(e.Sim.CountByOperation(linodetest.Match{Token: token}))
		return output, linodetest.Match{Token: token}
	}

	output, calls := counted(1, "wait", "drained", "worker-1")
	requireAll(t, output, "it is not leaving", "kubectl cordon worker-1")
	require.LessOrEqual(t, e.Sim.Count(calls), 4)
	e.Kubectl("cordon", "worker-1")
	output, _ = counted(0, "wait", "drained", "worker-1", "--settle=0")
	requireAll(t, output, "Node worker-1 is drained.")
	for _, balancer := range e.Sim.NodeBalancers() {
		for _, config := range balancer.Configs {
			for _, backend := range config.Backends {
				require.Equal(t, backend.Label == "worker-1", backend.Mode == "reject", backend)
			}
		}
	}
	ccm.Stop()

	output, _ = counted(1, "describe", "service", "web", "-n", "shop")
	requireAll(t, output, balancer.IPv4, fmt.Sprint("https://cloud.linode.com/nodebalancers/", balancer.ID), "192.0.2.0/24", "shop.example", "Secret tls, expires on",
		"worker-1: cordon", "control: it is labelled", "public-only: its Linode has no private IP", "NoReadyEndpoints")
	for _, row := range []string{`worker-1 +\S+ +reject, unchecked`, `worker-2 +\S+ +accept, up +accept, up`, `worker-3 +\S+ +accept, down`} {
		require.Regexp(t, row, output)
	}
	require.Less(t, strings.Count(output, "\n"), 40)

	// One Service costs the same however many others there are.
	output, calls = counted(0, "doctor", "shop/web", "--fail-on=error")
	require.Regexp(t, `shop/web +\S+ +in sync +1 of 2 up`, output)
	require.NotContains(t, output, "other-")
	require.LessOrEqual(t, e.Sim.Count(calls), 12)
	require.Zero(t, e.Sim.Count(linodetest.Match{Token: calls.Token, Operation: "GET /nodebalancers"}))
	require.Equal(t, 1, e.Sim.Count(linodetest.Match{Token: calls.Token, Operation: "GET /nodebalancers/{id}/configs"}))
	i.run(0, "plan", "service", "web", "-n", "shop", "--fail-on=error")
	reads := func() h.Requests {
		return e.Audit().On("services").Where(func(r h.Request) bool { return r.User == inspectorUser })
	}
	require.NotEmpty(t, reads())
	require.Empty(t, reads().Where(func(r h.Request) bool { return r.Namespace != "shop" || r.Name != "web" }))

	before := len(reads())
	output = i.run(0, "doctor", "worker-2", "--fail-on=error")
	require.NotContains(t, output, "worker-1")
	require.Regexp(t, `worker-2 +linode://\d+ +present +yes`, output)
	require.Len(t, reads(), before+1, "only to see that no Service has that name")

	e.Sim.SetBackendStatus(second.PrivateIPv4, linodetest.Down)
	output, _ = counted(1, "doctor", "shop/web", "--fail-on=error")
	requireAll(t, output, "down on port 80, port 443", "[error] AllBackendsDown: Service shop/web", "192.168.255.0/24")
	e.Sim.SetBackendStatus(second.PrivateIPv4, linodetest.Up)

	// A team needs rights only in its own namespace, and on Nodes.
	e.Kubectl("delete", "clusterrolebinding", "inspector")
	e.Kubectl("create", "clusterrole", "team", "--verb=list,watch", "--resource=nodes")
	e.Kubectl("create", "clusterrolebinding", "team", "--clusterrole=team", "--serviceaccount=default:inspector")
	e.Kubectl("create", "rolebinding", "team", "-n", "shop", "--clusterrole=cluster-admin", "--serviceaccount=default:inspector")
	team := e.Install()
	team.User = inspectorUser
	team.WaitAccess(false, h.Grant{Verb: "list", Resource: "services"})
	team.WaitAccess(true, h.Grant{Verb: "list", Resource: "nodes"}, h.Grant{Verb: "list", Resource: "services", Namespace: "shop"})
	for _, resource := range []string{"daemonsets", "servicecidrs"} {
		e.ExpectForbidden(resource)
	}
	requireAll(t, i.run(0, "doctor", "-n", "shop", "--fail-on=error"), "shop/other-0", "you may not list the DaemonSets")

	// A narrow plan still knows what the Services of other namespaces use.
	unadopted := seedBalancer(e, "ccm-0123456789ab", second.PrivateIPv4+":30000")
	e.Kubectl("patch", "service", "other-1", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, unadopted.IPv4))
	e.AddService("taker", h.InNamespace("shop"), h.Annotated("nodebalancer-id", fmt.Sprint(unadopted.ID)))
	output, _ = counted(1, "plan", "shop/taker")
	requireAll(t, output, "NodeBalancerHeld")
	e.AddService("heir", h.InNamespace("shop"), h.Annotated("nodebalancer-id", fmt.Sprint(balancer.ID)))
	output, _ = counted(1, "doctor", "shop/heir")
	requireAll(t, output, "take-over-from="+string(services[0].UID))

	output, _ = counted(2, "describe", "service", "absent")
	requireAll(t, output, "there is no Service absent in namespace default")
}

func TestCommandsCountOnlyOnTheNodesThatAServiceUses(t *testing.T) {
	e := newEnv(t)
	e.AddWorker("a", h.NodeLabel("pool", ""))
	e.AddWorker("b", h.NodeLabel("pool", ""))
	e.AddWorker("c")
	e.AddWorker("d")
	pool := e.AddService("pool", h.Annotated("node-selector", "pool"))
	e.Start()
	e.WaitModes(pool, "a=accept b=accept")
	e.UseToken(e.Sim.Owner().AddToken())

	// Most of the cluster is leaving, but only half of the pool.
	e.Kubectl("cordon", "a", "c", "d")
	requireAll(t, exits(t, e, 0, "wait", "drained", "a", "--settle=0", "--timeout=1m", "--kubeconfig", e.Kubeconfig()), "Node a is drained.")
	e.WaitModes(pool, "a=reject b=accept")

	// Half of the cluster is leaving, but all of the pool.
	e.Kubectl("uncordon", "c", "d")
	e.Kubectl("cordon", "b")
	e.WaitModes(pool, "a=accept b=accept")
	requireAll(t, exits(t, e, 1, "describe", "service", "pool", "--kubeconfig", e.Kubeconfig()), "keeps serving, as every Ready Node is leaving")
}
