package linodetest

import "slices"

// NodeBalancer is a NodeBalancer with everything that hangs from it. Make one by hand with [Account.Do].
type NodeBalancer struct {
	ID                    int
	Label                 string
	Region                string
	Type                  string
	Hostname              string // empty with a VPC frontend
	IPv4, IPv6            string
	Tags                  []string
	ClientConnThrottle    int
	ClientUDPSessThrottle int
	Locks                 []string
	LKEClusterID          int
	FirewallID            int // zero for none
	VPCs                  []NodeBalancerVPC
	Configs               []Config // in order of creation
	// Reloads counts the rebuilds that left out the ID of a backend that stayed, each of which drops connections.
	Reloads int
	// BackendConnectivity is "legacy", "ipv6" or "vpc", or "undefined" until the first backend.
	BackendConnectivity string
	// Firewall is the one that FirewallID names, as it was at the same instant; nil for none.
	Firewall *Firewall

	created, updated string
}

// Port returns the first config for a port number, or the zero Config.
func (nb NodeBalancer) Port(port int) Config {
	if i := slices.IndexFunc(nb.Configs, func(c Config) bool { return c.Port == port }); i >= 0 {
		return nb.Configs[i]
	}
	return Config{}
}

// Reachable reports whether a client at the source address gets through to a port: the port exists, and no firewall
// stops it. The protocol is "TCP" or "UDP". A NodeBalancer's firewall filters only TCP.
func (nb NodeBalancer) Reachable(protocol, source string, port int) bool {
	isUDP := protocol == "UDP"
	open := slices.ContainsFunc(nb.Configs, func(c Config) bool { return c.Port == port && (c.Protocol == udp) == isUDP })
	return open && (isUDP || nb.Firewall == nil || nb.Firewall.Admits(protocol, source, port))
}

// NodeBalancers returns the account's NodeBalancers in order of ID.
func (a *Account) NodeBalancers() []NodeBalancer {
	defer a.server.lock()()
	return each(inOrder(a.nodeBalancers), a.snapshot)
}

// NodeBalancer returns one NodeBalancer, if it exists.
func (a *Account) NodeBalancer(id int) (NodeBalancer, bool) {
	defer a.server.lock()()
	if nb := a.nodeBalancers[id]; nb != nil {
		return a.snapshot(nb), true
	}
	return NodeBalancer{}, false
}

// Reloads is the sum of [NodeBalancer.Reloads] over the account, deleted NodeBalancers included.
func (a *Account) Reloads() int {
	defer a.server.lock()()
	return a.reloads
}

// SetLKECluster marks a NodeBalancer as belonging to an LKE cluster.
func (a *Account) SetLKECluster(nodeBalancerID, clusterID int) {
	defer a.server.lock()()
	mustFind(a.nodeBalancers, "NodeBalancer", nodeBalancerID).LKEClusterID = clusterID
}

// DeleteNodeBalancer deletes a NodeBalancer, locked or not, and records the event.
func (a *Account) DeleteNodeBalancer(id int) {
	defer a.server.lock()()
	a.record(a.owner, "nodebalancer_delete", "notification", a.removeNodeBalancer(id).entity())
}

func (a *Account) removeNodeBalancer(id int) *NodeBalancer {
	nb := mustFind(a.nodeBalancers, "NodeBalancer", id)
	a.detachEverywhere(id)
	if ip := a.reservedIPs[nb.IPv4]; ip != nil {
		ip.NodeBalancerID = 0
	}
	delete(a.nodeBalancers, id)
	a.deleted(topLevel, nb)
	return nb
}

func (a *Account) snapshot(nb *NodeBalancer) NodeBalancer {
	c := *nb
	c.Tags, c.Locks, c.VPCs = slices.Clone(nb.Tags), slices.Clone(nb.Locks), slices.Clone(nb.VPCs)
	c.Configs = each(nb.Configs, func(config Config) Config {
		config.Backends = slices.Clone(config.Backends)
		for i, b := range config.Backends {
			config.Backends[i].Status = a.statusOf(b)
		}
		return config
	})
	if f := a.firewalls[nb.FirewallID]; f != nil {
		c.Firewall = new(f.clone())
	}
	return c
}

func (nb *NodeBalancer) entity() entity { return newEntity("nodebalancer", nb.ID, nb.Label) }

func (nb *NodeBalancer) premium() bool { return nb.Type != "common" }
