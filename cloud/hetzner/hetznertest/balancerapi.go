package hetznertest

import (
	"cmp"
	"slices"
)

func listBalancers(c *call) (any, error)  { return c.balancers.list(c, c.balancers.all()) }
func getBalancer(c *call) (any, error)    { return c.balancers.get(c) }
func updateBalancer(c *call) (any, error) { return c.balancers.update(c, nil) }

func deleteBalancer(c *call) (any, error) {
	lb, err := c.balancers.writable(c)
	switch {
	case err != nil:
		return nil, err
	case lb.Protected:
		return nil, protected(kindBalancer)
	case c.sim.quirks.DeleteHasNoAction:
		c.removeBalancer(lb.ID)
		return nil, nil
	}
	started := c.start(task{command: "delete_load_balancer", on: Resource{kindBalancer, lb.ID}, change: func() error {
		c.removeBalancer(lb.ID)
		return nil
	}})
	return created{"action": started}, nil
}

// changeBalancer starts an action whose body is a B.
func changeBalancer[B any](c *call, command string, change func(*LoadBalancer, B) error) (any, error) {
	var body B
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.balancers.act(c, command, func(lb *LoadBalancer) error { return change(lb, body) })
}

func protectBalancer(c *call) (any, error) {
	return c.balancers.protect(c, func(lb *LoadBalancer, protected bool) error {
		lb.Protected = protected
		return nil
	})
}

func checkAlgorithm(name string) error {
	return require(name == "round_robin" || name == "least_connections", "algorithm", "is not an algorithm")
}

func changeAlgorithm(c *call) (any, error) {
	return changeBalancer(c, c.command(), func(lb *LoadBalancer, body struct{ Type string }) error {
		lb.Algorithm = body.Type
		return checkAlgorithm(body.Type)
	})
}

func changeType(c *call) (any, error) {
	return changeBalancer(c, "change_load_balancer_type", func(lb *LoadBalancer, body balancerRequest) error {
		size, err := c.sim.findType(body.Type)
		if err != nil {
			return err
		}
		if lb.Type = size.Name; c.checkFits(lb) != nil {
			return unprocessable("invalid_load_balancer_type", "the load balancer has more than the type allows")
		}
		return nil
	})
}

func changeReverseDNS(c *call) (any, error) {
	type request struct {
		IP   string
		Name string `json:"dns_ptr"`
	}
	return changeBalancer(c, c.command(), func(lb *LoadBalancer, body request) error {
		switch body.IP {
		case lb.IPv4:
			lb.IPv4Name = cmp.Or(body.Name, defaultReverseDNS(lb.IPv4))
		case lb.IPv6:
			lb.IPv6Name = body.Name
		default:
			return invalid("ip", "is not a public address of the load balancer")
		}
		return require(body.Name == "" || isHostname(body.Name), "dns_ptr", "must be a host name")
	})
}

func enablePublicInterface(c *call) (any, error) {
	return c.balancers.act(c, c.command(), func(lb *LoadBalancer) error {
		lb.Public = true
		return nil
	})
}

func disablePublicInterface(c *call) (any, error) {
	return c.balancers.act(c, c.command(), func(lb *LoadBalancer) error {
		switch {
		case lb.Network == 0:
			return notAttached()
		case slices.ContainsFunc(lb.Targets, func(t Target) bool { return !t.private() }):
			return unprocessable("targets_without_use_private_ip", "some targets are reached at a public address")
		}
		lb.Public = false
		return nil
	})
}
