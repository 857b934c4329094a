package linodetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Firewall is a Cloud Firewall. Make one by hand with [Account.Do].
type Firewall struct {
	ID      int
	Label   string
	Status  string
	Tags    []string
	Rules   Rules
	Devices []Device

	created, updated string
}

// Firewalls returns the account's firewalls in order of ID.
func (a *Account) Firewalls() []Firewall {
	defer a.server.lock()()
	return each(inOrder(a.firewalls), (*Firewall).clone)
}

// Firewall returns one firewall, if it exists.
func (a *Account) Firewall(id int) (Firewall, bool) {
	defer a.server.lock()()
	if f := a.firewalls[id]; f != nil {
		return f.clone(), true
	}
	return Firewall{}, false
}

// MarkFirewallDeleted detaches a firewall and leaves it readable with the status "deleted". A DELETE removes it whole.
func (a *Account) MarkFirewallDeleted(id int) {
	defer a.server.lock()()
	f := mustFind(a.firewalls, "firewall", id)
	a.detachAll(f)
	a.dropDefault(id)
	f.Status = "deleted"
}

func (f *Firewall) clone() Firewall {
	c := *f
	c.Tags, c.Devices = slices.Clone(f.Tags), slices.Clone(f.Devices)
	c.Rules.Inbound, c.Rules.Outbound = each(f.Rules.Inbound, Rule.clone), each(f.Rules.Outbound, Rule.clone)
	return c
}

func (f *Firewall) entity() entity { return newEntity("firewall", f.ID, f.Label) }

func (a *Account) renderFirewall(f *Firewall) any {
	return object{
		"id": f.ID, "label": f.Label, "status": f.Status, "tags": copyOf(f.Tags), "created": f.created, "updated": f.updated,
		"rules": f.Rules.render(), "entities": each(a.shownDevices(f), a.deviceEntity),
	}
}

func listFirewalls(c *call) (any, error) {
	listed := lagging(c, topLevel, visible(c, c.firewalls), func(f *Firewall) int { return f.ID })
	return page(c, listed, c.renderFirewall, filterable[*Firewall]{
		"id":    func(f *Firewall) []string { return number(f.ID) },
		"label": func(f *Firewall) []string { return []string{f.Label} },
		"tags":  func(f *Firewall) []string { return f.Tags },
	})
}

func getFirewall(c *call) (any, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return nil, err
	}
	return c.renderFirewall(f), nil
}

func (c *call) checkFirewallLabel(v checker, id int, label string) {
	const separators = "-_."
	if !v.label(label, separators) {
		return
	}
	doubled := strings.Contains(label, "--") || strings.Contains(label, "__") || strings.Contains(label, "..")
	v.require(unicode.IsLetter(rune(label[0])), "label", "Must begin with a letter")
	v.require(strings.TrimRight(label, separators) == label, "label", "Must end with a letter or a number")
	v.require(!doubled, "label", "Must not have two dashes, underscores or periods in a row")
	for _, other := range c.firewalls {
		clashes := other.ID != id && other.Status != "deleted" && c.sameLabel(other.Label, label)
		v.require(!clashes, "label", "Label must be unique among your Firewalls")
	}
}

func createFirewall(c *call) (any, error) {
	if !c.user.mayCreate() {
		return nil, forbidden()
	}
	var body struct {
		Label   string
		Tags    []string
		Rules   Rules
		Devices struct {
			Linodes, NodeBalancers []int
			Interfaces             []int `json:"linode_interfaces"`
		}
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if limit := c.server.quirks.FirewallLimit; limit > 0 && len(c.firewalls) >= limit {
		return nil, limitReached("Firewalls")
	}
	v := newChecker()
	c.checkFirewallLabel(v, 0, body.Label)
	v.tags(body.Tags)
	body.Rules.check(v.in("rules"))
	var devices []Device
	addDevices := func(kind string, ids []int) {
		for i, id := range ids {
			c.checkDevice(v, fmt.Sprintf("devices.%ss[%d]", kind, i), kind, id)
			devices = append(devices, Device{Type: kind, EntityID: id})
		}
	}
	addDevices("linode", body.Devices.Linodes)
	addDevices(interfaceDevice, body.Devices.Interfaces)
	addDevices("nodebalancer", body.Devices.NodeBalancers)
	c.checkLinodesTake(v, body.Rules, devices...)
	if err := v.err(); err != nil {
		return nil, err
	}

	f := &Firewall{ID: c.server.nextID(), Label: body.Label, Status: "enabled", Tags: tagSet(body.Tags), created: timestamp()}
	f.setRules(body.Rules)
	c.firewalls[f.ID], c.user.grants[f.ID] = f, ReadWrite
	c.created(f.ID)
	for _, d := range devices {
		c.attach(f, d.Type, d.EntityID)
	}
	c.record(c.user, "firewall_create", "notification", f.entity())
	return c.renderFirewall(f), nil
}

func updateFirewall(c *call) (any, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return nil, err
	}
	var body struct {
		Label, Status *string
		Tags          []string
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	v, label, status := newChecker(), *cmp.Or(body.Label, &f.Label), *cmp.Or(body.Status, &f.Status)
	c.checkFirewallLabel(v, f.ID, label)
	v.oneOf("status", status, "enabled", "disabled")
	for _, d := range f.Devices {
		held := c.firewallOf(d.EntityID)
		v.require(status != "enabled" || held == f || !held.enabled(), "status", tooManyFirewalls)
	}
	c.checkLinodesTake(v, Rules{}, f.Devices...)
	v.tags(body.Tags)
	if err := v.err(); err != nil {
		return nil, err
	}
	f.Label, f.Status, f.updated = label, status, timestamp()
	for _, d := range f.Devices {
		c.noteFirewallOf(d.EntityID)
	}
	if body.Tags != nil {
		f.Tags = tagSet(body.Tags)
	}
	return c.renderFirewall(f), nil
}

func deleteFirewall(c *call) (any, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return nil, err
	}
	v := newChecker()
	c.checkLinodesTake(v, Rules{}, f.Devices...)
	if err := v.err(); err != nil {
		return nil, err
	}
	c.detachAll(f)
	c.dropDefault(f.ID)
	delete(c.firewalls, f.ID)
	c.deleted(topLevel, f)
	c.record(c.user, "firewall_delete", "notification", f.entity())
	return object{}, nil
}
