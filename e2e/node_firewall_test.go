package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// It installs the values of the guide, and runs alone under its own roles and the smallest token.
func TestNodeFirewallFromPlanToRest(t *testing.T) {
	e := newEnv(t)
	e.Vars["KUBE_FEATURE_WatchListClient"] = "false"
	e.UseToken(e.Sim.Owner().AddToken("linodes:read_only", "firewall:read_write"))
	controlPlane := e.AddWorker("control-plane", h.NodeLabel("node-role.kubernetes.io/control-plane", ""))
	first := e.AddWorker("worker-1")
	second := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "worker-2", InterfaceGeneration: linodetest.LinodeInterfaces}))
	foreign := e.AddNode("metal", h.Reporting("198.51.100.9"))
	inspector := newInspector(t, e)

	output, code := e.Exec("--enable-node-firewall")
	require.NotZero(t, code)
	require.Contains(t, output, "--node-firewall-control-plane-sources is needed")
	require.Contains(t, output, "--node-firewall-ssh-sources is needed")

	guide, err := os.ReadFile(suite.Path("docs/guides/node-firewall.md"))
	require.NoError(t, err)
	values := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	require.Contains(t, renderChart(t, values[0][1]).Pod.Containers[0].Args, "--guard-node-ports=false")
	require.Contains(t, renderChart(t, values[2][1]).Pod.Containers[0].Args, "--node-firewall-id=1234567")
	in := e.InstallValues(values[1][1], "--set", "name=firewall,nodeFirewall.trialPeriod=200ms,extraArgs={--controllers=node-firewall}")
	const installation = "--installation=kube-system/firewall"

	planned := inspector.run(1, "plan", installation)
	require.Regexp(t, `create firewall mooring-nodes-\w+\n(?s:.*)add ACCEPT TCP 22 from 192.0.2.0/24`, planned)
	require.Regexp(t, `worker-1\n.*create the attachment.*\n +now, on trial(?s:.*)worker-2\n.*\n +once another Node`, planned)
	require.NotContains(t, planned, "Node metal")
	doctor := []string{"doctor", installation}
	require.Regexp(t, `NodeWithoutFirewall(?s:.*)control-plane, worker-1, worker-2`, inspector.run(1, doctor...))

	ccm := in.Start()
	e.WaitEvent(first.Node, "NodeFirewallTrial")
	ccm = ccm.Restart()
	reads := len(e.Audit().By(in).On("leases").Named(first.Label))
	e.Until("the new leader has looked for a heartbeat", func() bool { return len(e.Audit().By(in).On("leases").Named(first.Label)) > reads+3 })
	require.Len(t, e.Sim.Firewalls()[0].Devices, 1)

	e.WaitNodeFirewall(first, second, controlPlane)
	joined := e.AddWorker("worker-3")
	e.WaitEvent(joined.Node, "NodeFirewallAttached")
	firewall, _ := e.Sim.LinodeFirewall(controlPlane.ID)
	require.Len(t, e.Sim.Firewalls(), 1)
	for source, admitted := range map[string]bool{joined.PrivateIPv4: true, "198.51.100.9": true, "192.168.255.3": true, "203.0.113.7": false} {
		require.Equal(t, admitted, firewall.Admits("TCP", source, 30080), source)
	}
	neighbour := e.AddLinode("not-yet-a-node").PrivateIPv4
	require.True(t, firewall.Admits("TCP", neighbour, 6443))
	require.False(t, firewall.Admits("TCP", neighbour, 2379) || firewall.Admits("TCP", "192.168.255.3", 10250))
	require.Equal(t, foreign, e.Node(foreign))
	require.Zero(t, ccm.Metric("mooring_node_firewall_unattached_nodes"))
	require.Regexp(t, fmt.Sprint("worker-2 .* ", firewall.Label), inspector.run(0, doctor...))

	ccm.WaitMetric("leader_election_master_status")
	waitUsed(e, slices.DeleteFunc(slices.Clone(in.Grants), func(grant h.Grant) bool { return grant.Resource == "events" }),
		func() h.Requests { return e.Audit().By(in) })

	e.UseToken(e.Sim.Token())
	output, _ = e.Exec("doctor", "--account-only")
	require.Contains(t, output, "No findings", "the firewall is no leftover")
}

func TestOwnNodeFirewallIsAttachedAndNeverEdited(t *testing.T) {
	e := newEnv(t)
	own := e.Sim.MustDo("POST", "/networking/firewalls", `{"label": "own", "rules": {"inbound_policy": "DROP", "outbound_policy": "ACCEPT"}}`).ID()
	legacy := e.AddWorker("legacy")
	newer := e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "newer", InterfaceGeneration: linodetest.LinodeInterfaces}))
	e.Install("controllers.nodeFirewall.enabled=true", fmt.Sprint("nodeFirewall.id=", own), "nodeFirewall.trialPeriod=200ms").Start()

	e.WaitNodeFirewall(legacy, newer)
	for _, worker := range []h.Worker{legacy, newer} {
		attached, _ := e.Sim.LinodeFirewall(worker.ID)
		require.Equal(t, own, attached.ID, worker.Label)
	}
	for _, write := range e.Sim.Requests(anyWrite) {
		require.Equal(t, "POST /networking/firewalls/{id}/devices", write.Operation)
	}
}

func nodePortOpen(e *h.Env, worker h.Worker, source string, service *corev1.Service) bool {
	firewall, _ := e.Sim.LinodeFirewall(worker.ID)
	return firewall.Admits("TCP", source, int(e.Service(service).Spec.Ports[0].NodePort))
}

func hasGuard(e *h.Env) bool {
	return slices.ContainsFunc(e.Sim.Firewalls(), func(f linodetest.Firewall) bool { return strings.HasPrefix(f.Label, "mooring-guard-") })
}

func TestRestrictedServiceCannotBeReachedAroundItsNodeBalancer(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	inspector := newInspector(t, e)
	public, web := e.AddService("public"), e.AddService("web", h.SourceRanges(officeRange))
	require.Regexp(t, `create firewall mooring-guard-\w+\n(?s:.*)add DROP TCP \d+ from 0.0.0.0/0(?s:.*)on Node worker`, inspector.run(1, "plan"))
	require.Contains(t, inspector.run(1, "plan", "service", "web"), "drop the nodePorts of Service default/web")
	require.Regexp(t, `NodePortsOpen(?s:.*)default/web.*Node worker`, inspector.run(1, "doctor"))

	ccm := e.Start()
	e.WaitCondition(web, h.Guarded, true)
	require.False(t, nodePortOpen(e, worker, strangerIP, web))
	require.True(t, nodePortOpen(e, worker, "192.168.255.3", web) && nodePortOpen(e, worker, strangerIP, public))

	linode := e.AddLinode("own")
	own := e.Sim.MustDo("POST", "/networking/firewalls", map[string]any{
		"label": "own", "rules": map[string]any{"inbound_policy": "ACCEPT", "outbound_policy": "ACCEPT"}, "devices": map[string]any{"linodes": []int{linode.ID}},
	}).ID()
	joined := e.Join(linode)
	e.WaitCondition(web, h.Guarded, false, "Node own", fmt.Sprint("Firewall ", own), "Fix:")
	e.WaitWarning(web, "NodePortsOpen", "Node own")
	e.WaitBackends(public, worker.PrivateIPv4, joined.PrivateIPv4)
	e.WaitBackends(web, worker.PrivateIPv4, joined.PrivateIPv4)
	require.Regexp(t, `NodePortsOpen(?s:.*)Node own`, inspector.run(1, "doctor", "service", "web"))

	// The next leader has only the lease to tell it that there is a guard.
	require.Zero(t, ccm.Stop())
	e.Kubectl("patch", "service", "web", "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
	e.DeleteService(web)
	ccm.StartAnother()
	e.Until("the guard is deleted", func() bool { return !hasGuard(e) })
	e.Until("the lease forgets it", func() bool { return leaseOf(e).Annotations["mooring-ccm.github.io/node-port-guard"] == "" })
	require.Nil(t, meta.FindStatusCondition(e.Service(public).Status.Conditions, h.Guarded))
	require.Empty(t, e.Audit().On("namespaces"))
}

func TestOneGuardServesANamespaceScopedInstallationToo(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	web := e.AddService("web", h.InNamespace("shop"), h.SourceRanges(officeRange))
	e.Install("namespace=shop", "watchNamespaces={shop}").Start()
	e.WaitCondition(web, h.Guarded, false, "Node worker", "--watch-namespaces")
	require.False(t, hasGuard(e))

	e.Install("excludeNamespaces={shop}", "controllers.node.enabled=false", "controllers.nodeLifecycle.enabled=false").Start()
	e.Until("the port is closed", func() bool { return !nodePortOpen(e, worker, strangerIP, web) })
	e.AddWorker("joined")
	e.WaitCondition(web, h.Guarded, true)

	e.UpdateService(web, h.SourceRanges())
	e.Until("the guard and the condition go", func() bool {
		return !hasGuard(e) && meta.FindStatusCondition(e.Service(web).Status.Conditions, h.Guarded) == nil
	})
}

func TestGuardGivesWayToTheFullFirewallAndComesBack(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	inspector := newInspector(t, e)
	web := e.AddService("web", h.SourceRanges(officeRange))
	ccm := e.Start()
	e.WaitCondition(web, h.Guarded, true)
	require.Zero(t, ccm.Stop())

	ccm = e.Install("controllers.nodeFirewall.enabled=true", "nodeFirewall.controlPlaneSources=none", "nodeFirewall.sshSources=none").Start()
	e.Until("the guard has gone", func() bool { return !hasGuard(e) })
	require.False(t, nodePortOpen(e, worker, strangerIP, web))
	full, _ := e.Sim.LinodeFirewall(worker.ID)
	require.Zero(t, ccm.Stop())

	e.Install().Start()
	e.WaitWarning(theLease, "NodeFirewallAbandoned", full.Label, "next Node")
	joined := e.AddWorker("joined")
	e.WaitWarning(joined.Node, "NodeFirewallAbandoned", "Node joined", fmt.Sprint("firewalls delete ", full.ID))
	e.Until("the new Node is guarded", func() bool { return !nodePortOpen(e, joined, strangerIP, web) })
	e.WaitBackends(web, worker.PrivateIPv4, joined.PrivateIPv4)
	require.Regexp(t, `NodeFirewallAbandoned(?s:.*)`+full.Label, inspector.run(1, "doctor"))

	e.Sim.MustDo("DELETE", fmt.Sprint("/networking/firewalls/", full.ID), nil)
	e.AddWorker("another")
	e.Until("the first Node is guarded again", func() bool { return !nodePortOpen(e, worker, strangerIP, web) })
}
