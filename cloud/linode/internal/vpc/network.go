// Package vpc finds the cluster's VPC subnets, and which Linode has which address in them.
package vpc

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

// Selection is the cluster's VPCs and subnets as the flags give them: by name or by ID.
type Selection struct {
	VPCNames, SubnetNames []string
	VPCIDs, SubnetIDs     []int
}

// Configured reports whether the cluster is in a VPC.
func (s Selection) Configured() bool { return len(s.VPCNames)+len(s.VPCIDs) > 0 }

// Subnet is one subnet of a VPC.
type Subnet struct {
	ID, VPCID       int
	Label, VPCLabel string
	Range           netip.Prefix
	IPv6            []netip.Prefix
	// NodeBalancers maps each NodeBalancer range in the subnet to its owner's ID.
	NodeBalancers map[netip.Prefix]int
	linodes       map[int]bool
}

func (s Subnet) String() string { return fmt.Sprintf("subnet %s of VPC %s", s.Label, s.VPCLabel) }

// Network is the shared view of the account's VPCs.
type Network struct {
	Selection
	client  *api.Client
	ttl     time.Duration
	subnets *cloudapi.Shared[[]Subnet]
	rows    *rowsByVPC
}

// NewNetwork returns a view that is read again once it is older than ttl.
func NewNetwork(client *api.Client, selection Selection, ttl time.Duration) *Network {
	n := &Network{Selection: selection, client: client, ttl: ttl, rows: newRowsByVPC(client)}
	n.subnets = cloudapi.NewShared(client.Token, n.readSubnets)
	return n
}

func (n *Network) readSubnets(ctx context.Context) ([]Subnet, error) {
	vpcs, err := n.client.VPCs(ctx)
	var subnets []Subnet
	for _, vpc := range vpcs {
		for _, subnet := range vpc.Subnets {
			subnets = append(subnets, subnetFrom(vpc, subnet))
		}
	}
	return subnets, err
}

func subnetFrom(vpc linodego.VPC, raw linodego.VPCSubnet) Subnet {
	subnet := Subnet{ID: raw.ID, VPCID: vpc.ID, Label: raw.Label, VPCLabel: vpc.Label, NodeBalancers: map[netip.Prefix]int{}}
	subnet.Range, _ = netip.ParsePrefix(raw.IPv4)
	for _, ipv6 := range raw.IPv6 {
		if prefix, err := netip.ParsePrefix(ipv6.Range); err == nil {
			subnet.IPv6 = append(subnet.IPv6, prefix)
		}
	}
	subnet.linodes = map[int]bool{}
	for _, linode := range raw.Linodes {
		subnet.linodes[linode.ID] = true
	}
	for _, balancer := range raw.Nodebalancers {
		if prefix, err := netip.ParsePrefix(balancer.Ipv4Range); err == nil {
			subnet.NodeBalancers[prefix] = balancer.ID
		}
	}
	return subnet
}

// Cluster returns the cluster's subnets, in the order of the flags. It makes no call outside a VPC.
func (n *Network) Cluster(ctx context.Context) ([]Subnet, error) {
	if !n.Configured() {
		return nil, nil
	}
	all, err := n.subnets.Get(ctx, n.ttl)
	if err != nil {
		return nil, err
	}
	return n.selected(all)
}

func (n *Network) selected(all []Subnet) ([]Subnet, error) {
	var chosen []Subnet
	for _, vpc := range references(n.VPCNames, n.VPCIDs) {
		before := len(chosen)
		subnets := references(n.SubnetNames, n.SubnetIDs)
		for _, subnet := range subnets {
			if found, ok := find(all, vpc, subnet); ok {
				chosen = append(chosen, found)
			}
		}
		if len(chosen) == before {
			return nil, missing(vpc, subnets...)
		}
	}
	return chosen, nil
}

// Reference names a VPC or a subnet by its ID or, if that is 0, by its label. The zero value names any.
type Reference struct {
	ID    int
	Label string
}

func (r Reference) String() string { return cmp.Or(r.Label, "with the ID "+strconv.Itoa(r.ID)) }

func (r Reference) names(id int, label string) bool {
	return r == Reference{} || r.ID == id || r.ID == 0 && strings.EqualFold(r.Label, label)
}

// references prefers IDs, since --subnet-names always has a value.
func references(labels []string, ids []int) []Reference {
	var list []Reference
	for _, id := range ids {
		list = append(list, Reference{ID: id})
	}
	if len(list) > 0 {
		return list
	}
	for _, label := range labels {
		list = append(list, Reference{Label: label})
	}
	return list
}

// Find returns any subnet of the account.
func (n *Network) Find(ctx context.Context, vpc, subnet Reference) (Subnet, error) {
	all, err := n.subnets.Get(ctx, n.ttl)
	if err != nil {
		return Subnet{}, err
	}
	found, ok := find(all, vpc, subnet)
	if !ok {
		return Subnet{}, missing(vpc, subnet)
	}
	return found, nil
}

func find(all []Subnet, vpc, subnet Reference) (Subnet, bool) {
	i := slices.IndexFunc(all, func(s Subnet) bool { return vpc.names(s.VPCID, s.VPCLabel) && subnet.names(s.ID, s.Label) })
	if i < 0 {
		return Subnet{}, false
	}
	return all[i], true
}

func missing(vpc Reference, subnets ...Reference) error {
	names := make([]string, len(subnets))
	for i, subnet := range subnets {
		names[i] = subnet.String()
	}
	cause := "The token sees no subnet " + strings.Join(names, " or ")
	if vpc != (Reference{}) {
		cause += " in a VPC " + vpc.String()
	}
	return cloud.Problem{Reason: "SubnetNotFound", Cause: cause, Fix: "correct the VPC flags or annotations, or give the token's user a grant on the VPC"}
}
