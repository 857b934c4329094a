package spec

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/internal/words"
)

// FamilyOf returns the type of the Primary IP that an address names.
func FamilyOf(address string) string {
	if strings.Contains(address, ":") {
		return "ipv6"
	}
	return "ipv4"
}

// readAddress takes spec.loadBalancerIP, unless an annotation or a restriction overrules it.
func (r reader) readAddress(s *Spec) {
	asked := balancer.AskedAddress(r.service)
	key := "primary-" + FamilyOf(asked)
	ignore := func(fix, why string) {
		if !balancer.Shows(r.service, asked) {
			s.Warnings = append(s.Warnings, balancer.AddressIgnored(fix, "%s", why))
		}
	}
	switch {
	case asked == "" || asked == value[string](r, key):
	case r.Sets(key):
		ignore("remove one of the two", "the annotation "+key+" wins")
	case orZero(s.PublicDisabled):
		ignore("remove the field, and choose a private address with "+Prefix+"private-ipv4; or set disable-public-network to false",
			r.subject("disable-public-network")+" keeps the load balancer private")
	default:
		s.Address = asked
	}
}

// checkAffinity names the ports that cannot keep a client on one Node. No algorithm goes by the client's address.
func (r reader) checkAffinity(s *Spec) {
	if r.service.Spec.SessionAffinity != v1.ServiceAffinityClientIP {
		return
	}
	var loose []string
	for _, port := range s.Ports {
		if !port.Doubtful && !orZero(port.Sticky) {
			loose = append(loose, fmt.Sprint("port ", port.Number))
		}
	}
	if len(loose) > 0 {
		s.Warnings = append(s.Warnings, cloud.Problem{
			Reason: "SessionAffinityIgnored",
			Cause: "spec.sessionAffinity is ClientIP, but a Hetzner load balancer cannot choose a Node by the client's address, " +
				"so one client may reach different Nodes on " + words.Some(loose),
			Fix: "remove the field or, for HTTP, use a cookie: set " + Prefix + "protocol and http-sticky-sessions",
		})
	}
}
