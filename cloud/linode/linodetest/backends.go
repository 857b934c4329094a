package linodetest

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// Backend is a node of a NodeBalancer's config.
type Backend struct {
	ID       int    `json:"id"`
	Address  string `json:"address"`
	Label    string `json:"label"`
	Weight   int    `json:"weight"`
	Mode     string `json:"mode"`
	SubnetID int    `json:"-"` // zero outside a VPC
	Status   string `json:"-"` // Up, Down or Unknown
}

type backendRequest struct {
	ID       int     `json:"id"`
	Address  *string `json:"address"`
	Label    *string `json:"label"`
	Weight   *int    `json:"weight"`
	Mode     string  `json:"mode"`
	SubnetID int     `json:"subnet_id"`
}

// backendKey is an address that a backend may have. The subnet is zero outside a VPC.
type backendKey struct {
	address  netip.Addr
	subnetID int
}

func (a *Account) ownerOf(key backendKey) *Linode {
	if a.backendOwners == nil {
		a.backendOwners = map[backendKey]*Linode{}
		for _, l := range a.linodes {
			for _, address := range append(l.ipv4(), l.IPv6) {
				a.backendOwners[backendKey{netip.MustParseAddr(address), 0}] = l
			}
			if l.VPC != nil {
				a.backendOwners[backendKey{netip.MustParseAddr(l.VPC.IPv4), l.VPC.SubnetID}] = l
			}
			if l.VPC != nil && l.VPC.IPv6Range != "" {
				a.backendOwners[backendKey{netip.MustParseAddr(l.VPC.IPv6()), l.VPC.SubnetID}] = l
			}
		}
	}
	return a.backendOwners[key]
}

// modes lists what a backend's mode may be, the default first.
func modes(protocol string) []string {
	if protocol == udp {
		return []string{"none"}
	}
	return []string{"accept", "reject", "drain", "backup"}
}

func (v checker) backendCount(nb *NodeBalancer, count int) {
	limit := 1000
	if nb.premium() {
		limit = 2000
	}
	v.require(count <= limit, "nodes", "Too many nodes for one config")
}

// buildBackend lays a request over a backend, which is zero for a new one, and validates the outcome.
func (c *call) buildBackend(v checker, nb *NodeBalancer, protocol string, old Backend, request backendRequest) Backend {
	b, allowedModes := old, modes(protocol)
	if b.ID == 0 {
		b.ID, b.Weight = c.server.nextID(), 50
	}
	if !slices.Contains(allowedModes, b.Mode) {
		b.Mode = allowedModes[0]
	}
	if request.Address != nil {
		b.Address, b.SubnetID = *request.Address, request.SubnetID
	}
	b.Label, b.Weight, b.Mode = *cmp.Or(request.Label, &b.Label), *cmp.Or(request.Weight, &b.Weight), cmp.Or(request.Mode, b.Mode)

	v.label(b.Label, "-_.")
	v.between("weight", b.Weight, 1, 255)
	v.oneOf("mode", b.Mode, allowedModes...)
	trusted := c.server.quirks.TrustKeptBackends && old.ID != 0 && b.Address == old.Address && b.SubnetID == old.SubnetID
	if !trusted {
		c.checkBackendAddress(v, nb, b)
	}
	return b
}

func (c *call) checkBackendAddress(v checker, nb *NodeBalancer, b Backend) {
	// The API's own words to users whose Linodes have no private IP. They name neither the cause nor the fix.
	const badAddress = "Must be in address:port format"
	target, err := netip.ParseAddrPort(b.Address)
	if !v.require(err == nil && target.Port() != 0, "address", badAddress) {
		return
	}
	address := target.Addr()
	switch {
	case b.SubnetID != 0:
		subnet := c.subnets[b.SubnetID]
		if !v.require(subnet != nil && subnet.VPCID == nb.vpc(backendPurpose).VPCID, "subnet_id", "The NodeBalancer is not in this subnet's VPC") {
			return
		}
	case address.Is4():
		private := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, 128, 0}), 17)
		if !v.require(private.Contains(address), "address", badAddress) ||
			!v.require(!nb.premium(), "address", "A premium NodeBalancer requires VPC or IPv6 backends") {
			return
		}
	}
	owner := c.ownerOf(backendKey{address, b.SubnetID})
	v.require(owner != nil && owner.Region == nb.Region, "address", badAddress)
}

func (c *call) renderBackend(nb *NodeBalancer, config *Config, b Backend) any {
	var vpcConfigID int
	if b.SubnetID != 0 {
		vpcConfigID = nb.vpc(backendPurpose).ID
	}
	status := c.statusOf(b)
	if c.server.quirks.LowerCaseStatus {
		status = strings.ToLower(status)
	}
	return struct {
		Backend
		Status         string `json:"status"`
		ConfigID       int    `json:"config_id"`
		NodeBalancerID int    `json:"nodebalancer_id"`
		VPCConfigID    *int   `json:"vpc_config_id"`
	}{b, status, config.ID, nb.ID, nullable(vpcConfigID)}
}

// backend returns the index of the backend in the path.
func (c *call) backend() (*NodeBalancer, *Config, int, error) {
	nb, config, err := c.config()
	if err != nil {
		return nil, nil, 0, err
	}
	i := slices.IndexFunc(config.Backends, func(b Backend) bool { return b.ID == c.ids[2] })
	if i < 0 {
		return nil, nil, 0, notFound()
	}
	return nb, config, i, nil
}

func listBackends(c *call) (any, error) {
	nb, config, err := c.config()
	if err != nil {
		return nil, err
	}
	listed := lagging(c, config.ID, config.Backends, func(b Backend) int { return b.ID })
	return page(c, listed, func(b Backend) any { return c.renderBackend(nb, config, b) }, nil)
}

func getBackend(c *call) (any, error) {
	nb, config, i, err := c.backend()
	if err != nil {
		return nil, err
	}
	return c.renderBackend(nb, config, config.Backends[i]), nil
}

func createBackend(c *call) (any, error) {
	nb, config, err := c.config()
	if err != nil {
		return nil, err
	}
	var request backendRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	v := newChecker()
	v.backendCount(nb, len(config.Backends)+1)
	b := c.buildBackend(v, nb, config.Protocol, Backend{}, request)
	v.sameConnectivity(nb, b, b)
	if err := v.err(); err != nil {
		return nil, err
	}
	config.Backends = append(config.Backends, b)
	c.created(b.ID)
	nb.fixConnectivity(b)
	return c.renderBackend(nb, config, b), nil
}

func updateBackend(c *call) (any, error) {
	nb, config, i, err := c.backend()
	if err != nil {
		return nil, err
	}
	var request backendRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	v := newChecker()
	b := c.buildBackend(v, nb, config.Protocol, config.Backends[i], request)
	v.sameConnectivity(nb, b, b)
	if err := v.err(); err != nil {
		return nil, err
	}
	config.Backends[i] = b
	return c.renderBackend(nb, config, b), nil
}

func deleteBackend(c *call) (any, error) {
	nb, config, i, err := c.backend()
	if err != nil {
		return nil, err
	}
	if nb.partsLocked() {
		return nil, locked()
	}
	c.deleted(config.ID, config.Backends[i])
	config.Backends = slices.Delete(config.Backends, i, i+1)
	return object{}, nil
}
