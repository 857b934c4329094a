// Package spec reads a Service into the NodeBalancer that it asks for, or into every problem with it. It makes no call.
package spec

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
)

// Defaults is what the flags and the environment say about every NodeBalancer.
type Defaults struct {
	Tags []string
	Type linodego.NodeBalancerPlanType
}

// Spec is what a Service asks for.
type Spec struct {
	Ports    []Port
	Tags     []string
	Throttle int
	Type     linodego.NodeBalancerPlanType

	// Problems are what could not be read or cannot be done. Warnings change nothing.
	Problems, Warnings []cloud.Problem
}

// PortKey identifies a port of a NodeBalancer. UDP may reuse a number.
type PortKey struct {
	Number int
	UDP    bool
}

func (k PortKey) String() string {
	if k.UDP {
		return fmt.Sprintf("port %d/UDP", k.Number)
	}
	return fmt.Sprintf("port %d", k.Number)
}

// Port is one port as the Service asks for it.
type Port struct {
	PortKey
	// NodePort is 0 where the port cannot have backends.
	NodePort uint16
	Settings Settings
	// Frozen is set where the settings could not be read: an existing port keeps its own, and a new one waits.
	Frozen bool
	// Certificate is nil unless the port ends TLS and its Secret is good.
	Certificate *Certificate
}

// Backend returns where a Node at this address serves the port.
func (p Port) Backend(addr netip.Addr) netip.AddrPort { return netip.AddrPortFrom(addr, p.NodePort) }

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
	if s.Check != linodego.CheckHTTPBody {
		s.CheckBody = ""
		if s.Check != linodego.CheckHTTP {
			s.CheckPath = ""
		}
	}
	return s
}

// Certificate is a checked pair, ready to upload.
type Certificate struct {
	Chain, Key string
	// Fingerprint is the leaf's, as the API is expected to give it. Digest covers the whole chain.
	Fingerprint, Digest string
	NotAfter            time.Time
}
