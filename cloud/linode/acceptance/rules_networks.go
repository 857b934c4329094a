package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

func networkRules() []rule {
	return []rule{
		{"A Linode that names no kind of interface gets that of the account's interfaces_for_new_linodes.", func(c *check) {
			c.needsScope("account")
			want, fields := "legacy_config", object{"firewall_id": c.closedFirewall()}
			if strings.HasPrefix(c.get("/account/settings").Text("interfaces_for_new_linodes"), "linode_") {
				want, fields = "linode", object{"interfaces": c.publicInterface()}
			}
			c.Has(c.Accepted(c.newLinode(fields)).Value, "interface_generation", want)
		}},
		{"A Linode with Linode interfaces cannot be given a private IP.", func(c *check) {
			created := c.newLinode(object{"interface_generation": "linode", "interfaces": c.publicInterface()})
			if c.refusedOver(created, "interface") {
				c.Skip("Use an account and a region that allow Linode interfaces: %s", created)
			}
			c.rejected(c.tryPost(pathOf(linodes, created.Value)+"/ips", object{"type": "ipv4", "public": false}), "a private IP")
		}},
		{"A region whose capabilities lack VPCs refuses one.", func(c *check) {
			c.blames(c.tryCreate(vpcs, object{"region": c.regionWithout("VPCs")}), "region")
		}},
		{"A region whose capabilities lack NodeBalancers refuses one.", func(c *check) {
			c.blames(c.tryBalancer(object{"region": c.regionWithout("NodeBalancers")}), "region")
		}},
	}
}

func (c *check) publicInterface() []object {
	return []object{{"public": object{}, "firewall_id": c.closedFirewall()}}
}

func (c *check) regionWithout(capability string) string {
	regions := c.list("/regions", nil)
	i := slices.IndexFunc(regions, func(region value) bool { return !offers(region, capability) })
	if i < 0 {
		c.Skip("Every region that the account sees has %s.", capability)
	}
	return regions[i].Text("id")
}

func offers(region value, capability string) bool {
	return slices.Contains(region.At("capabilities").List(), value{JSON: capability})
}

// checkRegion refuses a region in which most checks would fail, since the Linode that they share is in a VPC.
func (a *account) checkRegion(ctx context.Context) error {
	regions, err := a.fetchAll(ctx, request{path: "/regions"})
	if err != nil {
		return fmt.Errorf("the regions cannot be listed: %w", err)
	}
	if i := slices.Index(texts(regions, "id"), a.region); i >= 0 && !offers(regions[i], "VPCs") {
		return fmt.Errorf("the region %s has no VPCs: set LINODE_REGION to one that has, such as us-ord", a.region)
	}
	return nil
}
