// Package backend decides which Nodes a NodeBalancer sends traffic to, and at which addresses.
package backend

import (
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
)

// Path is how a NodeBalancer reaches its backends: by private IPv4 unless Subnet or IPv6 is set.
type Path struct {
	Region string
	Subnet *vpc.Subnet
	IPv6   bool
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
	Node, Label string
	Addr        netip.Addr
	// KeepOnly marks one that stays where it is, but is added nowhere.
	KeepOnly bool
}

// Verdict is what is known of one Node: a usable address, or a fault.
type Verdict struct {
	Node  *v1.Node
	Addr  netip.Addr
	Fault Fault
	// Doubt marks a fault that is no positive fact, and so removes no backend.
	Doubt bool
}

// Fault is why a Node is no backend. Nodes with the same fault share one message.
type Fault struct{ Cause, Fix string }

// Choice is the backends, and the Nodes that are not among them.
type Choice struct {
	Backends []Backend
	LeftOut  []Verdict
	// Unverified are kept as they are, for want of an answer.
	Unverified []Verdict
}

// Choose turns verdicts into backends. Current is what the NodeBalancer has now,
// and refusal returns the API's reason if it has lately refused an address.
func Choose(verdicts []Verdict, current []Backend, limit int, refusal func(netip.Addr) string) Choice {
	choice := Choice{Backends: make([]Backend, 0, len(verdicts))}
	verdicts = withinLimit(verdicts, current, limit)
	taken := make(map[netip.Addr]bool, len(verdicts))
	add := func(node *v1.Node, addr netip.Addr) {
		if !taken[addr] {
			taken[addr] = true
			choice.Backends = append(choice.Backends, Backend{Node: node.Name, Label: Label(node.Name), Addr: addr, KeepOnly: refusal(addr) != ""})
		}
	}
	for _, verdict := range verdicts {
		if verdict.Addr.IsValid() {
			if reason := refusal(verdict.Addr); reason != "" && !slices.ContainsFunc(current, func(b Backend) bool { return b.Addr == verdict.Addr }) {
				verdict.Fault = Fault{
					Cause: "the API refuses its address (" + reason + "), as it does one that is not a Linode's in this region",
					Fix:   "correct the Node's addresses or its " + instance.PrivateIPAnnotation + " annotation, or " + excludeFix,
				}
				choice.LeftOut = append(choice.LeftOut, verdict)
			} else {
				add(verdict.Node, verdict.Addr)
			}
			continue
		}
		var kept []netip.Addr
		if verdict.Doubt {
			kept = addressesOf(verdict.Node, current)
		}
		for _, addr := range kept {
			add(verdict.Node, addr)
		}
		if len(kept) > 0 {
			choice.Unverified = append(choice.Unverified, verdict)
		} else {
			choice.LeftOut = append(choice.LeftOut, verdict)
		}
	}
	return choice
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
		if serving[verdict.Addr] || verdict.Doubt && len(addressesOf(verdict.Node, current)) > 0 {
			room--
		}
	}
	verdicts = slices.Clone(verdicts)
	for i, verdict := range verdicts {
		if verdict.Addr.IsValid() && !serving[verdict.Addr] {
			if room--; room < 0 {
				verdicts[i] = Verdict{Node: verdict.Node, Fault: Fault{
					fmt.Sprintf("a port takes at most %d backends", limit), "pick fewer Nodes with the node-selector annotation",
				}}
			}
		}
	}
	return verdicts
}

// addressesOf finds a Node's current backends by its addresses or, failing that, by its name.
func addressesOf(node *v1.Node, current []Backend) []netip.Addr {
	label, reported := Label(node.Name), append(address.OfNode(node), instance.AnnotatedIP(node))
	var byAddress, byLabel []netip.Addr
	for _, backend := range current {
		if slices.Contains(reported, backend.Addr) {
			byAddress = append(byAddress, backend.Addr)
		} else if backend.Label == label {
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
