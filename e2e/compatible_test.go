package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// These lists are what users of Linode's controller may have set. They are kept apart from the product's own tables on purpose.

func TestEveryCompatibleFlagAndVariableIsAccepted(t *testing.T) {
	e := newEnv(t)
	subnet := addClusterVPC(e, "10.0.0.0/8", "")[0]
	worker := e.Register(e.Sim.AddLinode(linodetest.Linode{Tags: []string{"k8s"}, VPC: &linodetest.VPCInterface{SubnetID: subnet.ID}}))
	authority, _, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.pem"), authority, 0o600))

	// The harness sets LINODE_API_TOKEN, LINODE_REGION and LINODE_URL.
	e.WriteTokenFile(e.Sim.Token())
	checked := map[string]string{
		"LINODE_API_TOKEN_CACHE_TTL_SECONDS": "60", "LINODE_API_VERSION": "v4beta", "LINODE_CA": filepath.Join(dir, "ca.pem"),
		"LINODE_REQUEST_TIMEOUT_SECONDS": "120", "LINODE_INSTANCE_CACHE_TTL": "15", "LINODE_ROUTES_CACHE_TTL_SECONDS": "60",
		"LINODE_METADATA_TTL": "300", "LINODE_EXTERNAL_SUBNET": "172.24.0.0/16", "LINODE_HOSTNAME_ONLY_INGRESS": "true",
	}
	for name := range checked {
		e.Vars[name] = "not a value"
	}
	output, _ := e.Exec()
	for name := range checked {
		assert.Contains(t, output, name, "it is read, so a bad value is named")
	}
	maps.Copy(e.Vars, checked)
	maps.Copy(e.Vars, map[string]string{
		"SSL_CERT_DIR": dir, "K8S_NODECACHE_TTL": "300", "SENTRY_DSN": "unused", "SENTRY_ENVIRONMENT": "production", "SENTRY_RELEASE": "1",
	})

	flags := strings.Fields(`
		--cloud-provider=linode --leader-elect-resource-lock=leases --webhook-secure-port=0 --v=0 --cluster-name=production
		--cluster-cidr=10.192.0.0/10 --configure-cloud-routes=true --route-reconciliation-period=300ms --authorization-always-allow-paths=/metrics,/readyz
		--nodebalancer-prefix=edge --nodebalancer-tags=one,two --default-nodebalancer-type=premium_40gb
		--enable-ipv6-for-loadbalancers=true --enable-ipv6-for-nodebalancer-backends=true --linode-tag-filter=k8s
		--enable-route-controller=true --disable-nodebalancer-vpc-backends=true --nodebalancer-backend-ipv4-subnet=10.100.0.0/24
		--allocate-node-cidrs=true --node-cidr-mask-size-ipv4=25 --node-cidr-mask-size-ipv6=112 --disable-ipv6-node-cidr-allocation=true
		--enable-token-health-checker=true --linodego-debug=true
		--load-balancer-type=nodebalancer --bgp-node-selector=bgp=true --ip-holder-suffix=production`)
	byID := []string{fmt.Sprint("--vpc-ids=", subnet.VPCID), fmt.Sprint("--subnet-ids=", subnet.ID), "--nodebalancer-backend-ipv4-subnet-id=" + strconv.Itoa(subnet.ID)}
	output, code := e.Exec(append(append([]string{"plan", "--kubeconfig", e.Kubeconfig()}, flags...), byID...)...)
	assert.Equal(t, 1, code, output)
	assert.Contains(t, output, worker.VPC.IPv4)

	e.Install("routeController.vpcNames=prod", "routeController.clusterCIDR=10.192.0.0/10", "enableNodeIPAM=true").
		Start(append(flags, "--vpc-names=prod", "--subnet-names=default", "--nodebalancer-backend-ipv4-subnet-name=default")...)
	e.WaitRoutes(worker.ID, "10.192.0.0/25")
}

func TestEveryCompatibleAnnotationIsAccepted(t *testing.T) {
	e := newEnv(t)
	dir := t.TempDir()
	// A line holds keys that may stand together.
	lines := []string{
		`default-protocol=http default-algorithm=leastconn default-stickiness=http_cookie`,
		`default-proxy-protocol=v2`,
		`proxy-protocol=v1`,
		`port-80={"protocol":"https","tls-secret-name":"tls","proxy-protocol":"none","algorithm":"source","stickiness":"table"}`,
		`default-protocol=udp default-algorithm=ring_hash default-stickiness=source_ip udp-check-port=8080 port-80={"udp-check-port":"81"}`,
		`check-type=http_body check-path=/healthz check-body=ok check-interval=10 check-timeout=4 check-attempts=3 check-passive=false`,
		`throttle=20 tags=one,two nodebalancer-type=premium nodebalancer-id=1 preserve=true`,
		`reserved-ipv4=192.0.2.1 retain-reserved-ipv4=false`,
		`hostname-only-ingress=true enable-ipv6-ingress=true enable-ipv6-backends=false`,
		`firewall-id=1`,
		`firewall-acl={"allowList":{"ipv4":["192.0.2.0/24"],"ipv6":["2001:db8::/32"]}}`,
		`firewall-acl={"denyList":{"ipv4":["192.0.2.0/24"]}}`,
		`backend-ipv4-range=10.0.0.4/30 backend-vpc-name=prod backend-subnet-name=default backend-subnet-id=1`,
		`frontend-subnet-id=1 frontend-vpc-name=prod frontend-subnet-name=default frontend-ipv4-range=10.0.0.8/30 frontend-ipv6-range=2001:db8::/64`,
	}
	validate := func() (string, int) {
		for i, line := range lines {
			service := &corev1.Service{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: "web"},
				Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
			}
			if strings.Contains(line, "=udp") {
				service.Spec.Ports[0].Protocol = corev1.ProtocolUDP
			}
			annotatedWith(line)(service)
			manifest, err := json.Marshal(service)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json")), manifest, 0o600))
		}
		return e.Exec("validate", "-f", dir)
	}
	output, code := validate()
	assert.Zero(t, code, output)
	assert.Contains(t, output, fmt.Sprint(len(lines), " Services"))

	lines = append(lines, "no-such-key=1")
	output, code = validate()
	assert.Equal(t, 1, code, output)
}
