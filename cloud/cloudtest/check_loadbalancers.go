package cloudtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
)

func followsService(t *trial) {
	one, two := t.AddInstance("one"), t.AddInstance("two")
	balancers, web := t.restart().LoadBalancers, t.newService("shop", one)
	converge := func(after string) {
		assert.NotEmpty(t, web.plan(balancers).Changes, "Ensure is called only if Plan shows a change, after %s", after)
		assert.NotEmpty(t, web.must(balancers.Ensure).Changes, "Ensure must report what it did after %s", after)
		t.expect("after "+after, web)
		assert.Empty(t, web.plan(balancers).Changes, "Plan must come to rest after %s", after)
	}
	converge("a new Service")
	address := web.service.Status.LoadBalancer.Ingress
	require.NotEmpty(t, address, "Ensure must return the address")

	writes := t.Writes()
	assert.Empty(t, web.must(balancers.Ensure).Changes)
	assert.Equal(t, writes, t.Writes(), "Ensure must write nothing when nothing has changed")

	web.nodes = []*v1.Node{one, two}
	converge("a Node joins")
	web.setPorts(443, 8080)
	converge("the ports change")
	balancers, web.nodes = t.restart().LoadBalancers, []*v1.Node{two}
	converge("a Node leaves while no controller runs")
	assert.Equal(t, address[0].IP, web.service.Status.LoadBalancer.Ingress[0].IP, "the address must not change")

	web.leaving = true
	assert.True(t, slices.ContainsFunc(web.plan(balancers).Changes, func(change cloud.Change) bool { return change.Action == cloud.Delete }),
		"Plan must show the deletion")
	web.must(balancers.Delete)
	t.expect("after Delete")
	web.must(t.restart().LoadBalancers.Delete)
}

func keepsServicesApart(t *trial) {
	node := t.AddInstance("worker")
	balancers, web, namesake := t.restart().LoadBalancers, t.newService("shop", node), t.newService("blog", node)
	namesake.setPorts(443)
	web.must(balancers.Ensure)
	namesake.must(balancers.Ensure)
	t.expect("Services of one name in two namespaces each get their own", web, namesake)

	for _, leaver := range []*subject{t.newService("never-served", node), web} {
		leaver.leaving = true
		leaver.must(balancers.Delete)
	}
	t.expect("Delete must remove only its own", namesake)
}

func createsOnceAcrossCrash(t *trial) {
	node := t.AddInstance("worker")
	crash := func(web *subject) {
		// The Result never reaches the Service. Only what went through Save does.
		_, err := t.restart().LoadBalancers.Ensure(t.ctx, web.request())
		require.NoError(t, err)
	}
	web := t.newService("shop", node)
	crash(web)
	web.must(t.restart().LoadBalancers.Ensure)
	t.expect("a repeated Ensure must find what the first one made", web)

	brief := t.newService("blog", node)
	crash(brief)
	brief.leaving = true
	brief.must(t.restart().LoadBalancers.Delete)
	t.expect("Delete must find what an unrecorded Ensure made", web)
}

func createsOnceAcrossLostReply(t *trial) {
	web := t.newService("shop", t.AddInstance("worker"))
	balancers := t.restart().LoadBalancers
	t.LoseNextReply()
	_, _ = web.sync(balancers.Ensure) // It may fail, or recover by itself.
	web.must(balancers.Ensure)
	t.expect("a create whose reply was lost must not be made again", web)
}

func failureIsNoAbsence(t *trial, fault func() func()) {
	web := t.newService("shop", t.AddInstance("worker"))
	running := t.restart().LoadBalancers
	web.must(running.Ensure)
	address := web.service.Status.LoadBalancer

	mend := fault()
	_, err := web.sync(t.restart().LoadBalancers.Ensure)
	assert.Error(t, err, "Ensure must not succeed without seeing the load balancer")
	assert.Equal(t, address, web.service.Status.LoadBalancer, "a failure must leave the address alone")
	web.leaving = true
	for _, balancers := range []cloud.LoadBalancers{running, t.restart().LoadBalancers} {
		_, err = web.sync(balancers.Delete)
		assert.Error(t, err, "a Delete that succeeds drops the finalizer, and the load balancer leaks")
	}

	mend()
	t.expect("after the failure", web)
	web.must(t.restart().LoadBalancers.Delete)
	t.expect("after Delete")
}

// expect compares the cloud with the load balancers that these Services should have.
func (t *trial) expect(why string, services ...*subject) {
	var have, want []LoadBalancer
	for _, found := range t.LoadBalancers() {
		have = append(have, LoadBalancer{slices.Sorted(slices.Values(found.Ports)), slices.Sorted(slices.Values(found.Backends))})
	}
	for _, s := range services {
		want = append(want, wanted(s.request()))
	}
	require.ElementsMatch(t, want, have, why)
}

// subject keeps one Service's status and record between calls, as the service controller does.
type subject struct {
	t       *trial
	service *v1.Service
	nodes   []*v1.Node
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
			v1.ServicePort{Name: fmt.Sprint("tcp-", port), Protocol: v1.ProtocolTCP, Port: port, NodePort: 30000 + port%1000})
	}
}

func (s *subject) request() cloud.Request {
	return cloud.Request{
		Service: s.service.DeepCopy(), Leaving: s.leaving, Nodes: s.nodes, Record: s.record,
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

type action func(context.Context, cloud.Request) (cloud.Result, error)

// sync stores the Result, and returns its Problems as part of the error.
func (s *subject) sync(act action) (cloud.Result, error) {
	request := s.request()
	result, err := act(s.t.ctx, request)
	assert.Equal(s.t, s.service, request.Service, "the Request's Service belongs to a shared cache")
	s.record = cmp.Or(result.Record, s.record)
	if result.Status != nil {
		s.service.Status.LoadBalancer = *result.Status
	}
	for _, problem := range result.Problems {
		err = errors.Join(err, problem)
	}
	return result, err
}

func (s *subject) must(act action) cloud.Result {
	result, err := s.sync(act)
	require.NoError(s.t, err)
	return result
}

func (s *subject) plan(balancers cloud.LoadBalancers) cloud.Result {
	request, writes := s.request(), s.t.Writes()
	request.Save = nil
	plan, err := balancers.Plan(s.t.ctx, request)
	require.NoError(s.t, err)
	assert.Equal(s.t, writes, s.t.Writes(), "Plan must write nothing")
	return plan
}
