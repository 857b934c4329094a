package backend

import (
	"net/netip"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Port is what decides one port's backends.
type Port struct {
	NodePort uint16
	// Drains says that its backends have states, and Checked that their health is checked.
	Drains, Checked bool
	// Running says that the port is the Service's, so that a backend at another nodePort is at one that it has given up.
	Running  bool
	Existing []balancer.Backend
}

// fitness ranks a backend for a port that cannot leave the choice to states and health checks. Such a port uses only the fittest that it has.
type fitness int

const (
	fit fitness = iota
	notServing
	notReady
	poweredOff
)

func (p Port) fitness(b Backend) fitness {
	switch {
	case p.Drains && p.Checked:
		return fit
	case b.PoweredOff && (b.NotReady || !p.Checked):
		// The power state comes from a list that may be minutes old. Where a health check
		// would catch a mistake, a Ready Node is taken to be back from its reboot.
		return poweredOff
	case b.NotReady:
		return notReady
	case p.Drains, b.State == cloud.Serving:
		return fit
	case b.State == cloud.Standby && p.Checked && !b.Departing:
		// It has no pod, so its health check keeps traffic from it.
		return fit
	}
	return notServing
}

// rules are what a port's backends have in common.
type rules struct {
	Port
	// best is the fitness of the fittest backend.
	best fitness
	// anySafe says that some backend may get traffic, and anyServing that one of the fittest is to.
	anySafe, anyServing bool
}

func (p Port) rules(usable []Backend) rules {
	r := rules{Port: p, best: poweredOff}
	for _, b := range usable {
		if !b.Unsafe {
			r.best, r.anySafe = min(r.best, p.fitness(b)), true
		}
	}
	r.anyServing = slices.ContainsFunc(usable, func(b Backend) bool { return !b.Unsafe && b.State == cloud.Serving && p.fitness(b) == r.best })
	return r
}

// state never takes new connections from the last backends that could serve.
func (r rules) state(b Backend) cloud.BackendState {
	switch {
	case !r.Drains:
		return cloud.Serving
	case b.Unsafe, r.fitness(b) > r.best:
		return cloud.Leaving
	case b.State == cloud.Leaving && !r.anyServing:
		return cloud.Serving
	}
	return b.State
}

// goes reports whether a backend is removed, which is the only way to keep traffic from one that can be given no state.
func (r rules) goes(b Backend) bool {
	switch {
	case !r.anySafe:
		return false
	case b.Gone:
		return true
	case r.Drains:
		return b.Refused && r.state(b) == cloud.Leaving
	}
	return b.Unsafe || r.fitness(b) > r.best
}

// Backends returns the port's whole set. None is removed unless one is left that may get traffic,
// except those at a nodePort that the Service has given up, which another Service may have by now.
func (p Port) Backends(chosen []Backend) []balancer.Backend {
	existing := make(map[netip.AddrPort]bool, len(p.Existing))
	for _, b := range p.Existing {
		existing[b.Address()] = true
	}
	usable := slices.DeleteFunc(slices.Clone(chosen), func(b Backend) bool {
		mayBeAdded := !b.Refused && !b.Departing && p.NodePort != 0
		return !mayBeAdded && !existing[netip.AddrPortFrom(b.Addr, p.NodePort)]
	})
	r := p.rules(usable)
	backends := make([]balancer.Backend, 0, len(usable))
	for _, b := range usable {
		if r.goes(b) {
			continue
		}
		backends = append(backends, balancer.Backend{
			Label: b.Label, Addr: b.Addr, NodePort: p.NodePort, State: r.state(b), KeepOnly: b.Refused || b.Departing, Untouched: b.Refused,
		})
		delete(existing, netip.AddrPortFrom(b.Addr, p.NodePort))
	}
	for _, b := range p.Existing {
		if givenUp := p.Running && b.NodePort != p.NodePort; !r.anySafe && !givenUp && existing[b.Address()] {
			b.KeepOnly, b.Untouched = true, true
			backends = append(backends, b)
		}
	}
	return backends
}
