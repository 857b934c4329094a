package spec

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/words"
)

func (s *Spec) warn(reason, fix, format string, args ...any) {
	s.Warnings = append(s.Warnings, cloud.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...), Fix: fix})
}

// checkFields names those of the Service's own fields that cannot be honoured.
func checkFields(spec *Spec, service *v1.Service) {
	// A manifest has no UID yet, and gets its nodePorts when it is applied.
	for _, port := range spec.Ports[:min(len(spec.Ports), mostPorts)] {
		if port.NodePort == 0 && (service.UID != "" || !ptr.Deref(service.Spec.AllocateLoadBalancerNodePorts, true)) {
			spec.Problems = append(spec.Problems, cloud.Problem{
				Reason: "NodePortMissing",
				Cause:  fmt.Sprintf("The Service's %s has no nodePort, which is how a NodeBalancer reaches the Nodes", port.PortKey),
				Fix:    "set spec.allocateLoadBalancerNodePorts to true, or give the port a nodePort",
			})
		}
	}
	if service.Spec.SessionAffinity == v1.ServiceAffinityClientIP {
		checkAffinity(spec, service.Spec.SessionAffinityConfig)
	}
}

// readAddress takes spec.loadBalancerIP, unless an annotation or a restriction overrules it.
func (r *reader) readAddress(spec *Spec, service *v1.Service, defaults Defaults) {
	asked := balancer.AskedAddress(service)
	ignore := func(fix, why string) {
		if !balancer.Shows(service, asked) {
			spec.Warnings = append(spec.Warnings, balancer.AddressIgnored(fix, "%s", why))
		}
	}
	switch allowed := defaults.AddressNamespaces; {
	case asked == "" || asked == spec.ReservedIPv4:
	case r.sets("reserved-ipv4"):
		ignore("remove one of the two", "the annotation reserved-ipv4 wins")
	case spec.OwnFrontend:
		ignore("remove the field; "+Prefix+"frontend-ipv4-range chooses a private address", "the Service has a private frontend")
	case spec.Frontend != Place{}:
		ignore("remove the field, or ask an administrator", "--service-default gives every Service a private frontend")
	case len(allowed) > 0 && !slices.Contains(allowed, service.Namespace):
		ignore("remove the field, or ask an administrator to add the namespace to --load-balancer-ip-namespaces "+
			"(the chart's admissionPolicy.existingResourceNamespaces)", "Services in this namespace may not name a reserved address")
	default:
		spec.Address = asked
	}
}

// AddressFix is the way out for a Spec.Address that a new NodeBalancer cannot have.
const AddressFix = "set spec.loadBalancerIP to an unassigned reserved IPv4 address of the cluster's region, " +
	"or remove it to get a new address"

// CheckAddress says why no NodeBalancer can be created with a Spec.Address, or returns nil.
func CheckAddress(asked string) *cloud.Problem {
	if parsed, _ := netip.ParseAddr(asked); asked == "" || parsed.Is4() && address.IsPublic(parsed) {
		return nil
	}
	return &cloud.Problem{
		Reason: balancer.AddressUnavailable, Fix: AddressFix,
		Cause: fmt.Sprintf("spec.loadBalancerIP is %q, which is not a public IPv4 address, so no NodeBalancer is created", asked),
	}
}

// checkAffinity names the ports on which an annotation overrules spec.sessionAffinity.
func checkAffinity(spec *Spec, config *v1.SessionAffinityConfig) {
	var loose []string
	for _, port := range spec.Ports {
		if !port.Frozen && !port.Settings.sticky() {
			loose = append(loose, port.String())
		}
	}
	if len(loose) > 0 {
		spec.warn("SessionAffinityIgnored", "remove the field, or the annotation for the algorithm or a UDP port's stickiness",
			"spec.sessionAffinity is ClientIP, but an annotation lets one client reach different Nodes on %s", words.Some(loose))
	} else if config != nil && config.ClientIP != nil &&
		ptr.Deref(config.ClientIP.TimeoutSeconds, v1.DefaultClientIPServiceAffinitySeconds) != v1.DefaultClientIPServiceAffinitySeconds {
		spec.warn("SessionAffinityIgnored", "remove it, unless clients inside the cluster need it",
			"spec.sessionAffinityConfig has no effect on the NodeBalancer, which has no setting for how long a client stays with a Node")
	}
}

// sticky reports whether a client keeps reaching the same backend.
func (s Settings) sticky() bool {
	return s.Algorithm == linodego.AlgorithmSource || slices.Contains([]linodego.ConfigStickiness{
		linodego.StickinessTable, linodego.StickinessHTTPCookie, linodego.StickinessSourceIP,
	}, s.Stickiness)
}
