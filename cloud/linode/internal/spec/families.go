package spec

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// readBackendFamily chooses backends on which the Service's nodePorts answer, unless its annotation says otherwise.
func (r *reader) readBackendFamily(spec *Spec, service *v1.Service, defaults Defaults) {
	const key = "enable-ipv6-backends"
	families := service.Spec.IPFamilies
	// A manifest has no UID yet, and gets its families when it is applied.
	mayGain := service.UID == "" && ptr.Deref(service.Spec.IPFamilyPolicy, v1.IPFamilyPolicySingleStack) != v1.IPFamilyPolicySingleStack
	if spec.IPv6Only = slices.Equal(families, []v1.IPFamily{v1.IPv6Protocol}) && !mayGain; spec.IPv6Only {
		r.overrule(key)
	}
	spec.IPv6Backends = valueOr(r, key, defaults.IPv6Backends || spec.IPv6Only)
	switch {
	case spec.IPv6Backends && !slices.Contains(families, v1.IPv6Protocol) && !mayGain:
		r.misfit("IPv6 backends need the IPv6 family")
		spec.warn("ServiceNotDualStack", "set spec.ipFamilyPolicy to RequireDualStack in a dual-stack cluster, or turn IPv6 backends off",
			"The backends are IPv6, but the Service is not dual-stack, so its nodePorts do not answer on IPv6")
	case spec.IPv6Only && !spec.IPv6Backends:
		spec.warn("ServiceNotDualStack", "remove the annotation "+Prefix+key+", or set spec.ipFamilyPolicy to RequireDualStack",
			"The backends are IPv4, but spec.ipFamilies has only IPv6, so the Service's nodePorts do not answer on IPv4")
	}
}

// readIngressFamily shows both addresses of a new Service that has the IPv6 family. One that
// shows only IPv4 stays so until it is asked, since DNS follows the status and sends clients there.
func (r *reader) readIngressFamily(spec *Spec, service *v1.Service, defaults Defaults, showsIP bool) {
	const key = "enable-ipv6-ingress"
	asked := slices.Contains(service.Spec.IPFamilies, v1.IPv6Protocol) ||
		ptr.Deref(service.Spec.IPFamilyPolicy, "") == v1.IPFamilyPolicyRequireDualStack
	var hasIPv4, hasIPv6 bool
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		isIPv6 := strings.Contains(ingress.IP, ":")
		hasIPv4, hasIPv6 = hasIPv4 || ingress.IP != "" && !isIPv6, hasIPv6 || isIPv6
	}
	onlyIPv4 := hasIPv4 && !hasIPv6
	spec.IPv6Ingress = valueIf(r, showsIP, key, defaults.IPv6Ingress || asked && !onlyIPv4)
	const cause = "The Service's spec.ipFamilies includes IPv6, but its status shows only an IPv4 address"
	switch {
	case !asked || !showsIP || r.own.Bad(key):
	case spec.Frontend != (Place{}) && !spec.Frontend.IPv6Range.IsValid() && onlyIPv4:
		spec.warn("IPv6AddressNotShown", "create the Service anew with "+Prefix+"frontend-ipv6-range, or make it single-stack", "%s: its private frontend has no other", cause)
	case !spec.IPv6Ingress:
		spec.warn("IPv6AddressNotShown", "annotate the Service with "+Prefix+key+"=true", "%s", cause)
	}
}
