package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

// service keeps one Service's status and record between calls, as the service controller does.
type service struct {
	*v1.Service
	w       *world
	record  string
	leaving bool
	drain   cloud.Drain
	secrets map[string]*v1.Secret
}

// addService takes annotations as key=value, without their prefix.
func (w *world) addService(name string, annotations ...string) *service {
	s := &service{w: w, secrets: map[string]*v1.Secret{}, Service: &v1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(time.Now().Truncate(time.Second)),
			Annotations: map[string]string{},
		},
		Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer},
	}}
	w.services = append(w.services, s)
	return s.setPorts(80, 443).annotate(annotations...)
}

func (s *service) setPorts(ports ...int32) *service {
	s.Spec.Ports = nil
	for _, port := range ports {
		nodePort := 30000 + port%100 + 100*int32(slices.Index(s.w.services, s))
		s.Spec.Ports = append(s.Spec.Ports, v1.ServicePort{Protocol: v1.ProtocolTCP, Port: port, NodePort: nodePort})
	}
	return s
}

// annotate removes a key that comes with no value.
func (s *service) annotate(annotations ...string) *service {
	for _, annotation := range annotations {
		if key, value, set := strings.Cut(annotation, "="); set {
			s.Annotations[spec.Prefix+key] = value
		} else {
			delete(s.Annotations, spec.Prefix+key)
		}
	}
	return s
}

func (s *service) request(priority cloud.Priority, listedSince time.Time) cloud.Request {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	return cloud.Request{
		Service: s.DeepCopy(), Leaving: s.leaving, Nodes: s.w.nodes, Drain: s.drain, Record: s.record, ClusterUID: s.w.uid,
		Priority: priority, ListedSince: listedSince, Publisher: s.otherPublisher, ServiceExistence: s.w.serviceExistence,
		Save: func(_ context.Context, record string) error {
			s.record = record
			return nil
		},
		Secret: func(_ context.Context, name string) (*v1.Secret, error) {
			if secret, listed := s.secrets[name]; listed && secret == nil {
				return nil, cloud.ErrSecretHidden
			} else if !listed {
				return nil, errors.New("no such Secret")
			}
			return s.secrets[name], nil
		},
	}
}

func (s *service) otherPublisher(address string) *v1.Service {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	for _, other := range s.w.services {
		if other != s && !other.leaving && slices.Contains(other.addresses(), address) {
			return other.DeepCopy()
		}
	}
	return nil
}

func (w *world) serviceExistence(uid types.UID) cloud.Existence {
	if slices.ContainsFunc(w.services, func(s *service) bool { return s.UID == uid && !s.leaving }) {
		return cloud.Present
	}
	return cloud.Gone
}

func (s *service) addresses() (addresses []string) {
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(ingress.IP, ingress.Hostname))
	}
	return addresses
}

// syncFor repeats a sync for as long as it is deferred. Its result has the changes of them all, and its error the problems.
func (s *service) syncFor(priority cloud.Priority, listedSince time.Time) (cloud.Result, error) {
	var changes []cloud.Change
	for range 300 {
		result, err := s.w.LoadBalancers.Reconcile(s.w.Context(), s.request(priority, listedSince))
		s.record, changes = cmp.Or(result.Record, s.record), append(changes, result.Changes...)
		if result.Status != nil {
			s.w.mu.Lock()
			s.Status.LoadBalancer = *result.Status
			s.w.mu.Unlock()
		}
		if !result.Deferred {
			for _, problem := range result.Problems {
				err = errors.Join(err, problem)
			}
			result.Changes = changes
			return result, err
		}
		time.Sleep(result.RetryAfter)
	}
	return cloud.Result{}, errors.New("the sync is deferred for ever")
}

func (s *service) sync() (cloud.Result, error) { return s.syncFor(cloud.PriorityUser, time.Time{}) }

// must syncs, and checks that a new process would find nothing more to do. The log then holds only that sync's writes.
func (s *service) must() cloud.Result {
	s.w.Helper()
	s.w.sim.ResetLog()
	result, err := s.sync()
	require.NoError(s.w, err)
	running := s.w.Cloud
	s.w.restart()
	require.Empty(s.w, s.plan().Changes, "a plan must come to rest")
	s.w.Cloud = running
	return result
}

// check is the dry run of each recheck period.
func (s *service) check() (cloud.Result, error) {
	request := s.request(cloud.PriorityCheck, time.Now())
	request.DryRun, request.Save = true, nil
	return s.w.LoadBalancers.Reconcile(s.w.Context(), request)
}

func (s *service) plan() cloud.Result {
	s.w.Helper()
	writes := len(s.w.writes())
	result, err := s.check()
	require.NoError(s.w, err)
	require.Len(s.w, s.w.writes(), writes, "a dry run must write nothing")
	return result
}

// refusal is what a Problem tells the user.
type refusal struct{ Cause, Fix string }

func (s *service) refused(reason string) refusal {
	s.w.Helper()
	result, err := s.sync()
	require.Error(s.w, err)
	require.Contains(s.w, reasonsOf(result.Problems), reason, "%v", err)
	problem := result.Problems[slices.Index(reasonsOf(result.Problems), reason)]
	return refusal{problem.Cause, problem.Fix}
}

func (s *service) delete() cloud.Result {
	s.w.Helper()
	s.leaving, s.DeletionTimestamp = true, new(metav1.Now())
	s.w.sim.ResetLog()
	result, err := s.sync()
	require.NoError(s.w, err)
	return result
}

// balancer returns the one that has the Service's UID.
func (s *service) balancer() hetznertest.LoadBalancer {
	s.w.Helper()
	all := s.w.sim.LoadBalancers()
	i := slices.IndexFunc(all, func(lb hetznertest.LoadBalancer) bool { return lb.Labels[uidLabel] == string(s.UID) })
	require.GreaterOrEqual(s.w, i, 0, "Service %s has no load balancer", s.Name)
	return all[i]
}

func (s *service) port(number int) hetznertest.Service {
	s.w.Helper()
	port, found := s.balancer().Service(number)
	require.True(s.w, found, "port %d", number)
	return port
}

const uidLabel = "hcloud-ccm/service-uid"

// syncAll syncs every Service at once, and returns how long the last took.
func (w *world) syncAll(priority cloud.Priority, listedSince time.Time) time.Duration {
	began, errs := time.Now(), make([]error, len(w.services))
	var syncs sync.WaitGroup
	for i, s := range w.services {
		syncs.Go(func() { _, errs[i] = s.syncFor(priority, listedSince) })
	}
	syncs.Wait()
	require.NoError(w, errors.Join(errs...))
	return time.Since(began)
}

func (w *world) addNodes(count int) {
	for range count {
		w.addNode(fmt.Sprintf("worker-%02d", len(w.sim.Servers())))
	}
}

func (w *world) serverIDs() (ids []int64) {
	for _, node := range w.nodes {
		ids = append(ids, serverID(node))
	}
	return ids
}

func portNumbers(lb hetznertest.LoadBalancer) (numbers []int) {
	for _, port := range lb.Services {
		numbers = append(numbers, port.ListenPort)
	}
	slices.Sort(numbers)
	return numbers
}

// byHand makes an action as a person would, and lets it end.
func (w *world) byHand(id int64, command string, body any) {
	w.sim.FinishActions()
	w.sim.MustDo("POST", fmt.Sprintf("/load_balancers/%d/actions/%s", id, command), body)
	w.sim.FinishActions()
}

type object = map[string]any

func serverTarget(id int64) object { return object{"type": "server", "server": object{"id": id}} }

func tcpPort(number, destination int) object {
	return object{"protocol": "tcp", "listen_port": number, "destination_port": destination}
}

// balancerByHand creates an empty load balancer, as Terraform or Hetzner's controller would.
func (w *world) balancerByHand(name string, labels map[string]string) int64 {
	body := object{"name": name, "load_balancer_type": "lb11", "location": hetznertest.Location, "labels": labels, "network": w.network.ID}
	id := w.sim.MustDo("POST", "/load_balancers", body).ID()
	w.sim.FinishActions()
	return id
}

// servedByHetzner leaves what Hetzner's controller would for a Service with no annotation of a port.
func (s *service) servedByHetzner(labelled types.UID) int64 {
	w := s.w
	id := w.balancerByHand(cmp.Or(s.Annotations[spec.Prefix+"name"], spec.DefaultName(s.Service)), map[string]string{uidLabel: string(labelled)})
	for _, port := range s.Spec.Ports {
		w.byHand(id, "add_service", tcpPort(int(port.Port), int(port.NodePort)))
	}
	for _, server := range w.serverIDs() {
		w.byHand(id, "add_target", serverTarget(server))
	}
	s.show(id)
	return id
}

func (s *service) show(id int64) {
	lb, _ := s.w.sim.LoadBalancer(id)
	s.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: lb.IPv4}, {IP: lb.IPv6}, {IP: lb.PrivateIP}}
	if hostname := s.Annotations[spec.Prefix+"hostname"]; hostname != "" {
		s.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{Hostname: hostname}}
	}
}

func (w *world) clusterState() cloud.ClusterState {
	apiServer := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: v1.NamespaceDefault, Name: "kubernetes", UID: w.uid}}
	state := cloud.ClusterState{Nodes: w.nodes, Services: []*v1.Service{apiServer}, AllServices: true}
	for _, s := range w.services {
		if !s.leaving {
			state.Services = append(state.Services, s.Service)
		}
	}
	return state
}

func (w *world) leftovers() cloud.LeftoverResult {
	result, err := w.Leftovers(w.Context(), cloud.LeftoverRequest{
		ListedSince: time.Now(), Cluster: w.clusterState,
		ListServices: func(context.Context) ([]*v1.Service, error) { return w.clusterState().Services, nil },
	})
	require.NoError(w, err)
	return result
}
