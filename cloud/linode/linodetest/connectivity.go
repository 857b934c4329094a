package linodetest

import (
	"fmt"
	"strings"
)

// undefinedConnectivity is that of a NodeBalancer that was created without the field, a VPC or a backend.
const undefinedConnectivity = "undefined"

func (b Backend) connectivity() string {
	switch {
	case b.SubnetID != 0:
		return "vpc"
	case strings.HasPrefix(b.Address, "["):
		return "ipv6"
	}
	return "legacy"
}

// BackendIPv6Source returns an address from which the NodeBalancer reaches IPv6 backends, or "" if it takes none.
func (nb NodeBalancer) BackendIPv6Source() string {
	if nb.BackendConnectivity != "ipv6" {
		return ""
	}
	return fmt.Sprintf("2001:db8:ba:0:%x:%x:0:1", nb.ID>>16, nb.ID&0xffff)
}

// fixConnectivity lets the first backends decide, for good, how the NodeBalancer reaches them.
func (nb *NodeBalancer) fixConnectivity(backends ...Backend) {
	if nb.BackendConnectivity == undefinedConnectivity && len(backends) > 0 {
		nb.BackendConnectivity = backends[0].connectivity()
	}
}

// sameConnectivity checks that a backend is of the NodeBalancer's kind or, while it has none, of the kind of the
// first backend in the request.
func (v checker) sameConnectivity(nb *NodeBalancer, first, b Backend) {
	kind := nb.BackendConnectivity
	if kind == undefinedConnectivity {
		kind = first.connectivity()
	}
	v.require(b.connectivity() == kind, "address", "Does not match the NodeBalancer's backend connectivity, which is "+kind)
}
