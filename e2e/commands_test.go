package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const inspectorUser = "system:serviceaccount:default:inspector"

// inspector runs commands as a user who may do anything, and whom the audit log follows.
type inspector struct {
	*h.Env
	t          *testing.T
	kubeconfig string
}

func newInspector(t *testing.T, e *h.Env) inspector {
	e.Apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: inspector, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: inspector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: inspector, namespace: default}]`)
	token, err := e.Kube.CoreV1().ServiceAccounts("default").CreateToken(e.Ctx, "inspector", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	config, err := clientcmd.LoadFromFile(e.Kubeconfig())
	require.NoError(t, err)
	config.AuthInfos["inspector"] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	config.Contexts["inspector"] = &clientcmdapi.Context{Cluster: config.Contexts[config.CurrentContext].Cluster, AuthInfo: "inspector"}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	// Its RBAC follows the binding, so once the chart's holds, so does the inspector's.
	e.Install()
	return inspector{e, t, path}
}

// run also proves that the command wrote nothing.
func (i inspector) run(wantCode int, args ...string) string {
	i.t.Helper()
	writes := i.Sim.Count(anyWrite)
	output, code := i.Exec(append(args, "--kubeconfig", i.kubeconfig, "--context", "inspector")...)
	require.Equal(i.t, wantCode, code, output)
	require.Equal(i.t, writes, i.Sim.Count(anyWrite))
	require.NotContains(i.t, output, "\x1b", "colour is for terminals")
	own := i.Audit().Where(func(r h.Request) bool { return r.User == inspectorUser })
	require.NotEmpty(i.t, own.On("nodes"))
	// A review is a question, sent as a create, and is not stored.
	require.Empty(i.t, own.Writes().Where(func(r h.Request) bool { return r.Resource != "selfsubjectaccessreviews" }))
	return output
}

func requireAll(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		require.Contains(t, output, part)
	}
}

func seedBalancer(e *h.Env, label, backend string, tags ...string) linodetest.NodeBalancer {
	node := []map[string]any{{"label": "worker", "address": backend, "weight": 100, "mode": "accept"}}
	config := func(port int) map[string]any {
		return map[string]any{
			"port": port, "protocol": "tcp", "algorithm": "roundrobin", "check": "connection", "nodes": node,
			"check_interval": 5, "check_timeout": 3, "check_attempts": 2, "check_passive": true,
		}
	}
	id := e.Sim.MustDo("POST", "/nodebalancers", map[string]any{
		"region": linodetest.Region, "label": label, "tags": tags, "configs": []any{config(80), config(8080)},
	}).ID()
	balancer, _ := e.Sim.NodeBalancer(id)
	return balancer
}

func TestPlanSaysWhatTheControllerThenDoes(t *testing.T) {
	e := newEnv(t)
	i := newInspector(t, e)
	worker, lost := e.AddWorker("worker"), e.AddWorker("lost", h.NotReady)
	e.Sim.DeleteLinode(lost.ID)
	fresh := e.Register(e.AddLinode("fresh"))
	added := e.AddService("added")
	inherited := e.AddService("inherited", h.Annotated("algorithm", "leastconn"), h.SourceRanges("192.0.2.0/24"))
	old := seedBalancer(e, "ccm-0123456789ab", fmt.Sprintf("%s:%d", worker.PrivateIPv4, inherited.Spec.Ports[0].NodePort), "kubernetes")
	inherited.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: old.IPv4, Hostname: old.Hostname}}
	_, err := e.Kube.CoreV1().Services("default").UpdateStatus(e.Ctx, inherited, metav1.UpdateOptions{})
	require.NoError(t, err)

	output := i.run(1, "plan")
	requireAll(t, output, "Node lost\n", "- DELETE the Node", "initialise it as "+fresh.ProviderID(), "Service default/added\n  + create NodeBalancer ccm-",
		"~ update NodeBalancer "+strconv.Itoa(old.ID), "- DELETE port 8080", "algorithm has no effect: use default-algorithm", "enforce-source-ranges=false",
		"+ create firewall mooring-guard-", "5 to create", "2 to delete")
	var plan struct {
		Objects []struct {
			Object  string
			Changes []struct{ Action, Target string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(i.run(1, "plan", "-o", "json", "--disable-node-manager")), &plan))
	require.Len(t, plan.Objects, 3, "the Services, and the guard of their nodePorts")
	require.Equal(t, "Service default/added", plan.Objects[0].Object)
	require.Equal(t, "create", plan.Objects[0].Changes[0].Action)

	ccm := e.Start()
	e.WaitNodeGone(lost.Node)
	e.UpdateService(inherited, h.Annotated("algorithm", ""), h.Annotated("enforce-source-ranges", "true"))
	for _, service := range []*corev1.Service{added, inherited} {
		require.Len(t, e.WaitBackends(service, worker.PrivateIPv4, fresh.PrivateIPv4).Configs, 1)
	}
	e.Eventually(func() error {
		if output, code := e.Exec("plan", "--kubeconfig", e.Kubeconfig()); code != 0 {
			return fmt.Errorf("plan still says: %s", output)
		}
		return nil
	})
	ccm.Stop()
	require.Contains(t, i.run(0, "plan"), "\n\nNothing to change.\n")
}

func TestDoctorFindsWhatIsWrongAndSaysHowToFixIt(t *testing.T) {
	e := newEnv(t)
	i := newInspector(t, e)
	worker := e.AddWorker("worker")
	e.UseToken(e.Sim.Owner().AddToken("linodes:read_only", "nodebalancers:read_write"))
	require.Contains(t, i.run(0, "doctor"), "No findings.")

	e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "public-only"}))
	e.AddNode("edge", h.ProviderID("aws:///us-east-1a/i-1"))
	e.AddNode("unseen", h.ProviderID("linode://999999"))
	e.AddService("typo", h.Annotated("throttle", "many"))
	e.AddService("secure", h.Ports(443), h.Annotated("port-443", `{"protocol": "https", "tls-secret-name": "tls"}`))
	certificate, key := shortLivedPair(t)
	e.PutTLSSecret("default", "tls", certificate, key)
	elsewhere, destroyed := e.AddLinode("elsewhere"), e.AddLinode("destroyed")
	left := seedBalancer(e, "ccm-00000000000a", destroyed.PrivateIPv4+":30000", "kubernetes")
	others := seedBalancer(e, "ccm-00000000000b", elsewhere.PrivateIPv4+":30000", "kubernetes")
	seedBalancer(e, "by-hand", worker.PrivateIPv4+":30000")
	e.Sim.DeleteLinode(destroyed.ID)
	e.Sim.MustDo("POST", "/networking/firewalls", `{"label": "ccm-00000000000c", "tags": ["kubernetes", "mooring:11111111-2222-3333-4444-555555555555"],
		"rules": {"inbound_policy": "DROP", "outbound_policy": "ACCEPT"}}`)
	e.UseToken(e.Sim.Owner().AddToken("linodes:read_only", "nodebalancers:read_only", "firewall:read_only", "domains:read_write"))

	output := i.run(1, "doctor", "--cluster-cidr=192.168.0.0/16", "--service-account=default/nobody")
	for _, row := range []string{
		`worker +` + worker.ProviderID() + ` +present +yes, at ` + worker.PrivateIPv4, `public-only +linode://\d+ +present +no: its Linode has no private IP`,
		`edge +foreign +- +no: `, `unseen +linode://999999 +unknown`, `default/typo +pending +InvalidAnnotation`, `NodeBalancer \d+ +` + left.Label + ` +\$10.00`,
		`firewall \d+ +ccm-00000000000c +\$0.00 +guards nothing`,
	} {
		require.Regexp(t, row, output)
	}
	requireAll(t, output, "lacks the scope nodebalancers:read_write", "can use: domains:read_write", "RangeOverlap", "DeletionNotProven: Node unseen",
		"CertificateExpiring: Service default/secure", "delete on nodes is not granted cluster-wide; it is needed by the node-lifecycle controller")
	require.NotContains(t, output, others.Label)
	require.NotContains(t, output, "by-hand")
	require.Regexp(t, `(?s)\[error\] TokenScopeMissing.*\[warning\] Leftover.*\[info\] TokenScopeSpare`, output)

	var account struct {
		Leftovers []struct{ Label, Note string }
		Findings  []struct{ Fix string }
	}
	output, code := e.Exec("doctor", "--account-only", "-o", "json", "--kubeconfig", os.DevNull)
	require.Equal(t, 1, code, output)
	require.NoError(t, json.Unmarshal([]byte(output), &account))
	require.Len(t, account.Leftovers, 2, "not the one that leads to a live Linode")
	require.Equal(t, left.Label, account.Leftovers[0].Label)
	require.Contains(t, account.Leftovers[0].Note, "orphaned")
	require.NotEmpty(t, account.Findings[0].Fix)

	e.Sim.Revoke(e.Vars["LINODE_API_TOKEN"])
	requireAll(t, i.run(1, "doctor"), "TokenInvalid", "replace the token")
	output, code = e.Exec("doctor", "--kubeconfig", os.DevNull)
	require.Equal(t, 2, code)
	require.Contains(t, output, "no cluster is configured")
}

func TestValidateChecksManifestsOffline(t *testing.T) {
	e := newEnv(t)
	clear(e.Vars)
	dir := t.TempDir()
	write := func(name, annotations string) string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, []byte(`kind: Deployment
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    service.beta.kubernetes.io/linode-loadbalancer-default-protocol: HTTP
`+annotations+`
spec: {type: LoadBalancer, ports: [{port: 80}]}
`), 0o600))
		return path
	}
	output, code := e.Exec("validate", "-f", write("good.yaml", ""))
	require.Equal(t, 0, code, output)
	require.Equal(t, "Checked 1 Service of type LoadBalancer: 0 findings.\n", output)

	bad := write("bad.yml", `    service.beta.kubernetes.io/linode-loadbalancer-throttle: 5
    service.beta.kubernetes.io/linode-loadbalancer-presreve: "true"
    mooring-ccm.github.io/disable-drain-on: cordons
    service.beta.kubernetes.io/linode-loadbalancer-port-80: '{"algorithm": "fastest"}'`)
	output, code = e.Exec("validate", "-f", dir)
	require.Equal(t, 1, code, output)
	requireAll(t, output, bad+":9: Service web: the annotation", "is the number 5", bad+":10: Service web: presreve is not a known key (did you mean preserve?)",
		bad+":11: Service web: mooring-ccm.github.io/disable-drain-on is ignored", bad+`:12: Service web: algorithm of port-80 is "fastest" (allowed: roundrobin`, "Checked 2 Services of type LoadBalancer: 4 findings.")

	for _, args := range [][]string{{"validate"}, {"validate", "-f", "-"}, {"validate", "-f", bad, "-f", os.DevNull}, {"validate", "-f", filepath.Join(dir, "absent")}, {"validate", "-f", bad, "-o", "xml"}} {
		output, code = e.Exec(args...)
		require.Equal(t, 2, code, output)
	}
	output, _ = e.Exec("__complete", "plan", "-o", "")
	requireAll(t, output, "text\njson")
	require.Zero(t, e.Sim.Count(anyCall))
}

func shortLivedPair(t *testing.T) (certificate, key []byte) {
	certificate, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "example.com", MaxAge: 72 * time.Hour})
	require.NoError(t, err)
	return certificate, key
}
