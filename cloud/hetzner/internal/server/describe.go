package server

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/robot"
)

const providedByLabel = "instance.hetzner.cloud/provided-by"

// Options say how a server is shown on its Node.
type Options struct {
	// IPv4 and IPv6 are the families of its external addresses.
	IPv4, IPv6 bool
	// ZoneLabel applies to cloud servers, and ForwardInternalIPs to Robot servers.
	ZoneLabel, ForwardInternalIPs bool
	// RenamedIsGone makes a Robot server with another name than its Node's count as deleted.
	RenamedIsGone bool
}

func (o Options) describeCloud(s *Server, network int64, witness string) *cloud.Instance {
	instance := &cloud.Instance{
		ProviderID: Ref{ID: s.ID}.ProviderID(), Type: s.Type, Region: s.Location, PoweredOff: s.Off, Witness: witness,
		Labels:    map[string]string{providedByLabel: "cloud"},
		Addresses: []v1.NodeAddress{{Type: v1.NodeHostName, Address: s.Name}},
	}
	if o.ZoneLabel {
		instance.Zone = zoneOf(s.Location)
	}
	o.addAddress(instance, v1.NodeExternalIP, s.PublicIPv4)
	o.addAddress(instance, v1.NodeExternalIP, s.PublicIPv6Range.Next())
	if private := s.Private[network]; len(private) > 0 {
		instance.Addresses = append(instance.Addresses,
			v1.NodeAddress{Type: v1.NodeInternalIP, Address: private[0].String()})
	}
	return instance
}

// zoneOf returns the name that a location's one datacenter had when the API still showed it. Volumes and pods select by it.
func zoneOf(location string) string {
	datacenters := map[string]string{
		"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2", "ash": "ash-dc1", "hil": "hil-dc1", "sin": "sin-dc1",
	}
	return cmp.Or(datacenters[location], location)
}

var notInLabel = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

func (o Options) describeRobot(s robot.Server) *cloud.Instance {
	zone := strings.ToLower(s.Datacenter)
	region, _, _ := strings.Cut(zone, "-")
	product := notInLabel.ReplaceAllString(strings.ReplaceAll(s.Product, " ", "-"), "")
	instance := &cloud.Instance{
		ProviderID: Ref{ID: s.Number, Robot: true}.ProviderID(), Type: strings.Trim(product, "-_."), Region: region,
		Zone:   zone,
		Labels: map[string]string{providedByLabel: "robot"},
	}
	if s.Name != "" {
		instance.Addresses = []v1.NodeAddress{{Type: v1.NodeHostName, Address: s.Name}}
	}
	ipv4, ipv6Range := robotAddresses(s)
	o.addAddress(instance, v1.NodeExternalIP, ipv6Range.Next())
	o.addAddress(instance, v1.NodeExternalIP, ipv4)
	return instance
}

func robotAddresses(s robot.Server) (ipv4, ipv6Range netip.Addr) {
	ipv4, _ = netip.ParseAddr(s.IPv4)
	ipv6Range, _ = netip.ParseAddr(s.IPv6Net)
	return ipv4, ipv6Range
}

// forwardInternalIPs keeps what the kubelet reports, since Robot does not know a server's address on a vSwitch.
func (o Options) forwardInternalIPs(instance *cloud.Instance, node *v1.Node) {
	for _, reported := range node.Status.Addresses {
		if addr, err := netip.ParseAddr(reported.Address); err == nil && reported.Type == v1.NodeInternalIP {
			o.addAddress(instance, v1.NodeInternalIP, addr)
		}
	}
}

// addAddress leaves out an address that is missing, of a family that is not wanted, or there already.
func (o Options) addAddress(instance *cloud.Instance, kind v1.NodeAddressType, addr netip.Addr) {
	wanted := addr.Is4() && o.IPv4 || addr.Is6() && o.IPv6
	listed := slices.ContainsFunc(instance.Addresses, func(a v1.NodeAddress) bool { return a.Address == addr.String() })
	if wanted && !listed {
		instance.Addresses = append(instance.Addresses, v1.NodeAddress{Type: kind, Address: addr.String()})
	}
}

// owns reports whether a public address is a server's IPv4 address, or lies in its IPv6 /64.
func owns(ipv4, ipv6Range, addr netip.Addr) bool {
	return addr == ipv4 || ipv6Range.IsValid() && netip.PrefixFrom(ipv6Range, 64).Contains(addr)
}
