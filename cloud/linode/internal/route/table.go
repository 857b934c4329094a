package route

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/times"
)

// List implements cloud.Routes. An interface's whole IPv6 /64 reaches it without a route.
func (r *Routes) List(ctx context.Context, nodes []*v1.Node) (cloud.RouteTable, error) {
	layout, err := r.network.LayoutSince(ctx, times.Latest(since(r.misses, r.ttl, nodes), *r.written.Load()), nil)
	if err != nil {
		return cloud.RouteTable{}, cloudapi.Explain(err, "The VPC's routes cannot be listed")
	}
	inFilter, err := r.catalog.Filter(ctx)
	if err != nil {
		return cloud.RouteTable{}, cloudapi.Explain(err, "The Linodes that --linode-tag-filter selects cannot be listed")
	}
	table := cloud.RouteTable{IPv4Only: true, Unseen: map[string]cloud.Problem{}, Refused: map[netip.Prefix]cloud.Problem{}}
	ids, providerIDs := map[string]int{}, map[int]string{}
	for _, node := range nodes {
		id, err := instance.IDOf(node)
		switch {
		case err != nil:
			table.Unseen[node.Name] = cloud.AsProblem(err, "")
		case len(layout.SubnetsOf(id)) == 0:
			table.Unseen[node.Name] = notInVPC(id)
		case !inFilter(id):
			table.Unseen[node.Name] = r.catalog.OutsideFilter(id)
		default:
			ids[node.Name], providerIDs[id] = id, node.Spec.ProviderID
		}
	}
	listed := map[netip.Prefix][]int{}
	for _, subnet := range layout.Cluster {
		for _, row := range layout.Rows(subnet).Routed(subnet.ID) {
			if at := interfaceOf(row); inFilter(at.Linode) {
				listed[row.Range] = append(listed[row.Range], at.Linode)
				table.Routes = append(table.Routes, cloud.Route{
					Range: row.Range, Name: fmt.Sprintf(routeName, at.Linode, at.Config, at.ID),
					ProviderID: cmp.Or(providerIDs[at.Linode], instance.ProviderID(at.Linode)),
				})
			}
		}
	}
	for _, node := range nodes {
		for _, pods := range address.PodRanges(node) {
			if id := ids[node.Name]; id != 0 && pods.Addr().Is4() && !slices.Contains(listed[pods], id) {
				if err := checkFree(layout, id, pods, len(listed[pods]) > 0); err != nil {
					table.Refused[pods] = cloud.AsProblem(err, "")
				}
			}
		}
	}
	return table, nil
}

func notInVPC(linode int) cloud.Problem {
	return cloud.Problem{
		Reason: "NotInVPC",
		Cause:  fmt.Sprintf("The token sees no address of Linode %d in the cluster's subnets", linode),
		Fix:    "give the Linode an interface in one, add its subnet to --subnet-names or --subnet-ids, or give the token's user a grant on it",
	}
}

// subnetFor returns the Linode's subnet that contains a range: the API routes no other.
func subnetFor(layout vpc.Layout, linode int, pods netip.Prefix) (vpc.Subnet, error) {
	subnets := layout.SubnetsOf(linode)
	if len(subnets) == 0 {
		return vpc.Subnet{}, notInVPC(linode)
	}
	i := slices.IndexFunc(subnets, func(subnet vpc.Subnet) bool { return address.Within(pods, subnet.Range) })
	if i < 0 {
		return vpc.Subnet{}, unfit(linode, pods, fmt.Sprintf("it lies outside %s (%s)", subnets[0], subnets[0].Range))
	}
	return subnets[i], nil
}

// checkFree refuses what the API would. Whether a listed route of the very same range may go is the controller's to say.
func checkFree(layout vpc.Layout, linode int, pods netip.Prefix, listed bool) error {
	subnet, err := subnetFor(layout, linode, pods)
	if err != nil || listed {
		return err
	}
	for _, use := range subnet.Uses(layout.Rows(subnet).All) {
		if use.Range.Overlaps(pods) {
			return unfit(linode, pods, fmt.Sprintf("it overlaps %s (%s)", use.By, use.Range))
		}
	}
	return nil
}

func unfit(linode int, pods netip.Prefix, why string) cloud.Problem {
	return cloud.Problem{
		Reason: "PodRangeUnfit",
		Cause:  fmt.Sprintf("The range %s cannot be routed to Linode %d: %s", pods, linode, why),
		Fix:    "free the range, or set --cluster-cidr to a free part of the subnet and delete the Node so that it registers again",
	}
}
