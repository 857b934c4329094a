package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

// reader follows the guides in turn, on one cluster.
type reader struct {
	*h.Env
	t       *testing.T
	worker  h.Worker
	token   string
	install *h.Install
	ccm     *h.CCM
}

func TestGuides(t *testing.T) {
	r := &reader{Env: newEnv(t), t: t}
	r.Args = append(r.Args, "--service-health-period=500ms")
	r.start()
	r.clientAddresses()
	shop := r.tlsAndDNS()
	r.gitOps(shop)
	r.rotateToken(shop)
	r.upgradeAndRollBack(shop)
}

func (r *reader) open(page string, placeholders ...string) *h.Guide {
	return r.Guide(page, append(placeholders, "REGISTRY", "registry.example", "TAG", "v1", "NEW_TAG", "v2", "REGION", linodetest.Region)...)
}

func (r *reader) saveNewToken(file string) {
	r.token = r.Sim.Owner().AddToken("linodes:read_only", "nodebalancers:read_write", "events:read_only")
	r.UseToken(r.token)
	r.SaveFile(file, r.token+"\n")
}

// runPod does the kubelet's part for the Helm release as it now is.
func (r *reader) runPod(image string) {
	r.install = r.Installed(r.Helm("get", "manifest", "ccm-linode", "--namespace=kube-system"))
	assert.Equal(r.t, image, r.install.Pod.Containers[0].Image)
	if r.ccm != nil {
		assert.Zero(r.t, r.ccm.Stop())
	}
	r.ccm = r.install.StartAsPod()
}

func (r *reader) service(name string) *corev1.Service {
	return r.Service(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}})
}

// decode reads the first document of one of the page's files.
func (r *reader) decode(file string, into any) {
	r.Must(yaml.Unmarshal(r.SavedFile(file), into))
}

func (r *reader) start() {
	guide := r.open("start.md")
	for _, file := range []string{"kubeadm.yaml", "config.yaml", "talos-patch.yaml"} {
		r.decode(file, &map[string]any{})
	}
	r.worker = r.Register(r.AddLinode("worker"))
	r.saveNewToken("token.txt")
	guide.Next()
	r.runPod("registry.example/linode-ccm:v1")
	guide.Next()
	shown := guide.Next()
	assert.Contains(r.t, shown, r.WaitBackends(r.service("web"), r.worker.PrivateIPv4).IPv4)
	guide.Next()
	assert.Empty(r.t, r.Sim.NodeBalancers())
}

func (r *reader) clientAddresses() {
	for name, file := range map[string]string{"traefik": "traefik-values.yaml", "envoy": "gateway.yaml"} {
		guide := r.open("client-addresses.md", "NAMESPACE", metav1.NamespaceDefault, "NAME", name)
		type annotated struct{ Annotations map[string]string }
		var settings struct {
			Service annotated
			Spec    struct{ Infrastructure annotated }
		}
		r.decode(file, &settings)
		service := r.AddService(name, h.Ports(80, 443), func(service *corev1.Service) {
			service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
			if service.Annotations = settings.Service.Annotations; name == "envoy" {
				service.Annotations = settings.Spec.Infrastructure.Annotations
			}
		})
		for _, config := range r.WaitBackends(service, r.worker.PrivateIPv4).Configs {
			assert.Equal(r.t, "v2", config.ProxyProtocol, name)
		}
		assert.Equal(r.t, "Proxy", guide.Next())
		r.DeleteService(service)
		r.WaitServiceGone(service)
	}
}

func (r *reader) tlsAndDNS() *corev1.Service {
	guide := r.open("tls-and-dns.md")
	var certificate struct {
		Spec struct {
			SecretName string
			DNSNames   []string
		}
	}
	r.decode("certificate.yaml", &certificate)
	issue := func(days int) string {
		pair := testcert.New(certificate.Spec.DNSNames[0], days)
		r.PutTLSSecret(metav1.NamespaceDefault, certificate.Spec.SecretName, pair.Chain(), pair.Key)
		return strings.TrimSpace(string(pair.Leaf))
	}

	guide.Next()
	shop := r.service("shop")
	r.WaitWarning(shop, "", certificate.Spec.SecretName)
	before := r.WaitNodeBalancer(shop)
	require.Len(r.t, before.Configs, 1)
	assert.Equal(r.t, 80, before.Configs[0].Port)

	issue(60)
	guide.Next()
	renewed := issue(90)
	r.WaitBalancer(shop, "serves the renewal", func(nb linodetest.NodeBalancer) bool {
		return len(nb.Configs) == 2 && strings.Contains(nb.Configs[1].SSLCert, renewed)
	})
	ingress := r.WaitIngress(shop)
	assert.Equal(r.t, []string{before.IPv4, before.Hostname}, []string{ingress.IP, ingress.Hostname})
	return shop
}

func (r *reader) rotateToken(shop *corev1.Service) {
	guide := r.open("token.md")
	rotate := func(steps int, source string) {
		old := r.token
		r.saveNewToken("new-token.txt")
		for range steps {
			guide.Next()
		}
		r.install.SyncVolumes()
		r.Sim.Revoke(old)
		r.UpdateService(shop, h.Annotated("tags", "token-"+source))
		r.Until("the new token writes", func() bool { return r.Sim.Count(linodetest.Match{Token: r.token, Writes: true}) > 0 })
		r.WaitCondition(shop, h.InSync, true)
	}
	rotate(2, "helm")
	rotate(1, "own")
	r.ccm.WaitLog("Read a new API token")
	// The following guides use Helm's Secret again.
	r.Kubectl("delete", "secret", "ccm-linode", "--namespace=kube-system")
	r.Helm("upgrade", "ccm-linode", suite.Path("deploy/chart"), "--namespace=kube-system", "--reuse-values", "--set", "apiToken="+r.token)
}

func (r *reader) upgradeAndRollBack(shop *corev1.Service) {
	guide := r.open("upgrading.md")
	r.Sim.ResetLog()
	guide.Next()
	for _, image := range []string{"registry.example/linode-ccm:v2", "registry.example/linode-ccm:v1"} {
		guide.Next()
		r.runPod(image)
		r.ccm.WaitLog("Verified load balancers")
	}
	r.WaitCondition(shop, h.InSync, true)
	assert.Empty(r.t, r.Sim.Requests(anyWrite))
}
