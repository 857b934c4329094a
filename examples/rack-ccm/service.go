package main

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/sourceranges"
)

// annotations declares each key once. The parser, the "did you mean" hints and the reference page come from it.
func annotations() annotation.Table {
	return annotation.Table{Prefix: "rack.example.com/", Vendor: "rack", Keys: []annotation.Key{
		{Name: "tls-<N>", Kind: annotation.SecretName(), Critical: true, Help: "Terminate TLS on port N, with this Secret of the Service's namespace."},
		{Name: "proxy-protocol", Kind: annotation.OneOf("none", "v1", "v2"), Default: "none", Help: "Send the client's address to the pods in a PROXY header."},
	}}
}

// spec is what a Service asks for. Users' text reaches a config only through it, as parsed values.
type spec struct {
	name string
	// owner is the Service's namespace and name.
	owner   string
	created int64
	// published is its status, and publisher finds another Service whose status shows an address.
	published []v1.LoadBalancerIngress
	publisher func(address string) *v1.Service
	// address is the one that it must get if it has none yet, or empty.
	address string
	// ports are those that can be served.
	ports []portSpec
	// sources is empty if every client is allowed.
	sources       sourceranges.Ranges
	sticky        bool
	healthPort    int32
	proxyProtocol string

	// badSources and badAnnotations say that those settings are unknown.
	badSources, badAnnotations bool
	// unsupported are the fields that HAProxy cannot serve.
	unsupported []cloud.Problem
}

type portSpec struct{ number, nodePort int32 }

// ValidateService gives the program its validate command.
func (*rack) ValidateService(service *v1.Service) ([]cloud.Finding, error) {
	var s spec
	values := annotations().Read(service.Annotations)
	s.readFields(service)
	findings := append(values.Findings(), cloud.Findings(s.unsupported, nil)...)
	return append(findings, access.Unhonoured(service, s.offer(values))...), nil
}

// Parse tells the engine what it must know of a Service, and keeps the rest in a spec.
func (*driver) Parse(service *v1.Service, _ balancer.Record) (balancer.Intent, spec) {
	s := spec{
		name: nameOf(service), owner: service.Namespace + "/" + service.Name,
		created: service.CreationTimestamp.Unix(), published: service.Status.LoadBalancer.Ingress,
	}
	s.readFields(service)
	values := annotations().Read(service.Annotations)
	refused, ignored := values.Problems()
	s.proxyProtocol, s.badAnnotations = annotation.Get[string](values, "proxy-protocol"), len(refused) > 0

	intent := balancer.Intent{Clients: s.sources.Clients(), Problems: append(s.unsupported, refused...), Warnings: ignored}
	intent.Address = balancer.AskedAddress(service)
	for _, p := range s.ports {
		port := balancer.Port{NodePort: uint16(p.nodePort), Checked: true, Frozen: s.badAnnotations}
		if port.Number = int(p.number); !port.Frozen {
			port.Secret = annotation.Get[string](values, fmt.Sprint("tls-", p.number))
		}
		intent.Ports = append(intent.Ports, port)
	}
	for _, finding := range access.Unhonoured(service, s.offer(values)) {
		if finding.Warning {
			intent.Warnings = append(intent.Warnings, finding.Problem)
		} else {
			intent.Problems, intent.Invalid = append(intent.Problems, finding.Problem), true
		}
	}
	return intent, s
}

func (s *spec) readFields(service *v1.Service) {
	fields := service.Spec
	s.sticky, s.healthPort = fields.SessionAffinity == v1.ServiceAffinityClientIP, fields.HealthCheckNodePort
	ranges, err := sourceranges.Read(service)
	if err != nil {
		s.badSources = true
		s.refuse("correct them", "No port is served, because %v", err)
		return
	}
	if ranges.Restrict() {
		s.sources = ranges
	}
	allocates := fields.AllocateLoadBalancerNodePorts == nil || *fields.AllocateLoadBalancerNodePorts
	for _, p := range fields.Ports {
		switch {
		case p.Protocol != v1.ProtocolTCP && p.Protocol != "":
			s.refuse("move it to a Service of another type", "Port %d is %s, and HAProxy serves only TCP", p.Port, p.Protocol)
		case p.NodePort == 0 && !allocates:
			s.refuse("remove allocateLoadBalancerNodePorts: false", "Port %d has no nodePort, so HAProxy cannot reach it", p.Port)
		default:
			s.ports = append(s.ports, portSpec{p.Port, p.NodePort})
		}
	}
}

func (s *spec) refuse(fix, format string, args ...any) {
	s.unsupported = append(s.unsupported, cloud.Problem{Reason: "UnsupportedService", Cause: fmt.Sprintf(format, args...), Fix: fix})
}

func (s *spec) offer(values *annotation.Values) access.Offer {
	return access.Offer{UnknownKeys: values.UnknownKeys(), Restricted: s.badSources || len(s.sources) > 0}
}
