package linodetest

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// Auto, in place of an address, asks the simulator to pick one.
const Auto = "auto"

// The values of [Linode.InterfaceGeneration].
const (
	LegacyConfig     = "legacy_config"
	LinodeInterfaces = "linode"
)

// Linode is an instance. AddLinode and UpdateLinode fill in whatever is left empty, except as noted.
type Linode struct {
	ID          int
	Label       string
	Region      string
	Type        string
	Status      string // "running" by default
	Tags        []string
	HostUUID    string
	PublicIPv4  string
	PrivateIPv4 string   // empty for none, Auto, or an address in 192.168.128.0/17
	ExtraIPv4   []string // further addresses, public or private
	IPv6        string   // the public address, without a prefix length
	// IPv6Ranges are routed to the Linode, and SharedIPv4 are other Linodes' addresses that it may bring up.
	// Only GET /linode/instances/{id}/ips shows them.
	IPv6Ranges, SharedIPv4 []string

	InterfaceGeneration string        // by default, as SetInterfacesForNewLinodes says
	VPC                 *VPCInterface // nil outside a VPC
	// VLAN is the ipam_address of an interface on a VLAN, such as 10.0.0.1/24. Only the lists of interfaces show it.
	VLAN string

	// Hidden is a Linode made a moment ago: it is in no list, and answers 404.
	Hidden bool

	created                     string
	configID, publicInterfaceID int
	vlanInterfaceID             int
}

// AddLinode adds a Linode and returns it, filled in.
func (a *Account) AddLinode(l Linode) Linode {
	defer a.server.lock()()
	if l.ID == 0 {
		l.ID = a.server.nextID()
	}
	if a.linodes[l.ID] != nil {
		panic(fmt.Sprintf("linodetest: Linode %d already exists", l.ID))
	}
	l.created, l.configID, l.publicInterfaceID = timestamp(), a.server.nextID(), a.server.nextID()
	added := a.storeLinode(l.clone())
	a.record(a.owner, "linode_create", "finished", added.entity())
	return added
}

// UpdateLinode changes a Linode and returns it. The function must not call the simulator.
func (a *Account) UpdateLinode(id int, change func(*Linode)) Linode {
	defer a.server.lock()()
	l := mustFind(a.linodes, "Linode", id).clone()
	change(&l)
	l.ID = id
	return a.storeLinode(l.clone())
}

// DeleteLinode deletes a Linode and records the event. Backends that point at it stay.
func (a *Account) DeleteLinode(id int) {
	defer a.server.lock()()
	a.record(a.owner, "linode_delete", "finished", a.removeLinode(id).entity())
}

// DeleteLinodeWithoutEvent deletes a Linode and leaves no trace.
func (a *Account) DeleteLinodeWithoutEvent(id int) {
	defer a.server.lock()()
	a.removeLinode(id)
}

// Linode returns one Linode, if it exists.
func (a *Account) Linode(id int) (Linode, bool) {
	defer a.server.lock()()
	if l := a.linodes[id]; l != nil {
		return l.clone(), true
	}
	return Linode{}, false
}

// Linodes returns the account's Linodes in order of ID.
func (a *Account) Linodes() []Linode {
	defer a.server.lock()()
	return each(inOrder(a.linodes), (*Linode).clone)
}

func (a *Account) storeLinode(l Linode) Linode {
	l.Label = cmp.Or(l.Label, fmt.Sprintf("linode%d", l.ID))
	l.Region = cmp.Or(l.Region, Region)
	l.Type = cmp.Or(l.Type, "g6-standard-2")
	l.Status = cmp.Or(l.Status, "running")
	l.HostUUID = cmp.Or(l.HostUUID, fmt.Sprintf("%040x", l.ID))
	l.InterfaceGeneration = cmp.Or(l.InterfaceGeneration, a.defaultGeneration())
	if cmp.Or(l.PublicIPv4, Auto) == Auto {
		l.PublicIPv4 = a.server.publicIPv4.next()
	}
	if l.PrivateIPv4 == Auto {
		l.PrivateIPv4 = a.server.privateIPv4.next()
	}
	if cmp.Or(l.IPv6, Auto) == Auto {
		l.IPv6 = a.server.publicIPv6.next()
	}
	for _, address := range append(l.ipv4(), l.IPv6) {
		netip.MustParseAddr(address)
	}
	if l.VPC != nil {
		a.completeInterface(l.VPC)
	}
	if l.VLAN != "" && l.vlanInterfaceID == 0 {
		l.vlanInterfaceID = a.server.nextID()
	}
	a.linodes[l.ID], a.backendOwners = &l, nil
	return l.clone()
}

func (a *Account) removeLinode(id int) *Linode {
	l := mustFind(a.linodes, "Linode", id)
	delete(a.linodes, id)
	a.backendOwners = nil
	a.detachEverywhere(id)
	return l
}

func (l *Linode) clone() Linode {
	c := *l
	c.Tags, c.ExtraIPv4 = slices.Clone(l.Tags), slices.Clone(l.ExtraIPv4)
	c.IPv6Ranges, c.SharedIPv4 = slices.Clone(l.IPv6Ranges), slices.Clone(l.SharedIPv4)
	if l.VPC != nil {
		c.VPC = new(*l.VPC)
		c.VPC.Ranges = slices.Clone(l.VPC.Ranges)
	}
	return c
}

func (l *Linode) entity() entity { return newEntity("linode", l.ID, l.Label) }

func (l *Linode) ipv4() []string {
	addresses := []string{l.PublicIPv4}
	if l.PrivateIPv4 != "" {
		addresses = append(addresses, l.PrivateIPv4)
	}
	return append(addresses, l.ExtraIPv4...)
}

func (l *Linode) render() any {
	return object{
		"id": l.ID, "label": l.Label, "region": l.Region, "type": l.Type, "status": l.Status, "tags": copyOf(l.Tags),
		"ipv4": l.ipv4(), "ipv6": l.IPv6 + "/128", "host_uuid": l.HostUUID, "interface_generation": l.InterfaceGeneration,
		"created": l.created, "updated": l.created, "hypervisor": "kvm", "image": "linode/debian12", "group": "",
		"lke_cluster_id": nil, "placement_group": nil, "locks": []string{},
		"specs": object{"disk": 81920, "memory": 4096, "vcpus": 2, "gpus": 0, "transfer": 4000},
	}
}

func (c *call) linode() (*Linode, error) {
	if l := c.linodes[c.ids[0]]; l != nil && l.Hidden {
		return nil, notFound()
	}
	return find(c, c.linodes)
}

func (c *call) visibleLinodes() []*Linode {
	return slices.DeleteFunc(visible(c, c.linodes), func(l *Linode) bool { return l.Hidden })
}

func listLinodes(c *call) (any, error) {
	return page(c, c.visibleLinodes(), (*Linode).render, filterable[*Linode]{
		"id":     func(l *Linode) []string { return number(l.ID) },
		"label":  func(l *Linode) []string { return []string{l.Label} },
		"region": func(l *Linode) []string { return []string{l.Region} },
		"tags":   func(l *Linode) []string { return l.Tags },
		"ipv4":   (*Linode).ipv4,
	})
}

func getLinode(c *call) (any, error) {
	l, err := c.linode()
	if err != nil {
		return nil, err
	}
	return l.render(), nil
}

func getLinodeIPs(c *call) (any, error) {
	l, err := c.linode()
	if err != nil {
		return nil, err
	}
	row := func(address, family string, prefix int, public bool) object {
		return object{
			"address": address, "type": family, "prefix": prefix, "subnet_mask": subnetMask(netip.MustParseAddr(address), prefix),
			"public": public, "linode_id": l.ID, "region": l.Region, "reserved": false,
		}
	}
	public, private := []object{}, []object{}
	for _, address := range l.ipv4() {
		if netip.MustParseAddr(address).IsPrivate() {
			private = append(private, row(address, "ipv4", 17, false))
		} else {
			public = append(public, row(address, "ipv4", 24, true))
		}
	}
	shared := each(l.SharedIPv4, func(address string) object {
		return row(address, "ipv4", 24, !netip.MustParseAddr(address).IsPrivate())
	})
	global := each(l.IPv6Ranges, func(text string) object {
		routed := netip.MustParsePrefix(text)
		return object{"range": routed.Addr(), "prefix": routed.Bits(), "region": l.Region, "route_target": l.IPv6}
	})
	return object{
		"ipv4": object{"public": public, "private": private, "shared": shared, "reserved": []object{}, "vpc": c.ipv4Rows(l)},
		"ipv6": object{
			"slaac": row(l.IPv6, "ipv6", 64, true), "link_local": row("fe80::1", "ipv6", 64, false),
			"global": global, "vpc": c.ipv6Rows(l),
		},
	}, nil
}
