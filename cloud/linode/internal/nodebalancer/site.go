package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/address"
)

// VPCBackends is what the flags say about reaching backends through a VPC.
type VPCBackends struct {
	Enabled bool
	// Subnet is the default subnet for backend ranges, if one is given.
	Subnet vpc.Reference
}

// site is a place in a VPC, resolved to its subnet.
type site struct {
	subnet vpc.Subnet
	linodego.NodeBalancerVPCOptions
}

// backendSite returns where a new NodeBalancer would reach its backends from, or nil if not through a VPC.
func (m *Manager) backendSite(ctx context.Context, of spec.Spec) (*site, error) {
	if !m.config.VPC.Enabled || of.IPv6Backends {
		return nil, nil
	}
	asked, network := of.Backend, m.judge.Network
	cluster, err := network.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	subnet, home := cluster[0], vpc.Reference{ID: cluster[0].VPCID}
	named := asked.VPCName != "" || asked.SubnetName != ""
	flagged := m.config.VPC.Subnet != vpc.Reference{}
	switch {
	case asked.SubnetID != 0:
		subnet, err = network.Find(ctx, vpc.Reference{}, vpc.Reference{ID: asked.SubnetID})
	case named:
		if asked.VPCName != "" {
			home = vpc.Reference{Label: asked.VPCName}
		}
		subnet, err = network.Find(ctx, home, vpc.Reference{Label: cmp.Or(asked.SubnetName, subnet.Label)})
	case flagged:
		if m.config.VPC.Subnet.ID != 0 {
			home = vpc.Reference{}
		}
		subnet, err = network.Find(ctx, home, m.config.VPC.Subnet)
	}
	if err != nil {
		return nil, err
	}
	chosen := &site{subnet, linodego.NodeBalancerVPCOptions{SubnetID: subnet.ID}}
	switch pool := m.config.Defaults.BackendRanges; {
	case asked.IPv4Range.IsValid():
		chosen.IPv4Range = asked.IPv4Range.String()
	case pool.IsValid() && !named && !flagged && (asked.SubnetID == 0 || address.Within(pool, subnet.Range)):
		chosen.IPv4Range, chosen.IPv4RangeAutoAssign = pool.String(), true
	}
	return chosen, nil
}

// frontendSite returns nil for a public frontend.
func (p *pass) frontendSite(ctx context.Context) (*site, error) {
	asked := p.spec.Frontend
	if asked == (spec.Place{}) {
		return nil, nil
	}
	home, name := vpc.Reference{Label: asked.VPCName}, vpc.Reference{Label: asked.SubnetName}
	if asked.SubnetID != 0 {
		home, name = vpc.Reference{}, vpc.Reference{ID: asked.SubnetID}
	}
	subnet, err := p.judge.Network.Find(ctx, home, name)
	if err != nil {
		return nil, err
	}
	return &site{subnet, linodego.NodeBalancerVPCOptions{SubnetID: subnet.ID, IPv4Range: rangeText(asked.IPv4Range), IPv6Range: rangeText(asked.IPv6Range)}}, nil
}

func rangeText(prefix netip.Prefix) string {
	if !prefix.IsValid() {
		return ""
	}
	return prefix.String()
}

// placeNew decides where a new NodeBalancer goes, and refuses what the API would.
func (p *pass) placeNew(ctx context.Context, want *wanted) (err error) {
	if want.backendSite, err = p.backendSite(ctx, p.spec); err == nil {
		want.frontendSite, err = p.frontendSite(ctx)
	}
	if err != nil {
		return api.Explain(err, "The NodeBalancer's subnet cannot be found")
	}
	premium := want.plan != linodego.NBTypeCommon
	switch {
	case want.frontendSite != nil && p.record.FrontendIgnored:
		return p.frontendIgnored()
	case want.frontendSite != nil && !premium:
		return refuse("NodeBalancerTypeUnfit", "set the nodebalancer-type annotation to premium", "A private frontend needs a premium NodeBalancer, so none is created")
	case premium && want.backendSite == nil && !want.path.IPv6:
		return refuse("NodeBalancerTypeUnfit", "use the type common, or VPC backends (--vpc-names), or IPv6 backends",
			"A %s NodeBalancer cannot reach private IPv4 backends, so none is created", want.plan)
	}
	if want.backendSite != nil {
		want.path.Subnet = &want.backendSite.subnet
	}
	var claimed []cloud.Taken
	for _, chosen := range []*site{want.backendSite, want.frontendSite} {
		if chosen == nil || chosen.IPv4Range == "" {
			continue
		}
		if err := p.checkRange(ctx, *chosen, claimed); err != nil {
			return err
		}
		if !chosen.IPv4RangeAutoAssign && want.frontendSite != nil && want.frontendSite.SubnetID == chosen.SubnetID {
			claimed = append(claimed, cloud.Taken{Range: netip.MustParsePrefix(chosen.IPv4Range), By: "the Service's own backend range"})
		}
	}
	if asked := p.spec.Frontend.IPv6Range; asked.IsValid() {
		subnet := want.frontendSite.subnet
		if !slices.ContainsFunc(subnet.IPv6, func(whole netip.Prefix) bool { return address.Within(asked, whole) }) {
			return refuse("VPCRangeUnfit", "choose a part of the subnet's IPv6 range, or drop frontend-ipv6-range",
				"The range %s cannot be used in %s: it lies outside its IPv6 ranges %v", asked, subnet, subnet.IPv6)
		}
	}
	return nil
}

// checkRange refuses a range outside its subnet or, unless it is a pool to carve from, one that is in use.
func (p *pass) checkRange(ctx context.Context, chosen site, claimed []cloud.Taken) error {
	asked := netip.MustParsePrefix(chosen.IPv4Range)
	unfit := func(format string, args ...any) error {
		return refuse("VPCRangeUnfit", "choose a free range of that subnet, outside the pod ranges",
			"The range %s cannot be used in %s (%s): %s", asked, chosen.subnet, chosen.subnet.Range, fmt.Sprintf(format, args...))
	}
	if !address.Within(asked, chosen.subnet.Range) {
		return unfit("it lies outside")
	}
	if chosen.IPv4RangeAutoAssign {
		return nil
	}
	used, err := p.judge.Network.Used(ctx, chosen.subnet)
	// A token without the scope for addresses leaves that part of the check to the API.
	if err != nil && !api.Is(err, api.ScopeMissing, api.Forbidden) {
		return api.Explain(err, "The addresses of %s cannot be read", chosen.subnet)
	}
	used = append(used, claimed...)
	for _, node := range p.request.Nodes {
		for _, pods := range address.PodRanges(node) {
			used = append(used, cloud.Taken{Range: pods, By: "the pod range of Node " + node.Name})
		}
	}
	if i := slices.IndexFunc(used, func(use cloud.Taken) bool { return use.Range.Overlaps(asked) }); i >= 0 {
		return unfit("it overlaps %s (%s)", used[i].By, used[i].Range)
	}
	return nil
}
