package nodebalancer

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
	"unique"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/placement"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// state is a NodeBalancer as it was last read or written. Its ID is 0 while there is none.
type state struct {
	api.Summary
	path backend.Path

	// ports are sorted. PortsListedAt is when their list was last read, and portsReadAt when that or any backends were.
	ports                      []port
	portsListedAt, portsReadAt time.Time
	// portsInDoubt is when a write left it unsure which ports there are, until they have been listed again.
	portsInDoubt time.Time

	firewall firewall.State
	// firewallAt is when that was last read whole or written, and firewallListedAt when the last list was read that it was compared with.
	firewallAt, firewallListedAt time.Time
	// firewallInDoubt is set if it is to be read again.
	firewallInDoubt bool

	// provisional is set if the ports were read again so soon after a write that they may lack it, and firewallProvisional likewise.
	provisional, firewallProvisional bool
}

// port is one of its ports, which the API calls a config. Its ID, and a backend's, are 0 after a write whose reply does not give them.
type port struct {
	balancer.PortKey
	id int
	// settings holds even those that have no effect.
	settings    spec.Settings
	cipher      linodego.ConfigCipher
	fingerprint string
	backends    []portBackend
	checks      linodego.NodeBalancerNodeStatus
	// unread is set until its backends have been read, and inDoubt when a write to them may or may not have been made.
	unread, inDoubt bool
	// recalled is set if it comes from the record, which has no fingerprint.
	recalled bool
}

// portBackend is one backend of one port. A cluster can have a million, so what they have in common is stored once.
type portBackend struct {
	id       int
	target   unique.Handle[target]
	nodePort uint16
}

type target struct {
	label  string
	addr   netip.Addr
	mode   linodego.NodeMode
	weight int
	inVPC  bool
}

const backendWeight = 100

func (b portBackend) address() netip.AddrPort {
	return netip.AddrPortFrom(b.target.Value().addr, b.nodePort)
}

func (b portBackend) forEngine() balancer.Backend {
	t := b.target.Value()
	return balancer.Backend{ID: int64(b.id), Label: t.label, Addr: t.addr, NodePort: b.nodePort, State: stateOf(t.mode)}
}

// stateOf counts the mode drain as serving, since stickiness still sends it new connections.
func stateOf(mode linodego.NodeMode) cloud.BackendState {
	switch mode {
	case linodego.ModeReject:
		return cloud.Leaving
	case linodego.ModeBackup:
		return cloud.Standby
	}
	return cloud.Serving
}

func modeOf(state cloud.BackendState, on balancer.PortKey) linodego.NodeMode {
	switch {
	case on.UDP:
		return ""
	case state == cloud.Leaving:
		return linodego.ModeReject
	case state == cloud.Standby:
		return linodego.ModeBackup
	}
	return linodego.ModeAccept
}

func portFrom(raw linodego.NodeBalancerConfig) port {
	return port{
		PortKey: balancer.PortKey{Number: raw.Port, UDP: raw.Protocol == linodego.ProtocolUDP},
		id:      raw.ID, cipher: raw.CipherSuite, fingerprint: raw.SSLFingerprint,
		checks: ptr.Deref(raw.NodesStatus, linodego.NodeBalancerNodeStatus{}),
		settings: spec.Settings{
			Protocol: raw.Protocol, ProxyProtocol: raw.ProxyProtocol, Algorithm: raw.Algorithm, Stickiness: raw.Stickiness,
			Check: raw.Check, CheckPath: raw.CheckPath, CheckBody: raw.CheckBody, CheckInterval: raw.CheckInterval,
			CheckTimeout: raw.CheckTimeout, CheckAttempts: raw.CheckAttempts, CheckPassive: raw.CheckPassive, UDPCheckPort: raw.UDPCheckPort,
		},
	}
}

func backendFrom(raw api.Backend, of balancer.PortKey) portBackend {
	if of.UDP {
		raw.Mode = ""
	}
	address, _ := netip.ParseAddrPort(raw.Address)
	return portBackend{raw.ID, unique.Make(target{raw.Label, address.Addr(), raw.Mode, raw.Weight, raw.VPCConfigID != 0}), address.Port()}
}

func comparePorts(p port, key balancer.PortKey) int {
	switch {
	case p.Number != key.Number || p.UDP == key.UDP:
		return cmp.Compare(p.Number, key.Number)
	case p.UDP:
		return 1
	}
	return -1
}

func sortPorts(ports []port) []port {
	slices.SortFunc(ports, func(a, b port) int { return comparePorts(a, b.PortKey) })
	return ports
}

func (s state) port(key balancer.PortKey) (port, bool) {
	if i, exists := slices.BinarySearchFunc(s.ports, key, comparePorts); exists {
		return s.ports[i], true
	}
	return port{PortKey: key}, false
}

func (s state) without(key balancer.PortKey) state {
	s.ports = slices.DeleteFunc(slices.Clone(s.ports), func(p port) bool { return p.PortKey == key })
	return s
}

func (s state) with(p port) state {
	i, exists := slices.BinarySearchFunc(s.ports, p.PortKey, comparePorts)
	if exists {
		s.ports = slices.Clone(s.ports)
		s.ports[i] = p
	} else {
		s.ports = slices.Concat(s.ports[:i], []port{p}, s.ports[i:])
	}
	return s
}

// kinds goes by each port's ends, which is enough: the API takes backends of one kind.
func (s state) kinds() (kinds placement.Kinds) {
	for _, p := range s.ports {
		if len(p.backends) == 0 {
			continue
		}
		for _, t := range [...]target{p.backends[0].target.Value(), p.backends[len(p.backends)-1].target.Value()} {
			kinds = placement.Kinds{IPv4: kinds.IPv4 || t.addr.Is4(), IPv6: kinds.IPv6 || t.addr.Is6(), InVPC: kinds.InVPC || t.inVPC}
		}
	}
	return kinds
}

func (*driver) Ports(s state) []balancer.OpenPort {
	open := make([]balancer.OpenPort, len(s.ports))
	for i := range s.ports {
		p := &s.ports[i]
		open[i] = balancer.OpenPort{
			PortKey: p.PortKey, ID: int64(p.id), Backends: p.eachBackend,
			Checked: p.settings.Check != linodego.CheckNone, PlainText: !p.terminatesTLS(),
		}
	}
	return open
}

func (p *port) eachBackend(yield func(balancer.Backend) bool) {
	for _, b := range p.backends {
		if !yield(b.forEngine()) {
			return
		}
	}
}
