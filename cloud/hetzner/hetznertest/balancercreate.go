package hetznertest

import (
	"cmp"
	"encoding/json"
	"time"
)

type balancerRequest struct {
	Name      string
	Type      reference `json:"load_balancer_type"`
	Location  reference
	Zone      string `json:"network_zone"`
	Algorithm struct{ Type string }
	Labels    map[string]string
	Services  []json.RawMessage
	Targets   []targetRequest
	Network   int64
	Public    bool                       `json:"public_interface"`
	PublicNet struct{ IPv4, IPv6 int64 } `json:"public_net"`
}

func (r balancerRequest) location() (location, error) {
	switch {
	case (r.Location == "") == (r.Zone == ""):
		return location{}, invalid("location", "exactly one of location and network_zone is required")
	case r.Zone != "":
		return firstLocationIn(r.Zone)
	}
	return findLocation(r.Location)
}

func (r balancerRequest) networks() []int64 {
	if r.Network == 0 {
		return nil
	}
	return []int64{r.Network}
}

func createBalancer(c *call) (any, error) {
	body := balancerRequest{Public: true}
	body.Algorithm.Type = "round_robin"
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	lb, err := c.emptyBalancer(body)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.fillBalancer(lb, body), c.checkQuota(), c.checkNetworksIdle(body.networks())); err != nil {
		return nil, err
	}

	lb.ID, lb.Created = c.nextID(), time.Now()
	lb.IPv4 = c.addBalancerAddress(lb, ipv4, body.PublicNet.IPv4)
	lb.IPv6 = c.addBalancerAddress(lb, ipv6, body.PublicNet.IPv6)
	lb.IPv4Name = defaultReverseDNS(lb.IPv4)
	c.balancers.put(lb)
	shown := lb.render(c.Project)
	started := c.start(task{
		command: "create_load_balancer", on: Resource{kindBalancer, lb.ID}, networks: body.networks(),
		finished: func(errorCode string) {
			if errorCode != "" && !c.sim.quirks.FailedCreateLeavesBalancer {
				c.removeBalancer(lb.ID)
			}
		},
	})
	return object{kindBalancer: shown, "action": started}, nil
}

func (p *Project) emptyBalancer(body balancerRequest) (*LoadBalancer, error) {
	where, locationErr := body.location()
	size, typeErr := p.sim.findType(body.Type)
	lb := &LoadBalancer{Name: body.Name, Type: size.Name, Location: where.name, Algorithm: body.Algorithm.Type,
		Labels: body.Labels, Public: body.Public}
	return lb, cmp.Or(
		locationErr,
		typeErr,
		checkAlgorithm(lb.Algorithm),
		p.balancers.check(lb),
		p.checkAssignable(body.PublicNet.IPv4, ipv4, lb.Location),
		p.checkAssignable(body.PublicNet.IPv6, ipv6, lb.Location),
	)
}

// fillBalancer gives a new load balancer its network, services and targets.
func (p *Project) fillBalancer(lb *LoadBalancer, body balancerRequest) error {
	if body.Network != 0 {
		if err := p.joinBalancer(lb, attachRequest{Network: body.Network}); err != nil {
			return err
		}
	}
	for _, service := range body.Services {
		if err := cmp.Or(p.checkEveryField(service), p.addService(lb, service)); err != nil {
			return err
		}
	}
	for _, target := range body.Targets {
		if err := p.addTarget(lb, target); err != nil {
			return err
		}
	}
	return nil
}

// checkEveryField holds a service to the fields that the specification requires in a create.
func (p *Project) checkEveryField(body json.RawMessage) error {
	var service object
	if err := decode(body, &service); err != nil || !p.sim.quirks.CreateNeedsEveryField {
		return err
	}
	check, _ := service["health_check"].(object)
	options, _ := service["http"].(object)
	err := cmp.Or(
		requireFields(service, "protocol", "listen_port", "destination_port", "proxyprotocol", "health_check"),
		requireFields(check, "protocol", "port", "interval", "timeout", "retries"),
	)
	if service["protocol"] != protocolTCP {
		err = cmp.Or(err, requireFields(options, "cookie_name", "cookie_lifetime", "timeout_idle", "sticky_sessions"))
	}
	if service["protocol"] == protocolHTTPS {
		err = cmp.Or(err, requireFields(options, "certificates", "redirect_http"))
	}
	return err
}

func requireFields(in object, names ...string) error {
	return cmp.Or(each(names, func(name string) error { return require(in[name] != nil, name, "is required") })...)
}

func (p *Project) checkQuota() error {
	count := 0
	for _, project := range p.sim.projects {
		count += len(project.balancers.items)
	}
	if limit := p.sim.quirks.LoadBalancerLimit; limit > 0 && count >= limit {
		return overLimit("load_balancers")
	}
	return nil
}

// addBalancerAddress assigns the Primary IP that was named, or else a new address.
func (p *Project) addBalancerAddress(lb *LoadBalancer, family string, named int64) string {
	owner := Resource{kindBalancer, lb.ID}
	switch {
	case named != 0:
		p.primaryIPs.items[named].Assignee = owner
		return hostAddress(p.primaryIPs.items[named].IP)
	case p.sim.quirks.HideAllocatedPrimaryIPs:
		return hostAddress(p.sim.nextAddress(family))
	}
	return hostAddress(p.allocatePrimaryIP(family, lb.Location, owner).IP)
}
