package main

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// contents is what a Service's files are to hold. The zero value is no file.
type contents struct {
	config       config
	certificates files
}

// desire puts the engine's ports and backends into a config. A setting that is unknown stays as it is stored.
// A port that is not listed closes at once, even if its replacement must wait, so that another Service can have it.
func desire(dir directory, s spec, o state, desired balancer.Desired) contents {
	if !o.address.IsValid() {
		return contents{}
	}
	c := contents{certificates: files{}, config: config{
		Name: s.name, Created: s.created, Address: o.address, Sources: s.sources,
		Sticky: s.sticky, ProxyProtocol: s.proxyProtocol, HealthPort: s.healthPort, Backends: backendsOf(desired.Ports),
	}}
	if s.badAnnotations {
		c.config.ProxyProtocol = o.stored.ProxyProtocol
	}
	if s.badSources {
		c.config.Sources = o.stored.Sources // No port is open, but a plan can tell whether the correction widens them.
	}
	for _, p := range desired.Ports {
		_, unavailable := o.unavailable[int32(p.Number)]
		if certificate, known := certificateFor(dir, s, o, p); known && !unavailable && !p.Withheld && len(p.Backends) > 0 {
			c.add(p, certificate)
		}
	}
	if len(c.config.Ports) == 0 && !o.stored.exists() {
		return contents{}
	}
	return c
}

// backendsOf joins the ports' backends, since a file has one list for all.
func backendsOf(ports []balancer.DesiredPort) []backend {
	byAddress := map[netip.Addr]backend{}
	for _, p := range ports {
		for _, b := range p.Backends {
			byAddress[b.Addr] = backend{b.Label, b.Addr, b.State}
		}
	}
	return slices.SortedFunc(maps.Values(byAddress), func(a, b backend) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), a.Address.Compare(b.Address))
	})
}

// certificateFor returns the zero certificate for a port in plain text. A port for which it is not known stays closed.
func certificateFor(dir directory, s spec, o state, p balancer.DesiredPort) (c certificate, known bool) {
	stored, open := o.stored.port(int32(p.Number))
	isHidden := p.Certificate != nil && p.Certificate.StandIn
	switch {
	case p.Frozen, isHidden && stored.Certificate != "":
		return certificate{stored.Certificate, o.files[stored.Certificate]}, open && !o.damaged[stored.Certificate]
	case p.Certificate != nil:
		pem := p.Certificate.Chain + p.Certificate.Key
		return certificate{dir.contentPath(s.name, pem, ".pem"), pem}, true
	}
	return certificate{}, true
}

func (c *contents) add(p balancer.DesiredPort, with certificate) {
	c.config.Ports = append(c.config.Ports, port{Port: int32(p.Number), NodePort: int32(p.NodePort), Certificate: with.path})
	if with.path != "" {
		c.certificates[with.path] = with.pem
	}
}
