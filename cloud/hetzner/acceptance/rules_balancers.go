package main

import (
	"net/http"
	"strconv"
)

func balancerRules() []rule {
	return []rule{
		{"A load balancer's name is unique, and a second create gets uniqueness_error.", func(c *check) {
			c.refused(c.tryBalancer(object{"name": c.balancer(nil).Text("name")}), "uniqueness_error")
		}},
		{"One create takes services, targets, labels and the network, and a list shows them all.", func(c *check) {
			b := c.balancer(object{"network": c.sharedNetwork().ID(), "services": []object{tcpService(80), tcpService(443)},
				"targets": []object{privateTarget(c.sharedWorker())}})
			listed := c.get(balancers + "?name=" + b.Text("name")).At("load_balancers.0")
			c.count(listed, "services", 2)
			c.count(listed, "targets.0.health_status", 2)
			c.Has(listed, "targets.0.use_private_ip", true)
			c.Has(listed, "private_net.0.network", c.sharedNetwork().ID())
			c.Has(listed, "labels."+tagLabel, c.Tag)
		}},
		{"A load balancer takes no more services than its type allows.", func(c *check) {
			b := c.balancer(nil)
			most, _ := strconv.Atoi(b.Text("load_balancer_type.max_services"))
			for port := range most {
				c.act(b, "add_service", tcpService(8000+port))
			}
			c.refused(c.tryAct(b, "add_service", tcpService(80)), "resource_limit_exceeded")
		}},
		{"A port has one service, and redirect_http takes port 80.", func(c *check) {
			b := c.balancerWith(c.httpsService(object{"redirect_http": true}))
			c.refused(c.tryAct(b, "add_service", tcpService(443)), "source_port_already_used")
			c.refused(c.tryAct(b, "add_service", tcpService(80)), "source_port_already_used")
			c.act(b, "delete_service", object{"listen_port": 443})
			c.act(b, "add_service", tcpService(80))
		}},
		{"An update of a service keeps the fields that it does not name.", func(c *check) {
			b := c.balancerWith(with(tcpService(80), object{"proxyprotocol": true}))
			c.act(b, "update_service", object{"listen_port": 80, "health_check": object{"protocol": "tcp", "retries": 5}})
			service := c.read(b).At("services.0")
			c.Has(service, "health_check.retries", 5)
			c.Has(service, "health_check.interval", 15)
			c.Has(service, "destination_port", nodePort)
			c.Has(service, "proxyprotocol", true)
		}},
		{"A check's interval is 3 to 60 s, its timeout 1 to 60 s, and its retries 1 to 5. There is no UDP.", func(c *check) {
			b := c.balancer(nil)
			checked := func(fields object) object {
				return with(tcpService(80), object{"health_check": with(tcpCheck(), fields)})
			}
			for _, fields := range []object{{"interval": 2, "timeout": 1}, {"interval": 61}, {"timeout": 61}, {"retries": 6}} {
				c.refused(c.tryAct(b, "add_service", checked(fields)), "invalid_input")
			}
			c.refused(c.tryAct(b, "add_service", with(tcpService(80), object{"protocol": "udp"})), "invalid_input")
			c.act(b, "add_service", checked(object{"interval": 3, "timeout": 1, "retries": 5}))
		}},
		{"The algorithm and reverse DNS can be changed.", func(c *check) {
			b := c.balancer(nil)
			c.act(b, "change_algorithm", object{"type": "least_connections"})
			c.act(b, "change_dns_ptr", object{"ip": c.read(b).Text("public_net.ipv4.ip"), "dns_ptr": "example.com"})
			c.Has(c.read(b), "algorithm.type", "least_connections")
			c.Has(c.read(b), "public_net.ipv4.dns_ptr", "example.com")
		}},
		{"Protection makes a delete fail with protected.", func(c *check) {
			b := c.balancer(nil)
			c.act(b, "change_protection", object{"delete": true})
			c.refused(c.try(http.MethodDelete, b.path, nil), "protected")
			c.act(b, "change_protection", object{"delete": false})
			c.delete(b)
			c.Expect(!c.exists(b), "the load balancer can still be read")
		}},
		{"A create can name a Primary IP, which no other load balancer can then have.", func(c *check) {
			ip := c.primaryIP()
			named := object{"public_net": object{"ipv4": ip.ID()}}
			c.Has(c.read(c.balancer(named)), "public_net.ipv4.ip", ip.Text("ip"))
			c.refused(c.tryBalancer(named))
		}},
	}
}

func targetRules() []rule {
	return []rule{
		{"A server is a target once, at its public or its private address.", func(c *check) {
			worker := c.sharedWorker()
			b := c.balancer(object{"network": c.sharedNetwork().ID(), "targets": []object{publicTarget(worker)}})
			c.refused(c.tryAct(b, "add_target", privateTarget(worker)), "target_already_defined")
			c.act(b, "remove_target", publicTarget(worker))
			c.act(b, "add_target", privateTarget(worker))
		}},
		{"A private target needs the network, and goes when the load balancer leaves it.", func(c *check) {
			b, network := c.balancer(nil), object{"network": c.sharedNetwork().ID()}
			c.refused(c.tryAct(b, "add_target", privateTarget(c.sharedWorker())), "load_balancer_not_attached_to_network")
			c.act(b, "attach_to_network", with(network, object{"ip": "10.77.0.200"}))
			c.Has(c.read(b), "private_net.0.ip", "10.77.0.200")
			second := object{"network": c.newNetwork().ID()}
			c.refused(c.tryAct(b, "attach_to_network", second), "load_balancer_already_attached")
			c.act(b, "add_target", privateTarget(c.sharedWorker()))
			c.act(b, "detach_from_network", network)
			c.count(c.read(b), "targets", 0)
		}},
		{"Disabling the public interface needs a network and no public target.", func(c *check) {
			worker := c.sharedWorker()
			b := c.balancer(nil)
			c.refused(c.tryAct(b, "disable_public_interface", nil), "load_balancer_not_attached_to_network")
			c.act(b, "attach_to_network", object{"network": c.sharedNetwork().ID()})
			c.act(b, "add_target", publicTarget(worker))
			c.refused(c.tryAct(b, "disable_public_interface", nil), "targets_without_use_private_ip")
			c.act(b, "remove_target", publicTarget(worker))
			c.act(b, "disable_public_interface", nil)
			c.Has(c.read(b), "public_net.enabled", false)
			c.refused(c.tryAct(b, "add_target", publicTarget(worker)), "load_balancer_public_interface_disabled")
		}},
		{"A create can leave the public interface off, even without a network.", func(c *check) {
			c.Has(c.read(c.balancer(object{"public_interface": false})), "public_net.enabled", false)
		}},
		{"An IP target must be one of the owner's dedicated servers.", func(c *check) {
			// The address is one of those kept for documentation.
			foreign := object{"type": "ip", "ip": object{"ip": "203.0.113.1"}}
			c.refused(c.tryAct(c.balancer(nil), "add_target", foreign), "ip_not_owned")
		}},
	}
}

func certificateRules() []rule {
	return []rule{
		{"A certificate's name is unique, its key must fit, and the key is never shown.", func(c *check) {
			uploaded := c.certificate()
			c.refused(c.tryCreate(certificates, with(keyPair(), object{"name": uploaded.Text("name")})), "uniqueness_error")
			mismatched := with(keyPair(), object{"private_key": keyPair()["private_key"]})
			c.refused(c.tryCreate(certificates, mismatched), "invalid_input")
			c.Has(c.read(uploaded), "domain_names.0", "example.com")
			c.Has(c.read(uploaded), "private_key", "")
		}},
		{"A certificate names the load balancers that use it, and cannot be deleted meanwhile.", func(c *check) {
			b := c.balancerWith(c.httpsService(nil))
			path := certificates + "/" + c.read(b).Text("services.0.http.certificates.0")
			c.Has(c.get(path).Value, "certificate.used_by.0.id", b.ID())
			c.refused(c.try(http.MethodDelete, path, nil))
		}},
		{"A managed certificate is issued by an action.", func(c *check) {
			if c.domain == "" {
				c.Skip("Set HCLOUD_DOMAIN to a domain whose zone is in Hetzner DNS.")
			}
			managed := c.made(certificates, object{"type": "managed", "domain_names": []string{c.Tag + "." + c.domain},
				"labels": object{"HC-Use-Staging-CA": "true"}})
			c.Has(c.read(managed), "status.issuance", "completed")
		}},
	}
}

func networkRules() []rule {
	return []rule{
		{"A route overlaps no subnet and no other route, and is deleted by its destination and gateway.", func(c *check) {
			network := c.newNetwork()
			c.act(network, "add_route", route("10.77.8.0/24", "10.77.0.9"))
			for _, destination := range []string{"10.77.8.0/24", "10.77.8.0/25", "10.77.0.0/25", "2001:db8::/64"} {
				c.refused(c.tryAct(network, "add_route", route(destination, "10.77.0.10")))
			}
			c.count(c.read(network), "routes", 1)
			c.act(network, "delete_route", route("10.77.8.0/24", "10.77.0.9"))
			c.count(c.read(network), "routes", 0)
		}},
		{"A route's gateway cannot be the network's first address.", func(c *check) {
			c.refused(c.tryAct(c.sharedNetwork(), "add_route", route("10.77.9.0/24", "10.77.0.1")))
		}},
	}
}
