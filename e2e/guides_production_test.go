package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const hostedAPIServer = "198.51.100.44"

func TestProductionGuide(t *testing.T) {
	e := newEnv(t)
	user := newApplicant(t, e)
	nodes := installAsTheStartGuideDoes(t, e)
	controlPlane := nodes[0]
	addPod(e, "web", "worker-1", "web")
	web := e.AddService("web")
	addPrometheusOperatorKinds(t, e)
	publishAPIServers(e, controlPlane.VPC.IPv4, hostedAPIServer)

	// The pod has no controller, which kubectl would otherwise refuse to drain. What it says of held evictions is on standard error.
	// The annotation must be refused.
	guide := e.Guide("production.md", "drain worker-1", "drain --force 2>&1 worker-1", "kubectl annotate", "! kubectl annotate")
	guide.Next()
	guide.Next()
	in := e.Installed(e.Helm("get", "manifest", "ccm-linode", "--namespace=kube-system"))
	ccm := in.StartAsPod(anyFreePort, "--drain-delay=3s", "--node-firewall-trial-period=200ms",
		"--service-health-period=500ms", "--nodebalancer-resync-period=2s")
	e.WaitModes(web, "control-plane=accept worker-1=accept worker-2=accept")

	e.WaitNodeFirewall(nodes...)
	assert.Regexp(t, `worker-2 .* mooring-nodes-`, guide.Next())
	checkProductionFirewall(t, e, controlPlane)

	ccm.WaitLog("Holding evictions")
	assert.Regexp(t, `Node worker-1 is not drained yet(?s:.*)node/worker-1 drained`, guide.Next())
	e.WaitModes(web, "control-plane=accept worker-1=accept worker-2=accept")

	e.Until("the policy is in force", func() bool {
		return strings.Contains(user.try(edited(e.Service(web), h.Annotated("check-type", "htp"))), "allowed: none, connection")
	})
	guide.Next()
	assert.Empty(t, e.Service(web).Annotations)

	prometheus := startPrometheusAsOperator(t, e, in, ccm)
	prometheus.WaitSeries(`up{job="kube-system/ccm-linode"} == 1`)
	for _, node := range nodes {
		e.Sim.SetBackendStatus(node.VPC.IPv4, linodetest.Down)
	}
	assert.Contains(t, prometheus.WaitAlert("LinodeServiceDown"), "default/web")
}

// installAsTheStartGuideDoes returns the Nodes, of which the first is the control plane.
func installAsTheStartGuideDoes(t *testing.T, e *h.Env) (nodes []h.Worker) {
	e.Sim.SetInterfacesForNewLinodes(linodetest.LinodeInterfacesByDefault)
	subnet := e.Sim.AddVPC(linodetest.VPC{Subnets: []linodetest.Subnet{{Label: "nodes", IPv4: "10.0.0.0/24"}}}).Subnets[0]
	for _, name := range []string{"control-plane", "worker-1", "worker-2"} {
		nodes = append(nodes, e.Join(e.AddVPCLinode(name, "", linodetest.VPCInterface{SubnetID: subnet.ID})))
	}
	e.UpdateNode(nodes[0].Node, h.NodeLabel("node-role.kubernetes.io/control-plane", ""))
	token := e.Sim.Owner().AddToken(findIn(t, "docs/guides/start.md", "`(\\w+:read_\\w+)`")...)
	e.UseToken(token)
	e.Helm("install", "ccm-linode", suite.Path("deploy/chart"), "--namespace=kube-system", "--set=apiToken="+token+",region="+linodetest.Region)
	return nodes
}

// checkProductionFirewall asks who may reach the Node on which the controller's pod runs.
func checkProductionFirewall(t *testing.T, e *h.Env, controlPlane h.Worker) {
	const kubelet, metrics, webhook = 10250, 10253, 10260
	firewall, _ := e.Sim.LinodeFirewall(controlPlane.ID)
	for source, want := range map[string][]int{
		controlPlane.VPC.IPv4: {22, 6443, kubelet, metrics, webhook, 30080},
		hostedAPIServer:       {kubelet, webhook},
		"192.0.2.1":           {22, 6443},
		"192.168.255.3":       {6443, 30080},
		strangerIP:            nil,
	} {
		var open []int
		for _, port := range []int{22, 6443, kubelet, metrics, webhook, 30080} {
			if firewall.Admits("TCP", source, port) {
				open = append(open, port)
			}
		}
		assert.Equal(t, want, open, source)
	}
}

// publishAPIServers writes the EndpointSlice that API servers keep, which the tests' own does not.
func publishAPIServers(e *h.Env, onNode, elsewhere string) {
	e.Apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: kubernetes, namespace: default},
  addressType: IPv4, endpoints: [{addresses: [` + onNode + `]}, {addresses: [` + elsewhere + `]}]}`)
}

// addPrometheusOperatorKinds lets Helm install a PodMonitor and a PrometheusRule.
func addPrometheusOperatorKinds(t *testing.T, e *h.Env) {
	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		plural := strings.ToLower(kind) + "s"
		name := plural + ".monitoring.coreos.com"
		e.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ` + name + `},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: ` + kind + `, plural: ` + plural + `},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
		e.Kubectl("wait", "--for=condition=Established", "crd/"+name)
		t.Cleanup(func() { e.Kubectl("delete", "crd", name) })
	}
}

// startPrometheusAsOperator loads the release's rules, and scrapes with the token that its PodMonitor names.
func startPrometheusAsOperator(t *testing.T, e *h.Env, in *h.Install, ccm *h.CCM) *h.Prometheus {
	specs := map[string]map[string]any{}
	for _, object := range in.Objects {
		specs[object.GetKind()], _ = object.Object["spec"].(map[string]any)
	}
	rules, err := json.Marshal(specs["PrometheusRule"])
	require.NoError(t, err)
	endpoint := specs["PodMonitor"]["podMetricsEndpoints"].([]any)[0].(map[string]any)
	credentials, _, err := unstructured.NestedStringMap(endpoint, "authorization", "credentials")
	require.NoError(t, err)
	secret, err := e.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(e.Ctx, credentials["name"], metav1.GetOptions{})
	require.NoError(t, err)
	return ccm.StartPrometheusWithToken(monitoringJob, rules, string(secret.Data[credentials["key"]]))
}
