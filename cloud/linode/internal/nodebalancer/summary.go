package nodebalancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/words"
)

// summarySteps brings the tags and the throttle in step, with one write.
func (d *driver) summarySteps(j *job, s state, desired balancer.Desired) (steps []step, warnings []cloud.Problem) {
	tags, throttle := wantedTags(j, s, desired.Marks), j.Spec.Throttle
	if j.Spec.Unreadable(spec.Throttle) {
		throttle = s.Throttle
	}
	options := linodego.NodeBalancerUpdateOptions{ClientConnThrottle: &throttle}
	change := step{Phase: balancer.Update, Subject: "tags and throttle", Change: cloud.Change{Action: cloud.Update, Target: s.String()}}
	switch unwritten := diffTags(s.Tags, tags); {
	case len(unwritten) == 0:
	case tagsRefused(j) && desired.MayStayUnmarked:
		warnings = []cloud.Problem{tagsNotWritten(s, unwritten)}
	default:
		options.Tags, change.Details = tags, unwritten
		if !slices.Equal(ownership.Owners(s.Tags), desired.Marks.Owners) {
			change.Phase = balancer.Claim
		}
	}
	if s.Throttle != throttle {
		change.Details = append(change.Details, fmt.Sprintf("throttle %d -> %d", s.Throttle, throttle))
	}
	if len(change.Details) == 0 {
		return nil, warnings
	}
	change.Do = func(ctx context.Context, s state) (state, error) { return d.updateSummary(ctx, j, s, options) }
	return []step{change}, warnings
}

func (d *driver) updateSummary(ctx context.Context, j *job, s state, options linodego.NodeBalancerUpdateOptions) (state, error) {
	updated, err := d.client.UpdateNodeBalancer(ctx, s.ID, options)
	if err == nil {
		s.Summary = updated
	} else if user := cmp.Or(j.SeenBy, "unknown"); cloudapi.Is(err, cloudapi.Forbidden) && options.Tags != nil && j.Notes.TagsRefused != user {
		// A user who may not write tags may still write all else. Where the tag is needed, the next try fails for good.
		j.Notes.TagsRefused, err = user, &balancer.Replan{}
	}
	return s, err
}

// wantedTags adds the tags that name the Service and its cluster only along with another change, so that an upgrade writes none for them.
func wantedTags(j *job, s state, marks balancer.Marks) []string {
	tags := ownership.MergeTags(s.Tags, j.Notes.Tags, askedTags(j), j.Request.Service.UID)
	if j.Balancer.Marks.LastOwner() == "" {
		unnamed := marks
		unnamed.Namespace, unnamed.Service, unnamed.Cluster = "", "", j.Balancer.Marks.Cluster
		if len(diffTags(s.Tags, ownership.WithMarks(tags, unnamed))) == 0 {
			return s.Tags
		}
	}
	return ownership.WithMarks(tags, marks)
}

func askedTags(j *job) []string {
	if j.Spec.Unreadable(spec.Tags) {
		return j.Notes.Tags
	}
	return j.Spec.Tags
}

// tagsRefused reports whether the token's user is one that may not write tags.
func tagsRefused(j *job) bool {
	return j.Notes.TagsRefused != "" && j.Notes.TagsRefused == cmp.Or(j.SeenBy, j.Notes.TagsRefused)
}

func tagsNotWritten(s state, unwritten []string) cloud.Problem {
	return cloud.Problem{
		Reason: "TagsNotWritten",
		Cause:  "The token may not write the tags of " + s.String() + ", where its owner is recorded. It is served without this change: " + words.Some(unwritten),
		Fix:    "make that change in Cloud Manager, or use an administrator's token. Without its owner's tag, a Service in another cluster can take it",
	}
}

func diffTags(observed, desired []string) (details []string) {
	for _, tag := range desired {
		if !ownership.HasTag(observed, tag) {
			details = append(details, fmt.Sprintf("add tag %q", tag))
		}
	}
	for _, tag := range observed {
		switch {
		case ownership.HasTag(desired, tag):
		case len(ownership.Owners([]string{tag})) > 0:
			// Its UID is the key to a take-over.
			details = append(details, "remove the former owner's tag")
		default:
			details = append(details, fmt.Sprintf("remove tag %q", tag))
		}
	}
	return details
}
