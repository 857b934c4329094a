package linodetest

import (
	"fmt"
	"slices"
)

const interfaceDevice = "linode_interface"

// LinodeFirewall returns the firewall that filters a Linode's public and private addresses, if any:
// the Linode's own or, with Linode interfaces, that of its public interface.
func (a *Account) LinodeFirewall(id int) (Firewall, bool) {
	defer a.server.lock()()
	if l := mustFind(a.linodes, "Linode", id); l.InterfaceGeneration == LinodeInterfaces {
		id = l.publicInterfaceID
	}
	if f := a.firewallOf(id); f != nil {
		return f.clone(), true
	}
	return Firewall{}, false
}

// firewallOf returns an entity's enabled firewall, or else a disabled one.
func (a *Account) firewallOf(entityID int) *Firewall {
	attached := a.firewallsOf(entityID)
	if len(attached) == 0 {
		return nil
	}
	return attached[max(0, slices.IndexFunc(attached, (*Firewall).enabled))]
}

func (a *Account) firewallsOf(entityID int) (attached []*Firewall) {
	for _, f := range a.firewalls {
		if holds(f.Devices, entityID) {
			attached = append(attached, f)
		}
	}
	slices.SortFunc(attached, func(f, g *Firewall) int { return f.ID - g.ID })
	return attached
}

func holds(devices []Device, entityID int) bool {
	return slices.ContainsFunc(devices, func(d Device) bool { return d.EntityID == entityID })
}

func (f *Firewall) enabled() bool { return f.Status == "enabled" }

const tooManyFirewalls = "Too many active Firewalls for this entity. Max allowed 1"

// checkLinodesTake checks that these rules can be sent to the devices' Linodes now.
func (c *call) checkLinodesTake(v checker, rules Rules, devices ...Device) {
	for _, d := range devices {
		l := c.linodes[d.EntityID]
		if d.Type == interfaceDevice {
			l = c.interfaceOwner(d.EntityID)
		}
		if l != nil {
			v.require(l.Status != "migrating", "", "A firewall cannot be changed while one of its Linodes migrates")
			v.require(l.Region != DistributedRegion || !rules.needCoreRegion(), "", "A distributed region takes no numeric protocol, nor ALL")
		}
	}
}

// checkDeviceMayChange checks that the device can be attached or detached now.
func (c *call) checkDeviceMayChange(v checker, f *Firewall, d Device) {
	c.checkLinodesTake(v, f.Rules, d)
	if c.server.quirks.MigrationFreezesEveryDevice {
		c.checkLinodesTake(v, Rules{}, f.Devices...)
	}
}

// frozenByFirewall reports whether a Linode interface takes no update.
func (c *call) frozenByFirewall(interfaceID int) bool {
	disabled := func(f *Firewall) bool { return !f.enabled() }
	return c.server.quirks.DisabledFirewallFreezesInterface && slices.ContainsFunc(c.firewallsOf(interfaceID), disabled)
}

// interfaceIDs lists a Linode's Linode interfaces. Those of a configuration profile take no firewall of their own.
func (l *Linode) interfaceIDs() []int {
	switch {
	case l.InterfaceGeneration != LinodeInterfaces:
		return nil
	case l.VPC == nil:
		return []int{l.publicInterfaceID}
	}
	return []int{l.publicInterfaceID, l.VPC.ID}
}

func (a *Account) interfaceOwner(id int) *Linode {
	for _, l := range a.linodes {
		if slices.Contains(l.interfaceIDs(), id) {
			return l
		}
	}
	return nil
}

// deviceEntity is what a firewall is attached to. An interface has no label, and names its Linode.
func (a *Account) deviceEntity(d Device) any {
	render := func(e entity) object {
		return object{"id": e.ID, "type": e.Type, "label": e.Label, "url": e.URL, "parent_entity": nil}
	}
	switch d.Type {
	case "linode":
		return render(a.linodes[d.EntityID].entity())
	case interfaceDevice:
		parent := a.linodes[d.linodeID].entity()
		return object{"id": d.EntityID, "type": d.Type, "label": nil, "url": fmt.Sprintf("%s/interfaces/%d", parent.URL, d.EntityID), "parent_entity": render(parent)}
	}
	return render(a.nodeBalancers[d.EntityID].entity())
}

// checkDevice checks that the caller may put this entity behind a firewall, and that it has none yet.
func (c *call) checkDevice(v checker, field, kind string, id int) {
	exists, granted := c.nodeBalancers[id] != nil, id
	if kind != "nodebalancer" {
		l := c.linodes[id]
		if kind == interfaceDevice {
			l = c.interfaceOwner(id)
		}
		if exists = l != nil; exists {
			granted = l.ID
			v.require(kind == interfaceDevice || l.InterfaceGeneration == LegacyConfig, field, "A Linode with Linode interfaces takes a firewall on each interface")
		}
	}
	v.require(exists && c.user.access(granted) == ReadWrite, field, "Entity not found")
	held := c.firewallOf(id)
	leavesRoom := held != nil && !held.enabled() && c.server.quirks.DisabledFirewallLeavesRoom
	v.require(held == nil || leavesRoom, field, tooManyFirewalls)
}

func listLinodeFirewalls(c *call) (any, error) {
	if _, err := c.linode(); err != nil {
		return nil, err
	}
	return c.listFirewallsOf(c.ids[0])
}

// replaceLinodeFirewalls swaps the firewall in one step, with no moment at which there is none.
func replaceLinodeFirewalls(c *call) (any, error) {
	l, err := c.linode()
	if err != nil {
		return nil, err
	}
	v := newChecker()
	ids, err := c.replacingFirewalls(v)
	if err != nil {
		return nil, err
	}
	v.require(l.InterfaceGeneration == LegacyConfig, "", "A Linode with Linode interfaces takes a firewall on each interface")
	for _, id := range ids {
		if f := c.firewalls[id]; f != nil {
			c.checkDeviceMayChange(v, f, Device{Type: "linode", EntityID: l.ID})
		}
	}
	if err := v.err(); err != nil {
		return nil, err
	}
	c.detachEverywhere(l.ID)
	for _, id := range ids {
		c.attach(c.firewalls[id], "linode", l.ID)
	}
	return c.listFirewallsOf(l.ID)
}

func listInterfaceFirewalls(c *call) (any, error) {
	if _, err := getInterface(c); err != nil {
		return nil, err
	}
	return c.listFirewallsOf(c.ids[1])
}

func (c *call) listFirewallsOf(entityID int) (any, error) {
	attached := slices.DeleteFunc(c.firewallsOf(entityID), func(f *Firewall) bool {
		return c.user.access(f.ID) == NoAccess || !holds(c.shownDevices(f), entityID)
	})
	return page(c, attached, c.renderFirewall, nil)
}
