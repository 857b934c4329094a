package linodetest

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// VPC is a private network. AddVPC fills in whatever is left empty.
type VPC struct {
	ID      int
	Label   string
	Region  string
	Subnets []Subnet

	created string
}

// Subnet is a range of a VPC. Only IPv4 is required.
type Subnet struct {
	ID    int
	VPCID int
	Label string // "default" by default
	IPv4  string
	IPv6  string // empty for none, Auto, or a range shorter than /64

	lastIPv6Range netip.Prefix
}

// AddVPC adds a VPC with its subnets and returns it, filled in.
func (a *Account) AddVPC(v VPC) VPC {
	defer a.server.lock()()
	if v.ID == 0 {
		v.ID = a.server.nextID()
	}
	stored := &VPC{ID: v.ID, Label: cmp.Or(v.Label, fmt.Sprintf("vpc%d", v.ID)), Region: cmp.Or(v.Region, Region), created: timestamp()}
	a.vpcs[v.ID] = stored
	added := *stored
	added.Subnets = each(v.Subnets, func(s Subnet) Subnet { return a.addSubnet(stored, s) })
	return added
}

func (a *Account) addSubnet(v *VPC, s Subnet) Subnet {
	if s.ID == 0 {
		s.ID = a.server.nextID()
	}
	s.VPCID, s.Label, s.IPv4 = v.ID, cmp.Or(s.Label, "default"), s.prefix().String()
	if s.IPv6 == Auto {
		s.IPv6 = netip.MustParsePrefix(fmt.Sprintf("2001:db8:%x::/52", s.ID%0xffff)).String()
	}
	a.subnets[s.ID] = &s
	return s
}

func (s *Subnet) prefix() netip.Prefix { return netip.MustParsePrefix(s.IPv4).Masked() }

func (s *Subnet) nextIPv6Range() string {
	if s.IPv6 == "" {
		panic(fmt.Sprintf("linodetest: subnet %d has no IPv6", s.ID))
	}
	start := netip.MustParsePrefix(s.IPv6).Addr()
	if s.lastIPv6Range.IsValid() {
		start = lastAddress(s.lastIPv6Range).Next()
	}
	s.lastIPv6Range = netip.PrefixFrom(start, 64)
	return s.lastIPv6Range.String()
}

func (a *Account) subnetsOf(v *VPC) []*Subnet {
	return slices.DeleteFunc(inOrder(a.subnets), func(s *Subnet) bool { return s.VPCID != v.ID })
}

// members lists what stands in a subnet, as its reply does.
func (a *Account) members(s *Subnet) (linodes, nodeBalancers []object) {
	linodes, nodeBalancers = []object{}, []object{}
	for _, l := range inOrder(a.linodes) {
		if l.VPC != nil && l.VPC.SubnetID == s.ID && !l.Hidden {
			interfaces := []object{{"id": l.VPC.ID, "active": !l.VPC.Inactive, "config_id": l.vpcConfigID()}}
			linodes = append(linodes, object{"id": l.ID, "interfaces": interfaces})
		}
	}
	for _, nb := range inOrder(a.nodeBalancers) {
		for _, attached := range nb.VPCs {
			if attached.SubnetID == s.ID {
				nodeBalancers = append(nodeBalancers, object{
					"id": nb.ID, "ipv4_range": attached.IPv4Range, "ipv6_ranges": rangeObjects(attached.IPv6Range),
				})
			}
		}
	}
	return linodes, nodeBalancers
}

func (a *Account) renderSubnet(s *Subnet) any {
	linodes, nodeBalancers := a.members(s)
	created := a.vpcs[s.VPCID].created
	return object{
		"id": s.ID, "label": s.Label, "ipv4": s.IPv4, "ipv6": rangeObjects(s.IPv6), "created": created, "updated": created,
		"linodes": linodes, "nodebalancers": nodeBalancers, "databases": []object{},
	}
}

func (a *Account) renderVPC(v *VPC) any {
	subnets := a.subnetsOf(v)
	return object{
		"id": v.ID, "label": v.Label, "description": "", "region": v.Region, "created": v.created, "updated": v.created,
		"vpc_type": "regular", "subnets": each(subnets, a.renderSubnet),
		"ipv6": rangeObjects(each(subnets, func(s *Subnet) string { return s.IPv6 })...),
	}
}

func listVPCs(c *call) (any, error) {
	return page(c, visible(c, c.vpcs), c.renderVPC, filterable[*VPC]{
		"id":     func(v *VPC) []string { return number(v.ID) },
		"label":  func(v *VPC) []string { return []string{v.Label} },
		"region": func(v *VPC) []string { return []string{v.Region} },
	})
}

func getVPC(c *call) (any, error) {
	v, err := find(c, c.vpcs)
	if err != nil {
		return nil, err
	}
	return c.renderVPC(v), nil
}

func listSubnets(c *call) (any, error) {
	v, err := find(c, c.vpcs)
	if err != nil {
		return nil, err
	}
	return page(c, c.subnetsOf(v), c.renderSubnet, filterable[*Subnet]{
		"id":    func(s *Subnet) []string { return number(s.ID) },
		"label": func(s *Subnet) []string { return []string{s.Label} },
	})
}

func getSubnet(c *call) (any, error) {
	v, err := find(c, c.vpcs)
	if err != nil {
		return nil, err
	}
	s := c.subnets[c.ids[1]]
	if s == nil || s.VPCID != v.ID {
		return nil, notFound()
	}
	return c.renderSubnet(s), nil
}
