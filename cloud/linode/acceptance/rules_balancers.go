package main

import (
	"net/http"
	"strings"
)

func balancerRules() []rule {
	return []rule{
		{"A NodeBalancer's label is unique, and the refusal of a repeated create names that field.", func(c *check) {
			c.blames(c.tryBalancer(object{"label": c.balancer(nil).Text("label")}), "label")
		}},
		{"A label has 3 to 32 letters, digits, dashes or underscores, and a tag has 3 to 50 characters.", func(c *check) {
			b := c.balancer(nil)
			longest := (b.Text("label") + strings.Repeat("_x", 16))[:32]
			c.put(b.path, object{"label": longest, "tags": []string{c.Tag, (c.Tag + ":" + strings.Repeat("x", 50))[:50]}})
			for _, bad := range []object{
				{"label": longest + "x"}, {"label": c.Tag + "-a.b"}, {"tags": []string{c.Tag, "ab"}}, {"tags": []string{c.Tag, strings.Repeat("x", 51)}},
			} {
				c.rejected(c.tryPut(b.path, bad), bad)
			}
			updated := c.put(b.path, object{"client_conn_throttle": 5}).Value
			c.Has(updated, "client_conn_throttle", 5)
			c.Expect(len(updated.At("tags").List()) == 2, "an update that omits the tags left %s", updated.Text("tags"))
		}},
		{"One create takes the firewall, the ports and their backends.", func(c *check) {
			b, port := c.withPort(tcpPort(80, c.backend(1), c.backend(2)))
			c.Has(b.Value, "type", "common")
			c.Expect(b.Text("ipv4") != "" && b.Text("hostname") != "", "the reply lacks the address or the hostname")
			c.listOf(2, port+"/nodes", nil)
			c.Has(c.listOf(1, b.path+"/firewalls", nil)[0], "id", c.closedFirewall())
		}},
		{"A refused create names the path of what is wrong, and creates nothing.", func(c *check) {
			label, stranger := c.NextName(), with(c.backend(1), object{"address": "192.0.2.1:80"})
			c.blames(c.tryBalancer(object{"label": label, "configs": []object{tcpPort(80, c.backend(1), stranger)}}), "configs[0].nodes[1].address")
			c.rejected(c.tryBalancer(object{"label": label, "configs": []object{with(tcpPort(80), object{"nodes": []object{}})}}), "a port with no backends")
			c.rejected(c.tryBalancer(object{"label": label, "ipv4": "192.0.2.1"}), "an address that is not reserved")
			c.balancer(object{"label": label})
		}},
		{"The lock cannot_delete_with_subresources forbids deletions and rebuilds, but not additions or updates.", func(c *check) {
			b, port := c.withPort(tcpPort(80, c.backend(1)))
			backend := pathOf(port+"/nodes", c.listOf(1, port+"/nodes", nil)[0])
			c.lock(b, "cannot_delete_with_subresources")
			c.blamesLock(c.tryPost(port+"/rebuild", tcpPort(80, c.backend(2))))
			for _, path := range []string{backend, port, b.path} {
				c.blamesLock(c.try(request{method: http.MethodDelete, path: path}))
			}
			c.Has(c.put(backend, object{"mode": "reject"}).Value, "mode", "reject")
			c.put(port, with(tcpPort(80), object{"algorithm": "leastconn"}))
			c.post(c.addPort(b, tcpPort(81))+"/nodes", c.backend(2))
		}},
		{"The first backends fix a NodeBalancer's backend connectivity, and one of another kind is then refused.", func(c *check) {
			port := c.addPort(c.balancer(nil), tcpPort(80))
			c.post(port+"/nodes", c.backend(1))
			c.rejected(c.tryPost(port+"/nodes", c.ipv6Backend()), "an IPv6 backend")
			c.rejected(c.tryPost(port+"/rebuild", tcpPort(80, c.ipv6Backend())), "a rebuild to IPv6")
		}},
		{"The type premium takes no private IPv4 backend.", func(c *check) {
			b := c.balancer(object{"type": "premium"})
			c.Has(b.Value, "type", "premium")
			c.rejected(c.tryPost(c.addPort(b, tcpPort(80))+"/nodes", c.backend(1)), "a private IPv4 backend")
		}},
	}
}

// lock leaves it to the clean-up to remove the lock.
func (c *check) lock(b balancer, kind string) {
	c.MustOwn(http.MethodPost, b.path)
	body := object{"entity_type": "nodebalancer", "entity_id": b.ID(), "lock_type": kind}
	answer := c.Answered(func() (reply, error) {
		return c.send(c.Ctx, request{method: http.MethodPost, path: locks, body: body, version: beta})
	})
	if !answer.OK() {
		c.Skip("Use an unrestricted user's token with the scope account:read_write, on an account that has locks: %s", answer)
	}
}

// blamesLock expects the refusal by which the provider knows of a lock.
func (c *check) blamesLock(answer reply) {
	c.Expect(answer.Status == http.StatusBadRequest && strings.Contains(answer.Text("errors"), "lock"), "%s, and did not blame the lock", answer)
}
