package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

func accountRules() []rule {
	return []rule{
		{"The profile gives the user's uid, whether it is restricted, and the token's scopes.", func(c *check) {
			profile := c.get("/profile")
			c.Expect(profile.Text("uid") != "" && profile.Text("restricted") != "", "the profile lacks uid or restricted")
			c.Expect(mayRead(profile, "nodebalancers"), "X-OAuth-Scopes is %v", scopesOf(profile))
		}},
		{"A bad token gets 401, Invalid Token.", func(c *check) {
			answer := c.try(request{method: http.MethodGet, path: "/profile", token: "not-a-token"})
			c.Expect(answer.Status == http.StatusUnauthorized, "%s", answer)
			c.Has(answer.Value, "errors.0.reason", "Invalid Token")
		}},
		{"A missing scope gets 401 too, in other words, and a header names the scope.", func(c *check) {
			c.restricted()
			if mayRead(c.getRestricted("/profile"), "linodes") {
				c.Skip("Take the scope linodes from LINODE_RESTRICTED_TOKEN.")
			}
			answer := c.getRestricted(linodes)
			c.Expect(answer.Status == http.StatusUnauthorized && strings.Contains(answer.Text("errors"), "not authorized"), "%s", answer)
			c.Expect(answer.Header.Get("X-Accepted-OAuth-Scopes") == "linodes:read_only", "X-Accepted-OAuth-Scopes is %q", answer.Header.Get("X-Accepted-OAuth-Scopes"))
			c.Accepted(c.getRestricted(vpcs))
		}},
		{"A restricted user's list holds what it has created, and not what it has no grant on.", func(c *check) {
			own, other := c.restrictedBalancer(), c.balancer(nil)
			c.listOf(1, nodeBalancers, object{"label": other.Text("label")})
			var listed []string
			c.Until("the restricted user lists its NodeBalancer", func() bool {
				listed = texts(c.Accepted(c.getRestricted(nodeBalancers+"?page_size=500")).At("data").List(), "id")
				return slices.Contains(listed, own.Text("id"))
			})
			c.Expect(!slices.Contains(listed, other.Text("id")), "it lists another user's NodeBalancer")
		}},
		{"Replies state the rate limit, what remains of it, and when it starts again in epoch seconds.", func(c *check) {
			answer := c.get(nodeBalancers)
			number := func(name string) int64 {
				n, err := strconv.ParseInt(answer.Header.Get("X-RateLimit-"+name), 10, 64)
				c.Expect(err == nil, "X-RateLimit-%s: %v", name, err)
				return n
			}
			c.Expect(number("Remaining") < number("Limit"), "the call was not counted")
			now, err := http.ParseTime(answer.Header.Get("Date"))
			c.Expect(err == nil && time.Unix(number("Reset"), 0).Sub(now) <= 65*time.Second, "the window is longer than a minute, or Date is missing")
		}},
		{"A page holds 25 to 500 items, and says how many there are in all.", func(c *check) {
			c.Expect(c.get(nodeBalancers+"?page_size=500").Text("results") != "", "results is missing")
			c.get(nodeBalancers + "?page_size=25")
			c.rejected(c.tryGet(nodeBalancers+"?page_size=24"), "a page of 24")
			c.rejected(c.tryGet(nodeBalancers+"?page_size=501"), "a page of 501")
		}},
		{"A simple filter finds Linodes, NodeBalancers and firewalls, and one on an unknown field is refused.", func(c *check) {
			worker, b, firewall := c.worker(), c.balancer(nil), c.Accepted(c.newFirewall()).Value
			finds := func(collection string, item value, filters ...object) {
				for _, filter := range append(filters, object{"label": item.Text("label")}, object{"tags": c.Tag}) {
					c.Until(fmt.Sprint(collection, " has it under the filter ", filter), func() bool {
						return slices.Contains(texts(c.list(collection, filter), "id"), item.Text("id"))
					})
				}
				c.listOf(0, collection, object{"label": c.NextName()})
			}
			finds(linodes, worker, object{"id": worker.ID()}, object{"ipv4": worker.Text("ipv4.0")})
			finds(nodeBalancers, b.Value, object{"ipv4": b.Text("ipv4")})
			finds(firewalls, firewall, object{"id": firewall.ID()})
			c.rejected(c.try(request{method: http.MethodGet, path: nodeBalancers, filter: object{"no_such_field": 1}}), "an unknown field")
		}},
		{"A Linode's reply gives its status, region, type, addresses and generation of interfaces.", func(c *check) {
			read := c.get(pathOf(linodes, c.worker())).Value
			c.Has(read, "region", c.region)
			c.Has(read, "type", nanode)
			c.Has(read, "interface_generation", "legacy_config")
			c.Expect(read.Text("status") != "" && strings.HasSuffix(read.Text("ipv6"), "/128"), "the status or the IPv6 address is missing")
			c.backendOn(read, 1)
		}},
		{"A deleted Linode or NodeBalancer answers 404 with an errors array, and an event records its deletion.", func(c *check) {
			c.needsScope("events")
			for kind, item := range map[string]value{"linode": c.Accepted(c.newWorker()).Value, "nodebalancer": c.balancer(nil).Value} {
				path := pathOf(map[string]string{"linode": linodes, "nodebalancer": nodeBalancers}[kind], item)
				c.delete(path)
				c.Until(path+" is gone", func() bool { return c.tryGet(path).Status == http.StatusNotFound })
				event, _ := c.deletion(kind, item.ID())
				c.Has(event, "entity.id", item.ID())
				c.Expect(event.Text("status") != "failed", "the event says that the deletion failed")
			}
		}},
	}
}
