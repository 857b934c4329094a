package hetznertest

import (
	"net/netip"
	"slices"
)

// Attachment is the place of a server or load balancer in a network.
type Attachment struct {
	Network int64  `json:"network"`
	IP      string `json:"ip"`
}

// In is for a server that gets the next free address in each of the networks.
func In(networks ...int64) []Attachment {
	return each(networks, func(id int64) Attachment { return Attachment{Network: id} })
}

type attachRequest struct {
	Network int64
	IP      string
	Range   string `json:"ip_range"`
}

// addressesIn returns those that servers and load balancers have in a network.
func (p *Project) addressesIn(network int64) map[netip.Addr]bool {
	used := map[netip.Addr]bool{}
	for _, s := range p.servers.items {
		if ip := s.PrivateIP(network); ip != "" {
			used[netip.MustParseAddr(ip)] = true
		}
	}
	for _, lb := range p.balancers.items {
		if lb.Network == network {
			used[netip.MustParseAddr(lb.PrivateIP)] = true
		}
	}
	return used
}

// freeAddress finds the address that a request asks for, or the first free one, in the subnets of a location's zone.
func (p *Project) freeAddress(r attachRequest, location string) (string, error) {
	n, err := p.networks.find(r.Network)
	if err != nil {
		return "", err
	}
	wanted, err := netip.ParseAddr(r.IP)
	if r.IP != "" && err != nil {
		return "", invalid("ip", "is not an IP address")
	}
	used := p.addressesIn(n.ID)
	for _, subnet := range n.Subnets {
		asked := r.Range == "" || r.Range == subnet.Range
		if !asked || subnet.Type == vSwitch || subnet.Zone != locationNamed(location).zone {
			continue
		}
		// The first and last addresses of a subnet, and the network's gateway, are reserved.
		block := netip.MustParsePrefix(subnet.Range)
		for ip := block.Addr().Next(); block.Contains(ip.Next()); ip = ip.Next() {
			if !used[ip] && ip != n.gateway() && (r.IP == "" || ip == wanted) {
				return ip.String(), nil
			}
		}
	}
	if r.IP != "" {
		return "", unprocessable("ip_not_available", "the address is taken, or in no suitable subnet")
	}
	return "", unprocessable("no_subnet_available", "no suitable subnet has a free address")
}

func (p *Project) joinServer(s *Server, r attachRequest) error {
	if s.PrivateIP(r.Network) != "" {
		return unprocessable("server_already_attached", "the server is already in the network")
	}
	ip, err := p.freeAddress(r, s.Location)
	s.Networks = append(s.Networks, Attachment{r.Network, ip})
	return err
}

func (s *Server) leave(network int64) {
	s.Networks = slices.DeleteFunc(s.Networks, func(a Attachment) bool { return a.Network == network })
}

func (p *Project) joinBalancer(lb *LoadBalancer, r attachRequest) (err error) {
	if lb.Network != 0 {
		return unprocessable("load_balancer_already_attached", "the load balancer is already in a network")
	}
	lb.PrivateIP, err = p.freeAddress(r, lb.Location)
	lb.Network = r.Network
	return err
}

// leaveNetwork also drops the targets that were reached through it.
func (lb *LoadBalancer) leaveNetwork() {
	lb.Network, lb.PrivateIP = 0, ""
	lb.Targets = slices.DeleteFunc(lb.Targets, Target.private)
}

func notAttached() error {
	return unprocessable("load_balancer_not_attached_to_network", "the load balancer is not in the network")
}

func attachServer(c *call) (any, error) {
	var body attachRequest
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.servers.act(c, c.command(), func(s *Server) error { return c.joinServer(s, body) }, body.Network)
}

func detachServer(c *call) (any, error) {
	var body attachRequest
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.servers.act(c, c.command(), func(s *Server) error {
		if s.PrivateIP(body.Network) == "" {
			return unprocessable("server_not_attached_to_network", "the server is not in the network")
		}
		s.leave(body.Network)
		return nil
	}, body.Network)
}

func attachBalancer(c *call) (any, error) {
	var body attachRequest
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.balancers.act(c, c.command(), func(lb *LoadBalancer) error { return c.joinBalancer(lb, body) }, body.Network)
}

func detachBalancer(c *call) (any, error) {
	var body attachRequest
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.balancers.act(c, c.command(), func(lb *LoadBalancer) error {
		if lb.Network == 0 || lb.Network != body.Network {
			return notAttached()
		}
		lb.leaveNetwork()
		return nil
	}, body.Network)
}
