package nodebalancer

import "slices"

// stage is a change's place in the one order that all changes follow: guard the old and the new ports, open the new,
// close the old, unguard. So no restricted TCP port is ever reachable without its firewall, whichever write is the last.
type stage int

const (
	// claim tags the NodeBalancer. Nothing else is written until it has the Service's tag alone.
	claim stage = iota
	// closeUnguarded closes the ports that no firewall can restrict as asked.
	closeUnguarded
	// closeFirst closes the old ports early, where no firewall can guard them and the new ones both.
	closeFirst
	guard
	// update changes what is open already.
	update
	openNew
	closeOld
	unguard
	// rename is last, so that a name that is refused holds nothing back.
	rename
)

// failure is a change that failed in this sync, and is not tried again in it. Its error is nil for a port that is only left out of a create.
type failure struct {
	change
	err      error
	rejected bool
	// final is set where the API will refuse it again, until a person has acted.
	final bool
}

// holdsBack reports whether a later change must wait for this one.
func (f failure) holdsBack(later change, running bool) bool {
	switch {
	case f.stage == claim:
		return true
	case f.stage == closeUnguarded:
		return !f.port.UDP && later.kind == changeFirewall
	case f.stage >= later.stage:
		return f.stage == later.stage && later.kind == changeFirewall
	case later.stage == closeOld:
		// A port stays for the one that replaces it. Any other of a running Service leads to a nodePort that it has given up.
		return f.stage == openNew && (f.port.PortKey == later.successor || !f.rejected && !running)
	case later.stage == update, later.stage == openNew && later.port.public && f.stage <= guard:
		// Backends follow the Nodes whatever else fails, once the ports lead to this Service.
		return !running
	case later.stage == unguard:
		return !running || f.stage <= guard || f.stage == closeOld
	}
	return f.stage <= guard
}

// runnable drops the changes that have failed, and those that wait for one that is dropped.
func runnable(changes []change, failed []failure, running bool) []change {
	var dropped []failure
	return slices.DeleteFunc(changes, func(c change) bool {
		if i := slices.IndexFunc(failed, func(f failure) bool { return f.err != nil && f.subject() == c.subject() }); i >= 0 {
			dropped = append(dropped, failure{change: c, err: failed[i].err, rejected: failed[i].rejected})
		} else if i := slices.IndexFunc(dropped, func(f failure) bool { return f.holdsBack(c, running) }); i >= 0 {
			dropped = append(dropped, failure{change: c, err: dropped[i].err, rejected: dropped[i].rejected})
		} else {
			return false
		}
		return true
	})
}

// subject is what a change writes to, whichever call it uses.
func (c change) subject() any {
	if c.port.Number != 0 {
		return c.port.PortKey
	}
	return [...]any{c.kind, c.firewall.Kind}
}
