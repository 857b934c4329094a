//go:build linux

package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Service is a Service of the type LoadBalancer.
type Service struct {
	*corev1.Service
	address netip.Addr
}

// Port is a port of the Service's load balancer.
func (s *Service) Port(port uint16) Target {
	return Target{Address: netip.AddrPortFrom(s.address, port), From: Office}
}

// NodePort is the Service's first port on a Node's public address.
func (s *Service) NodePort(node *Node) Target {
	return Target{Address: netip.AddrPortFrom(netip.MustParseAddr(node.PublicIP), uint16(s.Spec.Ports[0].NodePort)), From: Office}
}

// Serve creates a Service, by default with port 80, and waits until it is served.
func (l *Lab) Serve(name string, options ...harness.ServiceOption) *Service {
	service := l.Create(name, options...)
	l.WaitServed()
	return service
}

// Create creates a Service, and waits only for its address.
func (l *Lab) Create(name string, options ...harness.ServiceOption) *Service {
	service := &Service{Service: l.AddService(name, append(slices.Clone(options), l.Provider.quickChecks())...)}
	l.services = append(l.services, service)
	l.writeSlice(service.Service, l.endpoints())
	service.address = netip.MustParseAddr(l.WaitIngress(service.Service).IP)
	l.Note("Service %s is at %s", name, service.address)
	return service
}

// Edit changes a Service, and does not wait for its load balancer.
func (l *Lab) Edit(service *Service, options ...harness.ServiceOption) {
	l.Note("Service %s is edited", service.Name)
	service.Service = l.UpdateService(service.Service, options...)
	l.publish()
}

// WaitServed waits until every port of every Service has each Node that can answer as a backend that
// passes its health check, and until the checks have found out the other Nodes.
func (l *Lab) WaitServed() {
	l.waitKubeProxies()
	l.Eventually(func() error {
		backends, err := l.Provider.backends()
		for _, service := range l.services {
			for _, node := range l.Nodes {
				answers := service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal || len(l.PodsOn(node)) > 0
				for _, port := range service.Spec.Ports {
					address := fmt.Sprint(node.PrivateIP, ":", port.NodePort)
					found := backends[address]
					if err == nil && (answers && !found.passes() || !answers && found.up()) {
						err = fmt.Errorf("port %d of Service %s has %s as %q", port.Port, service.Name, node.Name, found)
					}
				}
			}
		}
		return err
	})
	l.Note("every Service is served")
}

// publish does the work of the EndpointSlice controller, and waits until each kube-proxy has followed.
func (l *Lab) publish() {
	for _, service := range l.services {
		l.writeSlice(service.Service, l.endpoints())
	}
	l.waitKubeProxies()
}

func (l *Lab) endpoints() (endpoints []discoveryv1.Endpoint) {
	for _, pod := range l.pods {
		endpoints = append(endpoints, discoveryv1.Endpoint{
			Addresses: []string{pod.ip}, NodeName: &pod.Node.Name,
			Conditions: discoveryv1.EndpointConditions{Ready: new(!pod.terminating), Serving: new(true), Terminating: new(pod.terminating)},
		})
	}
	return endpoints
}

func (l *Lab) writeSlice(service *corev1.Service, endpoints []discoveryv1.Endpoint) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: service.Name, Labels: map[string]string{discoveryv1.LabelServiceName: service.Name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   endpoints,
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: new(int32(podPort))})
	}
	client := l.Kube.DiscoveryV1().EndpointSlices(service.Namespace)
	_, err := client.Update(l.Ctx, slice, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(l.Ctx, slice, metav1.CreateOptions{})
	}
	l.Must(err)
}

// waitKubeProxies gives the marker Service a new endpoint, to which nothing is sent. EndpointSlices
// arrive in order, so a kube-proxy whose rules name that endpoint has applied every earlier change.
func (l *Lab) waitKubeProxies() {
	l.lastMarker++
	marker := fmt.Sprintf("10.245.%d.%d", l.lastMarker/100, 100+l.lastMarker%100)
	l.writeSlice(l.marker, []discoveryv1.Endpoint{{Addresses: []string{marker}}})
	wanted := []string{marker}
	for _, service := range l.services {
		for _, port := range service.Spec.Ports {
			wanted = append(wanted, fmt.Sprint("tcp . ", port.NodePort))
		}
	}
	for _, node := range l.Nodes {
		if node.kubeProxy == nil {
			continue
		}
		l.Eventually(func() error {
			rules, err := node.host.Load().run("", "nft", "list", "table", "ip", "kube-proxy")
			if i := slices.IndexFunc(wanted, func(text string) bool { return !strings.Contains(rules, text) }); i >= 0 {
				return node.kubeProxy.explain(errors.Join(fmt.Errorf("the rules of %s lack %s", node.Name, wanted[i]), err))
			}
			return nil
		})
	}
}
