package firewall

import (
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/access"
)

// Clients returns whom the list admits. No list admits everyone.
func (a *ACL) Clients() access.Clients {
	switch {
	case a == nil:
		return access.Everyone()
	case a.Deny:
		return access.Everyone().Without(access.Only(a.Sources...))
	}
	return access.Only(a.Sources...)
}

// Restricts reports whether there is a list, and it is meant to keep anyone out.
func (a *ACL) Restricts() bool {
	switch {
	case a == nil:
		return false
	case a.Deny:
		return len(a.Sources) > 0
	}
	return access.Only(a.Sources...).Restricted()
}

// ACL returns the list from which a managed firewall's rules were made.
func (f *Firewall) ACL() *ACL {
	deny := f.Rules.InboundPolicy != drop
	var sources []netip.Prefix
	for _, rule := range f.Rules.Inbound {
		// One for another protocol was added by hand, and says nothing of the ports.
		forPorts := max(matchesProtocol(rule, linodego.TCP), matchesProtocol(rule, linodego.UDP)) == Yes
		if forPorts && (rule.Action == drop) == deny {
			ranges, _ := Sources(rule)
			sources = append(sources, ranges...)
		}
	}
	return NewACL(deny, sources)
}

// Admission is whom a firewall lets in to one port.
type Admission struct {
	// Clients errs towards more, where a rule cannot be read whole.
	access.Clients
	// Open is set only where the firewall is in force, and is certain to admit everyone.
	Open bool
}

// Admissions returns a function that says whom the firewall, or none, admits to a port.
// Ports that the same rules cover cost one evaluation.
func (f *Firewall) Admissions() func(access.Port) Admission {
	if !f.InForce() {
		return func(access.Port) Admission { return Admission{Clients: access.Everyone()} }
	}
	known := map[string]Admission{}
	return func(port access.Port) Admission {
		protocol := linodego.TCP
		if port.UDP {
			protocol = linodego.UDP
		}
		matches := make([]Match, len(f.Rules.Inbound))
		for i, rule := range f.Rules.Inbound {
			matches[i] = Matches(rule, protocol, port.Number)
		}
		key := string(matches)
		if _, seen := known[key]; !seen {
			known[key] = evaluate(f.Rules, matches)
		}
		return known[key]
	}
}

// InForce reports whether there is a firewall, and it filters.
func (f *Firewall) InForce() bool { return f != nil && f.enabled() }

// evaluate goes through the rules from the last, since the first that matches wins.
func evaluate(rules linodego.FirewallRules, matches []Match) Admission {
	admitted, certain := access.Everyone(), true
	if rules.InboundPolicy == drop {
		admitted = access.Only()
	}
	for i, rule := range slices.Backward(rules.Inbound) {
		if matches[i] == No {
			continue
		}
		ranges, opaque := Sources(rule)
		certain = certain && matches[i] == Yes && opaque == ""
		switch {
		case rule.Action == drop && matches[i] == Maybe:
		case rule.Action == drop:
			admitted = admitted.Without(access.Only(ranges...))
		case opaque == "":
			admitted = admitted.Union(access.Only(ranges...))
		default:
			admitted = access.Everyone()
		}
	}
	return Admission{Clients: admitted, Open: certain && !admitted.Restricted()}
}
