package nodebalancer

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

const (
	allowOffice = `{"allowList": {"ipv4": ["192.0.2.0/24"]}}`
	denyOffice  = `{"denyList": {"ipv4": ["192.0.2.0/24"]}}`
	endsTLS     = `{"protocol": "https", "tls-secret-name": "tls"}`
	inOffice    = "192.0.2.7"
	outside     = "203.0.113.7"
)

var (
	anyWrite    = linodetest.Match{Writes: true}
	serverError = linodetest.APIError(http.StatusInternalServerError, "Internal server error")
)

// world is a Manager on the simulator, with the part of the service controller played by hand.
type world struct {
	*testing.T
	sim     *linodetest.Server
	client  *api.Client
	judge   backend.Judge
	manager *Manager
	// pool is five Nodes, of which nodes are in the cluster.
	pool, nodes []*v1.Node
	// secret is the only TLS Secret, under any name.
	secret   *testcert.Pair
	services []*subject
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, sim: linodetest.New(), secret: new(testcert.New("first", 30))}
	t.Cleanup(w.sim.Close)
	for i := range 5 {
		linode := w.sim.AddLinode(linodetest.Linode{Label: fmt.Sprint("worker-", i), PrivateIPv4: linodetest.Auto})
		node := &v1.Node{Spec: v1.NodeSpec{ProviderID: fmt.Sprint("linode://", linode.ID)}}
		node.Name, node.Labels = linode.Label, map[string]string{"even": fmt.Sprint(i%2 == 0)}
		node.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: linode.PrivateIPv4}}
		w.pool = append(w.pool, node)
	}
	w.nodes = w.pool[:2]
	base, err := url.Parse(w.sim.Start())
	require.NoError(t, err)
	token, err := api.FixedToken(w.sim.Token())
	require.NoError(t, err)
	w.client, err = api.New(api.Config{URL: base, Version: "v4", Timeout: time.Minute, Token: token, Metrics: prometheus.NewRegistry()})
	require.NoError(t, err)
	w.judge = backend.Judge{Catalog: instance.NewCatalog(w.client, time.Hour, ""), Network: vpc.NewNetwork(w.client, vpc.Selection{}, time.Hour)}
	w.restart()
	return w
}

func (w *world) restart() {
	w.manager = NewManager(Config{Region: linodetest.Region, Prefix: "ccm", Type: "common"}, w.client, w.judge)
}

func (w *world) writes() map[string]int {
	defer w.sim.ResetLog()
	return w.sim.CountByOperation(anyWrite)
}

// subject is a Service with its stored record.
type subject struct {
	*world
	service *v1.Service
	record  string
}

// add makes a Service with port 80, and annotations given as keys and values in turn.
func (w *world) add(annotations ...string) *subject {
	s := &subject{world: w, service: &v1.Service{}}
	s.service.Name, s.service.UID, s.service.Annotations = "web", types.UID(uuid.NewString()), map[string]string{}
	w.services = append(w.services, s)
	return s.ports(80).set(annotations...)
}

func (s *subject) set(annotations ...string) *subject {
	for pair := range slices.Chunk(annotations, 2) {
		s.service.Annotations[spec.Prefix+pair[0]] = pair[1]
	}
	return s
}

// ports takes a negative number for UDP. A nodePort is 30000 above its port.
func (s *subject) ports(numbers ...int32) *subject {
	s.service.Spec.Ports = nil
	for _, number := range numbers {
		protocol := v1.ProtocolTCP
		if number < 0 {
			number, protocol = -number, v1.ProtocolUDP
		}
		s.service.Spec.Ports = append(s.service.Spec.Ports, v1.ServicePort{Port: number, Protocol: protocol, NodePort: 30000 + number})
	}
	return s
}

func (s *subject) request() cloud.Request {
	return cloud.Request{
		Service: s.service.DeepCopy(), Nodes: s.nodes, Record: s.record,
		Save: func(_ context.Context, record string) error { s.record = record; return nil },
		Secret: func(context.Context, string) (*v1.Secret, error) {
			if s.secret == nil {
				return nil, cloud.Problem{Reason: "TLSSecretUnavailable", Cause: "The Secret does not exist"}
			}
			return &v1.Secret{Data: map[string][]byte{v1.TLSCertKey: s.secret.Chain(), v1.TLSPrivateKeyKey: s.secret.Key}}, nil
		},
		Publisher: func(address string) *v1.Service {
			for _, other := range s.services {
				if shown := other.service.Status.LoadBalancer.Ingress; other != s && len(shown) > 0 && shown[0].IP == address {
					return other.service
				}
			}
			return nil
		},
	}
}

func (s *subject) store(result cloud.Result, err error) (cloud.Result, error) {
	if result.Record != "" {
		s.record = result.Record
	}
	if result.Status != nil {
		s.service.Status.LoadBalancer = *result.Status
	}
	return result, err
}

func (s *subject) ensure() (cloud.Result, error) {
	return s.store(s.manager.Ensure(s.Context(), s.request()))
}

func (s *subject) delete() (cloud.Result, error) {
	request := s.request()
	request.Leaving = true
	result, err := s.store(s.manager.Delete(s.Context(), request))
	if err == nil && len(result.Problems) == 0 {
		s.service.Status = v1.ServiceStatus{}
	}
	return result, err
}

func (s *subject) plan(reading cloud.Reading) cloud.Result {
	s.Helper()
	request := s.request()
	request.Reading, request.Save = reading, nil
	plan, err := s.manager.Plan(s.Context(), request)
	require.NoError(s, err)
	return plan
}

// sync expects exactly these problems, and a steady state after: any difference in a plan would queue the Service for ever.
func (s *subject) sync(problems ...string) cloud.Result {
	s.Helper()
	result, err := s.ensure()
	require.NoError(s, err)
	require.Equal(s, problems, reasonsOf(result.Problems), "%v", result.Problems)
	written, manager := s.sim.Count(anyWrite), s.manager
	check := func(how string, plan cloud.Result) {
		s.Helper()
		require.Empty(s, plan.Changes, how)
		require.Equal(s, result.Record, plan.Record, how)
		require.Equal(s, result.Problems, plan.Problems, how)
		require.Equal(s, result.Warnings, plan.Warnings, how)
		if plan.Status != nil {
			require.Equal(s, s.service.Status.LoadBalancer, *plan.Status, how)
		}
	}
	check("from memory", s.plan(cloud.ReadRemembered))
	s.restart()
	check("after a restart", s.plan(cloud.ReadPromptly))
	s.manager = manager
	require.Equal(s, written, s.sim.Count(anyWrite), "a plan writes nothing")
	return result
}

func (s *subject) remove() {
	s.Helper()
	result, err := s.delete()
	require.NoError(s, err)
	require.Empty(s, result.Problems)
}

// balancer returns the NodeBalancer that the status shows.
func (s *subject) balancer() linodetest.NodeBalancer {
	s.Helper()
	require.NotEmpty(s, s.service.Status.LoadBalancer.Ingress)
	all := s.sim.NodeBalancers()
	i := slices.IndexFunc(all, func(nb linodetest.NodeBalancer) bool { return nb.IPv4 == s.service.Status.LoadBalancer.Ingress[0].IP })
	require.GreaterOrEqual(s, i, 0, "the status shows a NodeBalancer")
	return all[i]
}

func (s *subject) admits(protocol, source string, port int) bool {
	wall, guarded := s.sim.Firewall(s.balancer().FirewallID)
	return !guarded || wall.Admits(protocol, source, port)
}

func addressesAt(nodes []*v1.Node, port int) (addresses []string) {
	for _, node := range nodes {
		addresses = append(addresses, fmt.Sprint(node.Status.Addresses[0].Address, ":", 30000+port))
	}
	slices.Sort(addresses)
	return addresses
}

// addFirewall makes one that lets the office in to port 80, as Linode's controller would write it.
func (w *world) addFirewall(label string) int {
	return w.sim.MustDo("POST", "/networking/firewalls", fmt.Sprintf(`{"label": %q, "rules": {"inbound_policy": "DROP", "outbound_policy": "ACCEPT", "inbound": [
		{"action": "ACCEPT", "label": "ACCEPT-web", "description": "Created by linode-ccm: %[1]s, for web", "protocol": "TCP", "ports": "80",
		"addresses": {"ipv4": ["192.0.2.0/24"]}}]}}`, label)).ID()
}

// addBalancer makes one with port 80, as Linode's controller would. The firewall's ID is 0 for none.
func (w *world) addBalancer(label string, firewall int) linodetest.NodeBalancer {
	var nodes []string
	for _, address := range addressesAt(w.nodes, 80) {
		nodes = append(nodes, fmt.Sprintf(`{"address": %q, "label": "worker", "weight": 100, "mode": "accept"}`, address))
	}
	id := w.sim.MustDo("POST", "/nodebalancers", fmt.Sprintf(`{"label": %q, "region": %q, "configs": [{"port": 80, "protocol": "tcp", "check": "connection",
		"check_interval": 5, "check_timeout": 3, "check_attempts": 2, "nodes": [%s]}]}`, label, linodetest.Region, strings.Join(nodes, ","))).ID()
	if firewall != 0 {
		w.sim.MustDo("POST", fmt.Sprintf("/networking/firewalls/%d/devices", firewall), map[string]any{"id": id, "type": "nodebalancer"})
	}
	made, _ := w.sim.NodeBalancer(id)
	return made
}

// showing writes the status as Linode's controller would.
func (s *subject) showing(nb linodetest.NodeBalancer) *subject {
	s.service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: nb.IPv4, Hostname: nb.Hostname}}
	return s
}

func reasonsOf(problems []cloud.Problem) (reasons []string) {
	for _, problem := range problems {
		reasons = append(reasons, problem.Reason)
	}
	return reasons
}
