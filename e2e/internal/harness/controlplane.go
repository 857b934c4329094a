package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Only ServiceAccounts are audited: they are the binary, and everyone else is the scenario.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
  - {level: None}
`

// The ranges of ClusterIPs. Every control plane has the first, and a dual-stack one has both.
const (
	ServiceRangeIPv4 = "10.96.0.0/16"
	ServiceRangeIPv6 = "fd00:10:96::/112"
)

// controlPlane is etcd and kube-apiserver, with RBAC and an audit log.
// It has no kubelet and no kube-controller-manager.
type controlPlane struct {
	serviceRanges string
	dir           string
	processes     []*process
	admin         *rest.Config
	client        kubernetes.Interface
	scraperToken  string // of a user who may read metrics
}

// startControlPlane starts an empty one, or one with a copy of the original's data and keys.
func (s *Suite) startControlPlane(serviceRanges string, original *controlPlane) (_ *controlPlane, err error) {
	p := &controlPlane{serviceRanges: serviceRanges, scraperToken: rand.Text()}
	if p.dir, err = os.MkdirTemp("", "linode-ccm-e2e-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.stop()
		}
	}()

	var ports [3]string
	for i := range ports {
		if ports[i], err = s.freePort(); err != nil {
			return nil, err
		}
	}
	etcdURL, peerURL, apiPort := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], ports[2]
	p.admin = &rest.Config{
		Host:            "https://127.0.0.1:" + apiPort,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAFile: p.path("tls.crt")},
		QPS:             -1,
		Timeout:         patience,
		WarningHandler:  rest.NoWarnings{},
	}
	if err := p.writeFiles(); err != nil {
		return nil, err
	}
	if original != nil {
		if err := original.copyDataTo(p); err != nil {
			return nil, err
		}
	}
	if p.client, err = kubernetes.NewForConfig(p.admin); err != nil {
		return nil, err
	}

	if err := p.start(s.tool("etcd",
		"--data-dir="+p.path("etcd"),
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL,
		"--unsafe-no-fsync",
	)); err != nil {
		return nil, err
	}
	if err := p.start(s.tool("kube-apiserver",
		"--etcd-servers="+etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+apiPort,
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range="+serviceRanges,
		"--tls-cert-file="+p.path("tls.crt"), "--tls-private-key-file="+p.path("tls.key"),
		"--token-auth-file="+p.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+p.path("sa.key"), "--service-account-signing-key-file="+p.path("sa.key"),
		"--audit-policy-file="+p.path("audit.yaml"), "--audit-log-path="+p.path("audit.log"), "--audit-log-maxsize=10000",
		// Nothing here would remove the not-ready taint that this plugin adds.
		"--disable-admission-plugins=TaintNodesByCondition",
		"--enable-priority-and-fairness=false",
	)); err != nil {
		return nil, err
	}
	return p, poll(p.ready)
}

func (p *controlPlane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *controlPlane) writeFiles() error {
	tlsCert, tlsKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	tokens := fmt.Sprintf("%s,admin,1,system:masters\n%s,scraper,2,system:monitoring\n", p.admin.BearerToken, p.scraperToken)
	return errors.Join(
		os.WriteFile(p.path("tls.crt"), tlsCert, 0o600),
		os.WriteFile(p.path("tls.key"), tlsKey, 0o600),
		os.WriteFile(p.path("sa.key"), signingKey, 0o600),
		os.WriteFile(p.path("tokens.csv"), []byte(tokens), 0o600),
		os.WriteFile(p.path("audit.yaml"), []byte(auditPolicy), 0o600),
		p.writeKubeconfig(p.path("admin.kubeconfig"), p.admin.BearerToken),
	)
}

func (p *controlPlane) writeKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: p.admin.Host, CertificateAuthority: p.admin.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"local": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "local"}},
		CurrentContext: "local",
	}, path)
}

func (p *controlPlane) start(cmd *exec.Cmd) error {
	child, err := startProcess(cmd, p.path(filepath.Base(cmd.Path)+".log"))
	if err == nil {
		p.processes = append(p.processes, child)
	}
	return err
}

func (p *controlPlane) ready() error {
	for _, child := range p.processes {
		if !child.running() {
			return fmt.Errorf("%s %w:\n%s", child.cmd.Path, errExited, child.tail())
		}
	}
	ctx := context.Background()
	if err := p.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return fmt.Errorf("kube-apiserver is not ready: %w", err)
	}
	// The default namespace and its Service come a moment after readiness.
	_, err := p.client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	return err
}

func (p *controlPlane) stop() {
	for _, child := range slices.Backward(p.processes) {
		child.kill()
	}
	_ = os.RemoveAll(p.dir)
}
