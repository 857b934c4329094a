package hetznertest

import (
	"maps"
	"slices"
	"time"
)

// LoadBalancer is a load balancer. A test makes one by hand with [Project.Do].
type LoadBalancer struct {
	ID        int64
	Name      string
	Type      string
	Location  string
	Algorithm string
	Labels    map[string]string
	Created   time.Time
	Protected bool

	Public             bool // the public interface is enabled
	IPv4, IPv6         string
	IPv4Name, IPv6Name string // reverse DNS
	Network            int64  // zero for none
	PrivateIP          string

	Services []Service
	Targets  []Target
}

func (lb *LoadBalancer) common() common { return common{lb.ID, &lb.Name, &lb.Labels, lb.Created} }

func (lb *LoadBalancer) clone() *LoadBalancer {
	copied := *lb
	copied.Labels, copied.Targets = maps.Clone(lb.Labels), slices.Clone(lb.Targets)
	copied.Services = each(lb.Services, Service.clone)
	return &copied
}

// Service returns the service that listens on a port.
func (lb LoadBalancer) Service(listenPort int) (Service, bool) {
	return first(lb.Services, func(s Service) bool { return s.ListenPort == listenPort })
}

// ServerIDs returns the servers that are targets by ID, in order.
func (lb LoadBalancer) ServerIDs() []int64 {
	ids := each(lb.Targets, func(t Target) int64 { return t.Server })
	slices.Sort(ids)
	return slices.DeleteFunc(ids, func(id int64) bool { return id == 0 })
}

// LoadBalancers returns the project's load balancers, in order of ID.
func (p *Project) LoadBalancers() []LoadBalancer { return copies(p, p.balancers) }

// LoadBalancer returns one load balancer.
func (p *Project) LoadBalancer(id int64) (LoadBalancer, bool) { return copyOf(p, p.balancers, id) }

// UpdateLoadBalancer changes a load balancer without any check or action, for what no request can set, such as its
// age. The change must not call the simulator.
func (p *Project) UpdateLoadBalancer(id int64, change func(*LoadBalancer)) {
	defer p.sim.lock()()
	change(must(p.balancers.find(id)))
}

// MoveLoadBalancer transfers a load balancer to another project. It keeps its ID and public addresses, loses its
// network and targets, and leaves no action behind.
func (p *Project) MoveLoadBalancer(id int64, to *Project) {
	defer p.sim.lock()()
	lb := must(p.balancers.find(id))
	p.movePrimaryIPs(Resource{kindBalancer, id}, to)
	p.removeBalancer(id)
	lb.Network, lb.PrivateIP, lb.Targets = 0, "", nil
	to.balancers.put(lb)
}

func (lb *LoadBalancer) certificateIDs() []int64 {
	var ids []int64
	for _, s := range lb.Services {
		ids = append(ids, s.HTTP.Certificates...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (p *Project) typeOf(lb *LoadBalancer) LoadBalancerType {
	return must(p.sim.findType(reference(lb.Type)))
}

// checkFits refuses a load balancer that has more than its type allows.
func (p *Project) checkFits(lb *LoadBalancer) error {
	switch t := p.typeOf(lb); {
	case len(lb.Services) > t.MaxServices:
		return overLimit("services_per_load_balancer")
	case len(p.expandTargets(lb)) > t.MaxTargets:
		return overLimit("targets_per_load_balancer")
	case len(lb.certificateIDs()) > t.MaxCertificates:
		return overLimit("certificates_per_load_balancer")
	}
	return nil
}

func (p *Project) removeBalancer(id int64) {
	delete(p.balancers.items, id)
	p.releasePrimaryIPs(Resource{kindBalancer, id})
}

func (lb *LoadBalancer) render(p *Project) object {
	private := []Attachment{}
	if lb.Network != 0 {
		private = append(private, Attachment{lb.Network, lb.PrivateIP})
	}
	owner := Resource{kindBalancer, lb.ID}
	return lb.common().with(object{
		"public_net": object{
			"enabled": lb.Public,
			ipv4:      p.renderAddress(owner, ipv4, lb.IPv4, orNull(lb.IPv4Name)),
			ipv6:      p.renderAddress(owner, ipv6, lb.IPv6, orNull(lb.IPv6Name)),
		},
		"private_net":        private,
		"location":           locationNamed(lb.Location).render(),
		"load_balancer_type": p.typeOf(lb).render(),
		"algorithm":          object{"type": lb.Algorithm},
		"protection":         object{"delete": lb.Protected},
		"services":           each(lb.Services, Service.render),
		"targets":            each(lb.Targets, func(t Target) object { return p.renderTarget(lb, t) }),
		"outgoing_traffic":   nil, "ingoing_traffic": nil, "included_traffic": includedTraffic,
	})
}
