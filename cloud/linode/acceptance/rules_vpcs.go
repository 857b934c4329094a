package main

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

func vpcRules() []rule {
	return []rule{
		{"On a configuration profile's interface, ip_ranges replaces the routed ranges.", func(c *check) {
			c.needsScope("ips")
			row := c.vpcRow(c.worker())
			path := fmt.Sprintf("%s/configs/%s/interfaces/%s", pathOf(linodes, c.worker()), row.Text("config_id"), row.Text("interface_id"))
			c.checkRoutes(c.worker(), path, func(ranges []string) object { return object{"ip_ranges": ranges} })
		}},
		{"On a Linode interface, vpc.ipv4.ranges replaces the routed ranges.", func(c *check) {
			c.needsScope("ips")
			linode, path := c.vpcInterface(c.closedFirewall())
			c.checkRoutes(linode, path, routing)
		}},
		{"A NodeBalancer in a VPC takes a /30, and its backends go in with subnet_id and come back with vpc_config_id.", func(c *check) {
			c.needsScope("ips")
			b, places := c.inVPC("vpcs")
			if len(places) == 0 {
				b, places = c.inVPC("backend_vpcs")
			}
			c.Expect(len(places) == 1 && strings.HasSuffix(places[0].Text("ipv4_range"), "/30"), "its places in VPCs are %v", places)
			backend := object{"label": "worker", "address": c.vpcRow(c.worker()).Text("address") + ":30000", "subnet_id": c.subnet()}
			c.Has(c.post(c.addPort(b, tcpPort(80))+"/nodes", backend).Value, "vpc_config_id", places[0].ID())
			c.Until("the subnet lists the NodeBalancer's range", func() bool {
				members := c.get(pathOf(vpcs, c.vpc())).At("subnets.0.nodebalancers").List()
				return slices.Contains(texts(members, "ipv4_range"), places[0].Text("ipv4_range"))
			})
		}},
		{"A private frontend takes one address from its range, and its row has the purpose frontend.", func(c *check) {
			b := c.privateFrontend()
			if b.Text("frontend_address_type") != "vpc" {
				c.Skip("Ask Linode to enable private frontends for the account.")
			}
			address, err := netip.ParseAddr(b.Text("ipv4"))
			c.Expect(err == nil && netip.MustParsePrefix(frontendPool).Contains(address), "its address is %s", b.Text("ipv4"))
			rows := c.list(b.path+"/vpcs", nil)
			i := slices.Index(texts(rows, "purpose"), "frontend")
			c.Expect(i >= 0, "its places in VPCs are %v", rows)
			c.Has(rows[i], "ipv4_range", address.String()+"/32")
		}},
	}
}

const frontendPool = "10.77.200.0/24"

func (c *check) privateFrontend() balancer {
	c.version = beta
	return c.balancer(object{"type": "premium", "frontend_vpcs": []object{{"subnet_id": c.subnet(), "ipv4_range": frontendPool}}})
}

// vpcInterface creates a Linode with one Linode interface, and returns the path of that too.
func (c *check) vpcInterface(firewall any) (linode value, path string) {
	created := c.newLinode(object{"interface_generation": "linode", "interfaces": []object{
		{"vpc": object{"subnet_id": c.subnet()}, "firewall_id": firewall},
	}})
	if c.refusedOver(created, "interface") {
		c.Skip("Use an account and a region that allow Linode interfaces: %s", created)
	}
	row := c.vpcRow(created.Value)
	c.Has(row, "config_id", "")
	return created.Value, pathOf(linodes, created.Value) + "/interfaces/" + row.Text("interface_id")
}

// routing is the update that gives a Linode interface these ranges.
func routing(ranges []string) object {
	routed := []object{}
	for _, text := range ranges {
		routed = append(routed, object{"range": text})
	}
	return object{"vpc": object{"ipv4": object{"ranges": routed}}}
}

// checkRoutes follows the ranges of an interface in the VPC's address list.
func (c *check) checkRoutes(linode value, path string, body func(ranges []string) object) {
	for _, ranges := range [][]string{{"10.77.101.0/24", "10.77.102.0/24"}, {"10.77.103.0/24"}, {}} {
		c.put(path, body(ranges))
		c.Until(fmt.Sprint("the VPC lists the ranges ", ranges), func() bool {
			rows := slices.DeleteFunc(c.list(pathOf(vpcs, c.vpc())+"/ips", nil), func(row value) bool {
				return row.Text("linode_id") != linode.Text("id") || row.Text("address_range") == ""
			})
			return slices.Equal(slices.Sorted(slices.Values(texts(rows, "address_range"))), ranges)
		})
	}
	for _, bad := range []string{"10.78.0.0/24", "10.77.0.0/31", "10.77.255.254/31"} {
		c.rejected(c.tryPut(path, body([]string{bad})), "the range "+bad+", which is outside the subnet or reserved")
	}
}
