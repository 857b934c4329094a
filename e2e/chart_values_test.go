package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Between them, these files hold every value of Linode's chart, and each odd form that is in use.
var formerValues = []struct {
	values string
	// args must be among the arguments, has in the workload's JSON, and lacks in neither.
	args, has, lacks string
}{{
	values: `
apiToken: "#a:token"
region: us-ord
secretRef: {name: linode, apiTokenRef: t, regionRef: r, mountSecret: true, mountPath: /secrets/token}
namespace: cloud
image: {repository: example.com/ccm, tag: 1.5, pullPolicy: Always}
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: mine, operator: Exists}]}]}}}
nodeSelector: {pool: true}
tolerations: [{key: own, effect: NoSchedule}]
securityContext: {runAsUser: 0}
containerSecurityContext: {readOnlyRootFilesystem: false}
resources: {limits: {memory: 100Mi}}
updateStrategy: {type: OnDelete}
livenessProbe: {tcpSocket: {port: 10253}}
readinessProbe: {tcpSocket: {port: 10253}}
podAnnotations: {port: 10253}
podLabels: {team: ops}
env: [{name: LINODE_API_VERSION, value: v4beta}, {name: KUBERNETES_SERVICE_HOST, value: 192.0.2.2}]
extraArgs: [--cluster-name=prod]
volumes: [{name: scratch, emptyDir: {}}]
volumeMounts: [{name: scratch, mountPath: /tmp}]
k8sVolume: [{name: k8s, hostPath: {path: /etc/kubeconfig}}]
k8sServiceHost: 192.0.2.1
k8sServicePort: 6443
enableHostNetwork: false
rbacEnabled: true
logVerbosity: 2
linodegoDebug: true
allowUnauthorizedMetrics: true
tokenHealthChecker: true
defaultNBType: premium
nodeBalancerTags: [one tag, two]
nodeBalancerPrefix: prod
linodeTagFilter: k8s
enableIPv6ForLoadBalancers: true
enableIPv6ForNodeBalancerBackends: true
disableNodeBalancerVPCBackends: true
nodeBalancerBackendIPv4Subnet: 10.100.0.0/24
nodeBalancerBackendIPv4SubnetName: edge
vpcNames: a, b
subnetNames: default,edge
enableNodeIPAM: true
clusterCIDR: 10.192.0.0/10
nodeCIDRMaskSizeIPv4: 25
nodeCIDRMaskSizeIPv6: 64
disableIPv6NodeCIDRAllocation: true
sharedIPLoadBalancing: {loadBalancerType: nodebalancer, bgpNodeSelector: a=b, ipHolderSuffix: prod}`,
	args: `--cluster-name=prod --v=2 --linodego-debug --authorization-always-allow-paths=/healthz,/livez,/readyz,/metrics
		--enable-token-health-checker --default-nodebalancer-type=premium --nodebalancer-prefix=prod --linode-tag-filter=k8s
		--enable-ipv6-for-loadbalancers --enable-ipv6-for-nodebalancer-backends --disable-nodebalancer-vpc-backends
		--nodebalancer-backend-ipv4-subnet=10.100.0.0/24 --nodebalancer-backend-ipv4-subnet-name=edge --vpc-names=a,b --subnet-names=default,edge
		--allocate-node-cidrs --cluster-cidr=10.192.0.0/10 --node-cidr-mask-size-ipv4=25 --node-cidr-mask-size-ipv6=64
		--disable-ipv6-node-cidr-allocation --leader-elect-resource-namespace=kube-system --leader-elect-resource-name=cloud-controller-manager`,
	has: `tag,two" "namespace":"cloud" "example.com/ccm:1.5" "Always" "key":"mine" "pool":"true" "key":"own" "runAsUser":0 "readOnlyRootFilesystem":false
		"100Mi" "OnDelete" "tcpSocket" "port":"10253" "team":"ops" "v4beta" "192.0.2.2" "6443" "emptyDir" "/tmp" "/etc/kubeconfig" "/etc/kubernetes"
		"/secrets/token" "mountPath":"/secrets" "key":"t","path":"token" "key":"r","name":"linode"`,
	lacks: `192.0.2.1 httpGet hostNetwork runAsNonRoot requests --enable-route-controller`,
}, {
	values: `
global: {cattle: {clusterId: c-1}}
enabled: true
args: [--ignored]
env: null
volumes: null
volumeMounts: null
resources: null
affinity: null
image: {tag: null}
secretRef: {mountSecret: false}
vpcIDs: 1
clusterCIDR: 172.16.0.0/16
routeController: {vpcIDs: 1234567, subnetIDs: [7654321, "8"], clusterCIDR: 10.0.0.0/8, configureCloudRoutes: true, routeReconciliationPeriod: 1m}
nodeBalancerBackendIpv4SubnetID: 2345678`,
	args: `--enable-route-controller --configure-cloud-routes=true --route-reconciliation-period=1m --vpc-ids=1234567 --subnet-ids=7654321,8
		--cluster-cidr=10.0.0.0/8 --nodebalancer-backend-ipv4-subnet-id=2345678`,
	has:   `"LINODE_API_TOKEN" "hostNetwork":true`,
	lacks: `--ignored LINODE_API_TOKEN_FILE affinity volumes`,
}, {
	values: `
routeController: {vpcName: prod, subnetNames: nodes, clusterCIDR: 10.0.0.0/8, configureCloudRoutes: false}
nodeBalancerBackendIpv4SubnetName: edge
linodegoDebug: "false"
env: [{name: LINODE_API_TOKEN, valueFrom: {secretKeyRef: {name: own, key: token}}}]`,
	args:  `--vpc-names=prod --subnet-names=nodes --configure-cloud-routes=false --nodebalancer-backend-ipv4-subnet-name=edge`,
	has:   `"key":"token","name":"own"`,
	lacks: `--linodego-debug LINODE_API_TOKEN_FILE`,
}, {
	values: `{vpcName: prod, nodeBalancerBackendIPv4SubnetID: "9", routeController: {vpcNames: "", clusterCIDR: 10.0.0.0/8}, controllers: {route: {enabled: false}}}`,
	args:   `--vpc-names=prod --nodebalancer-backend-ipv4-subnet-id=9`,
	lacks:  `--enable-route-controller`,
}, {
	values: `{extraArgs: [--allocate-node-cidrs, --cluster-cidr=10.0.0.0/8], vpcIDs: null, subnetIDs: "", nodeBalancerBackendIPv4SubnetID: ""}`,
	lacks:  `--vpc- --subnet-`,
}}

func TestValuesOfLinodesChartKeepTheirMeaning(t *testing.T) {
	e := newEnv(t)
	for _, tc := range formerValues {
		in := e.InstallValues(tc.values)
		workload, err := json.Marshal(in.Workload)
		require.NoError(t, err)
		assert.Subset(t, in.Pod.Containers[0].Args, strings.Fields(tc.args))
		for part := range strings.FieldsSeq(tc.has) {
			assert.Contains(t, string(workload), part)
		}
		for part := range strings.FieldsSeq(tc.lacks) {
			assert.NotContains(t, string(workload), part)
		}
		// Ready means that the arguments are accepted, and that the review found the roles enough for them.
		ccm := in.Start().WaitReady()
		assert.NotContains(t, ccm.Log(), "PermissionMissing")
		ccm.Kill()
	}

	bare := renderChart(t, "rbacEnabled: false")
	assert.Equal(t, []string{"DaemonSet/kube-system/ccm-linode"}, bare.Names())
	assert.Empty(t, bare.Pod.ServiceAccountName)
}
