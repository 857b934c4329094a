package linodetest

import (
	"cmp"
	"fmt"
	"net/netip"
)

// The controller neither creates nor deletes Linodes and VPCs. These calls take as much as the contract suite sends.

func listLinodeTypes(c *call) (any, error) {
	return page(c, []object{{
		"id": "g6-nanode-1", "label": "Nanode 1GB", "price": object{"hourly": 0.0075, "monthly": 5.0},
		"region_prices": []object{{"id": "id-cgk", "hourly": 0.009, "monthly": 6.0}, {"id": "br-gru", "hourly": 0.0105, "monthly": 7.0}},
	}}, asIs, nil)
}

func createLinode(c *call) (any, error) {
	type inSubnet struct {
		SubnetID int `json:"subnet_id"`
	}
	var body struct {
		Label, Region, Type string
		Tags                []string
		Booted              *bool
		PrivateIP           bool   `json:"private_ip"`
		FirewallID          *int   `json:"firewall_id"`
		Generation          string `json:"interface_generation"`
		Interfaces          []struct {
			inSubnet
			VPC        inSubnet
			FirewallID *int `json:"firewall_id"`
		}
	}
	if !c.user.mayCreate() {
		return nil, forbidden()
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	v := newChecker()
	v.region(body.Region)
	v.tags(body.Tags)
	v.require(body.Type != "", "type", "type is required")
	c.checkGeneration(v, body.Generation, body.PrivateIP)
	if body.FirewallID != nil {
		c.checkAttachable(v, "firewall_id", *body.FirewallID)
	}
	l := Linode{
		ID: c.server.nextID(), Label: body.Label, Region: body.Region, Type: body.Type, Tags: tagSet(body.Tags), InterfaceGeneration: body.Generation,
		created: timestamp(), configID: c.server.nextID(), publicInterfaceID: c.server.nextID(),
	}
	if body.PrivateIP {
		l.PrivateIPv4 = Auto
	}
	if body.Booted != nil && !*body.Booted {
		l.Status = "offline"
	}
	var vpcFirewall *int
	for i, asked := range body.Interfaces {
		if id := cmp.Or(asked.SubnetID, asked.VPC.SubnetID); id != 0 {
			v.at("interfaces", i).require(c.subnets[id] != nil, "subnet_id", "Subnet not found")
			l.VPC = &VPCInterface{SubnetID: id, Inactive: l.Status == "offline"}
			vpcFirewall = asked.FirewallID
		}
		if asked.FirewallID != nil {
			c.checkAttachable(v.at("interfaces", i), "firewall_id", *asked.FirewallID)
		}
	}
	if err := v.err(); err != nil {
		return nil, err
	}
	l = c.storeLinode(l)
	c.user.grants[l.ID] = ReadWrite
	if body.FirewallID != nil {
		c.attach(c.firewalls[*body.FirewallID], "linode", l.ID)
	}
	if vpcFirewall != nil && l.InterfaceGeneration == LinodeInterfaces {
		c.attach(c.firewalls[*vpcFirewall], interfaceDevice, l.VPC.ID)
	}
	c.record(c.user, "linode_create", "finished", l.entity())
	return l.render(), nil
}

func deleteLinode(c *call) (any, error) {
	l, err := c.linode()
	if err != nil {
		return nil, err
	}
	c.record(c.user, "linode_delete", "finished", c.removeLinode(l.ID).entity())
	return object{}, nil
}

func createVPC(c *call) (any, error) {
	var body struct {
		Label, Region string
		Subnets       []struct{ Label, IPv4 string }
	}
	if !c.user.mayCreate() {
		return nil, forbidden()
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	v := newChecker()
	v.region(body.Region)
	v.regionHas(body.Region, "VPCs")
	v.length("label", body.Label, 1, 64)
	for i, subnet := range body.Subnets {
		prefix, err := netip.ParsePrefix(subnet.IPv4)
		v.at("subnets", i).require(err == nil && prefix.Addr().Is4(), "ipv4", "Must be a valid range in CIDR format")
	}
	if err := v.err(); err != nil {
		return nil, err
	}
	vpc := &VPC{ID: c.server.nextID(), Label: body.Label, Region: body.Region, created: timestamp()}
	c.vpcs[vpc.ID], c.user.grants[vpc.ID] = vpc, ReadWrite
	for _, subnet := range body.Subnets {
		c.addSubnet(vpc, Subnet{Label: subnet.Label, IPv4: subnet.IPv4})
	}
	return c.renderVPC(vpc), nil
}

func deleteVPC(c *call) (any, error) {
	vpc, err := find(c, c.vpcs)
	if err != nil {
		return nil, err
	}
	if err := c.removeVPC(vpc); err != nil {
		return nil, err
	}
	return object{}, nil
}

func (a *Account) removeVPC(vpc *VPC) error {
	subnets := a.subnetsOf(vpc)
	for _, subnet := range subnets {
		if linodes, nodeBalancers := a.members(subnet); len(linodes)+len(nodeBalancers) > 0 {
			return invalid("", fmt.Sprintf("Subnet %d is in use", subnet.ID))
		}
	}
	for _, subnet := range subnets {
		delete(a.subnets, subnet.ID)
	}
	delete(a.vpcs, vpc.ID)
	return nil
}
