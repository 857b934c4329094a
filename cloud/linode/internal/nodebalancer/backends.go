package nodebalancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"unique"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// backendChange is how a port's backends differ from those that it is to have.
type backendChange struct {
	// backends is its whole new set. Those that stay keep their IDs.
	backends           []portBackend
	add, reset, remove []portBackend
	// edits words each of those.
	edits []string
}

func diffBackends(existing port, p balancer.DesiredPort, inVPC bool) (c backendChange) {
	if p.KeepBackends {
		return backendChange{backends: existing.backends}
	}
	indexOf := make(map[netip.AddrPort]int, len(existing.backends))
	for i, b := range existing.backends {
		indexOf[b.address()] = i
	}
	c.backends = make([]portBackend, 0, len(p.Backends))
	stays := make([]bool, len(existing.backends))
	var resets []string
	for _, wanted := range p.Backends {
		t := target{wanted.Label, wanted.Addr, modeOf(wanted.State, p.PortKey), backendWeight, inVPC}
		i, exists := indexOf[wanted.Address()]
		if !exists {
			if added := (portBackend{target: unique.Make(t), nodePort: wanted.NodePort}); !wanted.KeepOnly {
				c.backends, c.add = append(c.backends, added), append(c.add, added)
			}
			continue
		}
		b, is := existing.backends[i], existing.backends[i].target.Value()
		if !wanted.Untouched && (t.mode != is.mode || t.weight != is.weight) {
			// A backend that comes from the record has no label.
			t.label, t.inVPC = cmp.Or(is.label, t.label), is.inVPC
			b.target = unique.Make(t)
			c.reset, resets = append(c.reset, b), append(resets, describeReset(b, is))
		}
		c.backends, stays[i] = append(c.backends, b), true
	}
	for _, b := range c.add {
		c.edits = append(c.edits, describeAddition(b))
	}
	c.edits = append(c.edits, resets...)
	for i, b := range existing.backends {
		if !stays[i] {
			c.remove, c.edits = append(c.remove, b), append(c.edits, "remove "+b.String())
		}
	}
	return c
}

func (c backendChange) removes(b balancer.Backend) bool {
	return slices.ContainsFunc(c.remove, func(removed portBackend) bool { return int64(removed.id) == b.ID })
}

func (b portBackend) String() string {
	if label := b.target.Value().label; label != "" {
		return fmt.Sprintf("backend %s at %s", label, b.address())
	}
	return fmt.Sprint("backend at ", b.address())
}

func describeAddition(b portBackend) string {
	if mode := b.target.Value().mode; mode != "" && mode != linodego.ModeAccept {
		return fmt.Sprintf("add %s in mode %s", b, mode)
	}
	return "add " + b.String()
}

func describeReset(b portBackend, was target) string {
	if t := b.target.Value(); t.mode == was.mode {
		return fmt.Sprintf("set %s to weight %d", b, t.weight)
	}
	return fmt.Sprintf("set %s to mode %s", b, b.target.Value().mode)
}

// countModes words how many backends do not serve, or returns "".
func countModes(backends []portBackend) (text string) {
	counts := map[linodego.NodeMode]int{}
	for _, b := range backends {
		counts[b.target.Value().mode]++
	}
	for _, mode := range []linodego.NodeMode{linodego.ModeBackup, linodego.ModeReject} {
		if counts[mode] > 0 {
			text += fmt.Sprintf(", %d in mode %s", counts[mode], mode)
		}
	}
	return text
}

// lacksID reports whether any of some backends was made by a write whose reply did not give its ID.
func lacksID(backends ...[]portBackend) bool {
	return slices.ContainsFunc(slices.Concat(backends...), func(b portBackend) bool { return b.id == 0 })
}
