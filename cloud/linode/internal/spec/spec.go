// Package spec reads a Service into the NodeBalancer that it asks for, or into every problem with it. It makes no call.
package spec

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
)

// Defaults is what the flags and the environment say about every NodeBalancer.
type Defaults struct {
	Tags                                    []string
	HostnameOnly, IPv6Ingress, IPv6Backends bool
	// BackendRanges is the range that backend ranges must lie in, if there is one.
	BackendRanges netip.Prefix
	// NoVPCBackends is set where the flags do not turn VPC backends on, so that the backend annotations have no effect.
	NoVPCBackends bool
	Service       ServiceDefaults
	// AddressNamespaces, unless empty, are the only ones whose Services may use spec.loadBalancerIP.
	AddressNamespaces []string
}

// Spec is what a Service asks for.
type Spec struct {
	Ports    []Port
	Tags     []string
	Throttle int
	// Name is the label that the Service asks for, or empty.
	Name string
	// Type is empty where the Service leaves it to the flag.
	Type         linodego.NodeBalancerPlanType
	ReservedIPv4 string
	// Address is spec.loadBalancerIP, unless something overrules it. It may be any text.
	Address string

	NodeBalancerID                int
	TakeOverFrom                  types.UID
	Preserve, ReleaseIPv4, Paused bool
	// DeleteUnmanaged is set where the Service itself says that preserve is false.
	DeleteUnmanaged bool
	// pausedByDefault is set, with Paused, where --service-default pauses every Service.
	pausedByDefault bool
	// pausedByBadValue is set, with Paused, where the annotation cannot be read.
	pausedByBadValue bool

	// At most one of FirewallID and ACL is set. Ranges is whom the source ranges admit, and an ACL admits no more.
	FirewallID int
	ACL        *firewall.ACL
	Ranges     access.Clients
	AccessFrom AccessSource
	Public     access.PublicPorts
	// Unhonoured is set where an annotation asks for a restriction that nothing here gives.
	Unhonoured bool

	HostnameOnly, IPv6Ingress bool
	// IPMode is empty where the status keeps the one that it has.
	IPMode v1.LoadBalancerIPMode

	Selector labels.Selector
	// IPv6Only is set where the Service's nodePorts answer on no IPv4 address.
	IPv6Backends, IPv6Only bool
	Backend, Frontend      Place
	// OwnFrontend is set where the Service itself asks for the private frontend.
	OwnFrontend bool

	// Invalid is set when any value was refused.
	Invalid    bool
	unreadable Aspect
	// Defaulted holds KEY=VALUE for each value that came from --service-default. Yielded names those that do not fit.
	Defaulted, Yielded []string
	// Problems are what could not be read or cannot be done. Warnings change nothing.
	Problems, Warnings []cloud.Problem
}

// Unreadable reports whether a bad value leaves an aspect unknown. Its fields must then not be acted on.
func (s Spec) Unreadable(aspect Aspect) bool { return s.unreadable&aspect != 0 }

// Pause says why a Paused Service is left as it is.
func (s Spec) Pause() cloud.Problem {
	if s.pausedByDefault {
		return cloud.Problem{
			Reason: "Paused", Cause: "Every Service is paused, so no NodeBalancer is created, changed or deleted",
			Fix: "ask an administrator to remove --service-default paused=true from the controller",
		}
	}
	if s.pausedByBadValue {
		return cloud.Problem{
			Reason: "Paused", Cause: "The Service may be meant to be paused, so its NodeBalancer is neither changed nor deleted. " + s.Problems[0].Cause,
			Fix: "correct or remove the annotation " + Prefix + "paused",
		}
	}
	return cloud.Problem{
		Reason: "Paused", Cause: "The Service is paused, so its NodeBalancer is neither changed nor deleted", Fix: "remove the annotation " + Prefix + "paused",
	}
}

// UsesProxyProtocol reports whether a port is to send the PROXY header, which anyone who reaches its nodePort could forge.
func (s Spec) UsesProxyProtocol() bool {
	return slices.ContainsFunc(s.Ports, func(port Port) bool { return port.Settings.UsesProxyProtocol() })
}

// UsesProxyProtocol reports whether the port sends the PROXY header.
func (s Settings) UsesProxyProtocol() bool {
	return s.ProxyProtocol != "" && s.ProxyProtocol != linodego.ProxyProtocolNone
}

// PortNumbers lists the Service's ports by protocol.
func (s Spec) PortNumbers() (tcp, udp []int) {
	for _, port := range s.Ports {
		if port.UDP {
			udp = append(udp, port.Number)
		} else {
			tcp = append(tcp, port.Number)
		}
	}
	return tcp, udp
}

// Place is where in a VPC the annotations put a frontend or a backend range. The zero value is nowhere.
type Place struct {
	SubnetID             int
	VPCName, SubnetName  string
	IPv4Range, IPv6Range netip.Prefix
}

// PortKey identifies a port of a NodeBalancer.
type PortKey = balancer.PortKey

// Port is one port as the Service asks for it.
type Port struct {
	PortKey
	// NodePort is 0 where the port cannot have backends.
	NodePort uint16
	Settings Settings
	// Frozen is set where the settings could not be read: an existing port keeps its own, and a new one waits.
	Frozen bool
	// Secret names its TLS Secret.
	Secret string
}

// Settings is a port's configuration, less its certificate and backends. The tags name the fields in messages.
type Settings struct {
	Protocol      linodego.ConfigProtocol      `name:"protocol"`
	ProxyProtocol linodego.ConfigProxyProtocol `name:"proxy-protocol"`
	Algorithm     linodego.ConfigAlgorithm     `name:"algorithm"`
	Stickiness    linodego.ConfigStickiness    `name:"stickiness"`
	Check         linodego.ConfigCheck         `name:"check-type"`
	CheckPath     string                       `name:"check-path"`
	CheckBody     string                       `name:"check-body"`
	CheckInterval int                          `name:"check-interval"`
	CheckTimeout  int                          `name:"check-timeout"`
	CheckAttempts int                          `name:"check-attempts"`
	CheckPassive  bool                         `name:"check-passive"`
	UDPCheckPort  int                          `name:"udp-check-port"`
}

// Effective clears the fields that have no effect beside the others, so that equal behaviour compares equal.
func (s Settings) Effective() Settings {
	if s.Protocol == linodego.ProtocolTCP {
		s.Stickiness = ""
	}
	if s.ProxyProtocol == "" {
		s.ProxyProtocol = linodego.ProxyProtocolNone
	}
	if s.Protocol == linodego.ProtocolUDP {
		s.CheckPassive = false
	} else {
		s.UDPCheckPort = 0
	}
	s.CheckBody = strings.TrimSpace(s.CheckBody)
	if s.Check != linodego.CheckHTTPBody {
		s.CheckBody = ""
		if s.Check != linodego.CheckHTTP {
			s.CheckPath = ""
		}
	}
	return s
}

// Complete returns the settings to send, since a write may keep a field that it omits.
// Shown is what the API last showed for the port, and the zero value for a new one.
func (s Settings) Complete(shown Settings) Settings {
	if s.Protocol == linodego.ProtocolTCP {
		// No annotation sets a tcp port's stickiness, so a port that has the table keeps it.
		s.Stickiness = linodego.StickinessNone
		if shown.Protocol == linodego.ProtocolTCP && shown.Stickiness == linodego.StickinessTable {
			s.Stickiness = shown.Stickiness
		}
	}
	s.CheckPath = cmp.Or(s.CheckPath, "/")
	return s
}
