package linodetest

import (
	"cmp"
	"net/netip"
	"path"
)

// ReservedIP is a public IPv4 address that outlives what it is assigned to.
type ReservedIP struct {
	Address        string
	Region         string
	NodeBalancerID int // zero while it is unassigned
}

// AddReservedIP reserves an address in a region, [Region] if empty, and returns the address.
func (a *Account) AddReservedIP(region string) string {
	defer a.server.lock()()
	return a.reserve(cmp.Or(region, Region)).Address
}

// ReservedIPs returns the account's reserved addresses.
func (a *Account) ReservedIPs() []ReservedIP {
	defer a.server.lock()()
	return each(inOrder(a.reservedIPs), func(ip *ReservedIP) ReservedIP { return *ip })
}

func (a *Account) reserve(region string) *ReservedIP {
	ip := &ReservedIP{Address: a.server.publicIPv4.next(), Region: region}
	a.reservedIPs[ip.Address] = ip
	return ip
}

func (a *Account) renderReservedIP(ip *ReservedIP) any {
	var assigned *entity
	if nb := a.nodeBalancers[ip.NodeBalancerID]; nb != nil {
		assigned = new(nb.entity())
	}
	network := netip.PrefixFrom(netip.MustParseAddr(ip.Address), 24).Masked()
	return object{
		"address": ip.Address, "gateway": network.Addr().Next(), "subnet_mask": "255.255.255.0", "prefix": 24, "type": "ipv4",
		"public": true, "rdns": nil, "linode_id": nil, "interface_id": nil, "region": ip.Region, "vpc_nat_1_1": nil,
		"reserved": true, "assigned_entity": assigned, "tags": []string{},
	}
}

func listReservedIPs(c *call) (any, error) {
	return page(c, inOrder(c.reservedIPs), c.renderReservedIP, filterable[*ReservedIP]{
		"address": func(ip *ReservedIP) []string { return []string{ip.Address} },
		"region":  func(ip *ReservedIP) []string { return []string{ip.Region} },
	})
}

func createReservedIP(c *call) (any, error) {
	var body struct{ Region string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if v := newChecker(); !v.region(body.Region) {
		return nil, v.err()
	}
	return c.renderReservedIP(c.reserve(body.Region)), nil
}

func getReservedIP(c *call) (any, error) {
	ip := c.reservedIPs[path.Base(c.request.Path)]
	if ip == nil {
		return nil, notFound()
	}
	return c.renderReservedIP(ip), nil
}

// deleteReservedIP ends the reservation. A NodeBalancer that has the address keeps it, as an ordinary one.
func deleteReservedIP(c *call) (any, error) {
	if _, err := getReservedIP(c); err != nil {
		return nil, err
	}
	delete(c.reservedIPs, path.Base(c.request.Path))
	return object{}, nil
}
