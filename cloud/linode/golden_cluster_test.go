package linode_test

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

// cause is why the service controller calls the provider.
type cause int

const (
	edited cause = iota
	nodesChanged
	rechecked
	started
)

// call is the only place where the golden tests touch the provider's contract.
func (c *cluster) call(s *service, why cause, dryRun bool) (cloud.Result, error) {
	request := cloud.Request{
		Service: s.DeepCopy(), Leaving: s.leaving, Record: s.record, Nodes: c.nodes, Drain: c.drain, ClusterUID: c.uid,
		Secret: c.readSecret, Publisher: func(address string) *v1.Service { return c.publisher(s, address) },
	}
	switch why {
	case edited:
		request.Priority = cloud.PriorityUser
	case nodesChanged:
		request.Priority, request.ListedSince = cloud.PriorityBackends, c.stepBegan
	case rechecked:
		request.Priority, request.ListedSince = cloud.PriorityCheck, c.stepBegan
	case started:
		request.Priority, request.ListedSince, request.NotOlderThan = cloud.PriorityCheck, c.stepBegan, time.Now()
	}
	if dryRun {
		request.DryRun = true
		return c.provider.LoadBalancers.Reconcile(c.t.Context(), request)
	}
	request.Save = func(_ context.Context, record string) error {
		c.transcript.saved(record)
		s.record = record
		return nil
	}
	result, err := c.provider.LoadBalancers.Reconcile(c.t.Context(), request)
	for result.Deferred {
		time.Sleep(result.RetryAfter)
		request.Record = result.Record
		result, err = c.provider.LoadBalancers.Reconcile(c.t.Context(), request)
	}
	return result, err
}

// cluster plays the service controller for the provider, on the simulator and a fake clock.
type cluster struct {
	t          *testing.T
	sim        *linodetest.Server
	provider   *cloud.Cloud
	names      *names
	transcript *transcript
	// subnetID is zero outside a VPC.
	subnetID int
	uid      types.UID

	nodes    []*v1.Node
	drain    cloud.Drain
	services []*service
	// secret is the only TLS Secret, under any name.
	secret    testcert.Pair
	stepBegan time.Time
}

// service is a Service with its stored record.
type service struct {
	*v1.Service
	record  string
	leaving bool
}

// inCluster runs a test with the Nodes one and two.
func inCluster(t *testing.T, inVPC bool, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, sim: linodetest.New(), uid: "first"}
		c.names = newNames(c.sim)
		c.transcript = &transcript{sim: c.sim, names: c.names}
		serveInMemory(t, c.sim)
		if inVPC {
			network := c.sim.AddVPC(linodetest.VPC{Label: "cluster", Subnets: []linodetest.Subnet{{IPv4: "10.0.0.0/16"}}})
			c.subnetID = network.Subnets[0].ID
			c.names.add(network.ID, "vpc")
			c.names.add(c.subnetID, "subnet")
		}
		c.join("one")
		c.join("two")
		c.issue("first")
		c.restart()
		test(c)
		// The clock stops with this function, and a shared read may still be under way.
		time.Sleep(time.Minute)
	})
}

// restart opens a new provider, which remembers nothing.
func (c *cluster) restart() {
	provider, flags := linode.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	provider.AddFlags(flags)
	if c.subnetID != 0 {
		require.NoError(c.t, flags.Set("vpc-names", "cluster"))
	}
	var err error
	c.provider, err = provider.Open(cloud.Cluster{
		Name: "kubernetes", Controllers: []string{"node", "node-lifecycle", "service"}, Metrics: prometheus.NewRegistry(),
		PodRanges: []netip.Prefix{netip.MustParsePrefix("10.0.128.0/17")},
	})
	require.NoError(c.t, err)
}

func (c *cluster) join(name string) {
	machine := linodetest.Linode{Label: name, PrivateIPv4: linodetest.Auto}
	if c.subnetID != 0 {
		machine = linodetest.Linode{Label: name, VPC: &linodetest.VPCInterface{SubnetID: c.subnetID}}
	}
	machine = c.sim.AddLinode(machine)
	internal := machine.PrivateIPv4
	if machine.VPC != nil {
		internal = machine.VPC.IPv4
	}
	c.names.add(machine.ID, "linode-"+name)
	c.names.add(internal, name)

	node := &v1.Node{}
	node.Name, node.UID, node.Spec.ProviderID = name, types.UID(name), fmt.Sprint("linode://", machine.ID)
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
	node.Status.Addresses = []v1.NodeAddress{
		{Type: v1.NodeInternalIP, Address: internal}, {Type: v1.NodeExternalIP, Address: machine.PublicIPv4},
	}
	c.nodes = append(slices.Clone(c.nodes), node)
	slices.SortFunc(c.nodes, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
}

func (c *cluster) leave(name string) {
	c.nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(node *v1.Node) bool { return node.Name == name })
}

// issue puts a new certificate in the Secret.
func (c *cluster) issue(name string) {
	c.secret = testcert.New(name, 90)
	c.names.addCertificate(c.secret, name)
}

func (c *cluster) readSecret(context.Context, string) (*v1.Secret, error) {
	return &v1.Secret{Data: map[string][]byte{v1.TLSCertKey: c.secret.Chain(), v1.TLSPrivateKeyKey: c.secret.Key}}, nil
}

func (c *cluster) publisher(asker *service, address string) *v1.Service {
	shows := func(ingress v1.LoadBalancerIngress) bool { return ingress.IP == address || ingress.Hostname == address }
	for _, other := range c.services {
		if other != asker && slices.ContainsFunc(other.Status.LoadBalancer.Ingress, shows) {
			return other.Service
		}
	}
	return nil
}

// add makes a Service with TCP ports.
func (c *cluster) add(name string, ports ...int32) *service {
	s := &service{Service: &v1.Service{}}
	s.Namespace, s.Name, s.Annotations = "shop", name, map[string]string{}
	s.UID = types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012x", name[:min(len(name), 6)]))
	s.Spec.Type = v1.ServiceTypeLoadBalancer
	c.services = append(c.services, s)
	return s.serve(v1.ProtocolTCP, ports...)
}

// serve adds ports, each with the nodePort that is 30000 above it.
func (s *service) serve(protocol v1.Protocol, ports ...int32) *service {
	for _, port := range ports {
		s.Spec.Ports = append(s.Spec.Ports, v1.ServicePort{Port: port, Protocol: protocol, NodePort: 30000 + port})
	}
	return s
}

// set takes a key without its prefix. An empty value removes the annotation.
func (s *service) set(key string, value any) *service {
	key = "service.beta.kubernetes.io/linode-loadbalancer-" + key
	if s.Annotations[key] = fmt.Sprint(value); value == "" {
		delete(s.Annotations, key)
	}
	return s
}

func (s *service) allow(ranges ...string) *service {
	s.Spec.LoadBalancerSourceRanges = ranges
	return s
}

// sync does what the service controller does: an edit is applied at once, and anything else only if a plan calls for it.
func (c *cluster) sync(s *service, why cause) cloud.Result {
	if why != edited {
		plan, err := c.call(s, why, true)
		require.NoError(c.t, err)
		if len(plan.Changes) == 0 && (plan.Record == "" || plan.Record == s.record) {
			return plan
		}
		why = nodesChanged
	}
	const mostTries = 20
	for try := 1; ; try++ {
		result, err := c.call(s, why, false)
		if result.Record != "" {
			s.record = result.Record
		}
		if result.Status != nil {
			s.Status.LoadBalancer = *result.Status
		}
		waits := result.RetryAfter > 0 && len(result.Problems) == 0
		if !waits || try == mostTries {
			require.NoError(c.t, err)
			return result
		}
		c.transcript.note("wait %s", result.RetryAfter)
		time.Sleep(result.RetryAfter)
	}
}

// step syncs the Services a minute after the last step, when every shared list has expired, and writes down what happens.
func (c *cluster) step(title string, why cause, services ...*service) {
	time.Sleep(time.Minute)
	c.stepBegan = time.Now()
	c.transcript.begin(title)
	if why == started {
		c.restart()
	}
	for _, s := range services {
		result := c.sync(s, why)
		c.transcript.result(s, result)
		if s.leaving && len(result.Problems) == 0 {
			c.services = slices.DeleteFunc(c.services, func(other *service) bool { return other == s })
		}
	}
	c.transcript.state(c.services)
}

func (c *cluster) remove(title string, s *service) {
	s.leaving = true
	c.step(title, edited, s)
}

// addFirewall makes one by hand that lets the office in to port 80.
func (c *cluster) addFirewall(label string) int {
	return c.sim.MustDo("POST", "/networking/firewalls", fmt.Sprintf(`{"label": %q, "rules": {
		"inbound_policy": "DROP", "outbound_policy": "ACCEPT", "inbound": [{
			"action": "ACCEPT", "label": "ACCEPT-web", "description": "Created by linode-ccm: %[1]s, for web",
			"protocol": "TCP", "ports": "80", "addresses": {"ipv4": [%q]}}]}}`, label, office)).ID()
}

// addBalancer makes one by hand, with port 80 as Linode's controller would. The firewall's ID is 0 for none.
func (c *cluster) addBalancer(label string, firewallID int) linodetest.NodeBalancer {
	var backends []map[string]any
	for _, node := range c.nodes {
		address := node.Status.Addresses[0].Address + ":30080"
		backends = append(backends, map[string]any{"address": address, "label": node.Name, "weight": 100, "mode": "accept"})
	}
	body := map[string]any{"label": label, "region": linodetest.Region, "tags": []string{"kubernetes"}, "configs": []map[string]any{{
		"port": 80, "protocol": "tcp", "nodes": backends,
		"check": "connection", "check_interval": 5, "check_timeout": 3, "check_attempts": 2, "check_passive": true,
	}}}
	if firewallID != 0 {
		body["firewall_id"] = firewallID
	}
	made, _ := c.sim.NodeBalancer(c.sim.MustDo("POST", "/nodebalancers", body).ID())
	return made
}

// show writes the status as Linode's controller would.
func (s *service) show(balancer linodetest.NodeBalancer) *service {
	s.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: balancer.IPv4, Hostname: balancer.Hostname}}
	return s
}
