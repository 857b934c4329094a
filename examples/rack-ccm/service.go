package main

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/annotation"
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
	// ports are those that can be served. A Service that is leaving has none.
	ports []portSpec
	// sources is empty if every client is allowed.
	sources       sourceranges.Ranges
	sticky        bool
	healthPort    int32
	proxyProtocol string

	// badSources and badAnnotations say that those settings are unknown.
	badSources, badAnnotations bool
	// unhonoured are the restrictions that keep a new Service pending.
	unhonoured         []cloud.Problem
	problems, warnings []cloud.Problem
}

type portSpec struct {
	number, nodePort int32
	// secret names the Secret with which the port terminates TLS, if it does.
	secret string
}

// ValidateService gives the program its validate command.
func (*rack) ValidateService(service *v1.Service) ([]cloud.Finding, error) {
	var s spec
	values := annotations().Read(service.Annotations)
	s.readFields(service, values)
	findings := append(values.Findings(), cloud.Findings(s.problems, nil)...)
	return append(findings, access.Unhonoured(service, s.offer(values))...), nil
}

// parse makes no call.
func parse(request cloud.Request) spec {
	service := request.Service
	s := spec{name: nameOf(service), owner: service.Namespace + "/" + service.Name, created: service.CreationTimestamp.Unix()}
	if request.Leaving {
		return s
	}
	values := annotations().Read(service.Annotations)
	s.readFields(service, values)

	refused, ignored := values.Problems()
	s.problems, s.warnings, s.badAnnotations = append(s.problems, refused...), ignored, len(refused) > 0
	s.proxyProtocol = annotation.Get[string](values, "proxy-protocol")
	for _, finding := range access.Unhonoured(service, s.offer(values)) {
		if finding.Warning {
			s.warnings = append(s.warnings, finding.Problem)
		} else {
			s.unhonoured = append(s.unhonoured, finding.Problem)
		}
	}
	return s
}

func (s *spec) readFields(service *v1.Service, values *annotation.Values) {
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
	if fields.LoadBalancerIP != "" {
		s.refuse("remove the field", "spec.loadBalancerIP is not used: a Service gets the first free address of the pool")
	}
	allocates := fields.AllocateLoadBalancerNodePorts == nil || *fields.AllocateLoadBalancerNodePorts
	for _, p := range fields.Ports {
		switch {
		case p.Protocol != v1.ProtocolTCP && p.Protocol != "":
			s.refuse("move it to a Service of another type", "Port %d is %s, and HAProxy serves only TCP", p.Port, p.Protocol)
		case p.NodePort == 0 && !allocates:
			s.refuse("remove allocateLoadBalancerNodePorts: false", "Port %d has no nodePort, so HAProxy cannot reach it", p.Port)
		default:
			s.ports = append(s.ports, portSpec{p.Port, p.NodePort, annotation.Get[string](values, fmt.Sprint("tls-", p.Port))})
		}
	}
}

func (s *spec) refuse(fix, format string, args ...any) {
	s.problems = append(s.problems, cloud.Problem{Reason: "UnsupportedService", Cause: fmt.Sprintf(format, args...), Fix: fix})
}

func (s *spec) offer(values *annotation.Values) access.Offer {
	return access.Offer{UnknownKeys: values.UnknownKeys(), Restricted: s.badSources || len(s.sources) > 0}
}
