package nodebalancer

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// balancer is a NodeBalancer as it was observed.
type balancer struct {
	header
	ports []port
	// wall is nil where there is no firewall, or wallKnown is not set.
	wall      *wall
	wallKnown bool
	// seenBy is the UID of the user that read or created it, if known.
	seenBy string
}

// header is what one row of the list says.
type header struct {
	id                                  int
	label, region, hostname, ipv4, ipv6 string
	plan                                linodego.NodeBalancerPlanType
	throttle                            int
	tags                                []string
	locked, ofLKE                       bool
}

// port is an observed port. Its ID, and a member's, are 0 after a write whose reply does not give them.
type port struct {
	spec.PortKey
	id          int
	settings    spec.Settings
	fingerprint string
	members     []member
}

// member is one backend of one port.
type member struct {
	id      int
	label   string
	address netip.AddrPort
	// altered is set when its weight or mode is not the one that we give.
	altered bool
	inVPC   bool
}

const memberWeight = 100

func headerFrom(raw linodego.NodeBalancer) header {
	return header{
		id: raw.ID, label: ptr.Deref(raw.Label, ""), region: raw.Region, hostname: ptr.Deref(raw.Hostname, ""),
		ipv4: ptr.Deref(raw.IPv4, ""), ipv6: ptr.Deref(raw.IPv6, ""), plan: raw.Type, throttle: raw.ClientConnThrottle,
		tags: raw.Tags, locked: len(raw.Locks) > 0, ofLKE: raw.LKECluster != nil,
	}
}

func portFrom(raw linodego.NodeBalancerConfig) port {
	return port{
		PortKey: spec.PortKey{Number: raw.Port, UDP: raw.Protocol == linodego.ProtocolUDP}, id: raw.ID, fingerprint: raw.SSLFingerprint,
		settings: spec.Settings{
			Protocol: raw.Protocol, ProxyProtocol: raw.ProxyProtocol, Algorithm: raw.Algorithm, Stickiness: raw.Stickiness,
			Check: raw.Check, CheckPath: raw.CheckPath, CheckBody: raw.CheckBody, CheckInterval: raw.CheckInterval,
			CheckTimeout: raw.CheckTimeout, CheckAttempts: raw.CheckAttempts, CheckPassive: raw.CheckPassive, UDPCheckPort: raw.UDPCheckPort,
		}.Effective(),
	}
}

func memberFrom(raw linodego.NodeBalancerNode, key spec.PortKey) member {
	address, _ := netip.ParseAddrPort(raw.Address)
	return member{
		id: raw.ID, label: raw.Label, address: address, inVPC: raw.VPCConfigID != 0,
		altered: raw.Weight != memberWeight || !key.UDP && raw.Mode != linodego.ModeAccept,
	}
}

// clone returns a copy whose ports can be replaced. Lists of members are never edited in place.
func (b *balancer) clone() *balancer {
	copied := *b
	copied.ports = slices.Clone(b.ports)
	return &copied
}

func (b *balancer) port(key spec.PortKey) *port {
	if i := slices.IndexFunc(b.ports, func(p port) bool { return p.PortKey == key }); i >= 0 {
		return &b.ports[i]
	}
	return nil
}

func (b *balancer) hasMember(match func(member) bool) bool {
	return slices.ContainsFunc(b.ports, func(p port) bool { return slices.ContainsFunc(p.members, match) })
}

func (b *balancer) hasIPv6Member() bool {
	return b.hasMember(func(m member) bool { return m.address.Addr().Is6() })
}

// backends lists the addresses in use on any port.
func (b *balancer) backends() []backend.Backend {
	var backends []backend.Backend
	seen := map[netip.Addr]bool{}
	for _, p := range b.ports {
		for _, m := range p.members {
			if addr := m.address.Addr(); !seen[addr] {
				seen[addr] = true
				backends = append(backends, backend.Backend{Label: m.label, Addr: addr})
			}
		}
	}
	return backends
}

const ownerTagPrefix = "mooring:"

// ownerTag marks what a Service holds. It survives a rename and a lost status.
func ownerTag(uid types.UID) string { return ownerTagPrefix + string(uid) }

// owners returns the UIDs of the Services that these tags name.
func owners(tags []string) []types.UID {
	var uids []types.UID
	for _, tag := range tags {
		if uid, found := strings.CutPrefix(strings.ToLower(tag), ownerTagPrefix); found && len(uid) == len("00000000-0000-0000-0000-000000000000") {
			uids = append(uids, types.UID(uid))
		}
	}
	return uids
}

func ownedBy(tags []string, uid types.UID) bool { return slices.Contains(owners(tags), uid) }

func withoutOwners(tags []string) []string {
	return slices.DeleteFunc(append([]string{}, tags...), func(tag string) bool { return len(owners([]string{tag})) > 0 })
}

// labelFor is the same for every attempt, and labels are unique, so a repeated create buys no second one.
func labelFor(prefix string, uid types.UID) string {
	sum := sha256.Sum256([]byte(uid))
	return prefix + "-" + hex.EncodeToString(sum[:6])
}
