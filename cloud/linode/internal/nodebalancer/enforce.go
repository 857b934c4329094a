package nodebalancer

import (
	"fmt"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/words"
)

// enforcement is what can be done about who reaches a Service's ports.
type enforcement struct {
	// restricted is set where the Service is known to admit only some clients.
	restricted bool
	// openFirewall is the ID in firewall-id, if that firewall admits everyone.
	openFirewall int
	// unserved are the ports that must be closed, and problems say why.
	unserved map[spec.PortKey]bool
	problems []cloud.Problem
}

func (e *enforcement) withhold(ports []access.Port, problems ...cloud.Problem) {
	if len(ports) == 0 {
		return
	}
	if e.unserved == nil {
		e.unserved = map[spec.PortKey]bool{}
	}
	for _, port := range ports {
		e.unserved[spec.PortKey(port)] = true
	}
	e.problems = append(e.problems, problems...)
}

// enforce finds the ports that no firewall of the kind that is asked for could restrict.
// Where the Service's wish or its named firewall is unknown for now, it finds none.
func enforce(asked spec.Spec, state firewall.State, firewallUnknown bool) (e enforcement) {
	switch {
	case asked.Unreadable(spec.Access):
		e.restricted = asked.AccessFrom == spec.AccessKept
	case asked.FirewallID == 0:
		e.restricted = asked.ACL.Restricts()
	case !firewallUnknown:
		e.checkNamedFirewall(asked, state.Named(asked.FirewallID))
	}
	if e.restricted {
		ports, problems := asked.UnfilteredUDP()
		e.withhold(ports, problems...)
	}
	return e
}

// checkNamedFirewall withholds each TCP port on which the user's firewall admits more than the source ranges do.
func (e *enforcement) checkNamedFirewall(asked spec.Spec, named *firewall.Firewall) {
	admits, open := named.Admissions(), true
	var wider []access.Port
	for _, p := range asked.Ports {
		port := access.Port(p.PortKey)
		open = open && admits(port).Open
		if !port.UDP && !asked.Public[port] && asked.Ranges.Restricted() && !admits(port).Within(asked.Ranges) {
			wider = append(wider, port)
		}
	}
	if e.restricted = !open || asked.Ranges.Restricted(); open {
		e.openFirewall = asked.FirewallID
	}
	if len(wider) == 0 {
		return
	}
	why := fmt.Sprintf("firewall %d, which firewall-id names, admits clients outside loadBalancerSourceRanges there: %s",
		asked.FirewallID, admits(wider[0]).Without(asked.Ranges))
	fix := "narrow that firewall, which the controller never edits, or remove firewall-id"
	if named == nil {
		why = fmt.Sprintf("the token does not show firewall %d, which firewall-id names, so it may admit more than loadBalancerSourceRanges", asked.FirewallID)
		fix = "correct the ID, or give the token the scope and the grant to read that firewall"
	}
	e.withhold(wider, asked.Public.NotServedProblem(wider, why, fix))
}

// withholdFromPublic is for a Service that asks for a private frontend, and whose NodeBalancer is public for good.
func (e *enforcement) withholdFromPublic(asked spec.Spec, nb api.Summary) {
	var ports []access.Port
	for _, p := range asked.Ports {
		if port := access.Port(p.PortKey); !asked.Public[port] && !e.unserved[p.PortKey] {
			ports = append(ports, port)
		}
	}
	if e.restricted = true; len(ports) > 0 {
		why := fmt.Sprintf("the Service asks for a private frontend, and %s is public, which is fixed at creation", nb)
		e.withhold(ports, asked.Public.NotServedProblem(ports, why, "remove the frontend annotations, or create the Service anew"))
	}
}

// obstacle is what keeps the firewall that is asked for from being in force.
type obstacle struct {
	// unknown is set where the attached firewall could not be read.
	unknown bool
	// refusal completes "... because". It is empty unless trying again will not help.
	refusal string
}

// guardPorts is for a running Service whose firewall is not as it asks. A port that the firewall in force leaves too open
// gets no new destination and, if that is to last, is closed. A bad value closes only what has lost its firewall.
func (d *desired) guardPorts(o observed, asked spec.Spec, in obstacle, r ownership.Record) {
	named := o.firewall.Named(asked.FirewallID)
	wishUnknown := asked.Unreadable(spec.Access) || asked.FirewallID != 0 && (named == nil || o.firewall.NamesManaged(asked.FirewallID))
	lostFirewall := wishUnknown && !in.unknown && !o.firewall.Attached.InForce() && (r.UserFirewall != 0 || r.Firewall)
	if lostFirewall {
		in.refusal = "its firewall is no longer in force, and the one that it asks for cannot be put in its place"
	}
	inForce, byName, byList := o.firewall.Attached.Admissions(), named.Admissions(), asked.ACL.Clients()
	var exposed []access.Port
	for i, p := range d.ports {
		port, allowed := access.Port(p.PortKey), byList
		if asked.FirewallID != 0 {
			allowed = byName(port).Clients
		}
		switch {
		case p.public:
		case wishUnknown || in.unknown:
			if d.ports[i].unguarded = true; lostFirewall && !p.UDP {
				exposed = append(exposed, port)
			}
		case !p.UDP && allowed.Restricted() && !inForce(port).Within(allowed):
			d.ports[i].unguarded, exposed = true, append(exposed, port)
		}
	}
	if in.refusal != "" && len(exposed) > 0 {
		d.withhold(exposed, asked.Public.NotServedProblem(exposed, in.refusal, "correct that"))
	}
}

// closeUnguarded moves to the closing ports those that are not served, and those that lead only to a former nodePort and may not follow it.
func (d *desired) closeUnguarded(o observed) {
	d.ports = slices.DeleteFunc(d.ports, func(p desiredPort) bool {
		existing, exists := o.port(p.PortKey)
		moved := len(existing.members) > 0 && !slices.ContainsFunc(existing.members, func(m member) bool { return m.port == p.NodePort })
		closes := d.unserved[p.PortKey] || p.unguarded && moved
		if closes && exists {
			d.closingNow = append(d.closingNow, existing)
		}
		return closes
	})
}

// noteWidening says, on each change that does so, who gains access by it.
func noteWidening(changes []change, o observed, d desired) {
	lastFirewall := -1
	for i, c := range changes {
		if c.kind == changeFirewall {
			lastFirewall = i
		}
	}
	if lastFirewall < 0 && len(d.wasUnserved) == 0 && !slices.ContainsFunc(d.ports, func(p desiredPort) bool { return p.public }) {
		return
	}
	before, after := o.firewall.Attached.Admissions(), d.access.Admissions(o.firewall)
	opens := func(p desiredPort) string {
		port := access.Port(p.PortKey)
		switch {
		case p.UDP && (d.restricted || d.wasUnserved[port]):
			return access.Widening(p.String(), access.Only(), access.Everyone())
		case !p.UDP && (d.wasUnserved[port] || p.public && !after(port).Within(d.ranges)):
			return access.Widening(p.String(), access.Only(), after(port).Clients)
		}
		return ""
	}
	for i, c := range changes {
		var gains []string
		switch {
		case c.kind == createPort:
			gains = append(gains, opens(c.port))
		case c.kind == createBalancer:
			for _, opened := range c.ports {
				gains = append(gains, opens(opened.port))
			}
		case i == lastFirewall:
			for _, p := range d.ports {
				if existing, _ := o.port(p.PortKey); !p.UDP && len(existing.members) > 0 {
					port := access.Port(p.PortKey)
					gains = append(gains, access.Widening(p.String(), before(port).Clients, after(port).Clients))
				}
			}
		}
		changes[i].Widens = words.Some(slices.DeleteFunc(gains, func(gain string) bool { return gain == "" }))
	}
}
