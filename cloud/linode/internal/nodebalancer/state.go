package nodebalancer

import (
	"net/netip"
	"slices"
	"time"
	"unique"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/placement"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// readLag is for how long after a write a read may not show it.
const readLag = 5 * time.Second

// observed is a NodeBalancer as it was last read or written. Its ID is 0 while there is none.
// Copies share their lists, which are therefore replaced and never edited.
type observed struct {
	api.Summary
	ports    []port
	firewall firewall.State
	// firewallAt is when that was last read or written, and firewallListedAt when the last list was read that it was compared with.
	firewallAt, firewallListedAt time.Time
	// seenBy is the UID of the user that read or created it, if known.
	seenBy string
	// readAt is when it was last read whole. Provisional is set if a read came so soon after a write that it may lack it.
	readAt, writtenAt time.Time
	provisional       bool
	// early is set while it rests on a read so soon after this process began to serve that it may lack the last leader's write.
	early bool
	// stale is what must be read again, and fresh is what this sync has read.
	stale, fresh parts
	// settled is the choice of backends that every port was last found to match.
	settled choice
}

type parts struct{ summary, ports, firewall bool }

// port is an observed port. Its ID, and a member's, are 0 after a write whose reply does not give them.
type port struct {
	spec.PortKey
	id int
	// shown holds even the settings that have no effect.
	shown       spec.Settings
	cipher      linodego.ConfigCipher
	fingerprint string
	members     []member
	checks      linodego.NodeBalancerNodeStatus
	// stale is set when a write to its backends may or may not have been made.
	stale bool
}

// member is one backend of one port. A cluster can have a million, so what they have in common is stored once.
type member struct {
	id     int
	target unique.Handle[target]
	port   uint16
}

type target struct {
	label  string
	addr   netip.Addr
	mode   linodego.NodeMode
	weight int
	inVPC  bool
}

const memberWeight = 100

func (m member) address() netip.AddrPort { return netip.AddrPortFrom(m.target.Value().addr, m.port) }

func portFrom(raw linodego.NodeBalancerConfig) port {
	return port{
		PortKey: spec.PortKey{Number: raw.Port, UDP: raw.Protocol == linodego.ProtocolUDP}, id: raw.ID, cipher: raw.CipherSuite, fingerprint: raw.SSLFingerprint,
		checks: ptr.Deref(raw.NodesStatus, linodego.NodeBalancerNodeStatus{}),
		shown: spec.Settings{
			Protocol: raw.Protocol, ProxyProtocol: raw.ProxyProtocol, Algorithm: raw.Algorithm, Stickiness: raw.Stickiness,
			Check: raw.Check, CheckPath: raw.CheckPath, CheckBody: raw.CheckBody, CheckInterval: raw.CheckInterval,
			CheckTimeout: raw.CheckTimeout, CheckAttempts: raw.CheckAttempts, CheckPassive: raw.CheckPassive, UDPCheckPort: raw.UDPCheckPort,
		},
	}
}

func memberFrom(raw api.Backend, of spec.PortKey) member {
	if of.UDP {
		raw.Mode = ""
	}
	address, _ := netip.ParseAddrPort(raw.Address)
	return member{raw.ID, unique.Make(target{raw.Label, address.Addr(), raw.Mode, raw.Weight, raw.VPCConfigID != 0}), address.Port()}
}

// lagging reports whether a read may still lack the last write.
func (o observed) lagging() bool { return time.Since(o.writtenAt) < readLag }

// forgotten keeps only what no read can tell.
func (o observed) forgotten() observed { return observed{writtenAt: o.writtenAt} }

// doubted has the ports, their backends and the firewall read again.
func (o observed) doubted() observed {
	o.ports, o.stale = slices.Clone(o.ports), parts{ports: true, firewall: true}
	for i := range o.ports {
		o.ports[i].stale = true
	}
	return o
}

func (o observed) port(key spec.PortKey) (port, bool) {
	if i := slices.IndexFunc(o.ports, func(p port) bool { return p.PortKey == key }); i >= 0 {
		return o.ports[i], true
	}
	return port{PortKey: key}, false
}

func (o observed) without(key spec.PortKey) observed {
	o.ports, o.settled = slices.DeleteFunc(slices.Clone(o.ports), func(p port) bool { return p.PortKey == key }), choice{}
	return o
}

func (o observed) with(p port) observed {
	o = o.without(p.PortKey)
	o.ports = append(o.ports, p)
	return o
}

// kinds goes by each port's ends, which is enough: the API takes backends of one kind.
func (o observed) kinds() (kinds placement.Kinds) {
	for _, p := range o.ports {
		for _, m := range slices.Concat(p.members[:min(1, len(p.members))], p.members[max(0, len(p.members)-1):]) {
			t := m.target.Value()
			kinds = placement.Kinds{IPv4: kinds.IPv4 || t.addr.Is4(), IPv6: kinds.IPv6 || t.addr.Is6(), InVPC: kinds.InVPC || t.inVPC}
		}
	}
	return kinds
}

// backends lists the addresses in use on any port. One is Leaving if any port keeps new connections from it.
func (o observed) backends() (backends []backend.Backend) {
	index := map[netip.Addr]int{}
	for _, p := range o.ports {
		for _, m := range p.members {
			t := m.target.Value()
			if _, seen := index[t.addr]; !seen {
				index[t.addr], backends = len(backends), append(backends, backend.Backend{Label: t.label, Addr: t.addr})
			}
			if t.mode == linodego.ModeReject {
				backends[index[t.addr]].State = cloud.Leaving
			}
		}
	}
	return backends
}
