package main

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
)

// testService is a Service on a testRack. Each call is made by a newly opened provider, as after a restart.
type testService struct {
	cloud.Request
	r       *testRack
	secrets map[string]*v1.Secret
}

func (r *testRack) newService(name string, nodes ...*v1.Node) *testService {
	s := &testService{r: r, secrets: map[string]*v1.Secret{}}
	s.Request = cloud.Request{
		Service: &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: uuid.NewUUID(), Annotations: map[string]string{}}},
		Nodes:   nodes, Publisher: func(string) *v1.Service { return nil },
		Secret: func(_ context.Context, name string) (*v1.Secret, error) {
			if secret, listed := s.secrets[name]; listed && secret == nil {
				return nil, cloud.ErrSecretHidden
			} else if !listed {
				return nil, cloud.Problem{Reason: "TLSSecretUnavailable", Cause: "It does not exist"}
			}
			return s.secrets[name], nil
		},
	}
	s.Save = func(_ context.Context, record string) error {
		s.Record = record
		return nil
	}
	s.Service.Spec.Type, s.Service.CreationTimestamp = v1.ServiceTypeLoadBalancer, metav1.Now()
	s.addPort(80)
	return s
}

func (s *testService) addPort(port int32) {
	s.Service.Spec.Ports = append(s.Service.Spec.Ports, v1.ServicePort{Protocol: v1.ProtocolTCP, Port: portOffset + port, NodePort: 30000 + port})
}

func (s *testService) annotate(key, value string) {
	s.Service.Annotations["rack.example.com/"+key] = value
}

func (s *testService) balancers() cloud.LoadBalancers {
	opened, err := s.r.open()
	require.NoError(s.r.t, err)
	return opened.LoadBalancers
}

// ensure expects problems of exactly these reasons, counting an error as one.
func (s *testService) ensure(reasons ...string) cloud.Result {
	s.r.t.Helper()
	result, err := s.balancers().Reconcile(s.r.t.Context(), s.Request)
	if err != nil {
		result.Problems = append(result.Problems, cloud.AsProblem(err, "error"))
	}
	var found []string
	for _, problem := range result.Problems {
		found = append(found, problem.Reason)
		assert.NotEmpty(s.r.t, problem.Cause)
	}
	require.Equal(s.r.t, reasons, found, "%v", result.Problems)
	s.Record = cmp.Or(result.Record, s.Record)
	if result.Status != nil {
		s.Service.Status.LoadBalancer = *result.Status
	}
	return result
}

func (s *testService) plan() cloud.Result {
	request := s.Request
	request.DryRun = true
	result, err := s.balancers().Reconcile(s.r.t.Context(), request)
	require.NoError(s.r.t, err)
	return result
}

func (s *testService) path() string { return s.r.path("services/" + nameOf(s.Service) + ".cfg") }

// serveTLS adds port 443, with a Secret.
func (s *testService) serveTLS(secret *v1.Secret) {
	s.addPort(443)
	s.annotate(fmt.Sprint("tls-", portOffset+443), "site")
	s.secrets["site"] = secret
}

// nodePorts returns those to which the running HAProxy would send the Service's connections.
func (s *testService) nodePorts() (nodePorts []int) {
	loaded, err := haproxy{socket: s.r.path("master.sock")}.observe(s.r.t.Context())
	require.NoError(s.r.t, err)
	for _, found := range loaded[nameOf(s.Service)].servers {
		if found.status != "MAINT" {
			nodePorts = append(nodePorts, int(found.target.Port()))
		}
	}
	slices.Sort(nodePorts)
	return nodePorts
}

func (s *testService) remove() {
	request := s.Request
	request.Leaving = true
	_, err := s.balancers().Reconcile(s.r.t.Context(), request)
	require.NoError(s.r.t, err)
	s.r.settle()
}

func (s *testService) ip() string { return s.Service.Status.LoadBalancer.Ingress[0].IP }

func (s *testService) at(port int) string { return fmt.Sprint(s.ip(), ":", portOffset+port) }

// answering returns the machines that answer a round of connections.
func (s *testService) answering() string {
	seen := map[string]bool{}
	for range 12 {
		machine, err := s.r.reach(s.at(80))
		require.NoError(s.r.t, err)
		seen[machine] = true
	}
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(seen), ":true", ""), "map[]")
}

func parallelRack(t *testing.T) *testRack {
	t.Parallel()
	return newTestRack(t)
}

func TestNoConnectionIsLost(t *testing.T) {
	r := parallelRack(t)
	one, two, three := r.addMachine("one"), r.addMachine("two"), r.addMachine("three")
	web := r.newService("web", one)
	web.ensure()
	address := web.at(80)
	held, err := greet(r.dial("1", address))
	require.NoError(t, err)
	defer held.Close()

	var load sync.WaitGroup
	var sent atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for pace := time.Tick(time.Millisecond); ctx.Err() == nil; <-pace {
			_, err := r.reach(address)
			assert.NoError(t, err)
			sent.Add(1)
		}
	})
	step := func(machines string) {
		t.Helper()
		web.ensure()
		r.until(machines+" answer", func() bool { return web.answering() == machines })
		assert.Subset(t, strings.Fields(machines), strings.Fields(web.answering()))
		_, err := fmt.Fprintln(held, "still there")
		require.NoError(t, err)
		echo, err := held.line()
		require.NoError(t, err, "a connection outlasts its backend")
		assert.Equal(t, "still there", echo)
	}

	reloads := r.reloads()
	web.Nodes = []*v1.Node{one, two, three}
	step("one three two")
	web.Drain.States = map[string]cloud.BackendState{"one": cloud.Leaving, "three": cloud.Standby}
	step("two")
	web.Nodes = []*v1.Node{three}
	step("three")
	web.Nodes, web.Drain = []*v1.Node{one, three}, cloud.Drain{}
	step("one three")
	web.Nodes = []*v1.Node{two}
	step("two")
	assert.Equal(t, reloads, r.reloads(), "backends change with no reload")

	for i := range 6 {
		web.Service.Spec.LoadBalancerSourceRanges = []string{r.network + "0/24", fmt.Sprintf("192.0.2.%d/32", i)}
		step("two")
	}
	assert.Equal(t, "7", r.reloads())
	assert.Positive(t, sent.Load())
}

func TestConnectionOutlastsMoreReloadsThanHAProxyAllowsByDefault(t *testing.T) {
	const byDefault = 50
	r := parallelRack(t)
	// This makes any HAProxy behave as 3.3 does.
	r.write("haproxy.cfg", fmt.Sprintf("global\n    mworker-max-reloads %d\n%s", byDefault, r.read("haproxy.cfg")))
	web := r.newService("web", r.addMachine("one"))
	web.ensure()
	held, err := greet(r.dial("1", web.at(80)))
	require.NoError(t, err)
	defer held.Close()
	for range byDefault + 3 {
		require.NoError(t, haproxy{socket: r.path("master.sock")}.reload(t.Context()))
	}
	_, err = fmt.Fprintln(held, "still there")
	require.NoError(t, err)
	_, err = held.line()
	require.NoError(t, err)
}

func TestSourceRangesProxyProtocolAndAffinity(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"), r.addMachine("two"))
	web.Service.Annotations[v1.AnnotationLoadBalancerSourceRangesKey] = " " + r.network + "2, 2001:db8::/32,\n"
	web.Service.Spec.SessionAffinity = v1.ServiceAffinityClientIP
	web.annotate("proxy-protocol", " V1\n")
	web.ensure()
	_, err := r.reach(web.at(80))
	assert.Error(t, err, "a client outside the ranges")

	machines := map[string]bool{}
	for range 6 {
		c, err := greet(r.dial("2", web.at(80)))
		require.NoError(t, err)
		header, err := c.line()
		require.NoError(t, err)
		assert.Contains(t, header, "PROXY TCP4 "+r.network+"2 "+web.ip())
		require.NoError(t, c.Close())
		machines[c.machine] = true
	}
	assert.Len(t, machines, 1)
}

func newSecret(t *testing.T, name string) *v1.Secret {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	return secretWithKey(t, name, private)
}

func secretWithKey(t *testing.T, name string, private crypto.Signer) *v1.Secret {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().AddDate(1, 0, 0)}
	leaf, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return &v1.Secret{Data: map[string][]byte{
		v1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf}),
		v1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}}
}

func TestTLS(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.addPort(443)
	key := fmt.Sprint("tls-", portOffset+443)
	served := func() string {
		r.settle()
		conn, err := tls.Dial("tcp", web.at(443), &tls.Config{InsecureSkipVerify: true})
		c, err := greet(conn, err)
		require.NoError(t, err)
		defer c.Close()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName + " from " + c.machine
	}

	web.annotate(strings.Replace(key, "tls", "tsl", 1), "site")
	assert.Contains(t, web.ensure("InvalidAnnotation").Problems[0].Error(), "did you mean")
	assert.Empty(t, r.openPorts(), "a misspelt key opens no port in plain text")
	clear(web.Service.Annotations)
	web.annotate(key, "site")
	web.ensure("TLSSecretUnavailable")
	assert.Equal(t, []int32{portOffset + 80}, r.openPorts())

	web.secrets["site"] = newSecret(t, "first")
	assert.Contains(t, web.ensure().CertificateExpiry, "site")
	assert.Equal(t, "first from one", served())
	web.secrets["site"] = nil
	assert.Empty(t, web.plan().Changes, "for a user who may not read the Secret")
	web.secrets["site"] = newSecret(t, "renewed")
	web.ensure()
	assert.Equal(t, "renewed from one", served())

	web.secrets["site"].Data[v1.TLSPrivateKeyKey] = newSecret(t, "other").Data[v1.TLSPrivateKeyKey]
	web.Nodes = []*v1.Node{r.addMachine("two")}
	web.ensure("TLSSecretInvalid")
	assert.Equal(t, "renewed from two", served(), "the certificate stays, and the backends follow")

	require.Len(t, r.files(), 2, "the first certificate is gone")
	r.write("services/."+filepath.Base(r.files()[0])+"123", "a key that a crash left in a temporary file")
	web.ensure("TLSSecretInvalid")
	require.Len(t, r.files(), 2)
	for _, path := range r.files() {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
	web.remove()
	assert.Empty(t, r.files())
}

func TestPortThatIsToServeAMissingSecretDoesNotStayInPlainText(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.addPort(443)
	web.ensure()
	web.annotate(fmt.Sprint("tls-", portOffset+443), "absent")
	web.ensure("TLSSecretUnavailable")
	assert.Equal(t, []int32{portOffset + 80}, r.openPorts())
}

func TestHealthChecksFollowKubeProxy(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"), r.addMachine("two"))
	web.Service.Spec.HealthCheckNodePort = 31000
	for node, status := range map[*v1.Node]int{web.Nodes[0]: http.StatusServiceUnavailable, web.Nodes[1]: http.StatusOK} {
		listener := r.listen(net.JoinHostPort(node.Status.Addresses[0].Address, "31000"))
		go func() {
			_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		}()
	}
	web.ensure()
	r.until("one is down and two is up", func() bool {
		request := web.Request
		request.DryRun = true
		plan, err := web.balancers().Reconcile(t.Context(), request)
		return err == nil && len(plan.Health) == 1 && plan.Health[0].Up == 1 && plan.Health[0].Down == 1
	})
	assert.Equal(t, "two", web.answering())
}

func TestAddresses(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	first, second, third := r.newService("first", one), r.newService("second", one), r.newService("third", one)
	first.ensure()
	second.ensure()
	assert.Equal(t, []string{r.network + "16", r.network + "17"}, []string{first.ip(), second.ip()})
	assert.Nil(t, third.ensure("AddressPoolFull").Status)

	first.remove()
	r.stopHAProxy()
	second.ensure("HAProxyUnreachable")
	r.startHAProxy()
	assert.Equal(t, "one", second.answering(), "HAProxy starts with its Services, and needs no controller")
	assert.Empty(t, second.ensure().Changes)

	// The files are lost. The address in the status is kept, and no other Service gets it first.
	require.NoError(t, os.Remove(r.files()[0]))
	third.Publisher = func(address string) *v1.Service { return second.Service }
	third.ensure("AddressPoolFull")
	second.ensure()
	assert.Equal(t, r.network+"17", second.ip())

	r.write("inventory.yaml", "pool: [")
	first.ensure("InventoryUnreadable")
	second.Nodes = append(second.Nodes, r.addMachine("two"))
	r.write("inventory.yaml", "machines: {one: {address: 10.0.0.1, state: retird}}")
	assert.Equal(t, "InventoryUnreadable", second.ensure().Warnings[0].Reason)
	assert.Equal(t, "one two", second.answering(), "a broken inventory does not stop a Service that has its address")
	opened, err := r.open()
	require.NoError(t, err)
	assert.Equal(t, cloud.Unknown, opened.Instances.Presence(t.Context(), one, "").Existence)
}

func TestTheFirstLineOfAFileIsReadWhole(t *testing.T) {
	const stored = `# {"Name":"shop_web_1","Address":"192.0.2.16","Sources":["198.51.100.0/24"],"Sticky":true,"ProxyProtocol":"v2","HealthPort":31000,` +
		`"Ports":[{"Port":443,"NodePort":30443,"Certificate":"/etc/rack/services/shop_web_1.0123456789ab.pem"}],` +
		`"Backends":[{"Node":"one","Address":"192.0.2.101","State":2}]}` + "\n"
	assert.Equal(t, stored, parseConfig(stored+"defaults\n").header())
}

func TestFormerLeaderWritesNothing(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	r.crashAfter(0)
	_, err := web.balancers().Reconcile(t.Context(), web.Request)
	require.ErrorContains(t, err, "crashed")
	assert.Empty(t, r.files())
}

func TestUnusedNodesAreNamed(t *testing.T) {
	r := parallelRack(t)
	one, foreign, bare := r.addMachine("one"), r.addMachine("foreign"), r.addMachine("bare")
	foreign.Spec.ProviderID, bare.Status.Addresses = "other://1", nil
	web := r.newService("web", one, foreign, bare)
	result := web.ensure()
	assert.Equal(t, []string{"bare", "foreign"}, result.UnusedNodes)
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0].Cause, "Node foreign: it is another provider's. Node bare: it has no InternalIP")
	web.Nodes = []*v1.Node{one}
	result = web.ensure()
	assert.Equal(t, []string{}, result.UnusedNodes, "nil would keep the last answer")
	assert.Empty(t, result.Warnings)
}

// The API server refuses some of these texts, but the provider does not count on that.
func TestUsersTextStaysText(t *testing.T) {
	r := parallelRack(t)
	r.listed.Pool = []netip.Prefix{netip.MustParsePrefix(r.network + "16/29")}
	one, bystander := r.addMachine("one"), r.newService("bystander")
	bystander.Nodes = []*v1.Node{one}
	bystander.ensure()
	// Each text would disable the bystander's server, or add a section named "added".
	server := strings.Split(strings.Split(r.ask("@1 show stat -1 4 -1"), "\n")[1], ",")
	disable := "@1 disable server " + server[0] + "/" + server[1]
	for _, text := range []string{"x\nbackend added\n#", "x;" + disable + ";", "x\n" + disable + "\n", `x' "${HOME}" \ #`, "../x"} {
		web := r.newService("web"+text, one)
		web.ensure()

		named, addressed := one.DeepCopy(), one.DeepCopy()
		named.Name, named.Status.Addresses[0].Address = text, r.network+"99"
		addressed.Name, addressed.Status.Addresses[0].Address = "zoned", "::1%"+text
		web.Nodes = []*v1.Node{one, named, addressed}
		assert.Equal(t, 1, web.ensure().SkippedNodes, "through the runtime API")
		assert.Equal(t, "one", bystander.answering(), "%q", text)
		web.addPort(443)
		web.ensure()

		web.annotate("proxy-protocol", text)
		web.annotate(fmt.Sprint("tls-", portOffset+443), text)
		web.ensure("InvalidAnnotation")
		assert.Len(t, r.servers(), 1+2*2, "%q", text)
		web.Service.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24 " + text}
		web.ensure("UnsupportedService", "InvalidAnnotation")
		assert.Len(t, r.servers(), 1, "ranges that cannot be read close every port")
		assert.NotContains(t, r.ask("@1 show backend"), "\nadded")
		assert.Len(t, r.files(), 2)
		web.remove()
	}
}
