package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// wanted is the state to reach. Where the Service cannot be read, it repeats what is there.
type wanted struct {
	// running is set when the Service already takes traffic through this NodeBalancer.
	running bool
	// closed is set when access cannot be restricted as asked, so that nothing new may be opened.
	closed bool
	// withheld is set when nothing may be written at all.
	withheld bool

	label    string
	plan     linodego.NodeBalancerPlanType
	tags     []string
	throttle int
	wall     wantedWall
	ports    []wantedPort

	// The sites are for a create, and nil outside a VPC.
	backendSite, frontendSite *site
	path                      backend.Path
	// pathErr is set when the path's subnet could not be read.
	pathErr  error
	backends []backend.Backend

	skipped            int
	problems, warnings []cloud.Problem
}

type wantedPort struct {
	spec.Port
	// certificateDue is set when the port has another certificate than its Secret.
	certificateDue bool
	// deferred is set when the port must be left out of a create.
	deferred bool
}

func (p *pass) want(ctx context.Context) (wanted, error) {
	want := wanted{
		running: p.running(), label: p.label(), plan: cmp.Or(p.spec.Type, p.config.Type), throttle: p.spec.Throttle,
		path: backend.Path{Region: p.config.Region, IPv6: p.spec.IPv6Backends},
	}
	if want.withheld = p.spec.Invalid && !want.running; want.withheld {
		return want, nil
	}
	place := p.placeNew
	if p.have != nil {
		place, want.path.Region, want.plan = p.placeExisting, p.have.region, p.have.plan
	}
	if err := place(ctx, &want); err != nil {
		return want, err
	}
	p.wantFirewall(ctx, &want)
	want.withheld = want.closed && !want.running

	have := cmp.Or(p.have, &balancer{})
	want.tags = mergeTags(have.tags, p.record.Tags, p.askedTags(), ownerTag(p.request.Service.UID))
	if p.spec.Unreadable(spec.Throttle) {
		want.throttle = have.throttle
	}
	for _, port := range p.spec.Ports {
		existing := have.port(port.PortKey)
		port.Frozen = port.Frozen || want.closed && existing == nil
		want.ports = append(want.ports, wantedPort{port, p.certificateDue(existing, port), slices.Contains(p.deferred, port.PortKey)})
	}
	p.chooseBackends(ctx, &want, have)
	return want, nil
}

func (p *pass) askedTags() []string {
	if p.spec.Unreadable(spec.Tags) {
		return p.record.Tags
	}
	return p.spec.Tags
}

func (p *pass) chooseBackends(ctx context.Context, want *wanted, have *balancer) {
	nodes, excluded := p.selectNodes()
	var verdicts []backend.Verdict
	if want.pathErr != nil {
		verdicts = backend.Doubts(nodes, want.pathErr)
	} else {
		verdicts = p.judge.Verdicts(ctx, nodes, want.path)
	}
	limit := spec.MostPremiumBackends
	if want.plan == linodego.NBTypeCommon {
		limit = spec.MostCommonBackends
	}
	choice := backend.Choose(verdicts, have.backends(), limit, func(addr netip.Addr) string {
		return p.refusals.reason(refusalKey{want.path.Region, want.path.SubnetID(), addr})
	})
	problems, warnings := choice.Report(excluded)
	if want.path.Subnet == nil && !want.path.IPv6 {
		warnings = append(warnings, backend.Overlaps(p.config.PodRanges, p.request.ServiceRanges, nodes, p.request.Service.Spec.ClusterIPs)...)
		if p.spec.Backend != (spec.Place{}) && !p.config.VPC.Enabled {
			warnings = append(warnings, cloud.Problem{
				Reason: "AnnotationIgnored", Cause: "The backend VPC annotations have no effect, since VPC backends are off",
				Fix: "set --vpc-names, and do not set --disable-nodebalancer-vpc-backends",
			})
		}
	}
	want.backends, want.skipped = choice.Backends, len(choice.LeftOut)
	want.problems, want.warnings = append(want.problems, problems...), append(want.warnings, warnings...)
}

// selector falls back on the last good one, so that a bad one holds up no change of Nodes.
func (p *pass) selector() labels.Selector {
	if last, err := labels.Parse(p.record.Selector); err == nil && p.spec.Unreadable(spec.Selection) {
		return last
	}
	return p.spec.Selector
}

func (p *pass) selectNodes() (nodes []*v1.Node, excluded map[string]string) {
	selector := p.selector()
	if selector.Empty() {
		return p.request.Nodes, p.request.Excluded
	}
	excluded = map[string]string{}
	maps.Copy(excluded, p.request.Excluded)
	why := fmt.Sprintf("it does not match the node-selector %q", selector)
	for _, node := range p.request.Nodes {
		if selector.Matches(labels.Set(node.Labels)) {
			nodes = append(nodes, node)
		} else {
			excluded[node.Name] = why
		}
	}
	return nodes, excluded
}

// mergeTags keeps the tags that a person set, drops those that are no longer asked for, and adds the rest.
func mergeTags(have, askedBefore, asked []string, owner string) []string {
	tags := slices.DeleteFunc(withoutOwners(have), func(tag string) bool { return hasTag(askedBefore, tag) && !hasTag(asked, tag) })
	for _, tag := range append(withoutOwners(asked), owner) {
		if !hasTag(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

func hasTag(tags []string, tag string) bool {
	return slices.ContainsFunc(tags, func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(tag)) })
}
