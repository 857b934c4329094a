package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func renderChart(t *testing.T, values string, args ...string) h.Manifests {
	t.Helper()
	text, err := suite.Template(values, args...)
	require.NoError(t, err)
	manifests, err := h.ParseManifests(text)
	require.NoError(t, err)
	return manifests
}

func TestChartGrantsWhatTheBinaryAsksFor(t *testing.T) {
	t.Parallel()
	nodeWrites := []string{"update nodes", "patch nodes", "delete nodes", "patch nodes/status"}
	for values, absent := range map[string][]string{
		modes["full"]:               {"list secrets", "create leases"},
		modes["nodebalancers-only"]: nodeWrites,
		modes["namespace-scope"]:    {"list services", "list endpointslices", "get secrets", "create events", "create tokenreviews"},
		"{controllers: {nodeLifecycle: {enabled: false}}, tlsSecrets: {enabled: false}, allowUnauthorizedMetrics: true}":                                           {"delete nodes", "get secrets", "create tokenreviews"},
		"{tlsSecrets: {namespaces: [shop, Blog]}, serviceClusterIPRange: 10.96.0.0/16, securePort: 0}":                                                             {"get secrets", "list servicecidrs"},
		"{watchNamespaces: 'a, b,', tlsSecrets: {namespaces: [b]}, leaderElection: {leaseName: mine}}":                                                             nodeWrites,
		"{controllers: {node: {enabled: false}, service: {enabled: false}, route: {enabled: true}}, vpcNames: v, clusterCIDR: 10.0.0.0/8}":                         {"update nodes", "create events"},
		"{controllers: {node: {enabled: false}}, routeController: {vpcNames: v, clusterCIDR: 10.0.0.0/8, configureCloudRoutes: false}}":                            {"patch nodes/status"},
		"{extraArgs: [--disable-node, --disable-node-lifecycle=true, --disable-service, --allocate-node-cidrs, --cluster-cidr, 10.0.0.0/8, --leader-elect=false]}": {"delete nodes"},
		"{extraArgs: [--disable-node-manager, --disable-service=false, --leader-elect-resource-name, mine, --leader-elect-resource-namespace=ops]}":                nodeWrites,

		"{drain: {holdEvictions: false, delay: 0, holdTimeout: 1m}}":             {"get pods", "patch validatingwebhookconfigurations"},
		"{drain: {endpointSlices: false, period: 0, disableOn: [Cordon, pods]}}": {"list endpointslices", "watch endpointslices"},

		"{extraArgs: ['--controllers=*, -Cloud-Node-Lifecycle,']}":                                     {"delete nodes"},
		"{extraArgs: [--controllers, service-lb-controller]}":                                          nodeWrites,
		"{extraArgs: [--controllers=route, --controllers=node], vpcNames: v, clusterCIDR: 10.0.0.0/8}": {"delete nodes", "get secrets"},
		"{extraArgs: [--controllers=service], enableNodeIPAM: true, clusterCIDR: 10.0.0.0/8}":          {"delete nodes", "update nodes"},
	} {
		chart := renderChart(t, values)
		printed, err := suite.RBAC(chart.Pod.Containers[0].Args...)
		require.NoError(t, err)
		asked, err := h.ParseManifests(printed)
		require.NoError(t, err)

		assert.ElementsMatch(t, asked.Grants, chart.Grants, values)
		assert.NotContains(t, fmt.Sprint(chart.Grants), "*", values)
		assert.LessOrEqual(t, len(chart.ClusterWide()), 18, values)
		for _, pair := range absent {
			assert.NotContains(t, chart.ClusterWide(), pair, values)
		}
		for _, grant := range chart.Grants {
			if grant.Resource == "leases" {
				assert.True(t, grant.Namespace != "" && (grant.Name != "" || grant.Verb == "create"), "%v", grant)
			}
		}
	}
}

func TestChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	for values, says := range map[string][]string{
		"{watchNamespace: [a], controllers: {nodelifecycle: {enabled: false}}, routeController: {vpcNmaes: v}, vpcIDs: prod, kind: Job}": {
			"'watchNamespace'", "'nodelifecycle'", "'vpcNmaes'", "/vpcIDs", "/kind",
		},
		"{image: {repository: docker.io/linode/linode-cloud-controller-manager}, apiToken: x, sharedIPLoadBalancing: {loadBalancerType: cilium-bgp}}": {
			"Linode's image", "apiToken needs region", "cilium-bgp is not supported",
		},
		"{watchNamespaces: [a], excludeNamespaces: [b], controllers: {node: {enabled: true}, service: {enabled: false}}, tlsSecrets: {enabled: false, namespaces: [c]}}": {
			"contradicts excludeNamespaces", "no controller that writes Nodes", "every controller is off", "contradicts tlsSecrets.namespaces", "has c, which is not served",
		},
		"{vpcNames: v, vpcIDs: 1, subnetNames: s, subnetIDs: 2, nodeBalancerBackendIpv4SubnetID: 3, nodeBalancerBackendIPv4SubnetName: s, podMonitor: {enabled: true}, securePort: 0}": {
			"contradicts vpcIDs", "contradicts subnetIDs", "contradicts nodeBalancerBackendIPv4SubnetName", "needs a way in", "contradicts securePort",
		},
		"{routeController: {subnetIDs: 2}, enableNodeIPAM: true, controllers: {nodeIPAM: {enabled: false}}, watchNamespaces: ' ,'}": {
			"needs a VPC: set vpcNames", "need clusterCIDR", "subnetIDs needs a VPC", "contradicts enableNodeIPAM", "names no namespace",
		},
		"{routeController: {configureCloudRoutes: false}, controllers: {route: {enabled: true}}}": {"contradicts routeController.configureCloudRoutes"},
	} {
		_, err := suite.Template(values)
		for _, part := range says {
			assert.ErrorContains(t, err, part)
		}
	}
}

func TestChartPodIsConfinedAndNeedsNoNetwork(t *testing.T) {
	t.Parallel()
	pod := renderChart(t, "{securityContext: {fsGroup: 1}, resources: null, imagePullSecrets: [{name: pull}]}").Pod
	container := pod.Containers[0]
	assert.True(t, *pod.SecurityContext.RunAsNonRoot)
	assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
	assert.False(t, *container.SecurityContext.AllowPrivilegeEscalation)
	assert.Equal(t, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}, container.SecurityContext.Capabilities)
	assert.Len(t, container.Resources.Requests, 2)
	assert.Equal(t, "system-cluster-critical", pod.PriorityClassName)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "pull"}}, pod.ImagePullSecrets)
	assert.True(t, pod.HostNetwork)
	assert.Equal(t, corev1.DNSDefault, pod.DNSPolicy)
	assert.False(t, slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.HostPath != nil }))

	// A kubeconfig on the host can be read only by root, and only if it is mounted.
	pod = renderChart(t, "extraArgs: [--kubeconfig=/etc/kubernetes/ccm.conf, --secure-port=10999]").Pod
	assert.Zero(t, *pod.SecurityContext.RunAsUser)
	assert.Nil(t, pod.SecurityContext.RunAsNonRoot)
	assert.Contains(t, pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "k8s", MountPath: "/etc/kubernetes", ReadOnly: true})
	assert.Equal(t, 10999, pod.Containers[0].ReadinessProbe.HTTPGet.Port.IntValue())
}

func TestChartTellsGoOfTheMemoryLimit(t *testing.T) {
	t.Parallel()
	variables := func(values string) map[string]corev1.EnvVar {
		byName := map[string]corev1.EnvVar{}
		for _, variable := range renderChart(t, values).Pod.Containers[0].Env {
			byName[variable.Name] = variable
		}
		return byName
	}
	assert.NotContains(t, variables("{}"), "GOMEMLIMIT")
	limited := variables("{resources: {limits: {memory: 256Mi}}, env: [{name: GOGC, value: 200}]}")
	require.Contains(t, limited, "GOMEMLIMIT")
	assert.Equal(t, "limits.memory", limited["GOMEMLIMIT"].ValueFrom.ResourceFieldRef.Resource)
	assert.Equal(t, "200", limited["GOGC"].Value, "the user's value wins")
}

func TestChartPodFitsEachDistributionsNewControlPlane(t *testing.T) {
	t.Parallel()
	const role = "node-role.kubernetes.io/"
	fits := func(pod corev1.PodSpec, label string, taints ...string) bool {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{role + label: "true"}}}
		matches, err := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: pod}).Match(node)
		require.NoError(t, err)
		return matches && !slices.ContainsFunc(taints, func(text string) bool {
			key, effect, _ := strings.Cut(text, ":")
			taint := &corev1.Taint{Key: key, Value: "true", Effect: corev1.TaintEffect(effect)}
			return !slices.ContainsFunc(pod.Tolerations, func(toleration corev1.Toleration) bool {
				return toleration.ToleratesTaint(klog.Background(), taint, false)
			})
		})
	}
	fresh := []string{h.UninitializedTaint + ":NoSchedule", corev1.TaintNodeNotReady + ":NoSchedule", corev1.TaintNodeNotReady + ":NoExecute",
		corev1.TaintNodeNetworkUnavailable + ":NoSchedule"}
	for _, kind := range []string{"DaemonSet", "Deployment"} {
		pod := renderChart(t, "{tolerations: [{key: mine, operator: Exists}], kind: "+kind+"}").Pod
		assert.True(t, fits(pod, "control-plane", append(fresh, role+"control-plane:NoSchedule", "mine:NoSchedule")...), "kubeadm and Talos")
		assert.True(t, fits(pod, "controlplane", append(fresh, role+"controlplane:NoSchedule", role+"etcd:NoExecute")...), "RKE")
		assert.True(t, fits(pod, "control-plane", append(fresh, role+"control-plane:NoSchedule", role+"etcd:NoExecute")...), "RKE2")
		assert.True(t, fits(pod, "master", append(fresh, role+"master:NoSchedule", "CriticalAddonsOnly:NoExecute")...), "k3s")
		assert.False(t, fits(pod, "worker"))
		assert.False(t, fits(pod, "control-plane", "another:NoSchedule"))
	}
	assert.True(t, fits(renderChart(t, modes["namespace-scope"]).Pod, "worker"))
}

func TestChartDeploymentSurvivesTheLossOfANode(t *testing.T) {
	t.Parallel()
	const budget = "PodDisruptionBudget/kube-system/mine"
	ownPods := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "mine"}}
	spread := func(key string, action corev1.UnsatisfiableConstraintAction) []corev1.TopologySpreadConstraint {
		return []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: action, LabelSelector: ownPods}}
	}

	// An upgrade with --reuse-values lacks the new keys.
	chart := renderChart(t, "{name: mine, kind: Deployment, replicas: 1, podDisruptionBudget: null, topologySpreadConstraints: null}")
	assert.Equal(t, spread(corev1.LabelHostname, corev1.ScheduleAnyway), chart.Pod.TopologySpreadConstraints)
	require.Contains(t, chart.Names(), budget)
	assert.Equal(t, "map[maxUnavailable:1 selector:map[matchLabels:map[app:mine]] unhealthyPodEvictionPolicy:AlwaysAllow]",
		fmt.Sprint(chart.Objects[slices.Index(chart.Names(), budget)].Object["spec"]), "even a single pod never blocks a drain")

	chart = renderChart(t, `{name: mine, kind: Deployment, podDisruptionBudget: {enabled: false},
  topologySpreadConstraints: [{topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]}`)
	assert.Equal(t, spread("rack", corev1.DoNotSchedule), chart.Pod.TopologySpreadConstraints)
	assert.NotContains(t, chart.Names(), budget)

	chart = renderChart(t, "name: mine")
	assert.Empty(t, chart.Pod.TopologySpreadConstraints, "a DaemonSet has one pod on each Node")
	assert.NotContains(t, chart.Names(), budget)
}

func TestChartRendersAlikeEverywhere(t *testing.T) {
	t.Parallel()
	templates, err := filepath.Glob(suite.Path("deploy/chart/templates/*"))
	require.NoError(t, err)
	require.NotEmpty(t, templates)
	for _, path := range templates {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotRegexp(t, `helm\.sh/hook|\b(lookup|rand[A-Z]\w+|uuidv4|now|gen[A-Z]\w+)\b|\.Capabilities|\.Release\.(Is|Revision)`, string(text), path)
	}
}

func TestChartMonitoring(t *testing.T) {
	t.Parallel()
	chart := renderChart(t, "{podMonitor: {enabled: true, tokenSecret: {name: scraper}, labels: {release: 1}}, prometheusRule: {enabled: true}}")
	kinds := map[string]string{}
	for _, object := range chart.Objects {
		kinds[object.GetKind()] = fmt.Sprint(object.GetLabels(), object.Object["spec"])
	}
	for _, part := range []string{"release:1", "matchLabels:map[app:ccm-linode]", "port:" + chart.Pod.Containers[0].Ports[0].Name, "key:token name:scraper"} {
		assert.Contains(t, kinds["PodMonitor"], part)
	}
	assert.Contains(t, kinds["PrometheusRule"], `mooring_linode_token_valid{job="kube-system/ccm-linode"}`)
	assert.Contains(t, kinds["PrometheusRule"], "{{ $labels.node }}")
}
