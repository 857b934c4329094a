package spec

import (
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/sourceranges"
	"github.com/mooring-ccm/mooring/internal/words"
)

// readAccess decides who may connect: firewall-id wins over firewall-acl, which wins over source ranges.
// Any of the three on the Service wins over every default.
func (r *reader) readAccess(spec *Spec, service *v1.Service, adopted bool) {
	sources, fault := sourceranges.Read(service)
	if len(sources) > 0 || fault != nil || r.sets("firewall-id", "firewall-acl") {
		r.overrule("firewall-id", "firewall-acl")
	}
	if spec.FirewallID = value[int](r, "firewall-id"); spec.FirewallID == 0 {
		list := value[accessList](r, "firewall-acl")
		spec.ACL = list.acl
		for _, fault := range list.faults {
			r.refuse(Access, "firewall-acl", "%s", fault)
		}
	} else if r.sets("firewall-acl") {
		r.own.Ignore("firewall-acl", "firewall-acl has no effect beside firewall-id")
	}
	// Ranges that displace a default firewall must be enforced, or they would open the Service.
	byDefault := !adopted || anySet(r.defaults.values, "firewall-id", "firewall-acl")
	if enforced := r.readSourceRanges(spec, firewall.NewACL(false, sources), fault != nil, byDefault); fault != nil && enforced {
		r.refuse(Access, "", "%s", fault)
	} else if fault != nil {
		r.own.Ignore("", "%s%s", fault, unusedSuffix)
	}
	r.checkACL(spec)
}

// readSourceRanges reports whether the ranges are what decides, or may be.
func (r *reader) readSourceRanges(spec *Spec, ranges *firewall.ACL, faulty, byDefault bool) (enforced bool) {
	unenforced := func(why, fix string) {
		spec.warn("SourceRangesNotEnforced", fix, "loadBalancerSourceRanges is not enforced: %s", why)
	}
	switch {
	case !sourceranges.Ranges(ranges.Sources).Restrict() && (len(ranges.Sources) > 0 || !faulty):
	case r.unreadable&Access != 0:
		return true
	case spec.FirewallID != 0:
		unenforced("the firewall-id annotation wins", "put the ranges in that firewall, or remove one of the two")
	case spec.ACL != nil && (spec.ACL.Deny || !slices.Equal(spec.ACL.Sources, ranges.Sources)):
		unenforced("the firewall-acl annotation differs, and wins", "make them equal, or remove one of the two")
	case spec.ACL != nil:
	case valueOr(r, "enforce-source-ranges", byDefault) || r.unreadable&Access != 0:
		spec.ACL = ranges
		return true
	default:
		unenforced("enforce-source-ranges is false, as it is by default for a Service that took traffic before this controller",
			"annotate the Service with "+Prefix+"enforce-source-ranges=true")
	}
	return false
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
	if !spec.ACL.Deny && len(sources) == 0 {
		spec.warn("NobodyAllowed", "add a range", "The allowList of firewall-acl is empty, so nobody can connect")
	}
}

// warnOfOpenUDP says so where a Service restricts access, since a NodeBalancer's firewall filters only TCP.
func warnOfOpenUDP(spec *Spec) {
	_, udp := spec.PortNumbers()
	if len(udp) == 0 || spec.FirewallID == 0 && spec.ACL == nil {
		return
	}
	numbers := make([]string, len(udp))
	for i, number := range udp {
		numbers[i] = strconv.Itoa(number)
	}
	spec.Warnings = append(spec.Warnings, cloud.Problem{
		Reason: "UDPNotFiltered",
		Cause:  "UDP is not filtered by source ranges or a firewall, which on a NodeBalancer apply only to TCP. These UDP ports are open to every address: " + words.Some(numbers),
		Fix:    "authenticate UDP clients in the application, or move those ports to a Service with a private frontend (" + Prefix + "frontend-subnet-id)",
	})
}
