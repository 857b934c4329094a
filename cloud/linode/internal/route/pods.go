package route

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
)

// PodConfig is what the flags say about pod ranges.
type PodConfig struct {
	Cluster []netip.Prefix
	// BackendRanges is set aside for NodeBalancers, if valid.
	BackendRanges netip.Prefix
	// Routed says that the ranges will be routed, and so must lie in their Linode's subnet.
	Routed bool
	TTL    time.Duration
}

// Pods implements cloud.PodNetwork.
type Pods struct {
	PodConfig
	catalog *instance.Catalog
	network *vpc.Network
	misses  *cloudapi.Misses
}

// NewPods returns the pod network.
func NewPods(config PodConfig, catalog *instance.Catalog, network *vpc.Network) *Pods {
	return &Pods{PodConfig: config, catalog: catalog, network: network, misses: cloudapi.NewMisses()}
}

// Survey implements cloud.PodNetwork.
func (p *Pods) Survey(ctx context.Context, nodes []*v1.Node, ipv6 bool) (cloud.PodSurvey, error) {
	survey := cloud.PodSurvey{
		Taken:  []cloud.Taken{{Range: instance.PrivateRange(), By: "the private addresses of Linodes and NodeBalancers"}},
		Spaces: map[string]cloud.PodSpace{},
	}
	// A pool that covers the pod space sets nothing aside.
	if pool := p.BackendRanges; pool.IsValid() && !slices.ContainsFunc(p.Cluster, func(pods netip.Prefix) bool { return address.Within(pods, pool) }) {
		survey.Taken = append(survey.Taken, cloud.Taken{Range: pool, By: "--nodebalancer-backend-ipv4-subnet"})
	}
	var ids []int
	for _, node := range nodes {
		if id, err := instance.IDOf(node); err == nil {
			ids = append(ids, id)
		}
	}
	moment := since(p.misses, p.TTL, nodes)
	layout, err := p.network.LayoutSince(ctx, moment, ids)
	if err != nil {
		return cloud.PodSurvey{}, cloudapi.Explain(err, "The VPC's addresses cannot be listed")
	}
	for _, subnet := range layout.Subnets {
		survey.Taken = append(survey.Taken, subnet.Uses(layout.Rows(subnet).All)...)
	}
	for _, node := range nodes {
		var space cloud.PodSpace
		id, subnet, err := p.subnetOf(ctx, layout, node)
		if p.Routed {
			space.IPv4 = subnet.Range
		}
		if err == nil && ipv6 && len(subnet.IPv6) > 0 {
			var row vpc.Row
			if row, err = p.ipv6Of(ctx, moment, id, subnet); err == nil {
				space.IPv6, space.IPv6Preferred = row.Range, podAddress(row.Range)
				survey.Taken = append(survey.Taken, cloud.Taken{Range: netip.PrefixFrom(row.Addr, 128), By: fmt.Sprintf("the address of Linode %d", id)})
			}
		}
		if err != nil {
			why := cloudapi.Explain(err, "Linode %d or its addresses cannot be read", id)
			space.Err = cloud.Problem{Reason: "CIDRAssignmentFailed", Cause: fmt.Sprintf("Node %s waits for its pod range. %s", node.Name, why.Cause), Fix: why.Fix}
		}
		survey.Spaces[node.Name] = space
	}
	return survey, nil
}

// subnetOf returns the Node's Linode and its subnet, which is the zero value outside a VPC.
func (p *Pods) subnetOf(ctx context.Context, layout vpc.Layout, node *v1.Node) (id int, subnet vpc.Subnet, err error) {
	if id, err = instance.IDOf(node); err != nil {
		return 0, subnet, err
	}
	subnets := layout.SubnetsOf(id)
	if len(subnets) > 0 {
		i := slices.IndexFunc(subnets, func(s vpc.Subnet) bool { return slices.ContainsFunc(p.Cluster, s.Range.Overlaps) })
		return id, subnets[max(i, 0)], nil
	}
	// The lists also lack a Linode that the token cannot see.
	_, err = p.catalog.ByID(ctx, id)
	return id, subnet, err
}

func (p *Pods) ipv6Of(ctx context.Context, moment time.Time, linode int, subnet vpc.Subnet) (vpc.Row, error) {
	rows, err := p.network.IPv6Since(ctx, moment, linode, subnet)
	if err != nil {
		return vpc.Row{}, err
	}
	if len(rows) == 0 {
		return vpc.Row{}, cloud.Problem{
			Cause: fmt.Sprintf("Linode %d has no IPv6 range in %s, and one cannot be added to a Node later", linode, subnet),
			Fix:   "give its VPC interface a SLAAC range, or set --disable-ipv6-node-cidr-allocation",
		}
	}
	return rows[0], nil
}

// podAddress returns the :0:c:: of a /64, where Linode's controller also puts pods.
func podAddress(slaac netip.Prefix) netip.Addr {
	bytes := slaac.Masked().Addr().As16()
	bytes[11] = 0xc
	return netip.AddrFrom16(bytes)
}
