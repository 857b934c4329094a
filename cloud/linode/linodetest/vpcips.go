package linodetest

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
)

// vpcIP is a row of a VPC's address list: one address, one routed range or one IPv6 range.
type vpcIP struct {
	Address        *string `json:"address"`
	AddressRange   *string `json:"address_range"`
	VPCID          int     `json:"vpc_id"`
	SubnetID       int     `json:"subnet_id"`
	Region         string  `json:"region"`
	LinodeID       *int    `json:"linode_id"`
	ConfigID       *int    `json:"config_id"`
	InterfaceID    *int    `json:"interface_id"`
	NodeBalancerID *int    `json:"nodebalancer_id"`
	DatabaseID     *int    `json:"database_id"`
	Active         bool    `json:"active"`
	NAT            *string `json:"nat_1_1"`
	Gateway        *string `json:"gateway"`
	Prefix         int     `json:"prefix"`
	SubnetMask     string  `json:"subnet_mask"`

	IPv6Range     string   `json:"ipv6_range,omitempty"`
	IPv6IsPublic  *bool    `json:"ipv6_is_public,omitempty"`
	IPv6Addresses []object `json:"ipv6_addresses,omitempty"`
}

func (l *Linode) vpcConfigID() *int {
	if l.InterfaceGeneration == LegacyConfig {
		return &l.configID
	}
	return nil
}

func (a *Account) subnetRow(subnetID int) vpcIP {
	s := a.subnets[subnetID]
	prefix := s.prefix()
	return vpcIP{
		VPCID: s.VPCID, SubnetID: s.ID, Region: a.vpcs[s.VPCID].Region, Active: true,
		Gateway: new(prefix.Addr().Next().String()), Prefix: prefix.Bits(), SubnetMask: subnetMask(prefix.Addr(), prefix.Bits()),
	}
}

func (a *Account) interfaceRow(l *Linode) vpcIP {
	row := a.subnetRow(l.VPC.SubnetID)
	row.LinodeID, row.ConfigID, row.InterfaceID, row.Active = &l.ID, l.vpcConfigID(), &l.VPC.ID, !l.VPC.Inactive
	return row
}

func (a *Account) ipv4Rows(l *Linode) []vpcIP {
	if l.VPC == nil {
		return []vpcIP{}
	}
	rows := slices.Repeat([]vpcIP{a.interfaceRow(l)}, 1+len(l.VPC.Ranges))
	rows[0].Address, rows[0].NAT = &l.VPC.IPv4, l.natAddress()
	for i, routed := range l.VPC.Ranges {
		rows[1+i].AddressRange = &routed
	}
	return rows
}

func (a *Account) ipv6Rows(l *Linode) []vpcIP {
	if l.VPC == nil || l.VPC.IPv6Range == "" {
		return []vpcIP{}
	}
	row := a.interfaceRow(l)
	row.NAT, row.Gateway, row.SubnetMask, row.Prefix = new(""), nil, "", netip.MustParsePrefix(l.VPC.IPv6Range).Bits()
	row.IPv6Range, row.IPv6IsPublic, row.IPv6Addresses = l.VPC.IPv6Range, new(false), []object{{"slaac_address": l.VPC.IPv6()}}
	return []vpcIP{row}
}

func listVPCIPs(c *call) (any, error) {
	var rows []vpcIP
	for _, l := range c.visibleLinodes() {
		rows = append(rows, c.ipv4Rows(l)...)
	}
	for _, nb := range visible(c, c.nodeBalancers) {
		for _, attached := range nb.VPCs {
			row := c.subnetRow(attached.SubnetID)
			row.NodeBalancerID, row.AddressRange = &nb.ID, &attached.IPv4Range
			rows = append(rows, row)
		}
	}
	return c.pageOfVPCIPs(rows)
}

func listVPCIPv6s(c *call) (any, error) {
	if c.server.quirks.NoVPCIPv6 {
		return nil, notFound()
	}
	var rows []vpcIP
	for _, l := range c.visibleLinodes() {
		rows = append(rows, c.ipv6Rows(l)...)
	}
	return c.pageOfVPCIPs(rows)
}

func (c *call) pageOfVPCIPs(rows []vpcIP) (any, error) {
	if len(c.ids) > 0 {
		v, err := find(c, c.vpcs)
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(row vpcIP) bool { return row.VPCID != v.ID })
	}
	// These lists cannot be filtered by subnet, yet Linode's controller asks for it and is not refused.
	var terms map[string]json.RawMessage
	if json.Unmarshal([]byte(c.request.Filter), &terms) == nil {
		delete(terms, "subnet_id")
		c.request.Filter = string(jsonReply(terms, nil).Body)
	}
	optional := func(id *int) []string {
		if id == nil {
			return nil
		}
		return number(*id)
	}
	return page(c, rows, asIs, filterable[vpcIP]{
		"active":    func(row vpcIP) []string { return []string{strconv.FormatBool(row.Active)} },
		"config_id": func(row vpcIP) []string { return optional(row.ConfigID) },
		"linode_id": func(row vpcIP) []string { return optional(row.LinodeID) },
		"region":    func(row vpcIP) []string { return []string{row.Region} },
		"vpc_id":    func(row vpcIP) []string { return number(row.VPCID) },
	})
}
