package spec

import (
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/sourceranges"
)

// AccessSource is where a Service's access comes from.
type AccessSource int

// The sources. AccessKept is a default that has been withdrawn.
const (
	AccessUnset AccessSource = iota
	AccessOwn
	AccessDefault
	AccessKept
)

// readAccess decides who may connect. A client must pass both the source ranges and the firewall
// annotation, of which firewall-id wins. Any of the three on the Service wins over every default.
func (r *reader) readAccess(spec *Spec, service *v1.Service) {
	ranges, hasRanges := r.readSourceRanges(spec, service)
	if hasRanges || r.sets("firewall-id", "firewall-acl") {
		r.overrule("firewall-id", "firewall-acl")
		spec.AccessFrom = AccessOwn
	}
	r.readFirewall(spec)
	if spec.AccessFrom == AccessUnset && (spec.FirewallID != 0 || spec.ACL != nil) {
		spec.AccessFrom = AccessDefault
	}
	switch spec.Ranges = ranges.Clients(); {
	case !ranges.Restrict(), spec.FirewallID != 0:
	case spec.ACL == nil:
		spec.ACL = firewall.NewACL(false, ranges)
	case !spec.ACL.Clients().Within(spec.Ranges):
		spec.ACL = firewall.NewACL(false, spec.ACL.Clients().Intersect(spec.Ranges).Ranges())
	}
	r.checkACL(spec)

	var err error
	if spec.Public, err = access.ReadPublicPorts(service); err != nil {
		spec.Problems = append(spec.Problems, cloud.Problem{
			Reason: "InvalidAnnotation", Cause: err.Error(), Fix: "correct it. Until then only the other entries count",
		})
	}
}

// readSourceRanges returns the ranges that are to be enforced, and whether the Service has any, good or bad.
func (r *reader) readSourceRanges(spec *Spec, service *v1.Service) (sourceranges.Ranges, bool) {
	ranges, fault := sourceranges.Read(service)
	if !ranges.Restrict() && fault == nil {
		return nil, len(ranges) > 0
	}
	if !value[bool](r, "enforce-source-ranges") {
		// They displace no default either, or the two together would open the Service.
		spec.warn("SourceRangesNotEnforced", "remove the annotation "+Prefix+"enforce-source-ranges",
			"loadBalancerSourceRanges is not enforced, since enforce-source-ranges is false")
		if fault != nil {
			r.own.Ignore("", "%s%s", fault, unusedSuffix)
		}
		return nil, false
	}
	if fault != nil {
		r.refuse(Access, "", "%s", fault)
	}
	return ranges, true
}

func (r *reader) readFirewall(spec *Spec) {
	if spec.FirewallID = value[int](r, "firewall-id"); spec.FirewallID != 0 {
		if r.sets("firewall-acl") {
			r.own.Ignore("firewall-acl", "firewall-acl has no effect beside firewall-id")
		}
		return
	}
	list := value[accessList](r, "firewall-acl")
	spec.ACL = list.acl
	for _, fault := range list.faults {
		r.refuse(Access, "firewall-acl", "%s", fault)
	}
}

func (r *reader) checkACL(spec *Spec) {
	if spec.ACL == nil || r.unreadable&Access != 0 {
		return
	}
	sources := spec.ACL.Sources
	// The rules are counted, not built: many ranges on many ports would multiply.
	perChunk := len(firewall.ACL{Sources: sources[:min(len(sources), 1)]}.Rules(spec.PortNumbers()).Inbound)
	if rules := perChunk * ((len(sources) + firewall.MostRuleSources - 1) / firewall.MostRuleSources); rules > firewall.MostRules {
		r.refuse(Access, "firewall-acl", "%d source ranges on these ports need %d firewall rules (allowed: %d, each of %d ranges and 15 ports of one protocol)",
			len(sources), rules, firewall.MostRules, firewall.MostRuleSources)
	}
	switch {
	case spec.ACL.Deny || len(sources) > 0:
	case spec.Ranges.Restricted():
		spec.warn("NobodyAllowed", "make them overlap, or remove one of the two",
			"No client passes both firewall-acl and loadBalancerSourceRanges, so nobody can connect")
	default:
		spec.warn("NobodyAllowed", "add a range", "The allowList of firewall-acl is empty, so nobody can connect")
	}
}

// checkUnhonoured looks for annotations that ask for a restriction, and would be served as if absent.
func (r *reader) checkUnhonoured(spec *Spec, service *v1.Service) {
	r.unhonoured = access.Unhonoured(service, access.Offer{
		UnknownKeys: r.own.UnknownKeys(),
		Restricted:  spec.FirewallID != 0 || spec.ACL.Restricts(),
		Private:     spec.Frontend != Place{},
		PrivateFix:  "give it a private frontend with " + Prefix + "frontend-subnet-id",
	})
}

// KeepingAccess returns the Spec of a Service that goes on under a withdrawn default. With
// neither an ID nor an ACL the rules are unknown, and the firewall is left as it is.
func (s Spec) KeepingAccess(firewallID int, acl *firewall.ACL) Spec {
	s.AccessFrom, s.FirewallID, s.ACL = AccessKept, firewallID, acl
	if firewallID == 0 && acl == nil {
		s.unreadable |= Access
	}
	return s
}

// AccessWarnings says so if the Service goes on under a withdrawn default.
func (s Spec) AccessWarnings() []cloud.Problem {
	if s.AccessFrom != AccessKept {
		return nil
	}
	return []cloud.Problem{{
		Reason: "DefaultAccessKept", Cause: "The Service keeps its firewall, though neither it nor --service-default asks for one any more",
		Fix: "give the Service loadBalancerSourceRanges of its own; 0.0.0.0/0 opens it to everyone",
	}}
}

// UDPUnfiltered is why a restricted Service cannot have a UDP port.
const UDPUnfiltered = "a NodeBalancer's firewall filters only TCP"

// unfilteredUDP names the ports that the engine would not serve, were the Service restricted.
func (s Spec) unfilteredUDP() []cloud.Problem {
	var ports []access.Port
	for _, port := range s.Ports {
		if port.UDP && !s.Public[access.Port(port.PortKey)] {
			ports = append(ports, access.Port(port.PortKey))
		}
	}
	if len(ports) == 0 {
		return nil
	}
	return []cloud.Problem{s.Public.NotServedProblem(ports, "the Service admits only some clients, and "+UDPUnfiltered, "")}
}
