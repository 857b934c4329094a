package main

import (
	"fmt"
	"slices"
	"strings"
)

func firewallRules() []rule {
	allow := func(ports string, addresses ...string) object {
		return object{"action": "ACCEPT", "protocol": "TCP", "ports": ports, "addresses": object{"ipv4": addresses}}
	}
	series := func(count int, format string) (items []string) {
		for i := range count {
			items = append(items, fmt.Sprintf(format, i))
		}
		return items
	}
	const client = "192.0.2.0/24"
	return []rule{
		{"A firewall's label is unique, starts with a letter, ends with a letter or digit, and doubles no separator.", func(c *check) {
			first, second := c.Accepted(c.newFirewall()), c.Accepted(c.newFirewall())
			c.blames(c.tryCreate(firewalls, object{"label": first.Text("label"), "rules": closedRules()}), "label")
			for _, label := range []string{"1" + c.Tag, c.Tag + "-", c.Tag + "--x"} {
				c.rejected(c.tryPut(pathOf(firewalls, second.Value), object{"label": label}), label)
			}
		}},
		{"A firewall takes 25 rules, each with 255 addresses and 15 pieces of ports.", func(c *check) {
			path := pathOf(firewalls, c.Accepted(c.newFirewall()).Value) + "/rules"
			for limit, rules := range map[int]func(count int) object{
				25:  func(n int) object { return closedRules(slices.Repeat([]object{allow("80", client)}, n)...) },
				255: func(n int) object { return closedRules(allow("80", series(n, "192.0.2.%d/32")...)) },
				15: func(n int) object {
					return closedRules(allow(strings.Join(append(series(n-2, "80%02d"), "90-99"), ","), client))
				},
			} {
				c.put(path, rules(limit))
				c.rejected(c.tryPut(path, rules(limit+1)), fmt.Sprint("one more than ", limit))
			}
			c.rejected(c.tryPut(path, closedRules(allow("80", "192.0.2.1"))), "an address with no mask")
		}},
		{"A rule's protocol may be ALL or a number, and only TCP, UDP and SCTP take ports.", func(c *check) {
			path := pathOf(firewalls, c.Accepted(c.newFirewall()).Value) + "/rules"
			rule := func(protocol string) object {
				return object{"action": "ACCEPT", "protocol": protocol, "addresses": object{"ipv4": []string{client}}}
			}
			read := c.put(path, closedRules(rule("ALL"), rule("50"), with(rule("132"), object{"ports": "80"}))).Value
			c.Has(read, "inbound.0.protocol", "ALL")
			c.Has(read, "inbound.2.protocol", "132")
			c.rejected(c.tryPut(path, closedRules(with(rule("ALL"), object{"ports": "80"}))), "ports with ALL")
			c.rejected(c.tryPut(path, closedRules(rule("256"))), "the protocol 256")
		}},
		{"New rules replace those of both directions, and keep their order.", func(c *check) {
			path := pathOf(firewalls, c.Accepted(c.newFirewall()).Value) + "/rules"
			c.put(path, with(closedRules(allow("1", client)), object{"outbound": []object{allow("2", client)}}))
			read := c.put(path, closedRules(allow("443", client), allow("80", client))).Value
			c.Has(read, "outbound", "[]")
			ports := texts(read.At("inbound").List(), "ports")
			c.Expect(slices.Equal(ports, []string{"443", "80"}), "the rules are for %v", ports)
		}},
		{"A NodeBalancer has at most one firewall, and one call swaps it for another.", func(c *check) {
			b, second := c.balancer(nil), c.Accepted(c.newFirewall()).Value
			devices, device := pathOf(firewalls, second)+"/devices", object{"type": "nodebalancer", "id": b.ID()}
			c.rejected(c.tryPost(devices, device), "a second firewall")
			swap := object{"firewall_ids": []any{second.ID()}}
			c.put(b.path+"/firewalls", swap)
			attached := c.listOf(1, devices, nil)[0]
			c.Has(attached, "entity.id", b.ID())
			c.Has(c.get(pathOf(firewalls, second)).Value, "entities.0.id", b.ID())
			c.delete(pathOf(devices, attached))
			c.listOf(0, b.path+"/firewalls", nil)
			c.put(b.path+"/firewalls", swap)
			c.Has(c.listOf(1, b.path+"/firewalls", nil)[0], "id", second.ID())
		}},
		{"The list of firewalls shows each one's rules and devices.", func(c *check) {
			firewall := c.Accepted(c.tryCreate(firewalls, object{"rules": closedRules(allow("80", client))})).Value
			b := c.balancer(object{"firewall_id": firewall.ID()})
			c.Until("the list shows the firewall with its rule and its NodeBalancer", func() bool {
				return slices.ContainsFunc(c.list(firewalls, nil), func(listed value) bool {
					return listed.Text("id") == firewall.Text("id") &&
						listed.Text("rules.inbound.0.ports") == "80" && listed.Text("entities.0.id") == b.Text("id")
				})
			})
		}},
		{"A firewall can be disabled, and outlives its NodeBalancer.", func(c *check) {
			firewall := c.Accepted(c.newFirewall()).Value
			b, path := c.balancer(object{"firewall_id": firewall.ID()}), pathOf(firewalls, firewall)
			c.Has(firewall, "status", "enabled")
			c.Has(c.put(path, object{"status": "disabled"}).Value, "status", "disabled")
			c.delete(b.path)
			c.listOf(0, path+"/devices", nil)
		}},
		{"A Linode has at most one firewall.", func(c *check) {
			devices := pathOf(firewalls, c.Accepted(c.newFirewall()).Value) + "/devices"
			c.rejected(c.tryPost(devices, object{"type": "linode", "id": c.worker().ID()}), "a second firewall")
		}},
		{"One call swaps a Linode's firewall for another.", func(c *check) {
			path, second := pathOf(linodes, c.worker())+"/firewalls", c.Accepted(c.newFirewall()).Value
			for _, id := range []any{second.ID(), c.closedFirewall()} {
				c.put(path, object{"firewall_ids": []any{id}})
				c.Has(c.listOf(1, path, nil)[0], "id", id)
			}
		}},
		{"A NodeBalancer whose create names no firewall gets the account's default one.", func(c *check) {
			standard := c.get(firewalls + "/settings").Text("default_firewall_ids.nodebalancer")
			if standard == "" {
				c.Skip("Give the account a default firewall for NodeBalancers. The suite changes no setting.")
			}
			created := c.Accepted(c.tryCreate(nodeBalancers, object{})).Value
			c.Has(c.listOf(1, pathOf(nodeBalancers, created)+"/firewalls", nil)[0], "id", standard)
		}},
	}
}
