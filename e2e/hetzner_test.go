package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func newHetznerEnv(t *testing.T) *h.Hetzner {
	t.Helper()
	t.Parallel()
	return suite.NewHetznerEnv(t)
}

func hetznerWrites(z *h.Hetzner) map[string]int {
	return z.Sim.CountByOperation(simulator.Match{Writes: true})
}

// ask runs a command that must find the installation by itself, end with the code, and write nothing.
func ask(t *testing.T, z *h.Hetzner, wantCode int, args ...string) string {
	t.Helper()
	before := hetznerWrites(z)
	output, code := z.Exec(append(args, "--kubeconfig", z.Kubeconfig())...)
	require.Equal(t, wantCode, code, output)
	require.Equal(t, before, hetznerWrites(z))
	return output
}

func TestHetznerNodesAndRoutes(t *testing.T) {
	z := newHetznerEnv(t)
	network := z.AddNetwork()
	podRange := func(node *corev1.Node) { node.Spec.PodCIDR = "10.244.1.0/24" }
	worker, moved := z.Register("worker", podRange), z.Register("moved")
	// A server has the foreign Node's name, and none has the bare one's.
	z.Sim.AddServer(hetznertest.Server{Name: "foreign"})
	foreign := z.AddNode("foreign", h.ProviderID("aws:///eu-central-1a/i-0123"), h.NotReady)
	bare := z.AddNode("bare", h.NotReady)
	z.Start("networking: {enabled: true}")

	node := z.WaitInitialised(worker.Node)
	assert.Equal(t, worker.ProviderID(), node.Spec.ProviderID)
	assert.Equal(t, []string{worker.PrivateIP(network.ID)}, h.Addresses(node, corev1.NodeInternalIP))
	assert.Equal(t, hetznertest.Location, node.Labels[corev1.LabelTopologyRegion])
	routes := func() []hetznertest.Route { return z.Sim.Networks()[0].Routes }
	route := hetznertest.Route{Destination: "10.244.1.0/24", Gateway: worker.PrivateIP(network.ID)}
	z.Until("the pod range is routed", func() bool { return slices.Contains(routes(), route) })

	z.WaitWitnessed(worker.Node)
	z.WaitWitnessed(moved.Node)
	z.Sim.DeleteServer(worker.ID)
	z.Sim.MoveServer(moved.ID, z.Sim.AddProject())
	z.UpdateNodeStatus(worker.Node, h.NotReady)
	z.UpdateNodeStatus(moved.Node, h.NotReady)
	z.WaitNodeGone(worker.Node)
	z.WaitEvent(moved.Node, "InstanceExistenceUnknown", "moved to another project")
	assert.True(t, z.NodeExists(moved.Node))
	for _, other := range []*corev1.Node{foreign, bare} {
		assert.True(t, z.NodeExists(other))
		assert.Empty(t, z.Audit().On("nodes").Named(other.Name).Writes())
	}
}

func TestHetznerServiceLife(t *testing.T) {
	z := newHetznerEnv(t)
	one := z.AddWorker("one")
	ccm := z.Start("")
	web := z.AddService("web", h.Ports(80, 443), h.Located, h.HetznerAnnotated("algorithm-type", "fastest"))
	z.WaitCondition(web, h.InSync, false, "algorithm-type", "least_connections")
	requireAll(t, ask(t, z, 1, "describe", "service", "web", "--installation=none"), "Only what the cluster knows", "least_connections")
	requireAll(t, ask(t, z, 1, "doctor"), "Deployment kube-system/hcloud-cloud-controller-manager", "algorithm-type")
	require.Empty(t, hetznerWrites(z))

	z.UpdateService(web, h.HetznerAnnotated("algorithm-type", "least_connections"))
	balancer := z.WaitTargets(web, one)
	z.WaitCondition(web, h.InSync, true)
	assert.Equal(t, map[string]int{"POST /load_balancers": 1}, hetznerWrites(z))
	two := z.Register("two")
	z.WaitTargets(web, one, two)
	requireAll(t, ask(t, z, 1, "describe", "service", "web"), balancer.IPv4, two.PublicIPv4, "NoReadyEndpoints")

	// A later Service's whole life gives any write to web the time to show.
	ccm.Kill()
	z.Sim.ResetLog()
	ccm = ccm.Restart()
	ccm.WaitLog("Verified load balancers", "services=1")
	later := z.AddService("later", h.Located)
	z.WaitTargets(later, one, two)
	z.DeleteService(later)
	z.WaitServiceGone(later)
	assert.Equal(t, map[string]int{"POST /load_balancers": 1, "DELETE /load_balancers/{id}": 1}, hetznerWrites(z))

	assert.Zero(t, ccm.Stop())
	z.UpdateService(web, h.Ports(443, 8443))
	requireAll(t, ask(t, z, 1, "plan"), "port 80", "port 8443")
	ccm.Restart()
	z.DeleteNode(one.Node)
	assert.Equal(t, balancer.ID, z.WaitTargets(web, two).ID)

	// Only its checks take a target out: four of 15 s, and a timeout of 10 s.
	z.Apply(hastyDeployment)
	z.UpdateService(web, localToWeb)
	z.Until("doctor names the Deployment", func() bool {
		output, _ := z.Exec("doctor", "web", "--kubeconfig", z.Kubeconfig())
		return strings.Contains(output, "sleep.seconds: 80 on container app")
	})
	z.DeleteService(web)
	z.WaitServiceGone(web)
	assert.Empty(t, z.Sim.LoadBalancers())
}

func TestHetznerNamespaceScope(t *testing.T) {
	z := newHetznerEnv(t)
	worker := z.AddWorker("worker")
	other, own := z.AddService("other", h.Located), z.AddService("own", h.Located, h.InNamespace("team"))
	in := z.Install("watchNamespaces: [team]", "--namespace=team")
	in.StartAsPod()
	z.WaitTargets(own, worker)
	assert.Len(t, z.Sim.LoadBalancers(), 1)
	assert.Empty(t, z.Service(other).Finalizers)
	assert.Empty(t, z.Audit().Writes().Where(func(r h.Request) bool { return r.Namespace != "team" }))
}

// runRelease does the kubelet's part for the Helm release as it now is.
func runRelease(t *testing.T, z *h.Hetzner) *h.CCM {
	in := z.Installed(z.Helm("get", "manifest", h.HetznerRelease, "--namespace=kube-system"))
	assert.Equal(t, "registry.example/hcloud-ccm:v1", in.Pod.Containers[0].Image)
	return in.StartAsPod()
}

func openHetznerGuide(z *h.Hetzner, page string) *h.Guide {
	return z.Guide(page, "REGISTRY", "registry.example", "TAG", "v1", "REVISION", "1")
}

func TestHetznerStartGuide(t *testing.T) {
	z := newHetznerEnv(t)
	guide := openHetznerGuide(z, "hetzner-start.md")
	worker := z.Register("worker")
	z.SaveFile("token.txt", z.Sim.Token()+"\n")
	guide.Next()
	runRelease(t, z)
	guide.Next()
	shown := guide.Next()
	web := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: metav1.NamespaceDefault}}
	assert.Contains(t, shown, z.WaitTargets(web, worker).IPv4)
	guide.Next()
	assert.Empty(t, z.Sim.LoadBalancers())

	z.SaveFile("web.yaml", `{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]},
  metadata: {name: web, annotations: {load-balancer.hetzner.cloud/prottocol: http}}}`)
	requireAll(t, z.Shell("hcloud-ccm validate -f web.yaml || echo exit $?"), "prottocol", "protocol", "exit 1")
}

// serveAsHetznerDoes leaves a Service and its load balancer as Hetzner's controller would.
func serveAsHetznerDoes(z *h.Hetzner, service *corev1.Service, worker h.HetznerWorker) hetznertest.LoadBalancer {
	id := z.Sim.MustDo("POST", "/load_balancers", fmt.Sprintf(`{
		"name": "web", "load_balancer_type": "lb11", "location": "fsn1", "labels": {"hcloud-ccm/service-uid": %q},
		"targets": [{"type": "server", "server": {"id": %d}}],
		"services": [{"protocol": "tcp", "listen_port": 80, "destination_port": %d, "proxyprotocol": false}]}`,
		service.UID, worker.ID, service.Spec.Ports[0].NodePort)).ID()
	balancer, _ := z.Sim.LoadBalancer(id)
	service.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: balancer.IPv4}, {IP: balancer.IPv6}}
	_, err := z.Kube.CoreV1().Services(service.Namespace).UpdateStatus(z.Ctx, service, metav1.UpdateOptions{})
	z.Must(err)
	return balancer
}

func TestHetznerMigrationGuide(t *testing.T) {
	z := newHetznerEnv(t)
	guide := openHetznerGuide(z, "hetzner-migrating.md")
	z.PutSecret(metav1.NamespaceSystem)
	z.Helm("install", h.HetznerRelease, suite.Path("e2e/testdata/hetzner-chart"), "--namespace=kube-system",
		"--set=env.HCLOUD_LOAD_BALANCERS_LOCATION.value=fsn1")
	deployment := func(path string) string {
		return z.Kubectl("get", "deployment/hcloud-cloud-controller-manager", "-n", "kube-system", "-o", "jsonpath={"+path+"}")
	}
	uid, worker, web := deployment(".metadata.uid"), z.AddWorker("worker"), z.AddService("web")
	before := serveAsHetznerDoes(z, web, worker)

	requireAll(t, guide.Next(), "Deployment kube-system/hcloud-cloud-controller-manager", "default/web")
	require.Empty(t, hetznerWrites(z))
	guide.Next()
	assert.Equal(t, uid, deployment(".metadata.uid"))
	assert.Contains(t, deployment(".spec.template.spec.containers[0].env"), "fsn1")
	ccm := runRelease(t, z)
	z.WaitCondition(web, h.InSync, true)
	assert.Regexp(t, `web\s+True`, guide.Next())
	assert.Equal(t, map[string]int{"PUT /load_balancers/{id}": 1}, hetznerWrites(z), "only labels are written")

	assert.Zero(t, ccm.Stop())
	guide.Next()
	assert.Contains(t, deployment(".spec.template.spec.containers[0].image"), "hetznercloud/")
	after := z.WaitTargets(web, worker)
	assert.Equal(t, string(web.UID), after.Labels["hcloud-ccm/service-uid"])
	after.Labels = before.Labels
	assert.Equal(t, before, after)
}
