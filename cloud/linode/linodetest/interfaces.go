package linodetest

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// VPCInterface is a Linode's interface in a VPC, of either generation. Only SubnetID is required.
type VPCInterface struct {
	ID       int
	SubnetID int
	IPv4     string   // the first free address by default
	Ranges   []string // the IPv4 ranges routed to it
	NAT      bool     // one-to-one NAT to the Linode's public address
	// IPv6Range is its SLAAC /64: empty for none, or Auto, which needs a subnet with IPv6.
	IPv6Range string
	// Inactive is an interface of a config that is not booted.
	Inactive bool
}

// IPv6 is the interface's SLAAC address, or empty.
func (i *VPCInterface) IPv6() string {
	if i.IPv6Range == "" {
		return ""
	}
	return netip.MustParsePrefix(i.IPv6Range).Addr().Next().String()
}

// RoutedRanges returns the ranges routed to each Linode that has any, by its ID.
func (a *Account) RoutedRanges() map[int][]string {
	defer a.server.lock()()
	ranges := map[int][]string{}
	for id, l := range a.linodes {
		if l.VPC != nil && len(l.VPC.Ranges) > 0 {
			ranges[id] = slices.Clone(l.VPC.Ranges)
		}
	}
	return ranges
}

func (a *Account) completeInterface(i *VPCInterface) {
	subnet := mustFind(a.subnets, "subnet", i.SubnetID)
	if i.ID == 0 {
		i.ID = a.server.nextID()
	}
	if cmp.Or(i.IPv4, Auto) == Auto {
		free, ok := firstFree(subnet.prefix(), 32, a.taken(subnet, 0))
		if !ok {
			panic(fmt.Sprintf("linodetest: subnet %s is full", subnet.IPv4))
		}
		i.IPv4 = free.Addr().String()
	}
	if i.IPv6Range == Auto {
		i.IPv6Range = subnet.nextIPv6Range()
	}
	// A malformed value should fail here, in the test, and not later in a handler.
	netip.MustParseAddr(i.IPv4)
	each(i.Ranges, netip.MustParsePrefix)
	i.IPv6()
}

func (l *Linode) natAddress() *string {
	if l.VPC.NAT {
		return &l.PublicIPv4
	}
	return nil
}

func (i *VPCInterface) renderIPv6() any {
	if i.IPv6Range == "" {
		return nil
	}
	return object{"slaac": []object{{"range": i.IPv6Range, "address": i.IPv6()}}, "ranges": []object{}, "is_public": false}
}

func (a *Account) configInterfaces(l *Linode) []object {
	list := []object{{
		"id": l.publicInterfaceID, "purpose": "public", "primary": true, "active": true, "label": nil, "ipam_address": nil,
		"vpc_id": nil, "subnet_id": nil, "ipv4": nil, "ipv6": nil, "ip_ranges": nil,
	}}
	if i := l.VPC; i != nil {
		list = append(list, object{
			"id": i.ID, "purpose": "vpc", "primary": false, "active": !i.Inactive, "label": nil, "ipam_address": nil,
			"vpc_id": a.subnets[i.SubnetID].VPCID, "subnet_id": i.SubnetID,
			"ipv4": object{"vpc": i.IPv4, "nat_1_1": l.natAddress()}, "ipv6": i.renderIPv6(), "ip_ranges": copyOf(i.Ranges),
		})
	}
	if l.VLAN != "" {
		list = append(list, object{
			"id": l.vlanInterfaceID, "purpose": "vlan", "primary": false, "active": true, "label": "vlan", "ipam_address": l.VLAN,
			"vpc_id": nil, "subnet_id": nil, "ipv4": nil, "ipv6": nil, "ip_ranges": nil,
		})
	}
	return list
}

func (a *Account) linodeInterfaces(l *Linode) []object {
	render := func(id int, public, vpc any) object {
		return object{
			"id": id, "version": 1, "mac_address": fmt.Sprintf("22:00:00:%02X:%02X:%02X", id>>16&255, id>>8&255, id&255),
			"created": l.created, "updated": l.created, "default_route": object{"ipv4": public != nil, "ipv6": public != nil},
			"public": public, "vpc": vpc, "vlan": nil,
		}
	}
	list := []object{render(l.publicInterfaceID, object{
		"ipv4": object{"addresses": []object{{"address": l.PublicIPv4, "primary": true}}, "shared": []object{}},
		"ipv6": object{"slaac": []object{{"address": l.IPv6, "prefix": 64}}, "ranges": []object{}, "shared": []object{}},
	}, nil)}
	if i := l.VPC; i != nil {
		list = append(list, render(i.ID, nil, object{
			"vpc_id": a.subnets[i.SubnetID].VPCID, "subnet_id": i.SubnetID, "ipv6": i.renderIPv6(),
			"ipv4": object{
				"addresses": []object{{"address": i.IPv4, "primary": true, "nat_1_1_address": l.natAddress()}},
				"ranges":    rangeObjects(i.Ranges...),
			},
		}))
	}
	if l.VLAN != "" {
		onVLAN := render(l.vlanInterfaceID, nil, nil)
		onVLAN["vlan"] = object{"vlan_label": "vlan", "ipam_address": l.VLAN}
		list = append(list, onVLAN)
	}
	return list
}

// linodeWith returns the Linode in the path, if its interfaces are of this generation.
func (c *call) linodeWith(generation string) (*Linode, error) {
	l, err := c.linode()
	switch {
	case err != nil:
		return nil, err
	case l.InterfaceGeneration != generation:
		return nil, invalid("", "This endpoint is not available for a Linode whose interface generation is "+l.InterfaceGeneration)
	case generation == LegacyConfig && c.ids[1] != l.configID:
		return nil, notFound()
	}
	return l, nil
}

// namedInterface picks the interface that the path ends with.
func (c *call) namedInterface(interfaces []object) (any, error) {
	for _, i := range interfaces {
		if i["id"] == c.ids[len(c.ids)-1] {
			return i, nil
		}
	}
	return nil, notFound()
}

func listLinodeConfigs(c *call) (any, error) {
	l, err := c.linode()
	if err != nil {
		return nil, err
	}
	config := object{"id": l.configID, "label": "Boot", "created": l.created, "updated": l.created, "interfaces": nil}
	if l.InterfaceGeneration == LegacyConfig {
		config["interfaces"] = c.configInterfaces(l)
	}
	return page(c, []object{config}, asIs, nil)
}

func listConfigInterfaces(c *call) (any, error) {
	l, err := c.linodeWith(LegacyConfig)
	if err != nil {
		return nil, err
	}
	return c.configInterfaces(l), nil
}

func getConfigInterface(c *call) (any, error) {
	l, err := c.linodeWith(LegacyConfig)
	if err != nil {
		return nil, err
	}
	return c.namedInterface(c.configInterfaces(l))
}

func updateConfigInterface(c *call) (any, error) {
	var body struct {
		Ranges []string `json:"ip_ranges"`
		IPv4   *struct {
			NAT string `json:"nat_1_1"`
		} `json:"ipv4"`
	}
	if _, err := getConfigInterface(c); err != nil {
		return nil, err
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	i, err := c.route(body.Ranges, "ip_ranges[%d]")
	if err != nil {
		return nil, err
	}
	if body.IPv4 != nil {
		i.NAT = body.IPv4.NAT != ""
	}
	return getConfigInterface(c)
}

func listInterfaces(c *call) (any, error) {
	l, err := c.linodeWith(LinodeInterfaces)
	if err != nil {
		return nil, err
	}
	return object{"interfaces": c.linodeInterfaces(l)}, nil
}

func getInterface(c *call) (any, error) {
	l, err := c.linodeWith(LinodeInterfaces)
	if err != nil {
		return nil, err
	}
	return c.namedInterface(c.linodeInterfaces(l))
}

func updateInterface(c *call) (any, error) {
	type routed struct{ Range string }
	var body struct {
		VPC struct {
			IPv4 struct {
				Ranges    []routed
				Addresses []struct {
					NAT string `json:"nat_1_1_address"`
				}
			}
		}
	}
	if _, err := getInterface(c); err != nil {
		return nil, err
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if c.frozenByFirewall(c.ids[1]) {
		return nil, invalid("", "This interface cannot be updated")
	}
	var ranges []string
	if body.VPC.IPv4.Ranges != nil {
		ranges = each(body.VPC.IPv4.Ranges, func(r routed) string { return r.Range })
	}
	i, err := c.route(ranges, "vpc.ipv4.ranges[%d].range")
	if err != nil {
		return nil, err
	}
	if addresses := body.VPC.IPv4.Addresses; len(addresses) > 0 {
		i.NAT = addresses[0].NAT != ""
	}
	return getInterface(c)
}

// route replaces the ranges of the interface in the path, and returns it. Nil leaves them as they are.
func (c *call) route(ranges []string, fieldFormat string) (*VPCInterface, error) {
	i := c.linodes[c.ids[0]].VPC
	if i == nil || i.ID != c.ids[len(c.ids)-1] {
		return nil, invalid("", "Only a VPC interface can have IP ranges")
	}
	if ranges == nil {
		return i, nil
	}
	v, subnet := newChecker(), c.subnets[i.SubnetID]
	taken := c.taken(subnet, i.ID)
	for n, text := range ranges {
		if prefix, ok := v.freeRange(fmt.Sprintf(fieldFormat, n), text, subnet.prefix(), taken); ok {
			taken = append(taken, prefix)
		}
	}
	if err := v.err(); err != nil {
		return nil, err
	}
	i.Ranges = ranges
	return i, nil
}
