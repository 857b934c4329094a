package nodebalancer

import (
	"fmt"
	"net/netip"
	"slices"
	"unique"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
)

// fitness ranks a backend for a port that cannot leave the choice to modes and health checks. Such a port uses only the fittest that it has.
type fitness int

const (
	fit fitness = iota
	notServing
	notReady
	poweredOff
)

// memberRules decides what each backend is on one port.
type memberRules struct {
	udp, checked bool
	// best is the fitness of the fittest backend.
	best fitness
	// othersServe says that some backend takes new connections, and anyLeft that some may.
	othersServe, anyLeft bool
}

func (r memberRules) fitness(b backend.Backend) fitness {
	switch {
	case !r.udp && r.checked:
		return fit
	case b.PoweredOff:
		return poweredOff
	case b.NotReady:
		return notReady
	case r.udp && (b.State == cloud.Leaving || b.State == cloud.Standby && (b.Departing || !r.checked)):
		return notServing
	}
	return fit
}

// unwanted reports whether the backend is to be removed. UDP has no modes, so that is the only way to keep packets from it.
func (r memberRules) unwanted(b backend.Backend) bool {
	return b.Gone || r.udp && (b.Unsafe || r.fitness(b) > r.best)
}

// mode maps a backend's state to the API's mode. Draining never rejects the last backends that could serve.
func (r memberRules) mode(b backend.Backend) linodego.NodeMode {
	switch {
	case r.udp:
		return ""
	case b.Unsafe, r.fitness(b) > r.best, b.State == cloud.Leaving && r.othersServe:
		return linodego.ModeReject
	case b.State == cloud.Standby:
		return linodego.ModeBackup
	}
	return linodego.ModeAccept
}

func newMemberRules(udp, checked bool, usable []backend.Backend) memberRules {
	r := memberRules{udp: udp, checked: checked, best: poweredOff}
	for _, b := range usable {
		if !b.Unsafe {
			r.best, r.anyLeft = min(r.best, r.fitness(b)), true
		}
	}
	r.othersServe = slices.ContainsFunc(usable, func(b backend.Backend) bool {
		return !b.Unsafe && b.State == cloud.Serving && r.fitness(b) == r.best
	})
	return r
}

// diffMembers works out a port's backends. It removes none unless one is left that may get
// traffic, except those at a nodePort that the Service has given up, which another may have by now.
func (c *change) diffMembers(existing port, d desired) {
	observed, check := existing.members, c.port.Settings.Check
	if c.port.Frozen {
		check = existing.shown.Check
	}
	atFormerNodePort := func(m member) bool { return d.running && m.port != c.port.NodePort }
	if c.members = observed; len(d.backends) == 0 && !slices.ContainsFunc(observed, atFormerNodePort) {
		return
	}
	indexOf := make(map[netip.AddrPort]int, len(observed))
	for i, m := range observed {
		indexOf[m.address()] = i
	}
	usable := slices.DeleteFunc(slices.Clone(d.backends), func(b backend.Backend) bool {
		_, present := indexOf[c.port.Backend(b.Addr)]
		return !present && (b.Refused || b.Departing || c.port.NodePort == 0)
	})
	rules := newMemberRules(c.port.UDP, check != linodego.CheckNone, usable)

	c.members = make([]member, 0, len(usable))
	stays := make([]bool, len(observed))
	for _, b := range usable {
		t := target{b.Label, b.Addr, rules.mode(b), memberWeight, d.Path.Subnet != nil}
		switch i, present := indexOf[c.port.Backend(b.Addr)]; {
		case rules.anyLeft && (rules.unwanted(b) || b.Refused && t.mode == linodego.ModeReject):
		case present:
			m, is := observed[i], observed[i].target.Value()
			if t.label, t.inVPC = is.label, is.inVPC; t != is && !b.Refused {
				m.target = unique.Make(t)
				c.reset = append(c.reset, m)
			}
			c.members, stays[i] = append(c.members, m), true
		default:
			added := member{target: unique.Make(t), port: c.port.NodePort}
			c.members, c.add = append(c.members, added), append(c.add, added)
		}
	}
	for i, m := range observed {
		switch {
		case stays[i]:
		case rules.anyLeft || atFormerNodePort(m):
			c.remove = append(c.remove, m)
		default:
			c.members = append(c.members, m)
		}
	}
	c.describeMembers(func(m member) member { return observed[indexOf[m.address()]] })
}

func (c *change) describeMembers(formerly func(member) member) {
	say := func(verb string, m member, rest ...any) {
		c.Details = append(c.Details, fmt.Sprintf("%s backend %s at %s%s", verb, m.target.Value().label, m.address(), fmt.Sprint(rest...)))
	}
	for _, m := range c.add {
		if mode := m.target.Value().mode; mode != "" && mode != linodego.ModeAccept {
			say("add", m, " in mode ", mode)
		} else {
			say("add", m)
		}
	}
	for _, m := range c.reset {
		if t := m.target.Value(); t.mode == formerly(m).target.Value().mode {
			say("set", m, " to weight ", t.weight)
		} else {
			say("set", m, " to mode ", t.mode)
		}
	}
	for _, m := range c.remove {
		say("remove", m)
	}
}

// countModes words how many backends do not serve, or returns "".
func countModes(members []member) (text string) {
	counts := map[linodego.NodeMode]int{}
	for _, m := range members {
		counts[m.target.Value().mode]++
	}
	for _, mode := range []linodego.NodeMode{linodego.ModeBackup, linodego.ModeReject} {
		if counts[mode] > 0 {
			text += fmt.Sprintf(", %d in mode %s", counts[mode], mode)
		}
	}
	return text
}

// lacksIDs reports whether the change needs the ID of a member that has not been read.
func (c change) lacksIDs(observed []member) bool {
	unread := func(m member) bool { return m.id == 0 }
	return c.kind == rebuildPort && slices.ContainsFunc(observed, unread) || c.kind == editMembers && slices.ContainsFunc(slices.Concat(c.reset, c.remove), unread)
}
