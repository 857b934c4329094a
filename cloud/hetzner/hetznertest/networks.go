package hetznertest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

const (
	vSwitch   = "vswitch"
	maxRoutes = 100
	// publicGateway is every server's gateway to the internet.
	publicGateway = "172.31.1.1"
)

// Network is a private network.
type Network struct {
	ID           int64             `json:"-"`
	Name         string            `json:"name"`
	Range        string            `json:"ip_range"`
	Subnets      []Subnet          `json:"subnets"`
	Routes       []Route           `json:"routes"`
	Labels       map[string]string `json:"labels"`
	ExposeRoutes bool              `json:"expose_routes_to_vswitch"`
	Protected    bool              `json:"-"`
	Created      time.Time         `json:"-"`
}

// Subnet is a part of a network, in one network zone.
type Subnet struct {
	Type    string `json:"type"` // cloud or vswitch
	Range   string `json:"ip_range"`
	Zone    string `json:"network_zone"`
	VSwitch int64  `json:"vswitch_id"`
}

// Route sends a range to an address in the network.
type Route struct {
	Destination string `json:"destination"`
	Gateway     string `json:"gateway"`
}

func (n *Network) common() common { return common{n.ID, &n.Name, &n.Labels, n.Created} }

func (n *Network) clone() *Network {
	copied := *n
	copied.Labels, copied.Subnets, copied.Routes = maps.Clone(n.Labels), slices.Clone(n.Subnets), slices.Clone(n.Routes)
	return &copied
}

// AddNetwork adds a network. Unless they are given, its range is 10.0.0.0/8 and its one subnet is the first /24.
// A subnet's type is cloud by default, and its zone [NetworkZone].
func (p *Project) AddNetwork(network Network) Network {
	defer p.sim.lock()()
	n := network.clone()
	n.Name = cmp.Or(n.Name, fmt.Sprint("network-", p.nextID()))
	n.Range = cmp.Or(n.Range, "10.0.0.0/8")
	if n.Subnets == nil {
		n.Subnets = []Subnet{{}}
	}
	for i, subnet := range n.Subnets {
		n.Subnets[i].Type, n.Subnets[i].Zone = cmp.Or(subnet.Type, "cloud"), cmp.Or(subnet.Zone, NetworkZone)
	}
	mustSucceed(p.addNetwork(n))
	return *n.clone()
}

// Networks returns the project's networks, in order of ID.
func (p *Project) Networks() []Network { return copies(p, p.networks) }

// Network returns one network.
func (p *Project) Network(id int64) (Network, bool) { return copyOf(p, p.networks, id) }

func (p *Project) addNetwork(n *Network) error {
	n.ID, n.Created = p.nextID(), time.Now()
	_, err := parsePrivateRange("ip_range", n.Range, 24)
	if err = cmp.Or(err, p.networks.check(n)); err != nil {
		return err
	}
	subnets, routes := n.Subnets, n.Routes
	n.Subnets, n.Routes = nil, nil
	for _, subnet := range subnets {
		if err := n.addSubnet(subnet); err != nil {
			return err
		}
	}
	for _, route := range routes {
		if err := n.addRoute(route, p.sim.quirks); err != nil {
			return err
		}
	}
	p.networks.put(n)
	return nil
}

func parsePrivateRange(field, text string, mostBits int) (netip.Prefix, error) {
	block, err := netip.ParsePrefix(text)
	if err != nil || block != block.Masked() || block.Bits() > mostBits {
		return block, invalid(field, fmt.Sprintf("must be a range of at least /%d", mostBits))
	}
	private := slices.ContainsFunc([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}, func(outer string) bool {
		return covers(netip.MustParsePrefix(outer), block)
	})
	return block, require(private, field, "must be a private IPv4 range")
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

func (n *Network) block() netip.Prefix { return netip.MustParsePrefix(n.Range) }

func (n *Network) gateway() netip.Addr { return n.block().Addr().Next() }

const defaultRoute = "0.0.0.0/0"

// isFree reports whether a range overlaps no subnet, and no route but the default one.
func (n *Network) isFree(block netip.Prefix) bool {
	overlaps := func(text string) bool { return text != defaultRoute && netip.MustParsePrefix(text).Overlaps(block) }
	return !slices.ContainsFunc(n.Subnets, func(s Subnet) bool { return overlaps(s.Range) }) &&
		!slices.ContainsFunc(n.Routes, func(r Route) bool { return overlaps(r.Destination) })
}

func (n *Network) firstFreeSubnet() string {
	for ip := n.block().Addr(); n.block().Contains(ip); {
		if block := netip.PrefixFrom(ip, 24); n.isFree(block) {
			return block.String()
		}
		last := ip.As4()
		last[3] = 255
		ip = netip.AddrFrom4(last).Next()
	}
	return ""
}

func (n *Network) addSubnet(s Subnet) error {
	s.Range = cmp.Or(s.Range, n.firstFreeSubnet())
	block, rangeErr := parsePrivateRange("ip_range", s.Range, 30)
	_, zoneErr := firstLocationIn(s.Zone)
	err := cmp.Or(
		rangeErr,
		zoneErr,
		require(slices.Contains([]string{"cloud", "server", vSwitch}, s.Type), "type", "is not a type of subnet"),
		require((s.Type == vSwitch) == (s.VSwitch != 0), "vswitch_id", "is for the type vswitch, which needs it"),
		require(covers(n.block(), block), "ip_range", "must be inside the network's range"),
		require(n.isFree(block), "ip_range", "overlaps a subnet or a route"),
	)
	n.Subnets = append(n.Subnets, s)
	return err
}

func (n *Network) behindVSwitch(ip netip.Addr) bool {
	return slices.ContainsFunc(n.Subnets, func(s Subnet) bool {
		return s.Type == vSwitch && netip.MustParsePrefix(s.Range).Contains(ip)
	})
}

func (n *Network) addRoute(r Route, quirks Quirks) error {
	gateway, _ := netip.ParseAddr(r.Gateway)
	reserved := gateway == n.gateway() || r.Gateway == publicGateway || n.behindVSwitch(gateway)
	err := cmp.Or(
		n.checkDestination(r.Destination, quirks),
		require(n.block().Contains(gateway), "gateway", "must be an address in the network"),
		require(!reserved, "gateway", "is reserved, or behind a vSwitch"),
	)
	if err == nil && len(n.Routes) >= maxRoutes {
		return overLimit("routes_per_network")
	}
	n.Routes = append(n.Routes, r)
	return err
}

func (n *Network) checkDestination(text string, quirks Quirks) error {
	const field = "destination"
	if text == defaultRoute {
		exists := slices.ContainsFunc(n.Routes, func(r Route) bool { return r.Destination == defaultRoute })
		return require(!exists, field, "overlaps a route")
	}
	block, err := parsePrivateRange(field, text, 32)
	return cmp.Or(
		err,
		require(n.isFree(block), field, "overlaps a subnet or a route"),
		require(!block.Contains(netip.MustParseAddr(publicGateway)), field, "overlaps "+publicGateway),
		require(!quirks.RoutesStayInRange || covers(n.block(), block), field, "must be inside the network's range"),
	)
}
