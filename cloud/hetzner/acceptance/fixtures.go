package main

import (
	"slices"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

const nodePort = 30080

func (c *check) balancerBody(fields object) object {
	return with(object{"load_balancer_type": balancerType, "location": c.location}, fields)
}

func (c *check) tryBalancer(fields object) reply {
	return c.tryCreate(balancers, c.balancerBody(fields))
}

func (c *check) balancer(fields object) thing { return c.made(balancers, c.balancerBody(fields)) }

// balancerWith has the given services.
func (c *check) balancerWith(services ...object) thing {
	return c.balancer(object{"services": services})
}

func tcpCheck() object {
	return object{"protocol": "tcp", "port": nodePort, "interval": 15, "timeout": 10, "retries": 3}
}

// tcpService and httpsService name every field.
func tcpService(port int) object {
	return object{"protocol": "tcp", "listen_port": port, "destination_port": nodePort, "proxyprotocol": false,
		"health_check": tcpCheck()}
}

func (c *check) httpsService(options object) object {
	return with(tcpService(443), object{"protocol": "https", "http": with(object{
		"cookie_name": "test", "cookie_lifetime": 300, "timeout_idle": 50, "sticky_sessions": false, "redirect_http": false,
		"certificates": []any{c.certificate().ID()},
	}, options)})
}

func keyPair() object {
	certificate, key := hetznertest.NewKeyPair("example.com")
	return object{"type": "uploaded", "certificate": certificate, "private_key": key}
}

func (c *check) certificate() thing { return c.made(certificates, keyPair()) }

func (c *check) zone() string {
	locations := c.list("/locations")
	return locations[slices.Index(acceptance.Texts(locations, "name"), c.location)].Text("network_zone")
}

func (c *check) newNetwork() thing {
	subnet := object{"type": "cloud", "ip_range": "10.77.0.0/24", "network_zone": c.zone()}
	return c.made(networks, object{"ip_range": "10.77.0.0/16", "subnets": []object{subnet}})
}

func (c *check) sharedNetwork() thing {
	if c.network.path == "" {
		c.network = c.newNetwork()
	}
	return c.network
}

// newServer is never started.
func (c *check) newServer(fields object) thing {
	return c.made(servers, with(object{
		"server_type": c.serverType, "image": "debian-13", "location": c.location, "start_after_create": false,
	}, fields))
}

// sharedWorker can be a public or a private target.
func (c *check) sharedWorker() thing {
	if c.worker.path == "" {
		c.worker = c.newServer(object{"networks": []any{c.sharedNetwork().ID()}})
		c.Until("the server is in its network", func() bool { return len(c.read(c.worker).At("private_net").List()) > 0 })
	}
	return c.worker
}

func publicTarget(server thing) object {
	return object{"type": "server", "server": object{"id": server.ID()}}
}

func privateTarget(server thing) object {
	return with(publicTarget(server), object{"use_private_ip": true})
}

func (c *check) primaryIP() thing {
	return c.made(primaryIPs, object{"type": "ipv4", "location": c.location, "assignee_type": "server", "auto_delete": false})
}

func route(destination, gateway string) object {
	return object{"destination": destination, "gateway": gateway}
}
