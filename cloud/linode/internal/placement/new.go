// Package placement deals with what is fixed when a NodeBalancer is created: its region, type, kind of backends, VPCs and address.
package placement

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
)

// VPCBackends is what the flags say about reaching backends through a VPC.
type VPCBackends struct {
	// Enabled is set where they name a VPC to use. Automatic is set where they neither name nor forbid one.
	Enabled, Automatic bool
	// Subnet is the default subnet for backend ranges, if one is given.
	Subnet vpc.Reference
}

// Placer holds what the flags say. It only reads.
type Placer struct {
	Region   string
	Type     linodego.NodeBalancerPlanType
	VPC      VPCBackends
	Ranges   netip.Prefix
	Client   *api.Client
	Network  *vpc.Network
	Backends backend.Validator
}

// Placement is where a NodeBalancer is, or is to be.
type Placement struct {
	Type linodego.NodeBalancerPlanType
	Path backend.Path
	// Backend and Frontend are for a create, and empty outside a VPC.
	Backend, Frontend Side
	Warnings          []cloud.Problem
}

// Side is a place in a VPC, resolved to its subnet.
type Side struct {
	Subnet vpc.Subnet
	linodego.NodeBalancerVPCOptions
}

// backendSide returns where a new NodeBalancer would reach its backends from, given the cluster's first subnet.
func (p Placer) backendSide(ctx context.Context, asked spec.Place, subnet vpc.Subnet) (_ Side, err error) {
	home := vpc.Reference{ID: subnet.VPCID}
	named, flagged := asked.VPCName != "" || asked.SubnetName != "", p.VPC.Subnet != vpc.Reference{}
	switch {
	case asked.SubnetID != 0:
		subnet, err = p.Network.Find(ctx, vpc.Reference{}, vpc.Reference{ID: asked.SubnetID})
	case named:
		subnet, err = p.Network.Find(ctx, cmp.Or(vpc.Reference{Label: asked.VPCName}, home), vpc.Reference{Label: cmp.Or(asked.SubnetName, subnet.Label)})
	case p.VPC.Subnet.ID != 0:
		subnet, err = p.Network.Find(ctx, vpc.Reference{}, p.VPC.Subnet)
	case flagged:
		subnet, err = p.Network.Find(ctx, home, p.VPC.Subnet)
	}
	side := Side{subnet, linodego.NodeBalancerVPCOptions{SubnetID: subnet.ID, IPv4Range: rangeText(asked.IPv4Range)}}
	if side.IPv4Range == "" && p.Ranges.IsValid() && !named && !flagged && (asked.SubnetID == 0 || address.Within(p.Ranges, subnet.Range)) {
		side.IPv4Range, side.IPv4RangeAutoAssign = p.Ranges.String(), true
	}
	return side, err
}

func (p Placer) frontendSide(ctx context.Context, asked spec.Place) (Side, error) {
	if asked == (spec.Place{}) {
		return Side{}, nil
	}
	home, name := vpc.Reference{Label: asked.VPCName}, vpc.Reference{Label: asked.SubnetName}
	if asked.SubnetID != 0 {
		home, name = vpc.Reference{}, vpc.Reference{ID: asked.SubnetID}
	}
	subnet, err := p.Network.Find(ctx, home, name)
	return Side{subnet, linodego.NodeBalancerVPCOptions{SubnetID: subnet.ID, IPv4Range: rangeText(asked.IPv4Range), IPv6Range: rangeText(asked.IPv6Range)}}, err
}

func rangeText(prefix netip.Prefix) string {
	if !prefix.IsValid() {
		return ""
	}
	return prefix.String()
}

// New decides where a new NodeBalancer goes, and refuses what the API would. The path is set even with an error.
func (p Placer) New(ctx context.Context, asked spec.Spec, nodes []*v1.Node) (at Placement, err error) {
	at = Placement{Type: cmp.Or(asked.Type, p.Type), Path: backend.Path{Region: p.Region, IPv6: asked.IPv6Backends}}
	if at.Backend, err = p.newBackendSide(ctx, asked, nodes); err == nil {
		at.Frontend, err = p.frontendSide(ctx, asked.Frontend)
		err = noSubnet(err)
	}
	if at.Path.Err = err; err != nil {
		return at, err
	}
	if at.Backend.SubnetID != 0 {
		at.Path.Subnet = &at.Backend.Subnet
	}
	switch premium, ipv6 := at.Type != linodego.NBTypeCommon, asked.Frontend.IPv6Range; {
	case at.Frontend.SubnetID != 0 && !premium:
		return at, balancer.Refuse("NodeBalancerTypeUnfit", "set the nodebalancer-type annotation to premium", "A private frontend needs a premium NodeBalancer, so none is created")
	case premium && at.Path.Subnet == nil && !at.Path.IPv6:
		return at, balancer.Refuse("NodeBalancerTypeUnfit", "use the type common, or VPC backends (--vpc-names), or IPv6 backends",
			"A %s NodeBalancer cannot reach private IPv4 backends, so none is created", at.Type)
	case ipv6.IsValid() && !slices.ContainsFunc(at.Frontend.Subnet.IPv6, func(whole netip.Prefix) bool { return address.Within(ipv6, whole) }):
		return at, balancer.Refuse("VPCRangeUnfit", "choose a part of the subnet's IPv6 range, or drop frontend-ipv6-range",
			"The range %s cannot be used in %s: it lies outside its IPv6 ranges %v", ipv6, at.Frontend.Subnet, at.Frontend.Subnet.IPv6)
	}
	if err := p.checkRange(ctx, at.Backend, nodes, nil, netip.Prefix.Overlaps); err != nil {
		return at, err
	}
	var own []cloud.Taken
	if asked.Backend.IPv4Range.IsValid() && at.Backend.SubnetID == at.Frontend.SubnetID {
		own = []cloud.Taken{{Range: asked.Backend.IPv4Range, By: "the Service's own backend range"}}
	}
	// A frontend's range is a pool, from which the API takes one free address.
	return at, p.checkRange(ctx, at.Frontend, nodes, own, address.Within)
}

// checkRange refuses a range that lies outside its subnet, or that clashes with one in use.
func (p Placer) checkRange(ctx context.Context, side Side, nodes []*v1.Node, used []cloud.Taken, clash func(asked, used netip.Prefix) bool) error {
	asked, _ := netip.ParsePrefix(side.IPv4Range)
	unfit := func(why string) error {
		return balancer.Refuse("VPCRangeUnfit", "choose a free range of that subnet, outside the pod ranges",
			"The range %s cannot be used in %s (%s): %s", asked, side.Subnet, side.Subnet.Range, why)
	}
	if asked.IsValid() && !address.Within(asked, side.Subnet.Range) {
		return unfit("it lies outside")
	}
	if !asked.IsValid() || side.IPv4RangeAutoAssign {
		return nil
	}
	listed, err := p.Network.Used(ctx, side.Subnet)
	// A token without the scope for addresses leaves that part of the check to the API.
	if err != nil && !cloudapi.Is(err, cloudapi.ScopeMissing, cloudapi.Forbidden) {
		return cloudapi.Explain(err, "The addresses of %s cannot be read", side.Subnet)
	}
	used = append(listed, used...)
	for _, node := range nodes {
		for _, pods := range address.PodRanges(node) {
			used = append(used, cloud.Taken{Range: pods, By: "the pod range of Node " + node.Name})
		}
	}
	if i := slices.IndexFunc(used, func(use cloud.Taken) bool { return clash(asked, use.Range) }); i >= 0 {
		return unfit(fmt.Sprintf("it overlaps %s (%s)", used[i].By, used[i].Range))
	}
	return nil
}
