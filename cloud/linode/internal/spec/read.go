package spec

import (
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/internal/address"
)

const mostThrottle = 20

// Read returns what a Service asks for. An adopted one took traffic before
// this controller saw it, and keeps the defaults that it had then.
func Read(service *v1.Service, defaults Defaults, adopted bool) Spec {
	r, spec := readYielding(service, defaults, adopted)
	r.report(&spec)
	return spec
}

// readYielding reads a Service without the defaults that do not fit it.
func readYielding(service *v1.Service, defaults Defaults, adopted bool) (r *reader, spec Spec) {
	without := func(skipped []string) (conflicts []string) {
		r = newReader(service.Annotations, defaults.Service)
		r.overrule(skipped...)
		spec = r.read(service, defaults, adopted)
		return r.conflicts
	}
	if len(without(nil)) > 0 {
		yielded := annotation.Yielding(defaults.Service.mayYield(), without)
		without(yielded)
		spec.Yielded = yielded
	}
	return r, spec
}

// read leaves what is wrong with the annotations in the reader.
func (r *reader) read(service *v1.Service, defaults Defaults, adopted bool) Spec {
	throttle := value[int](r, "throttle")
	spec := Spec{
		Tags:           slices.Concat(defaults.Tags, value[[]string](r, "tags")),
		Throttle:       min(max(throttle, 0), mostThrottle),
		Name:           value[string](r, "nodebalancer-name"),
		ReservedIPv4:   value[string](r, "reserved-ipv4"),
		ReleaseIPv4:    !value[bool](r, "retain-reserved-ipv4"),
		NodeBalancerID: value[int](r, "nodebalancer-id"),
		TakeOverFrom:   value[types.UID](r, "take-over-from"),
		Preserve:       value[bool](r, "preserve"),
		Paused:         value[bool](r, "paused"),
		Selector:       valueOr(r, "node-selector", labels.Everything()),
	}
	spec.Type = linodego.NodeBalancerPlanType(valueIf(r, spec.NodeBalancerID == 0, "nodebalancer-type", ""))
	if preserve, set := annotation.Lookup[bool](r.own, "preserve"); set && !preserve {
		spec.DeleteUnmanaged = true
	}
	if r.own.Bad("paused") {
		spec.Paused, spec.pausedByBadValue = true, true
	}
	// The one default that a Service cannot override: it is there to stop every write.
	if annotation.Get[bool](r.defaults.values, "paused") {
		spec.Paused, spec.pausedByDefault, r.defaulted["paused"] = true, true, true
	}
	if throttle != spec.Throttle {
		r.own.Ignore("throttle", "throttle is %d, and is taken as %d (allowed: 0 to %d)", throttle, spec.Throttle, mostThrottle)
	}
	r.readPorts(&spec, service, adopted)
	r.readAccess(&spec, service)
	r.readBackendFamily(&spec, service, defaults)
	r.readVPC(&spec, defaults)
	r.readStatus(&spec, service, defaults, adopted)
	r.checkType(spec, defaults)
	r.readAddress(&spec, service, defaults)
	checkFields(&spec, service)
	r.checkUnhonoured(&spec, service)
	r.excuseUnused()
	return spec
}

func (r *reader) readStatus(spec *Spec, service *v1.Service, defaults Defaults, adopted bool) {
	spec.HostnameOnly = valueOr(r, "hostname-only-ingress", defaults.HostnameOnly)
	showsIP := spec.showsIP() || r.own.Bad("hostname-only-ingress")
	r.readIngressFamily(spec, service, defaults, showsIP)

	mode := valueIf(r, showsIP, "ip-mode", "")
	if mode == "" && adopted || mode != "proxy" && mode != "vip" && slices.ContainsFunc(spec.Ports, func(port Port) bool { return port.Frozen }) {
		return
	}
	spec.IPMode = v1.LoadBalancerIPModeVIP
	if mode == "proxy" || mode != "vip" && slices.ContainsFunc(spec.Ports, func(port Port) bool {
		return port.Settings.Protocol == linodego.ProtocolHTTPS || port.Settings.ProxyProtocol != linodego.ProxyProtocolNone
	}) {
		spec.IPMode = v1.LoadBalancerIPModeProxy
	}
}

// showsIP reports whether the status lists addresses. A private frontend has no host name to show instead.
func (s Spec) showsIP() bool { return !s.HostnameOnly || s.Frontend != (Place{}) }

func (r *reader) readPlace(side string, matters bool) Place {
	id, vpc, subnet, ipv4, ipv6 := side+"-subnet-id", side+"-vpc-name", side+"-subnet-name", side+"-ipv4-range", side+"-ipv6-range"
	// A default ID would win over the Service's names, and a default range lies in the default subnet.
	if r.sets(id, vpc, subnet) {
		r.overrule(id, ipv4, ipv6)
	}
	if r.sets(id) {
		r.overrule(vpc, subnet)
	}
	return Place{
		SubnetID: valueIf(r, matters, id, 0), VPCName: valueIf(r, matters, vpc, ""), SubnetName: valueIf(r, matters, subnet, ""),
		IPv4Range: valueIf(r, matters, ipv4, netip.Prefix{}), IPv6Range: valueIf(r, matters, ipv6, netip.Prefix{}),
	}
}

func (r *reader) readVPC(spec *Spec, defaults Defaults) {
	inVPC := !defaults.NoVPCBackends && !spec.IPv6Backends
	spec.Backend, spec.Frontend = r.readPlace("backend", inVPC), r.readPlace("frontend", true)
	asked, allowed := spec.Backend.IPv4Range, defaults.BackendRanges
	if inVPC && asked.IsValid() && allowed.IsValid() && !address.Within(asked, allowed) {
		r.refuse(BackendPath, "backend-ipv4-range",
			"backend-ipv4-range is %q (allowed: a range inside %s, which --nodebalancer-backend-ipv4-subnet sets)", asked, allowed)
	}
	front := spec.Frontend
	if front == (Place{}) {
		return
	}
	spec.OwnFrontend = r.sets("frontend-subnet-id", "frontend-vpc-name", "frontend-subnet-name")
	if front.SubnetID == 0 && (front.VPCName == "" || front.SubnetName == "") {
		r.refuse(Creation, "frontend-vpc-name", "a private frontend needs frontend-subnet-id, or frontend-vpc-name with frontend-subnet-name")
	}
	if spec.ReservedIPv4 != "" {
		r.refuse(Creation, "reserved-ipv4", "reserved-ipv4 is a public address, which a private frontend cannot have")
	}
}

// checkType notes a type that the Service's frontend or backends rule out. Only a create is refused for it.
func (r *reader) checkType(spec Spec, defaults Defaults) {
	private := spec.Frontend != Place{}
	leftIPv6 := !spec.IPv6Backends && (defaults.IPv6Backends || annotation.Get[bool](r.defaults.values, "enable-ipv6-backends"))
	switch {
	case spec.Type == "":
	case spec.Type == linodego.NBTypeCommon && private:
		r.misfit("a private frontend needs a premium type")
	case spec.Type != linodego.NBTypeCommon && !private && leftIPv6 && defaults.NoVPCBackends:
		r.misfit("a premium type needs IPv6 backends outside a VPC")
	}
}
