package nodebalancer

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/words"
)

// report fills in the result and the record. Pending is what a plan would still change.
func report(out outcome, o observed, d desired, asked spec.Spec, found ownership.Found, claim ownership.Claim, r *ownership.Record, pending []change, failed []failure) outcome {
	if o.fresh.ports && len(out.Changes) == 0 {
		out.Health = health(o.ports, o.kinds(), *r)
	}
	for _, c := range pending {
		out.Changes = append(out.Changes, c.Change)
	}
	unguarded := false
	for _, f := range failed {
		out.failures, unguarded = append(out.failures, f.err), unguarded || f.stage <= guard && f.stage != closeUnguarded
	}
	if len(pending) > 0 && len(r.Former) > 0 {
		// The plan of a move shows the address that it leads to.
		out.Status = status(o, asked, claim.Service)
	}
	if r.Adopted && asked.Ranges.Restricted() && slices.ContainsFunc(pending, func(c change) bool { return c.stage == guard && c.Disruption != "" }) {
		out.Notes = append(out.Notes, "Linode's controller ignores loadBalancerSourceRanges. To keep that so, annotate the Service with "+spec.Prefix+"enforce-source-ranges=false")
	}
	if d.firewall.Conflict != nil {
		out.Problems = append(out.Problems, *d.firewall.Conflict)
	}
	out.Problems, out.SkippedNodes = slices.Concat(out.Problems, d.problems, d.choice.problems, d.nameProblems), d.choice.skipped
	out.UnusedNodes = d.choice.unused
	out.Warnings = slices.Concat(out.Warnings, d.Warnings, d.choice.warnings, d.choice.network)
	untagged := tagsRefused(o, claim, *r)
	if !claim.Owns(o.Summary) && !untagged || d.withheld {
		return out
	}
	r.Settle(o.ID)
	r.User, r.Selector = cmp.Or(o.seenBy, r.User), d.selector.String()
	if claim.PendingTakeOver(*r) != "" && !found.Stays {
		r.TookOverFrom = claim.TakeOverFrom
	}
	tags := claim.Tags(o.Summary, askedTags(asked, *r), *r)
	if unwritten := diffTags(o.Tags, tags); untagged && len(unwritten) > 0 {
		out.Warnings = append(out.Warnings, cloud.Problem{
			Reason: "TagsNotWritten",
			Cause:  "The token may not write the tags of " + o.String() + ", where its owner is recorded. It is served without this change: " + words.Some(unwritten),
			Fix:    "make that change in Cloud Manager, or use an administrator's token. Without its owner's tag, a Service in another cluster can take it",
		})
	}
	if !slices.ContainsFunc(o.Tags, func(tag string) bool { return !ownership.HasTag(tags, tag) }) {
		r.Tags = askedTags(asked, *r)
	}
	r.Named = r.Named || ownership.Name(o.Tags) != ""
	if !asked.Unreadable(spec.Access) {
		d.access.Note(o.firewall, r)
	}
	if !d.closed && !unguarded {
		noteDefaultAccess(asked, r)
		r.OpenFirewall = d.openFirewall
	}
	r.Unserved = nil
	for key := range d.unserved {
		r.Unserved = append(r.Unserved, access.Port(key).String())
	}
	slices.Sort(r.Unserved)
	tidyUploads(r, o, d.ports)
	// One that comes from elsewhere has ports already, which lead to this cluster only once it has backends here.
	ready := slices.ContainsFunc(o.ports, func(p port) bool { return len(p.members) > 0 }) && d.choice.count > 0 && !unguarded
	if d.running && !asked.Unreadable(spec.Status) || !d.running && ready {
		out.Status = status(o, asked, claim.Service)
	}
	return out
}

func status(o observed, asked spec.Spec, service *v1.Service) *v1.LoadBalancerStatus {
	// A private frontend has no host name.
	if asked.HostnameOnly && o.Hostname != "" {
		return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: o.Hostname}}}
	}
	var mode *v1.LoadBalancerIPMode
	if asked.IPMode != "" {
		mode = new(asked.IPMode)
	} else if shown := service.Status.LoadBalancer.Ingress; len(shown) > 0 {
		mode = shown[0].IPMode
	}
	status := &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: o.Hostname, IP: o.IPv4, IPMode: mode}}}
	if asked.IPv6Ingress && o.IPv6 != "" {
		status.Ingress = append(status.Ingress, v1.LoadBalancerIngress{Hostname: o.Hostname, IP: o.IPv6, IPMode: mode})
	}
	return status
}
