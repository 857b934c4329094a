package cloudtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/backoff"
)

// subject keeps one Service's status and record between calls, as the service controller does.
type subject struct {
	t       *trial
	service *v1.Service
	nodes   []*v1.Node
	drain   cloud.Drain
	watched []*v1.Node
	record  string
	leaving bool
}

func (t *trial) newService(namespace string, nodes ...*v1.Node) *subject {
	s := &subject{t: t, nodes: nodes, service: &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", UID: uuid.NewUUID(), CreationTimestamp: metav1.Now()},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: v1.ServiceExternalTrafficPolicyCluster},
	}}
	s.setPorts(80, 443)
	return s
}

func (s *subject) setPorts(ports ...int32) {
	s.service.Spec.Ports = nil
	for _, port := range ports {
		s.service.Spec.Ports = append(s.service.Spec.Ports,
			v1.ServicePort{Name: fmt.Sprint("tcp-", port), Protocol: v1.ProtocolTCP, Port: port + s.t.PortOffset, NodePort: 30000 + port%1000})
	}
}

func (s *subject) request() cloud.Request {
	return cloud.Request{
		Service: s.service.DeepCopy(), Leaving: s.leaving, Nodes: s.nodes, Drain: s.drain, Watched: s.watched, Record: s.record,
		Save: func(_ context.Context, record string) error {
			s.record = record
			return nil
		},
		Secret: func(_ context.Context, name string) (*v1.Secret, error) {
			return nil, fmt.Errorf("Secret %s does not exist", name)
		},
		Publisher: func(string) *v1.Service { return nil },
	}
}

// sync stores the Result, and returns its Problems as part of the error.
func (s *subject) sync(balancers cloud.LoadBalancers) (cloud.Result, error) {
	request := s.request()
	result, err := balancers.Reconcile(s.t.ctx, request)
	assert.Equal(s.t, s.service, request.Service, "the Request's Service belongs to a shared cache")
	s.record = cmp.Or(result.Record, s.record)
	if result.Status != nil {
		s.service.Status.LoadBalancer = *result.Status
	}
	if result.Deferred {
		require.NoError(s.t, backoff.Sleep(s.t.ctx, result.RetryAfter))
		rest, err := s.sync(balancers)
		rest.Changes = slices.Concat(result.Changes, rest.Changes)
		return rest, err
	}
	for _, problem := range result.Problems {
		err = errors.Join(err, problem)
	}
	return result, err
}

func (s *subject) must(balancers cloud.LoadBalancers) cloud.Result {
	result, err := s.sync(balancers)
	require.NoError(s.t, err)
	return result
}

func (s *subject) plan(balancers cloud.LoadBalancers) cloud.Result {
	return s.dryRun(balancers, s.request())
}

// recheck asks whether anything has changed, as the service controller does for all Services at once.
func (s *subject) recheck(balancers cloud.LoadBalancers, listedSince, notOlderThan time.Time) cloud.Result {
	request := s.request()
	request.Priority, request.ListedSince, request.NotOlderThan = cloud.PriorityCheck, listedSince, notOlderThan
	return s.dryRun(balancers, request)
}

func (s *subject) dryRun(balancers cloud.LoadBalancers, request cloud.Request) cloud.Result {
	writes := s.t.Writes()
	request.DryRun, request.Save = true, nil
	plan, err := s.t.waitOut(balancers, func() cloud.Request { return request })
	require.NoError(s.t, err)
	assert.Equal(s.t, writes, s.t.Writes(), "a dry run must write nothing")
	return plan
}

// waitOut repeats a call for as long as it is deferred. Unlike sync, it stores no Result.
func (t *trial) waitOut(balancers cloud.LoadBalancers, request func() cloud.Request) (cloud.Result, error) {
	for {
		result, err := balancers.Reconcile(t.ctx, request())
		if !result.Deferred {
			return result, err
		}
		require.NoError(t, backoff.Sleep(t.ctx, result.RetryAfter))
	}
}

// wanted is the load balancer that a Request asks for, sorted.
func wanted(request cloud.Request) (desired LoadBalancer) {
	for _, port := range request.Service.Spec.Ports {
		desired.Ports = append(desired.Ports, port.Port)
	}
	for _, node := range request.Nodes {
		desired.Backends = append(desired.Backends, node.Name)
	}
	slices.Sort(desired.Ports)
	slices.Sort(desired.Backends)
	return desired
}
