// Package spec reads a Service into what it asks of a Hetzner load balancer, or every problem with it. It makes no call.
//
// A nil pointer, or a zero value that cannot be meant, leaves a setting as it is.
package spec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/annotation"
)

// Spec is what a Service asks for.
type Spec struct {
	// Values holds what is wrong with the annotations.
	Values *annotation.Values

	Name         string
	TakeOverFrom types.UID
	Preserve     bool

	// Place is the Service's own. DefaultPlace counts only as far as that, and any Primary IP, leave a choice.
	Place, DefaultPlace      Place
	PrimaryIPv4, PrimaryIPv6 string
	// Address is spec.loadBalancerIP, unless something overrules it. It may be any text.
	Address            string
	Type, Algorithm    string
	TypeIsDefault      bool
	IPv4RDNS, IPv6RDNS string

	PublicDisabled *bool
	PrivateIPv4    netip.Addr
	PrivateSubnet  netip.Prefix

	// UsePrivateIP is nil, as is NodeSelector, if its value cannot be used.
	UsePrivateIP *bool
	NodeSelector labels.Selector

	Hostname              string
	HideIPv6, HidePrivate bool

	// Ports holds the Service's TCP ports.
	Ports   []Port
	Managed ManagedCertificate

	// Warnings concern the Service's own fields. Yielded names the variables whose defaults do not fit it.
	Warnings []cloud.Problem
	Yielded  []string
}

// Place is a location, or else a network zone.
type Place struct{ Location, Zone string }

// ManagedCertificate is a certificate that Hetzner issues.
type ManagedCertificate struct {
	Name    string
	Domains []string
	Staging bool
}

// reader looks keys up in the annotations, and then in the cluster's defaults.
type reader struct {
	Parser
	*annotation.Values
	service *v1.Service
	// skipped are the keys whose defaults have given way.
	skipped []string
}

// subject names a key in a message, with the variable that its value comes from.
func (r reader) subject(name string) string {
	if r.Sets(name) {
		return name
	}
	return name + ", which " + variableOf(name) + " sets,"
}

// optional returns nil for a key that is set nowhere. A bad value does not fall back on the default.
func optional[T any](r reader, name string) *T {
	if value, set := annotation.Lookup[T](r.Values, name); set {
		return &value
	}
	if value, set := r.defaults[name].(T); set && !r.Bad(name) && !slices.Contains(r.skipped, name) {
		return &value
	}
	return nil
}

func value[T any](r reader, name string) T { return orZero(optional[T](r, name)) }

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// Read reads a Service, without the defaults that do not fit it.
func (p Parser) Read(service *v1.Service) Spec {
	r := reader{Parser: p, Values: p.table.Read(service.Annotations), service: service}
	r.skipped = annotation.Yielding(p.mayYield(), r.conflicts)
	s := Spec{
		Values: r.Values,
		Name:   value[string](r, "name"), Preserve: value[bool](r, "preserve"),
		TakeOverFrom: value[types.UID](r, "take-over-from"),
		PrimaryIPv4:  value[string](r, "primary-ipv4"), PrimaryIPv6: value[string](r, "primary-ipv6"),
		Type: value[string](r, "type"), Algorithm: value[string](r, "algorithm-type"),
		IPv4RDNS: value[string](r, "ipv4-rdns"), IPv6RDNS: value[string](r, "ipv6-rdns"),
		Hostname: value[string](r, "hostname"),
		HideIPv6: value[bool](r, "ipv6-disabled"), HidePrivate: value[bool](r, "disable-private-ingress"),
	}
	s.TypeIsDefault = s.Type != "" && !r.Sets("type")
	for _, name := range r.skipped {
		s.Yielded = append(s.Yielded, variableOf(name))
	}
	r.readPlacement(&s)
	r.readNetwork(&s)
	r.readAddress(&s)
	if s.NodeSelector = value[labels.Selector](r, "node-selector"); s.NodeSelector == nil && !r.Bad("node-selector") {
		s.NodeSelector = labels.Everything()
	}
	s.Managed = ManagedCertificate{
		Name:    value[string](r, "http-managed-certificate-name"),
		Domains: value[[]string](r, "http-managed-certificate-domains"),
		Staging: value[bool](r, "http-managed-certificate-acme-staging"),
	}
	r.readPorts(&s)
	r.checkAffinity(&s)
	return s
}

func (r reader) readPlacement(s *Spec) {
	s.Place.Location, s.DefaultPlace.Location = r.place("location")
	if s.Place.Location == "" {
		s.Place.Zone, s.DefaultPlace.Zone = r.place("network-zone")
	}
}

// place returns the Service's own value or else the cluster's default, which an empty value cancels.
func (r reader) place(key string) (own, byDefault string) {
	if _, present := r.service.Annotations[Prefix+key]; present || r.Sets(key) {
		return annotation.Get[string](r.Values, key), ""
	}
	return "", value[string](r, key)
}

func (r reader) readNetwork(s *Spec) {
	s.PublicDisabled = optional[bool](r, "disable-public-network")
	s.PrivateIPv4, s.PrivateSubnet = value[netip.Addr](r, "private-ipv4"), value[netip.Prefix](r, "private-subnet-ip-range")
	if !r.Bad("use-private-ip") {
		s.UsePrivateIP = new(value[bool](r, "use-private-ip"))
	}
	if s.PrivateIPv4.IsValid() && s.PrivateSubnet.IsValid() && !s.PrivateSubnet.Contains(s.PrivateIPv4) {
		r.Refuse("private-ipv4", "private-ipv4 is %s, which is outside the subnet %s", s.PrivateIPv4, s.PrivateSubnet)
		s.PrivateIPv4 = netip.Addr{}
	}
	if !r.Installed {
		return
	}
	if orZero(s.PublicDisabled) && s.UsePrivateIP != nil && !*s.UsePrivateIP {
		r.Refuse("disable-public-network", "%s needs use-private-ip, or no Node could be reached",
			r.subject("disable-public-network"))
	}
	if r.InNetwork {
		return
	}
	if orZero(s.UsePrivateIP) {
		r.Refuse("use-private-ip", "%s needs the controller's HCLOUD_NETWORK", r.subject("use-private-ip"))
		s.UsePrivateIP = nil
	}
	if s.PrivateIPv4.IsValid() {
		r.Ignore("private-ipv4", "private-ipv4 has no effect without the controller's HCLOUD_NETWORK")
	}
}

// DefaultName is the name of a load balancer whose Service gives none, as upstream makes it.
func DefaultName(service *v1.Service) string {
	return fmt.Sprintf("%.32s", "a"+strings.ReplaceAll(string(service.UID), "-", ""))
}
