package nodebalancer

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// report fills in the result and the record. Pending is what a plan would still change.
func (p *pass) report(want wanted, pending []change) {
	for _, c := range pending {
		p.result.Changes = append(p.result.Changes, c.Change)
	}
	p.result.Problems = append(p.result.Problems, want.problems...)
	p.result.Warnings = append(p.result.Warnings, want.warnings...)
	p.result.SkippedNodes = want.skipped
	if p.have == nil {
		if p.record.Gone {
			p.result.Status = &v1.LoadBalancerStatus{}
		}
		return
	}
	if !p.holds(p.have.header) {
		return
	}
	p.record.NodeBalancer, p.record.Creating, p.record.Hidden, p.record.Gone = p.have.id, time.Time{}, false, false
	if !slices.ContainsFunc(p.record.Tags, func(tag string) bool { return hasTag(p.have.tags, tag) && !hasTag(want.tags, tag) }) {
		p.record.Tags = p.spec.Tags
	}
	p.record.User = cmp.Or(p.have.seenBy, p.record.User)
	if p.publishes(p.have.header) || len(p.have.ports) > 0 {
		p.result.Status = p.status()
	}
}

func (p *pass) status() *v1.LoadBalancerStatus {
	return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: p.have.hostname, IP: p.have.ipv4}}}
}
