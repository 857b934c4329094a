package hetznertest

import (
	"net/netip"
	"slices"
)

func (n *Network) render(p *Project) object {
	return n.common().with(object{
		"ip_range": n.Range,
		"subnets": each(n.Subnets, func(s Subnet) object {
			return object{"type": s.Type, "ip_range": s.Range, "network_zone": s.Zone, "gateway": n.gateway(),
				"vswitch_id": orNull(s.VSwitch)}
		}),
		"routes":                   orEmpty(n.Routes),
		"servers":                  p.servers.idsWhere(func(s *Server) bool { return s.PrivateIP(n.ID) != "" }),
		"load_balancers":           p.balancers.idsWhere(func(lb *LoadBalancer) bool { return lb.Network == n.ID }),
		"protection":               object{"delete": n.Protected},
		"expose_routes_to_vswitch": n.ExposeRoutes,
	})
}

func listNetworks(c *call) (any, error) { return c.networks.list(c, c.networks.all()) }

func createNetwork(c *call) (any, error) {
	n := &Network{}
	if err := c.decode(n); err != nil {
		return nil, err
	}
	if err := c.addNetwork(n); err != nil {
		return nil, err
	}
	return object{kindNetwork: n.render(c.Project)}, nil
}

func updateNetwork(c *call) (any, error) {
	return c.networks.update(c, func(n *Network) error {
		return c.decode(&struct {
			Expose *bool `json:"expose_routes_to_vswitch"`
		}{&n.ExposeRoutes})
	})
}

func deleteNetwork(c *call) (any, error) {
	n, err := c.networks.writable(c)
	if err != nil {
		return nil, err
	}
	if n.Protected {
		return nil, protected(kindNetwork)
	}
	for _, s := range c.servers.items {
		s.leave(n.ID)
	}
	for _, lb := range c.balancers.where(func(lb *LoadBalancer) bool { return lb.Network == n.ID }) {
		lb.leaveNetwork()
	}
	delete(c.networks.items, n.ID)
	return nil, nil
}

func protectNetwork(c *call) (any, error) {
	return c.networks.protect(c, func(n *Network, protected bool) error {
		n.Protected = protected
		return nil
	})
}

// changeNetwork starts the action in the path, whose body is a B.
func changeNetwork[B any](c *call, change func(*Network, B) error) (any, error) {
	var body B
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.networks.act(c, c.command(), func(n *Network) error { return change(n, body) })
}

func addSubnet(c *call) (any, error) { return changeNetwork(c, (*Network).addSubnet) }

func deleteSubnet(c *call) (any, error) {
	return changeNetwork(c, func(n *Network, body Subnet) error {
		i := slices.IndexFunc(n.Subnets, func(s Subnet) bool { return s.Range == body.Range })
		if i < 0 {
			return notFound("subnet")
		}
		for ip := range c.addressesIn(n.ID) {
			if netip.MustParsePrefix(body.Range).Contains(ip) {
				// Clients look for these words, since the code is so general.
				return unprocessable("service_error", "cannot remove the subnet: the network has attached resources")
			}
		}
		n.Subnets = slices.Delete(n.Subnets, i, i+1)
		return nil
	})
}

func addRoute(c *call) (any, error) {
	return changeNetwork(c, func(n *Network, r Route) error { return n.addRoute(r, c.sim.quirks) })
}

func deleteRoute(c *call) (any, error) {
	return changeNetwork(c, func(n *Network, r Route) error {
		i := slices.Index(n.Routes, r)
		if i < 0 {
			return notFound("route")
		}
		n.Routes = slices.Delete(n.Routes, i, i+1)
		return nil
	})
}

func changeIPRange(c *call) (any, error) {
	return changeNetwork(c, func(n *Network, body Network) error {
		block, err := parsePrivateRange("ip_range", body.Range, n.block().Bits())
		if err != nil {
			return err
		}
		sameStart := block.Addr() == n.block().Addr()
		n.Range = body.Range
		return require(sameStart, "ip_range", "must keep its first address")
	})
}
