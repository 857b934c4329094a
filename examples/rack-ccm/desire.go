package main

import (
	"fmt"
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// desired is what a Service is to have. The zero value is nothing.
type desired struct {
	config       config
	certificates files
}

// supplies are what can be had for a Service.
type supplies struct {
	address netip.Addr
	// certificates is keyed by the Secret's name, and unavailable by the port.
	certificates map[string]certificate
	unavailable  map[int32]cloud.Problem
	backends     []backend
}

// desire makes no call. A setting that is unknown stays as it is stored, but nodePorts and backends always follow the cluster.
func desire(s spec, o observed, have supplies, result *cloud.Result) desired {
	d := desired{certificates: files{}, config: config{
		Name: s.name, Created: s.created, Address: have.address, Sources: s.sources,
		Sticky: s.sticky, ProxyProtocol: s.proxyProtocol, HealthPort: s.healthPort, Backends: have.backends,
	}}
	if s.badAnnotations {
		d.config.ProxyProtocol = o.stored.ProxyProtocol
	}
	if s.badSources {
		d.config.Sources = o.stored.Sources // No port is open, but a plan can tell whether the correction widens them.
	}
	for _, asked := range s.ports {
		if problem, unavailable := have.unavailable[asked.number]; unavailable {
			result.Problems = append(result.Problems, problem)
		} else if c, known := certificateFor(asked, s, o, have); known {
			d.add(asked, c)
		}
	}
	if len(d.config.Ports) == 0 && !o.stored.exists() {
		return desired{}
	}
	if d.config.clients().IsNobody() {
		result.Warnings = append(result.Warnings, cloud.Problem{
			Reason: "NoClientAllowed", Fix: "add a range of that family, such as 0.0.0.0/0 or ::/0 for all of it",
			Cause: fmt.Sprintf("No source range is of the same IP family as %s, so every connection is closed", have.address),
		})
	}
	// Proxy keeps kube-proxy from taking a shortcut past TLS and the PROXY header.
	ingress := v1.LoadBalancerIngress{IP: have.address.String(), IPMode: new(v1.LoadBalancerIPModeProxy)}
	result.Status = &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{ingress}}
	return d
}

// certificateFor returns the zero certificate for a port in plain text. A port for which it is not known stays closed.
func certificateFor(asked portSpec, s spec, o observed, have supplies) (c certificate, known bool) {
	if c, loaded := have.certificates[asked.secret]; !s.badAnnotations && (loaded || asked.secret == "") {
		return c, true
	}
	stored, open := o.stored.port(asked.number)
	if !open || o.damaged[stored.Certificate] {
		return certificate{}, false
	}
	return certificate{stored.Certificate, o.files[stored.Certificate]}, true
}

func (d *desired) add(asked portSpec, c certificate) {
	d.config.Ports = append(d.config.Ports, port{Port: asked.number, NodePort: asked.nodePort, Certificate: c.path})
	if c.path != "" {
		d.certificates[c.path] = c.pem
	}
}
