package main

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// changeHands gives the cluster that Hetzner's controller has set up to hcloud-ccm, and then gives it back.
func (c *cluster) changeHands() {
	c.addUnusualServices()
	c.takeOver()
	var ours *corev1.Service
	c.measure(func() {
		ours = c.AddService("made-by-hcloud-ccm", h.Located)
		c.services++
	})
	c.rollBack(ours)
}

// addUnusualServices has Hetzner's controller write the settings on which the two are most likely to differ.
func (c *cluster) addUnusualServices() {
	c.Sim.AddCertificate("shop", "shop.example.com")
	local := func(service *corev1.Service) {
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
	with := h.HetznerAnnotated
	c.measure(func() {
		c.AddService("local", h.Located, local, with("uses-proxyprotocol", "true"), with("name", "ingress"))
		c.AddService("https", h.Located, h.Ports(443), with("protocol", "https"), with("http-certificates", "shop"),
			with("http-redirect-http", "true"), with("http-sticky-sessions", "true"), with("algorithm-type", "least_connections"))
		c.AddService("checked", h.Located, local, with("protocol", "http"), with("health-check-interval", "5s"),
			with("health-check-timeout", "3s"), with("health-check-http-path", "/ready"), with("type", "lb21"))
		c.services += 3
	})
}

func (c *cluster) takeOver() {
	if output, code := c.Exec("plan", "--fail-on=error", "--kubeconfig", c.Kubeconfig()); code != 0 {
		c.t.Errorf("plan found an error before the take-over:\n%s", output)
	}
	before := c.withoutLabels()
	spent := c.replaceWith(c.startOurs)
	list, err := c.Kube.CoreV1().Services("").List(c.Ctx, metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"})
	c.Must(err)
	for i := range list.Items {
		c.WaitCondition(&list.Items[i], h.InSync, true)
	}
	writes := c.Sim.CountByOperation(simulator.Match{Writes: true})
	fmt.Printf("Taking over %d load balancers: %v. The writes were %v.\n", c.services, spent, writes)
	if delete(writes, "PUT /load_balancers/{id}"); len(writes) > 0 {
		c.t.Errorf("the take-over wrote more than labels: %v", writes)
	}
	if after := c.withoutLabels(); !reflect.DeepEqual(before, after) {
		c.t.Errorf("the take-over changed more than labels:\n%+v\n%+v", before, after)
	}
}

// rollBack ends with the deletion of a Service whose load balancer hcloud-ccm made.
func (c *cluster) rollBack(ours *corev1.Service) {
	before := c.withoutLabels()
	fmt.Printf("Rolling back: %v.\n", c.replaceWith(c.start))
	if after := c.withoutLabels(); !reflect.DeepEqual(before, after) {
		c.t.Errorf("the rollback changed more than labels:\n%+v\n%+v", before, after)
	}
	c.measure(func() {
		c.DeleteService(ours)
		c.WaitServiceGone(ours)
		c.services--
	})
}

func (c *cluster) withoutLabels() []hetznertest.LoadBalancer {
	balancers := c.Sim.LoadBalancers()
	for i := range balancers {
		balancers[i].Labels = nil
	}
	return balancers
}
