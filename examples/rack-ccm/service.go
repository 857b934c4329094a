package main

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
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

// ValidateService gives the program its validate command.
func (*rack) ValidateService(service *v1.Service) ([]cloud.Finding, error) {
	_, problems := readSpec(service, &config{})
	return append(annotations().Read(service.Annotations).Findings(), cloud.Findings(problems, nil)...), nil
}

// readSpec fills in the settings, and returns the ports that can be served. Users' text reaches a config only as parsed values.
func readSpec(service *v1.Service, c *config) (ports []port, problems []cloud.Problem) {
	spec := service.Spec
	refuse := func(fix, format string, args ...any) {
		problems = append(problems, cloud.Problem{Reason: "UnsupportedService", Cause: fmt.Sprintf(format, args...), Fix: fix})
	}
	c.Sticky, c.HealthPort = spec.SessionAffinity == v1.ServiceAffinityClientIP, spec.HealthCheckNodePort
	if ranges, err := sourceranges.Read(service); err != nil {
		refuse("correct them", "No port is served, because %v", err)
		return nil, problems
	} else if ranges.Restrict() {
		c.Sources = ranges
	}
	if spec.LoadBalancerIP != "" {
		refuse("remove the field", "spec.loadBalancerIP is not used: a Service gets the first free address of the pool")
	}
	for _, p := range spec.Ports {
		switch {
		case p.Protocol != v1.ProtocolTCP && p.Protocol != "":
			refuse("move it to a Service of another type", "Port %d is %s, and HAProxy serves only TCP", p.Port, p.Protocol)
		case p.NodePort == 0 && spec.AllocateLoadBalancerNodePorts != nil && !*spec.AllocateLoadBalancerNodePorts:
			refuse("remove allocateLoadBalancerNodePorts: false", "Port %d has no nodePort, so HAProxy cannot reach it", p.Port)
		default:
			ports = append(ports, port{Port: p.Port, NodePort: p.NodePort})
		}
	}
	return ports, problems
}

// chooseBackends takes addresses from the Nodes, so that a line lost from the inventory removes no backend.
func chooseBackends(request cloud.Request, stored []backend, result *cloud.Result) (chosen []backend) {
	unused := []string{} // Nil would keep the last answer.
	for _, node := range request.Nodes {
		if address, usable := backendAddress(node); usable {
			chosen = append(chosen, backend{node.Name, address, request.Drain.States[node.Name]})
		} else {
			unused = append(unused, node.Name)
		}
	}
	for _, b := range stored {
		if state, kept := request.Keeps(b.Node, b.State); kept {
			chosen = append(chosen, backend{b.Node, b.Address, state})
		}
	}
	slices.SortFunc(chosen, func(a, b backend) int { return strings.Compare(a.Node, b.Node) })
	slices.Sort(unused)
	if result.UnusedNodes, result.SkippedNodes = unused, len(unused); len(chosen) == 0 {
		result.Warnings = append(result.Warnings, cloud.Problem{Reason: "NoUsableBackends", Cause: "No candidate Node has an InternalIP", Fix: "list the machines in inventory.yaml"})
	} else if len(unused) > 0 {
		result.Warnings = append(result.Warnings, cloud.Problem{
			Reason: "BackendSkipped", Fix: "list their machines in inventory.yaml, or label them " + v1.LabelNodeExcludeBalancers + "=true",
			Cause: fmt.Sprintf("Nodes that have no InternalIP or are another provider's are left out: %d, such as %s", len(unused), unused[0]),
		})
	}
	return chosen
}

func backendAddress(node *v1.Node) (address netip.Addr, usable bool) {
	i := slices.IndexFunc(node.Status.Addresses, func(a v1.NodeAddress) bool { return a.Type == v1.NodeInternalIP })
	if id := node.Spec.ProviderID; i < 0 || id != "" && !strings.HasPrefix(id, scheme) {
		return address, false
	}
	address, err := netip.ParseAddr(node.Status.Addresses[i].Address)
	return address, err == nil && address.Zone() == "" // An IPv6 zone is free text.
}
