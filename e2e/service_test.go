package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func TestServiceIsCreatedUpdatedAndDeleted(t *testing.T) {
	e := newEnv(t)
	one, two := e.AddWorker("one"), e.AddWorker("two")
	e.Start()

	web := e.AddService("web", h.Ports(80, 443), h.InNamespace("shop"))
	created := e.WaitBackends(web, one.PrivateIPv4, two.PrivateIPv4)
	assert.Equal(t, "tcp", created.Port(443).Protocol)
	ingress := e.WaitIngress(web)
	assert.Equal(t, created.IPv4, ingress.IP)
	assert.Equal(t, created.Hostname, ingress.Hostname)
	e.WaitCondition(web, h.InSync, true)
	e.WaitCondition(web, h.Claimed, true, "kube-system/cloud-controller-manager")
	e.WaitEvent(web, "LoadBalancerChanged")
	assert.Len(t, e.Sim.Requests(anyWrite), 1, "one call makes it all")

	e.UpdateService(web, h.Ports(443, 8080))
	updated := e.WaitBackends(web, one.PrivateIPv4, two.PrivateIPv4)
	assert.Equal(t, created.Port(443), updated.Port(443), "the port that stays is untouched")

	three := e.Register(e.AddLinode("three"))
	e.WaitBackends(web, one.PrivateIPv4, two.PrivateIPv4, three.PrivateIPv4)
	e.DeleteNode(one.Node)
	assert.Equal(t, created.ID, e.WaitBackends(web, two.PrivateIPv4, three.PrivateIPv4).ID)
	assert.Zero(t, e.Sim.Reloads())

	e.DeleteService(web)
	e.WaitServiceGone(web)
	assert.Empty(t, e.Sim.NodeBalancers())
}

func TestChangeOfTypeDeletesOnlyThatNodeBalancer(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	e.Start()
	web, other := e.AddService("web"), e.AddService("web", h.InNamespace("shop"))
	e.WaitNodeBalancer(web)
	kept := e.WaitBackends(other, worker.PrivateIPv4)
	assert.Len(t, e.Sim.NodeBalancers(), 2)

	e.UpdateService(web, func(service *corev1.Service) { service.Spec.Type = corev1.ServiceTypeNodePort })

	e.Until("the finalizer is dropped", func() bool { return len(e.Service(web).Finalizers) == 0 })
	assert.Empty(t, e.Service(web).Status.LoadBalancer.Ingress)
	assert.Equal(t, []linodetest.NodeBalancer{kept}, e.Sim.NodeBalancers())
}
