package nodebalancer

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// report fills in the result and the record. Pending is what a plan would still change.
func (p *pass) report(want wanted, pending []change) {
	for _, c := range pending {
		p.result.Changes = append(p.result.Changes, c.Change)
	}
	p.result.Problems = append(p.result.Problems, want.problems...)
	p.result.Warnings = append(p.result.Warnings, want.warnings...)
	p.result.SkippedNodes = want.skipped
	if p.have == nil || !p.holds(p.have.header) || want.withheld {
		return
	}
	p.record.settle(p.have.id)
	p.record.User, p.record.Selector = cmp.Or(p.have.seenBy, p.record.User), p.selector().String()
	if p.pendingTakeOver() != "" && !p.namedUnusable {
		p.record.TookOverFrom = p.spec.TakeOverFrom
	}
	if !slices.ContainsFunc(p.have.tags, func(tag string) bool { return !hasTag(want.tags, tag) }) {
		p.record.Tags = p.askedTags()
	}
	if w := p.have.wall; w != nil && w.id == want.wall.userID {
		p.record.UserFirewall = w.id
	} else if p.managed(w) && p.tagged(w) {
		p.record.Firewall, p.record.UserFirewall = true, 0
	} else if w == nil && p.have.wallKnown {
		p.record.UserFirewall = 0
	}
	p.tidyUploads(want)
	// One that comes from elsewhere has ports already, which lead to this cluster only once it has backends here.
	ready := len(p.have.ports) > 0 && len(want.backends) > 0 && !p.unguarded
	if want.running && !p.spec.Unreadable(spec.Status) || !want.running && ready {
		p.result.Status = p.status()
		p.record.Shown = describeIngress(p.result.Status.Ingress[0])
	}
}

func (p *pass) status() *v1.LoadBalancerStatus {
	// A private frontend has no host name.
	if p.spec.HostnameOnly && p.have.hostname != "" {
		return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: p.have.hostname}}}
	}
	var mode *v1.LoadBalancerIPMode
	if p.spec.IPMode != "" {
		mode = &p.spec.IPMode
	} else if shown := p.request.Service.Status.LoadBalancer.Ingress; len(shown) > 0 {
		mode = shown[0].IPMode
	}
	status := &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: p.have.hostname, IP: p.have.ipv4, IPMode: mode}}}
	if p.spec.IPv6Ingress && p.have.ipv6 != "" {
		status.Ingress = append(status.Ingress, v1.LoadBalancerIngress{Hostname: p.have.hostname, IP: p.have.ipv6, IPMode: mode})
	}
	return status
}
