package linodetest

import (
	"cmp"
	"slices"
	"time"
)

// Device attaches a firewall to a Linode, a Linode interface or a NodeBalancer.
type Device struct {
	ID       int
	Type     string // "linode", "linode_interface" or "nodebalancer"
	EntityID int

	created  string
	linodeID int // of an interface
}

func (a *Account) attach(f *Firewall, kind string, entityID int) Device {
	d := Device{ID: a.server.nextID(), Type: kind, EntityID: entityID, created: timestamp()}
	if kind == interfaceDevice {
		d.linodeID = a.interfaceOwner(entityID).ID
	}
	f.Devices = append(f.Devices, d)
	a.unlist(d.ID, a.server.quirks.AttachLag)
	a.noteFirewallOf(entityID)
	return d
}

// noteFirewallOf brings a NodeBalancer's FirewallID up to date.
func (a *Account) noteFirewallOf(entityID int) {
	if nb := a.nodeBalancers[entityID]; nb != nil {
		nb.FirewallID = cmp.Or(a.firewallOf(entityID), &Firewall{}).ID
	}
}

// shownDevices leaves out those that reads do not show yet.
func (a *Account) shownDevices(f *Firewall) []Device {
	if len(a.lag.unlisted) == 0 {
		return f.Devices
	}
	return slices.DeleteFunc(slices.Clone(f.Devices), func(d Device) bool { return time.Now().Before(a.lag.unlisted[d.ID]) })
}

// detachEverywhere takes a Linode with its interfaces, one interface or a NodeBalancer off its firewall.
func (a *Account) detachEverywhere(entityID int) {
	for _, f := range a.firewalls {
		f.Devices = slices.DeleteFunc(f.Devices, func(d Device) bool { return d.EntityID == entityID || d.linodeID == entityID })
	}
	if nb := a.nodeBalancers[entityID]; nb != nil {
		nb.FirewallID = 0
	}
}

func (a *Account) detach(f *Firewall, device Device) {
	f.Devices = slices.DeleteFunc(f.Devices, func(d Device) bool { return d.ID == device.ID })
	a.noteFirewallOf(device.EntityID)
}

func (a *Account) detachAll(f *Firewall) {
	for len(f.Devices) > 0 {
		a.detach(f, f.Devices[0])
	}
}

func (a *Account) renderDevice(d Device) any {
	return object{"id": d.ID, "created": d.created, "updated": d.created, "entity": a.deviceEntity(d)}
}

// checkAttachable checks that the caller may put something behind a firewall.
func (c *call) checkAttachable(v checker, field string, firewallID int) {
	f := c.firewalls[firewallID]
	v.require(f != nil && f.Status != "deleted" && c.user.access(firewallID) == ReadWrite, field, "Firewall not found")
}

func (c *call) device() (Device, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return Device{}, err
	}
	i := slices.IndexFunc(f.Devices, func(d Device) bool { return d.ID == c.ids[1] })
	if i < 0 {
		return Device{}, notFound()
	}
	return f.Devices[i], nil
}

func listDevices(c *call) (any, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return nil, err
	}
	return page(c, c.shownDevices(f), c.renderDevice, nil)
}

func getDevice(c *call) (any, error) {
	d, err := c.device()
	if err != nil {
		return nil, err
	}
	return c.renderDevice(d), nil
}

func createDevice(c *call) (any, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return nil, err
	}
	var body struct {
		ID   int
		Type string
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	v := newChecker()
	c.checkAttachable(v, "", f.ID)
	if v.oneOf("type", body.Type, "linode", interfaceDevice, "nodebalancer") {
		c.checkDevice(v, "id", body.Type, body.ID)
		c.checkDeviceMayChange(v, f, Device{Type: body.Type, EntityID: body.ID})
	}
	if err := v.err(); err != nil {
		return nil, err
	}
	return c.renderDevice(c.attach(f, body.Type, body.ID)), nil
}

func deleteDevice(c *call) (any, error) {
	d, err := c.device()
	if err != nil {
		return nil, err
	}
	f, v := c.firewalls[c.ids[0]], newChecker()
	c.checkDeviceMayChange(v, f, d)
	if err := v.err(); err != nil {
		return nil, err
	}
	c.detach(f, d)
	return object{}, nil
}

func listNodeBalancerFirewalls(c *call) (any, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, err
	}
	return c.listFirewallsOf(nb.ID)
}

// replaceNodeBalancerFirewalls swaps the firewall in one step, with no moment at which there is none.
func replaceNodeBalancerFirewalls(c *call) (any, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, err
	}
	v := newChecker()
	ids, err := c.replacingFirewalls(v)
	if err != nil {
		return nil, err
	}
	if err := v.err(); err != nil {
		return nil, err
	}
	c.detachEverywhere(nb.ID)
	for _, id := range ids {
		c.attach(c.firewalls[id], "nodebalancer", nb.ID)
	}
	return listNodeBalancerFirewalls(c)
}

// replacingFirewalls reads and checks the firewalls that are to replace an entity's.
func (c *call) replacingFirewalls(v checker) ([]int, error) {
	var body struct {
		IDs []int `json:"firewall_ids"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	v.require(body.IDs != nil, "firewall_ids", "firewall_ids is required")
	v.require(len(body.IDs) <= 1, "firewall_ids", "Too many active Firewalls for this entity. Max allowed 1")
	for _, id := range body.IDs {
		c.checkAttachable(v, "firewall_ids", id)
	}
	return body.IDs, nil
}
