// Package backend decides which Nodes a NodeBalancer sends traffic to, and at which addresses.
package backend

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
)

// Path is how a NodeBalancer reaches its backends: by private IPv4 unless Subnet or IPv6 is set.
type Path struct {
	Region string
	Subnet *vpc.Subnet
	IPv6   bool
	// Err is set when the subnet could not be read, so that no Node can be checked.
	Err error
}

// SubnetID is 0 outside a VPC.
func (p Path) SubnetID() int {
	if p.Subnet == nil {
		return 0
	}
	return p.Subnet.ID
}

// Backend is a Node at the address that a NodeBalancer uses.
type Backend struct {
	Label string
	Addr  netip.Addr
	State cloud.BackendState
	// Refused marks an address that the API refuses, and Departing a Node that is no candidate. Either is added nowhere.
	Refused, Departing bool
	// Unsafe marks an address that may be another machine's, and so gets no traffic. One that is also Gone stays only on a port that has no other.
	Unsafe, Gone bool
	// NotReady and PoweredOff matter to a port that has no health check.
	NotReady, PoweredOff bool
}

// Verdict is what is known of one Node: a usable address, or a fault.
type Verdict struct {
	Node  string
	Addr  netip.Addr
	Fault Fault
	// Doubt marks a fault that is no positive fact, and so removes no backend. Failed marks one that comes from a failed call.
	Doubt, Failed bool
	// Confirmed is set when the Node's Linode is listed with the address, and Gone when it is proved deleted.
	Confirmed, Gone bool
	// Departing is set for a Node that is no candidate any more, and Deleted if it no longer exists.
	Departing, Deleted   bool
	NotReady, PoweredOff bool
	// Reported holds the Node's own addresses, by which its backend is known where its Linode does not tell.
	Reported []netip.Addr
}

// Fault is why a Node is no backend. Nodes with the same fault share one message.
type Fault struct{ Cause, Fix string }

// Choice is the backends, and the Nodes that are not among them.
type Choice struct {
	Backends []Backend
	// Usable counts those that are neither Departing nor Gone.
	Usable  int
	LeftOut []Verdict
	// Unverified are kept as they are, for want of an answer.
	Unverified []Verdict
}

// Choose turns verdicts into backends. Current is what the NodeBalancer has now, and departing is what Pool.Departing gives.
func Choose(candidates Candidates, departing []Verdict, drain cloud.Drain, current []Backend, limit int) Choice {
	verdicts := withinLimit(slices.Concat(candidates.Verdicts, departing), current, limit)
	choice, taken := Choice{Backends: make([]Backend, 0, len(verdicts))}, make(map[netip.Addr]bool, len(verdicts))
	add := func(b Backend, addrs ...netip.Addr) {
		for _, b.Addr = range addrs {
			if b.Refused = candidates.Refused[b.Addr] != ""; !taken[b.Addr] {
				taken[b.Addr], choice.Backends = true, append(choice.Backends, b)
			}
		}
	}
	isNew := func(addr netip.Addr) bool {
		return !slices.ContainsFunc(current, func(b Backend) bool { return b.Addr == addr })
	}
	for _, verdict := range verdicts {
		b := Backend{Label: Label(verdict.Node), State: drain.States[verdict.Node], NotReady: verdict.NotReady, PoweredOff: verdict.PoweredOff}
		switch refusal, kept := candidates.Refused[verdict.Addr], verdict.keeps(current); {
		case verdict.Departing:
		case verdict.NotReady && b.State == cloud.Standby && verdict.Addr.IsValid() && isNew(verdict.Addr):
			// Adding it once it is Ready takes one write, where a change of mode would take a second, and may apply late.
		case refusal != "" && isNew(verdict.Addr):
			choice.LeftOut = append(choice.LeftOut, Verdict{Node: verdict.Node, Fault: Fault{
				Cause: "the API refuses its address (" + refusal + "), as it does one that is not a Linode's in this region",
				Fix:   "correct the Node's addresses or its " + instance.PrivateIPAnnotation + " annotation, or " + excludeFix,
			}})
		case verdict.Addr.IsValid():
			add(b, verdict.Addr)
		case verdict.Doubt && len(kept) > 0:
			choice.Unverified = append(choice.Unverified, verdict)
			add(b, kept...)
		default:
			choice.LeftOut = append(choice.LeftOut, verdict)
		}
	}
	// These come last, so that an address that has passed to a candidate is that candidate's.
	choice.Usable = len(choice.Backends)
	for _, verdict := range verdicts {
		if verdict.Departing || verdict.Gone {
			gone := !verdict.Addr.IsValid() && !verdict.Doubt
			add(Backend{
				Label: Label(verdict.Node), State: drain.States[verdict.Node], NotReady: verdict.NotReady, PoweredOff: verdict.PoweredOff,
				Departing: true, Unsafe: gone || verdict.Deleted && !verdict.Confirmed, Gone: gone,
			}, verdict.keeps(current)...)
		}
	}
	if drain.KeepUnknown {
		for _, b := range current {
			known := func(node string) bool { return Label(node) == b.Label }
			if b.State != cloud.Serving && !taken[b.Addr] && !slices.ContainsFunc(verdicts, func(v Verdict) bool { return known(v.Node) }) &&
				!slices.ContainsFunc(slices.Collect(maps.Keys(candidates.Excluded)), known) {
				add(Backend{Label: b.Label, State: cloud.Leaving, Departing: true, Unsafe: true}, b.Addr)
			}
		}
	}
	return choice
}

// Unused names the Nodes that are not selected or are left out. It never returns nil.
func (c Choice) Unused(nodes []*v1.Node, excluded map[string]string) []string {
	unused := []string{}
	for _, node := range nodes {
		if excluded[node.Name] != "" {
			unused = append(unused, node.Name)
		}
	}
	for _, verdict := range c.LeftOut {
		unused = append(unused, verdict.Node)
	}
	slices.Sort(unused)
	return unused
}

// withinLimit finds fault with the Nodes past a port's limit. Those that are backends already come first.
func withinLimit(verdicts []Verdict, current []Backend, limit int) []Verdict {
	if len(verdicts) <= limit {
		return verdicts
	}
	serving := map[netip.Addr]bool{}
	for _, backend := range current {
		serving[backend.Addr] = true
	}
	room := limit
	for _, verdict := range verdicts {
		if serving[verdict.Addr] || verdict.Doubt && len(verdict.keeps(current)) > 0 {
			room--
		}
	}
	verdicts = slices.Clone(verdicts)
	for i, verdict := range verdicts {
		if verdict.Addr.IsValid() && !serving[verdict.Addr] && !verdict.Departing {
			if room--; room < 0 {
				verdicts[i] = Verdict{Node: verdict.Node, Fault: Fault{
					fmt.Sprintf("a port takes at most %d backends", limit), "pick fewer Nodes with the node-selector annotation",
				}}
			}
		}
	}
	return verdicts
}

// keeps finds the current backends of a Node that is in doubt, gone or departing: by its addresses or, failing that, by its name.
func (v Verdict) keeps(current []Backend) []netip.Addr {
	if v.Departing && v.Addr.IsValid() {
		return []netip.Addr{v.Addr}
	}
	if !v.Doubt && !v.Gone && !v.Departing {
		return nil
	}
	var byAddress, byLabel []netip.Addr
	for _, backend := range current {
		if slices.Contains(v.Reported, backend.Addr) {
			byAddress = append(byAddress, backend.Addr)
		} else if backend.Label == Label(v.Node) {
			byLabel = append(byLabel, backend.Addr)
		}
	}
	if len(byAddress) > 0 {
		return byAddress
	}
	return byLabel
}

// Label fits a Node's name to the 3 to 32 characters of a backend's label, as Linode's controller does.
func Label(node string) string {
	if len(node) < 3 {
		return "node-" + node
	}
	return node[:min(len(node), 32)]
}
