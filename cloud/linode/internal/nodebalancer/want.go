package nodebalancer

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// wanted is the state to reach. Where the Service cannot be read, it repeats what is there.
type wanted struct {
	// withheld is set when nothing may be written at all.
	withheld bool
	label    string
	tags     []string
	throttle int
	ports    []wantedPort
	path     backend.Path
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
	want := wanted{label: p.label(), throttle: p.spec.Throttle, path: backend.Path{Region: p.config.Region}}
	have := p.have
	if have == nil {
		have = &balancer{}
	} else {
		want.path.Region = have.region
	}
	want.tags = mergeTags(have.tags, p.record.Tags, p.spec.Tags, ownerTag(p.request.Service.UID))
	for _, port := range p.spec.Ports {
		want.ports = append(want.ports, wantedPort{Port: port, deferred: slices.Contains(p.deferred, port.PortKey)})
	}
	p.chooseBackends(ctx, &want, have)
	return want, nil
}

func (p *pass) chooseBackends(ctx context.Context, want *wanted, have *balancer) {
	verdicts := p.judge.Verdicts(ctx, p.request.Nodes, want.path)
	choice := backend.Choose(verdicts, have.backends(), func(addr netip.Addr) string {
		return p.refusals.reason(refusalKey{want.path.Region, want.path.SubnetID(), addr})
	})
	problems, warnings := choice.Report(p.request.Excluded)
	if want.path.Subnet == nil && !want.path.IPv6 {
		warnings = append(warnings, backend.Overlaps(p.config.PodRanges, p.request.ServiceRanges, p.request.Nodes, p.request.Service.Spec.ClusterIPs)...)
	}
	want.backends, want.skipped = choice.Backends, len(choice.LeftOut)
	want.problems, want.warnings = append(want.problems, problems...), append(want.warnings, warnings...)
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
