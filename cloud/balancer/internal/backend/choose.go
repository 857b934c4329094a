// Package backend decides which Nodes a load balancer sends traffic to, and what each gets on each port. It makes no call.
package backend

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Candidate is a Node, with what the driver has found out about it.
type Candidate struct {
	balancer.Candidate
	Node, Label string
	NotReady    bool
	// Departing is set for a Node whose backend is only kept for now, and Deleted if it no longer exists.
	Departing, Deleted bool
	// NoRoom is set if only the limit keeps it out, so that it may be chosen once its state changes.
	NoRoom bool
}

// Candidates is what is known of the Nodes for one network and selector. It holds no Node, and must not be modified.
type Candidates struct {
	Selected []Candidate
	// Excluded says why each other Node is no candidate. ExcludedLabels holds the backends' labels of those that no Service may use.
	Excluded       map[string]string
	ExcludedLabels map[string]bool
}

// Backend is a Node at the address that a load balancer uses.
type Backend struct {
	Label string
	Addr  netip.Addr
	State cloud.BackendState
	// Refused marks an address that the cloud refuses, and Departing a Node that is no candidate. Either is added nowhere.
	Refused, Departing bool
	// Unsafe marks an address that may be another machine's, and so gets no traffic. One that is also Gone stays only on a port that has no other.
	Unsafe, Gone bool
	// NotReady and PoweredOff matter to a port that has no health check.
	NotReady, PoweredOff bool
}

// Choice is the backends, and the Nodes that are not among them.
type Choice struct {
	Backends []Backend
	// Usable counts those that are neither Departing nor Gone.
	Usable  int
	LeftOut []Candidate
	// Unverified are kept as they are, for want of an answer.
	Unverified []Candidate

	taken map[netip.Addr]bool
}

// Current holds each address that a load balancer has on any port. One is Leaving if any port keeps new connections from it.
type Current struct {
	backends []Backend
	index    map[netip.Addr]int
}

// CurrentOf collects the backends of these ports.
func CurrentOf(ports []balancer.OpenPort) Current {
	c := Current{index: map[netip.Addr]int{}}
	for _, p := range ports {
		for b := range p.Backends {
			if !c.has(b.Addr) {
				c.index[b.Addr], c.backends = len(c.backends), append(c.backends, Backend{Label: b.Label, Addr: b.Addr})
			}
			if b.State == cloud.Leaving {
				c.backends[c.index[b.Addr]].State = cloud.Leaving
			}
		}
	}
	return c
}

func (c Current) has(addr netip.Addr) bool {
	_, has := c.index[addr]
	return has
}

// Addresses lists them.
func (c Current) Addresses() (addresses []netip.Addr) {
	for _, b := range c.backends {
		addresses = append(addresses, b.Addr)
	}
	return addresses
}

// Choose turns candidates into backends. A backend is removed only on a positive fact. A limit of 0 is none.
func Choose(candidates Candidates, departing []Candidate, drain cloud.Drain, current Current, limit int) Choice {
	all := withinLimit(slices.Concat(candidates.Selected, departing), drain.States, current, limit)
	choice := Choice{Backends: make([]Backend, 0, len(all)), taken: make(map[netip.Addr]bool, len(all))}
	for _, c := range all {
		if !c.Departing {
			choice.consider(c, drain.States[c.Node], current)
		}
	}
	// The rest come last, so that an address that has passed to a candidate is that candidate's.
	choice.Usable = len(choice.Backends)
	for _, c := range all {
		if c.Departing || c.Gone {
			b := c.backend(drain.States[c.Node])
			b.Departing, b.Gone = true, !c.Addr.IsValid() && !c.Doubt
			b.Unsafe = b.Gone || c.Deleted && !c.Confirmed
			choice.add(b, c.addressesIn(current)...)
		}
	}
	if drain.KeepUnknown {
		choice.keepUnknown(all, candidates.ExcludedLabels, current)
	}
	return choice
}

func (c Candidate) backend(state cloud.BackendState) Backend {
	return Backend{Label: c.Label, State: state, Refused: c.Refused, NotReady: c.NotReady, PoweredOff: c.PoweredOff}
}

func (choice *Choice) consider(c Candidate, state cloud.BackendState, current Current) {
	isNew := c.Addr.IsValid() && !current.has(c.Addr)
	switch kept := c.addressesIn(current); {
	case isNew && c.NotReady && state == cloud.Standby:
		// Adding it once it is Ready takes one write, where a change of state would take a second, and may apply late.
	case isNew && c.Refused:
		choice.LeftOut = append(choice.LeftOut, c)
	case c.Addr.IsValid():
		choice.add(c.backend(state), c.Addr)
	case c.Doubt && len(kept) > 0:
		choice.Unverified = append(choice.Unverified, c)
		choice.add(c.backend(state), kept...)
	default:
		choice.LeftOut = append(choice.LeftOut, c)
	}
}

func (choice *Choice) add(b Backend, addresses ...netip.Addr) {
	for _, b.Addr = range addresses {
		if !choice.taken[b.Addr] {
			choice.taken[b.Addr], choice.Backends = true, append(choice.Backends, b)
		}
	}
}

// keepUnknown keeps the backends that are draining already and are no candidate's:
// the last leader may have seen that Node deleted, or lose the label that a selector asks for.
func (choice *Choice) keepUnknown(candidates []Candidate, excludedLabels map[string]bool, current Current) {
	for _, b := range current.backends {
		if b.State == cloud.Serving || choice.taken[b.Addr] || excludedLabels[b.Label] {
			continue
		}
		if !slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Label == b.Label }) {
			choice.add(Backend{Label: b.Label, State: cloud.Leaving, Departing: true, Unsafe: true}, b.Addr)
		}
	}
}

// withinLimit finds fault with the Nodes past a port's limit. Those that are backends already keep their
// places, unless one that is to get no traffic must make room for one that is.
func withinLimit(candidates []Candidate, states map[string]cloud.BackendState, current Current, limit int) []Candidate {
	if limit == 0 || len(candidates) <= limit {
		return candidates
	}
	var serving, newServing, idle, newIdle []int
	for i, c := range candidates {
		isBackend := current.has(c.Addr) || c.Doubt && len(c.addressesIn(current)) > 0
		switch serves := states[c.Node] == cloud.Serving; {
		case isBackend && (serves || c.Doubt):
			serving = append(serving, i)
		case isBackend:
			idle = append(idle, i)
		case !c.Addr.IsValid(), c.Departing, c.Refused:
		case serves && !c.NotReady:
			newServing = append(newServing, i)
		default:
			newIdle = append(newIdle, i)
		}
	}
	full := balancer.Fault{Cause: fmt.Sprintf("a port takes at most %d backends", limit), Fix: "pick fewer Nodes with the node-selector annotation"}
	room := limit - len(serving)
	for _, i := range slices.Concat(newServing, idle, newIdle) {
		if room--; room < 0 {
			candidates[i].Candidate, candidates[i].NoRoom = balancer.Candidate{Fault: full}, true
		}
	}
	return candidates
}

// addressesIn finds the current backends of a Node that is in doubt, gone or departing: by its addresses or, failing that, by its label.
func (c Candidate) addressesIn(current Current) []netip.Addr {
	switch {
	case c.Departing && c.Addr.IsValid():
		return []netip.Addr{c.Addr}
	case !c.Doubt && !c.Gone && !c.Departing:
		return nil
	}
	var byAddress, byLabel []netip.Addr
	for _, b := range current.backends {
		if slices.Contains(c.Reported, b.Addr) {
			byAddress = append(byAddress, b.Addr)
		} else if b.Label == c.Label {
			byLabel = append(byLabel, b.Addr)
		}
	}
	if len(byAddress) > 0 {
		return byAddress
	}
	return byLabel
}

// Reasons says, by name, why each Node that is not selected or is left out is no backend.
func (choice Choice) Reasons(excluded map[string]string) map[string]string {
	reasons := map[string]string{}
	maps.Copy(reasons, excluded)
	for _, c := range choice.LeftOut {
		reasons[c.Node] = c.Fault.Cause
	}
	return reasons
}
