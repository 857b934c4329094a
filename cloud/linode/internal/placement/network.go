package placement

import (
	"context"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/words"
)

// newBackendSide returns where in a VPC a new NodeBalancer would reach its backends from, if in any. It reads the
// region's capabilities only where neither a subnet nor a private IP shows the region to be an ordinary one.
func (p Placer) newBackendSide(ctx context.Context, asked spec.Spec, nodes []*v1.Node) (Side, error) {
	if asked.IPv6Backends {
		return Side{}, p.CheckRegion(ctx, false)
	}
	if p.VPC.Enabled {
		side, err := p.flaggedSide(ctx, asked)
		if err == nil {
			return side, nil
		}
		if unfit := p.CheckRegion(ctx, true); unfit != nil {
			return side, unfit
		}
		return side, noSubnet(err)
	}
	survey := p.survey(ctx, asked, nodes)
	if !survey.NoPrivateIPs {
		return Side{}, nil
	}
	if err := p.CheckRegion(ctx, false); err != nil || !p.needsVPC(survey) {
		return Side{}, err
	}
	return p.sideOfLinodes(ctx, survey.WithLinodeInterfaces)
}

// sideOfLinodes uses the subnet that the Linodes are in. It does not choose between several.
func (p Placer) sideOfLinodes(ctx context.Context, linodes []int) (Side, error) {
	subnets, err := p.Network.Containing(ctx, linodes)
	if err != nil || len(subnets) == 0 {
		return Side{}, noSubnet(err)
	}
	if len(subnets) > 1 {
		var names []string
		for _, subnet := range subnets {
			names = append(names, subnet.String())
		}
		return Side{}, balancer.Refuse("SubnetAmbiguous", "choose one with --vpc-names and --subnet-names",
			"The Nodes have no private IPs and are in several subnets (%s), so no NodeBalancer is created", words.Some(names))
	}
	// The backend annotations count only once the flags name a VPC.
	side, err := p.backendSide(ctx, spec.Place{}, subnets[0])
	return side, noSubnet(err)
}

// flaggedSide goes by the VPC flags alone.
func (p Placer) flaggedSide(ctx context.Context, asked spec.Spec) (Side, error) {
	if !p.VPC.Enabled || asked.IPv6Backends {
		return Side{}, nil
	}
	cluster, err := p.Network.Cluster(ctx)
	if err != nil {
		return Side{}, err
	}
	return p.backendSide(ctx, asked.Backend, cluster[0])
}

// NodesNeedVPC reports whether a NodeBalancer for these Nodes would be put in their VPC although no flag names it.
func (p Placer) NodesNeedVPC(ctx context.Context, asked spec.Spec, nodes []*v1.Node) bool {
	return p.VPC.Automatic && p.needsVPC(p.survey(ctx, asked, nodes))
}

func (p Placer) needsVPC(survey backend.Survey) bool {
	return p.VPC.Automatic && len(survey.WithLinodeInterfaces) > 0
}

func (p Placer) survey(ctx context.Context, asked spec.Spec, nodes []*v1.Node) backend.Survey {
	if asked.Selector != nil && !asked.Selector.Empty() {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *v1.Node) bool {
			return !asked.Selector.Matches(labels.Set(node.Labels))
		})
	}
	return p.Backends.Survey(ctx, nodes, p.Region)
}

// CheckRegion refuses a region that is known to have no NodeBalancers, or no VPCs where one is needed.
func (p Placer) CheckRegion(ctx context.Context, inVPC bool) error {
	switch {
	case p.Backends.RegionLacks(ctx, p.Region, linodego.CapabilityNodeBalancers):
		return balancer.Refuse("RegionUnfit", "run the Nodes in a region that has them, such as us-ord, and set LINODE_REGION to it",
			"The region %s has no NodeBalancers, so none is created", p.Region)
	case inVPC && p.Backends.RegionLacks(ctx, p.Region, linodego.CapabilityVPCs):
		return balancer.Refuse("RegionUnfit", "correct LINODE_REGION, or drop the VPC flags and use private IPs or IPv6 backends",
			"The flags name a VPC, but the region %s has no VPCs, so no NodeBalancer is created", p.Region)
	}
	return nil
}

// noSubnet explains a failed lookup, and passes nil on.
func noSubnet(err error) error {
	if err == nil {
		return nil
	}
	return cloudapi.Explain(err, "The NodeBalancer's subnet cannot be found")
}
