package nodebalancer

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// kind is the call that makes a change.
type kind int

const (
	createBalancer kind = iota
	updateBalancer
	renameBalancer
	changeFirewall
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
	kind     kind
	stage    stage
	firewall firewall.Change
	port     desiredPort
	// members is the port's whole new set. Those that stay keep their IDs.
	members            []member
	add, reset, remove []member
	// successor is the port that takes over the nodePort of one that is deleted.
	successor spec.PortKey
	// ports are the ones that a create carries.
	ports []change
}

// diff lists the changes that turn what is observed into what is desired, in the order of their stages.
func diff(o observed, d desired) (changes []change) {
	// A NodeBalancer is not taken from its owner by a Service that could put no backend in it.
	if d.withheld || d.takesOver && d.choice.count == 0 {
		return nil
	}
	before := o
	if d.firewall.Reopen && d.choice.count == 0 {
		// With nothing to put in their place, the former owner's ports and firewall stay as they are.
		return diffSummary(o, d)
	}
	for _, old := range slices.Concat(d.closing, d.closingNow) {
		o = o.without(old.PortKey)
	}
	for _, p := range d.ports {
		if c, differs := diffPort(o, p, d); differs && !(o.ID == 0 && p.deferred) {
			changes = append(changes, c)
		}
	}
	if o.ID == 0 && len(changes) == 0 {
		return nil
	} else if o.ID == 0 {
		changes = []change{creation(d, changes)}
	} else {
		changes = append(diffSummary(o, d), changes...)
	}
	// A NodeBalancer from elsewhere leads there until it has backends here.
	mayUnguard := d.running || d.choice.count > 0
	for _, old := range d.closing {
		c := closing(old.PortKey, closeOld)
		if d.firewall.CloseFirst {
			c.stage = closeFirst
		} else if i := slices.IndexFunc(d.ports, func(p desiredPort) bool {
			return p.UDP == old.UDP && len(old.members) > 0 && old.members[0].port == p.NodePort
		}); i >= 0 {
			c.successor = d.ports[i].PortKey
			if next, _ := o.port(c.successor); len(next.members) == 0 && !slices.ContainsFunc(changes, func(open change) bool { return open.port.PortKey == c.successor }) {
				// The port has only moved, and cannot be opened in its new place yet.
				mayUnguard = false
				continue
			}
		}
		changes = append(changes, c)
	}
	for _, old := range d.closingNow {
		c := closing(old.PortKey, closeUnguarded)
		c.Details = []string{"its restriction cannot be enforced"}
		changes = append(changes, c)
	}
	for _, f := range d.firewall.Guard {
		changes = append(changes, change{Change: f.Change, kind: changeFirewall, stage: guard, firewall: f})
	}
	for _, f := range d.firewall.Unguard {
		if mayUnguard {
			changes = append(changes, change{Change: f.Change, kind: changeFirewall, stage: unguard, firewall: f})
		}
	}
	if d.name != "" && o.ID != 0 {
		changes = append(changes, change{Change: cloud.Change{Action: cloud.Update, Target: o.String(), Details: []string{fmt.Sprintf("label %q -> %q", o.Label, d.name)}}, kind: renameBalancer, stage: rename})
	}
	slices.SortStableFunc(changes, func(a, b change) int { return int(a.stage - b.stage) })
	noteWidening(changes, before, d)
	return changes
}

func closing(key spec.PortKey, when stage) change {
	return change{
		Change: cloud.Change{Action: cloud.Delete, Target: key.String(), Disruption: "its connections are cut"},
		kind:   deletePort, stage: when, port: desiredPort{Port: spec.Port{PortKey: key}},
	}
}

func creation(d desired, ports []change) change {
	c := change{Change: cloud.Change{Action: cloud.Create, Target: "NodeBalancer " + d.label, Product: product(d.Path.Region, d.Type)}, kind: createBalancer, stage: openNew, ports: ports}
	for _, opened := range ports {
		c.Details = append(c.Details, fmt.Sprintf("%s: %s", opened.port.PortKey, opened.Details[0]))
	}
	if d.name != "" {
		c.Details = append(c.Details, fmt.Sprintf("then label it %q", d.name))
	}
	if d.access.ID != 0 {
		c.Details = append(c.Details, fmt.Sprintf("behind firewall %d", d.access.ID))
	}
	return c
}

func product(region string, plan linodego.NodeBalancerPlanType) string {
	return region + "/" + string(plan)
}

func diffSummary(o observed, d desired) []change {
	c := change{Change: cloud.Change{Action: cloud.Update, Target: o.String(), Details: diffTags(o.Tags, d.tags)}, kind: updateBalancer, stage: update}
	if o.Throttle != d.throttle {
		c.Details = append(c.Details, fmt.Sprintf("throttle %d -> %d", o.Throttle, d.throttle))
	}
	if !slices.Equal(ownership.Owners(o.Tags), ownership.Owners(d.tags)) {
		c.stage = claim
	}
	if len(c.Details) == 0 {
		return nil
	}
	return []change{c}
}

func diffTags(observed, desired []string) (details []string) {
	for _, tag := range slices.Concat(desired, observed) {
		if !ownership.HasTag(observed, tag) {
			details = append(details, fmt.Sprintf("add tag %q", tag))
		} else if !ownership.HasTag(desired, tag) && len(ownership.Owners([]string{tag})) > 0 {
			details = append(details, "remove the former owner's tag")
		} else if !ownership.HasTag(desired, tag) {
			details = append(details, fmt.Sprintf("remove tag %q", tag))
		}
	}
	return details
}

func diffPort(o observed, p desiredPort, d desired) (c change, differs bool) {
	existing, exists := o.port(p.PortKey)
	c = change{Change: cloud.Change{Action: cloud.Update, Target: p.String()}, stage: update, port: p}
	if len(existing.members) == 0 {
		if c.stage = openNew; d.closed && !p.public {
			return c, false
		}
	}
	if c.diffMembers(existing, d); !exists {
		c.Action, c.kind = cloud.Create, createPort
		c.Details = []string{fmt.Sprintf("%s to nodePort %d, backends: %d%s", p.Settings.Protocol, p.NodePort, len(c.members), countModes(c.members))}
		return c, !p.Frozen && len(c.members) > 0
	}
	if len(c.members) == 0 && len(c.remove) > 0 {
		gone := closing(p.PortKey, update)
		gone.Details = []string{fmt.Sprintf("it leads to nodePort %d, which the Service has given up", c.remove[0].port)}
		return gone, true
	}
	settings := existing.shown.Effective()
	if p.Frozen {
		c.port.Settings = settings
	}
	reconfigured, edits := diffSettings(settings, c.port.Settings), len(c.Details)
	if p.certificateDue {
		reconfigured = append(reconfigured, "new certificate "+p.Certificate.Fingerprint)
	}
	if c.Details = append(reconfigured, c.Details...); settings.Protocol != c.port.Settings.Protocol || settings.ProxyProtocol != c.port.Settings.ProxyProtocol {
		c.Disruption = "clients or pods that expect the former protocol fail"
	}
	switch {
	case edits == 0:
		c.kind = updatePort
	// An https rebuild needs the certificate again.
	case len(reconfigured) == 0 && (edits == 1 || c.port.Settings.Protocol == linodego.ProtocolHTTPS && p.Certificate == nil):
		c.kind = editMembers
	default:
		c.kind = rebuildPort
	}
	return c, len(c.Details) > 0
}

func diffSettings(observed, desired spec.Settings) (details []string) {
	if observed == desired {
		return nil
	}
	from, to := reflect.ValueOf(observed), reflect.ValueOf(desired)
	for i := range from.NumField() {
		if a, b := from.Field(i).Interface(), to.Field(i).Interface(); a != b {
			details = append(details, fmt.Sprintf("%s %#v -> %#v", from.Type().Field(i).Tag.Get("name"), a, b))
		}
	}
	return details
}
