package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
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
	made := c.serve("made-by-hcloud-ccm")
	c.rollBack()
	c.remove(made)
}

// changeHandsInNetwork does so with routes, private targets and managed certificates, in a small cluster of its own.
func (c *cluster) changeHandsInNetwork() {
	with, private := h.HetznerAnnotated, h.HetznerAnnotated("use-private-ip", "true")
	managed := func(domains string) []h.ServiceOption {
		return []h.ServiceOption{
			private, h.Ports(443), with("protocol", "https"),
			with("certificate-type", "managed"), with("http-managed-certificate-domains", domains),
		}
	}
	c.nodes, c.services = 3, 0
	c.AddNetwork()
	c.begin(c.theirs)
	c.serve("public")
	c.serve("fixed", private, with("private-ipv4", "10.0.0.200"), with("disable-private-ingress", "true"))
	c.serve("internal", private, with("disable-public-network", "true"))
	shop := c.serve("shop", managed("shop.example.com,www.example.com")...)
	c.Until("every Node has its route", func() bool { return len(c.Sim.Networks()[0].Routes) == c.nodes })

	c.takeOver()
	made := c.serve("made-by-hcloud-ccm", managed("blog.example.com")...)
	c.UpdateService(shop, with("http-managed-certificate-domains", "store.example.com"))
	c.await(func() error {
		if slices.ContainsFunc(c.Sim.Certificates(), func(certificate hetznertest.Certificate) bool {
			return slices.Contains(certificate.Domains, "shop.example.com")
		}) {
			return errors.New("the certificate of the old domains is still there")
		}
		return nil
	})
	c.settle()
	c.rollBack()
	c.remove(made)
}

func (c *cluster) serve(name string, options ...h.ServiceOption) (service *corev1.Service) {
	c.services++
	c.measure(func() { service = c.AddService(name, append(options, h.Located)...) })
	return service
}

func (c *cluster) remove(service *corev1.Service) {
	c.services--
	c.measure(func() {
		c.DeleteService(service)
		c.WaitServiceGone(service)
	})
}

// addUnusualServices has Hetzner's controller write the settings on which the two are most likely to differ.
func (c *cluster) addUnusualServices() {
	c.Sim.AddCertificate("shop", "shop.example.com")
	local := func(service *corev1.Service) {
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
	with := h.HetznerAnnotated
	c.serve("local", local, with("uses-proxyprotocol", "true"), with("name", "ingress"))
	c.serve("https", h.Ports(443), with("protocol", "https"), with("http-certificates", "shop"),
		with("http-redirect-http", "true"), with("http-sticky-sessions", "true"), with("algorithm-type", "least_connections"))
	c.serve("checked", local, with("protocol", "http"), with("health-check-interval", "5s"),
		with("health-check-timeout", "3s"), with("health-check-http-path", "/ready"), with("type", "lb21"))
}

func (c *cluster) takeOver() {
	if output, code := c.Exec("plan", "--fail-on=error", "--kubeconfig", c.Kubeconfig()); code != 0 {
		c.t.Errorf("plan found an error before the take-over:\n%s", output)
	}
	before := c.snapshot()
	spent := c.replaceWith(c.ours)
	for _, service := range c.allServices() {
		c.WaitCondition(&service, h.InSync, true)
	}
	writes := c.Sim.CountByOperation(simulator.Match{Writes: true})
	fmt.Printf("Taking over %d load balancers: %v. The writes were %v.\n", c.services, spent, writes)
	if delete(writes, "PUT /load_balancers/{id}"); len(writes) > 0 {
		c.t.Errorf("the take-over wrote more than labels: %v", writes)
	}
	assert.Equal(c.t, before, c.snapshot(), "the take-over changed more than labels")
}

func (c *cluster) rollBack() {
	before := c.snapshot()
	spent := c.replaceWith(c.theirs)
	fmt.Printf("Rolling back %d load balancers: %v.\n", c.services, spent)
	assert.Equal(c.t, before, c.snapshot(), "the rollback changed more than labels")
}

// snapshot is what a change of controller must leave as it is.
type snapshot struct {
	Balancers    []hetznertest.LoadBalancer
	Certificates []hetznertest.Certificate
	Networks     []hetznertest.Network
	Services     []corev1.LoadBalancerStatus
	Addresses    [][]corev1.NodeAddress
	NodeLabels   []map[string]string
}

func (c *cluster) snapshot() snapshot {
	s := snapshot{Balancers: c.Sim.LoadBalancers(), Certificates: c.Sim.Certificates(), Networks: c.Sim.Networks()}
	for i := range s.Balancers {
		s.Balancers[i].Labels = nil
	}
	for _, service := range c.allServices() {
		s.Services = append(s.Services, service.Status.LoadBalancer)
	}
	nodes, err := c.Kube.CoreV1().Nodes().List(c.Ctx, metav1.ListOptions{})
	c.Must(err)
	for _, node := range nodes.Items {
		s.Addresses, s.NodeLabels = append(s.Addresses, node.Status.Addresses), append(s.NodeLabels, node.Labels)
	}
	return s
}
