package nodebalancer

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// step is the kind of call that makes a change.
type step int

const (
	createBalancer step = iota
	updateBalancer
	createFirewall
	updateFirewall
	attachFirewall
	detachFirewall
	createPort
	// updatePort changes settings or the certificate, editMembers changes backends one call each, and rebuildPort does both at once.
	updatePort
	editMembers
	rebuildPort
	deletePort
)

// change is one difference, in words and as what to call.
type change struct {
	cloud.Change
	step step
	// guards picks the later changes that must not be made if this one fails.
	guards func(change) bool
	port   wantedPort
	// members is the port's whole new set. Those that stay keep their IDs.
	members            []member
	add, reset, remove []member
	// ports are the ones that a create carries.
	ports []change
}

// diff lists the changes that turn have into want, in a safe order: additions come before removals.
func diff(have *balancer, want wanted) []change {
	if want.withheld {
		return nil
	}
	if have == nil {
		return diffNew(want)
	}
	changes := append(diffHeader(have.header, want), diffFirewall(have, want)...)
	for _, port := range want.ports {
		if c, differs := diffPort(have.port(port.PortKey), port, want); differs {
			changes = append(changes, c)
		}
	}
	for _, old := range have.ports {
		// What is unreadable about a frozen port may be whether it is UDP.
		if !slices.ContainsFunc(want.ports, func(port wantedPort) bool {
			return port.PortKey == old.PortKey || port.Frozen && port.Number == old.Number && have.port(port.PortKey) == nil
		}) {
			changes = append(changes, change{
				Change: cloud.Change{Action: cloud.Delete, Target: old.String()},
				step:   deletePort, port: wantedPort{Port: spec.Port{PortKey: old.PortKey}},
			})
		}
	}
	return changes
}

func diffNew(want wanted) []change {
	create := change{Change: cloud.Change{Action: cloud.Create, Target: "NodeBalancer " + want.label}, step: createBalancer}
	for _, port := range want.ports {
		if c, possible := diffPort(nil, port, want); possible && !port.deferred {
			create.ports = append(create.ports, c)
			create.Details = append(create.Details, fmt.Sprintf("%s: %s", port.PortKey, c.Details[0]))
		}
	}
	if len(create.ports) == 0 {
		return nil
	}
	if w := want.wall; w.rules == nil && w.userID != 0 {
		create.Details = append(create.Details, fmt.Sprintf("behind firewall %d", w.userID))
	}
	return append(diffFirewall(nil, want), create)
}

func diffHeader(have header, want wanted) []change {
	var details []string
	for _, tag := range want.tags {
		if !hasTag(have.tags, tag) {
			details = append(details, fmt.Sprintf("add tag %q", tag))
		}
	}
	for _, tag := range have.tags {
		if !hasTag(want.tags, tag) {
			details = append(details, fmt.Sprintf("remove tag %q", tag))
		}
	}
	if have.throttle != want.throttle {
		details = append(details, fmt.Sprintf("throttle %d -> %d", have.throttle, want.throttle))
	}
	if len(details) == 0 {
		return nil
	}
	// Nothing else is written to a NodeBalancer until it carries our tag alone.
	claims := !slices.Equal(owners(have.tags), owners(want.tags))
	return []change{{
		Change: cloud.Change{Action: cloud.Update, Target: fmt.Sprintf("NodeBalancer %d", have.id), Details: details},
		step:   updateBalancer, guards: func(change) bool { return claims },
	}}
}

func diffPort(have *port, port wantedPort, want wanted) (c change, differs bool) {
	c = change{Change: cloud.Change{Action: cloud.Update, Target: port.String()}, port: port}
	if have == nil {
		c.diffMembers(nil, want)
		c.Action, c.step = cloud.Create, createPort
		c.Details = []string{fmt.Sprintf("%s to nodePort %d, backends: %d", port.Settings.Protocol, port.NodePort, len(c.members))}
		return c, !port.Frozen && len(c.members) > 0
	}
	if port.Frozen {
		c.port.Settings = have.settings
	}
	c.Details = diffSettings(have.settings, c.port.Settings)
	if port.certificateDue {
		c.Details = append(c.Details, "new certificate "+port.Certificate.Fingerprint)
	}
	reconfigured := len(c.Details) > 0
	c.diffMembers(have.members, want)
	edits := len(c.add) + len(c.reset) + len(c.remove)
	switch {
	case edits == 0:
		c.step = updatePort
		return c, reconfigured
	// An https rebuild needs the certificate again.
	case !reconfigured && (edits == 1 || c.port.Settings.Protocol == linodego.ProtocolHTTPS && port.Certificate == nil):
		c.step = editMembers
	default:
		c.step = rebuildPort
	}
	return c, true
}

// diffMembers leaves a port as it is rather than empty it.
func (c *change) diffMembers(have []member, want wanted) {
	existing := make(map[netip.AddrPort]int, len(have))
	for i, m := range have {
		existing[m.address] = i
	}
	stays := make([]bool, len(have))
	c.members = make([]member, 0, len(want.backends))
	for _, b := range want.backends {
		if i, present := existing[c.port.Backend(b.Addr)]; present {
			stays[i] = true
			c.members = append(c.members, have[i])
			if have[i].altered {
				c.reset = append(c.reset, have[i])
			}
		} else if !b.KeepOnly && c.port.NodePort != 0 {
			added := member{label: b.Label, address: c.port.Backend(b.Addr), inVPC: want.path.Subnet != nil}
			c.members, c.add = append(c.members, added), append(c.add, added)
		}
	}
	if len(c.members) == 0 {
		c.members = have
		return
	}
	for i, m := range have {
		if !stays[i] {
			c.remove = append(c.remove, m)
		}
	}
	for i, edited := range [][]member{c.add, c.reset, c.remove} {
		for _, m := range edited {
			c.Details = append(c.Details, fmt.Sprintf("%s backend %s at %s", []string{"add", "reset", "remove"}[i], m.label, m.address))
		}
	}
}

// lacksIDs reports whether the change needs the ID of a member that has not been read.
func (c change) lacksIDs(have []member) bool {
	unread := func(m member) bool { return m.id == 0 }
	if c.step == rebuildPort {
		return slices.ContainsFunc(have, unread)
	}
	return c.step == editMembers && slices.ContainsFunc(slices.Concat(c.reset, c.remove), unread)
}

func diffSettings(have, want spec.Settings) []string {
	if have == want {
		return nil
	}
	var details []string
	from, to := reflect.ValueOf(have), reflect.ValueOf(want)
	for i := range from.NumField() {
		if a, b := from.Field(i).Interface(), to.Field(i).Interface(); a != b {
			details = append(details, fmt.Sprintf("%s %#v -> %#v", from.Type().Field(i).Tag.Get("name"), a, b))
		}
	}
	return details
}

// membersOnly words the part of a change that concerns backends, which comes last.
func (c change) membersOnly() cloud.Change {
	edits := len(c.add) + len(c.reset) + len(c.remove)
	return cloud.Change{Action: c.Action, Target: c.Target, Details: c.Details[len(c.Details)-edits:]}
}
