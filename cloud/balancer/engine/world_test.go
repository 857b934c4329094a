package engine_test

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/balancer/engine"
	"github.com/mooring-ccm/mooring/cloud/internal/memorydriver"
)

// process is one controller, with its own memory.
type process = *engine.Engine[memorydriver.Spec, memorydriver.State, struct{}]

// world is a cloud, the calls that it got, and the leader of a cluster with one Node.
type world struct {
	*testing.T
	cloud  memorydriver.Cloud
	leader process
	nodes  []*v1.Node
	// lease is what each process is told when it asks whether it leads.
	lease error
	// faults stand in for the calls of these names.
	faults        map[string]fault
	reads, writes []string
}

type fault = func(apply func() error) error

// inWorld runs a test on a fake clock.
func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, nodes: []*v1.Node{node("one", "10.0.0.1")}, faults: map[string]fault{}}
		w.leader = w.newProcess()
		test(w)
	})
}

func (w *world) newProcess() process {
	driver := &memorydriver.Driver{Cloud: &w.cloud, Send: w.send, Address: func(node *v1.Node) (netip.Addr, error) {
		return netip.ParseAddr(node.Status.Addresses[0].Address)
	}}
	return engine.New[memorydriver.Spec, memorydriver.State, struct{}](driver, func() error { return w.lease })
}

func (w *world) send(call memorydriver.Call, apply func() error) error {
	// Without it every call would happen at one instant, and nothing would be older than anything else.
	time.Sleep(time.Millisecond)
	if call.Write {
		w.writes = append(w.writes, call.Name)
	} else {
		w.reads = append(w.reads, call.Name)
	}
	if instead := w.faults[call.Name]; instead != nil {
		return instead(apply)
	}
	return apply()
}

// forgetCalls starts the part of a test whose calls count.
func (w *world) forgetCalls() { w.reads, w.writes = nil, nil }

func failure(kind balancer.FailureKind) error {
	return balancer.Failure{Kind: kind, Problem: cloud.Problem{Reason: "Injected", Cause: "The call failed"}}
}

func failing(kind balancer.FailureKind) fault {
	return func(func() error) error { return failure(kind) }
}

func losingReply(apply func() error) error {
	_ = apply()
	return failure(balancer.Unanswered)
}

// delay leaves the next call of a name without an answer, and without effect until land is called.
func (w *world) delay(name string) (land func() error) {
	var kept func() error
	w.faults[name] = func(apply func() error) error {
		kept = apply
		delete(w.faults, name)
		return failure(balancer.Unanswered)
	}
	return func() error { return kept() }
}

func (w *world) only() memorydriver.LoadBalancer {
	w.Helper()
	all := w.cloud.All()
	require.Len(w, all, 1)
	return all[0]
}

// openToAll lists the ports that a client outside every test's ranges can reach.
func (w *world) openToAll() (ports []string) {
	for _, b := range w.cloud.All() {
		for port := range b.Ports {
			if b.Admits(netip.MustParseAddr("198.51.100.1"), port) {
				ports = append(ports, port.String())
			}
		}
	}
	return ports
}

// backends lists where the only load balancer leads.
func (w *world) backends() (addresses []string) {
	for _, backends := range w.only().Ports {
		for _, backend := range backends {
			addresses = append(addresses, backend.Address().String())
		}
	}
	slices.Sort(addresses)
	return addresses
}

func node(name, address string) *v1.Node {
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     v1.NodeStatus{Addresses: []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: address}}},
	}
}

// service keeps a Service's status and record between calls, as the service controller does.
type service struct {
	*v1.Service
	w       *world
	record  string
	leaving bool
	// saveErr fails each attempt to store the record.
	saveErr error
}

func (w *world) newService(ports ...int32) *service {
	s := &service{w: w, Service: &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: uuid.NewUUID(), Annotations: map[string]string{}},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer},
	}}
	return s.withPorts(ports...)
}

func (s *service) withPorts(ports ...int32) *service {
	s.Spec.Ports = nil
	for _, port := range ports {
		s.Spec.Ports = append(s.Spec.Ports, v1.ServicePort{Protocol: v1.ProtocolTCP, Port: port, NodePort: 30000 + port})
	}
	return s
}

func (s *service) withRanges(ranges ...string) *service {
	s.Spec.LoadBalancerSourceRanges = ranges
	return s
}

func (s *service) with(key, value string) *service {
	s.Annotations[key] = value
	return s
}

func (s *service) deleted() *service {
	s.leaving = true
	return s
}

// running syncs the Service, and leaves that out of the calls that count.
func (s *service) running() *service {
	s.w.Helper()
	s.mustSync()
	s.w.forgetCalls()
	return s
}

func (s *service) request() cloud.Request {
	return cloud.Request{
		Service: s.DeepCopy(), Leaving: s.leaving, Nodes: s.w.nodes, Record: s.record,
		Save: func(_ context.Context, record string) error {
			if s.saveErr == nil {
				s.record = record
			}
			return s.saveErr
		},
	}
}

func (s *service) syncBy(p process, request cloud.Request) (cloud.Result, error) {
	result, err := p.Reconcile(s.w.Context(), request)
	s.record = cmp.Or(result.Record, s.record)
	if result.Status != nil {
		s.Status.LoadBalancer = *result.Status
	}
	return result, err
}

func (s *service) sync() (cloud.Result, error) { return s.syncBy(s.w.leader, s.request()) }

func (s *service) mustSync() cloud.Result {
	s.w.Helper()
	result, err := s.sync()
	require.NoError(s.w, err)
	require.Empty(s.w, result.Problems)
	return result
}

// check is the dry run that a leader makes of every Service, with one list that is as new as listedSince.
func (s *service) check(listedSince time.Time) cloud.Result {
	s.w.Helper()
	request := s.request()
	request.DryRun, request.Save, request.Priority, request.ListedSince = true, nil, cloud.PriorityCheck, listedSince
	result, err := s.w.leader.Reconcile(s.w.Context(), request)
	require.NoError(s.w, err)
	return result
}

func reasons(result cloud.Result) (all []string) {
	for _, problem := range result.Problems {
		all = append(all, problem.Reason)
	}
	return all
}
