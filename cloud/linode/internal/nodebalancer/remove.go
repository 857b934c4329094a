package nodebalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

const locked = "NodeBalancerLocked"

// removal deletes or preserves what one Service no longer needs, from fresh reads alone. In a plan it only lists the changes.
type removal struct {
	writer
	manager *Manager
	writing bool
	// nodes are the cluster's, and writtenAt is when the NodeBalancer was last written.
	nodes     []*v1.Node
	writtenAt time.Time
	changes   []cloud.Change
	// deleted holds the NodeBalancers that are gone, and orphans the managed firewalls that they had.
	deleted []int
	orphans []*firewall.Firewall
}

func (m *Manager) newRemoval(request cloud.Request, claim ownership.Claim, w writer) *removal {
	w.fence = m.fence(func(now api.Summary) error {
		if !claim.MayRetire(now, w.journal.Record) {
			return fmt.Errorf("another Service has just taken %s", now)
		}
		return nil
	})
	w.fence.noteRead(time.Now())
	return &removal{writer: w, manager: m, writing: request.Save != nil, nodes: slices.Concat(request.Nodes, request.Drain.Departing)}
}

// remove deletes all that the Service owns.
func (m *Manager) remove(ctx context.Context, request cloud.Request, finder ownership.Finder, asked spec.Spec, journal *ownership.Journal, remembered observed) ([]cloud.Change, error) {
	r := m.newRemoval(request, finder.Claim, writer{client: m.client, firewalls: m.keeper(finder.Service.UID, asked, journal.Record), journal: journal})
	r.writtenAt = remembered.writtenAt
	writing := r.writing
	unsettled := cloud.Problem{Reason: ownership.Unsettled, Cause: "A create got no answer, so a NodeBalancer may still appear", Fix: "wait up to 90 seconds"}
	pending := journal.CreatePending() || time.Since(journal.Creating) < ownership.ListLag
	own, err := finder.FindOwn(ctx, &journal.Record)
	if err == nil && own.ID == 0 && pending {
		err = unsettled
	}
	if err == nil {
		err = r.retireFormer(ctx, finder, asked)
	}
	if err == nil && own.ID != 0 {
		if journal.Releasing = ""; finder.MayRetire(own, journal.Record) {
			journal.Settle(own.ID)
		}
		err = r.retire(ctx, finder.Claim, own, asked, asked.ReleaseIPv4)
	}
	if address := journal.Releasing; err == nil && address != "" {
		if err = r.write(cloud.Change{Action: cloud.Delete, Target: "the reservation of " + address}, func() error { return cloudapi.Deleted(m.client.ReleaseReservedIP(ctx, address)) }); err == nil {
			journal.Releasing = ""
		}
	}
	if err == nil && writing && pending && journal.Unanswered > 0 && (slices.Contains(r.deleted, own.ID) || own.Label != finder.Label) {
		// The label is free, so an earlier attempt can still succeed.
		err = unsettled
	}
	if err == nil {
		err = r.sweep(ctx, 0)
	}
	return r.changes, err
}

// tidy removes what a Service no longer needs, once everything that it does need is in place.
func (m *Manager) tidy(ctx context.Context, request cloud.Request, out outcome, o observed, d desired, asked spec.Spec, finder ownership.Finder, w writer) outcome {
	writing := request.Save != nil
	moved, keep := len(w.journal.Former) > 0, 0
	// A port that may not be served here must not go on being served there.
	incomplete := slices.ContainsFunc(out.Problems, func(p cloud.Problem) bool { return p.Reason != access.NotServed })
	if errors.Join(out.failures...) != nil || asked.Invalid || d.closed || moved && (incomplete || writing && out.Status == nil) {
		return out
	}
	finder.Batch, w.firewalls.Batch = time.Time{}, time.Time{}
	r := m.newRemoval(request, finder.Claim, w)
	if d.access.Manages(o.firewall.Attached, w.journal.Record) && (asked.ACL != nil || len(out.Changes) == 0 || writing) {
		keep = o.firewall.Attached.ID
	} else if asked.ACL == nil {
		// The firewall no longer guards this one, whatever a list says.
		r.deleted = []int{o.ID}
	}
	err := r.retireFormer(ctx, finder, asked)
	if err == nil && (moved || asked.ACL == nil && keep == 0) {
		err = r.sweep(ctx, keep)
	}
	out.Changes, out.failures = append(out.Changes, r.changes...), append(out.failures, err)
	return out
}

func (r *removal) retireFormer(ctx context.Context, finder ownership.Finder, asked spec.Spec) error {
	for _, id := range slices.Clone(r.journal.Former) {
		former, err := finder.ReadOrProve(ctx, id, r.journal.Record)
		if former.ID != 0 {
			err = r.retire(ctx, finder.Claim, former, asked, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// retire deletes or preserves a NodeBalancer that has just been read, unless it is someone else's.
func (r *removal) retire(ctx context.Context, claim ownership.Claim, nb api.Summary, asked spec.Spec, releaseAddress bool) error {
	if !claim.MayRetire(nb, r.journal.Record) {
		return nil
	}
	r.fence.noteRead(r.fence.asOf)
	unmanaged := claim.Unmanaged(nb, r.journal.Record) && !asked.DeleteUnmanaged
	switch {
	case asked.Unreadable(spec.Removal):
		refusal := ownership.Refuse(asked.Problems[0].Reason, "correct them. Until then "+nb.String()+" is not deleted", "%s", asked.Problems[0].Cause)
		return r.refuse(ctx, claim, nb, refusal)
	case asked.Preserve, unmanaged, ownership.HasTag(nb.Tags, ownership.PreserveTag):
		return r.release(ctx, claim, nb, unmanaged && !asked.Preserve)
	case len(nb.Locks) > 0:
		return r.refuse(ctx, claim, nb, lockProblem(nb))
	case nb.Label == claim.Label && asked.ACL == nil, asked.Unreadable(spec.Access) && claim.Owns(nb), asked.FirewallID != 0:
		return r.deleteOrDisconnect(ctx, claim, nb, releaseAddress)
	}
	// A managed firewall that was never adopted is tagged first, so that it is found once its NodeBalancer is gone.
	attached, err := r.firewalls.Attached(ctx, nb.ID)
	if r.firewalls.Manages(attached, r.journal.Record) {
		r.journal.Firewall, r.orphans = true, append(r.orphans, attached)
		if err = r.fence.write(ctx, nb, ownerTrusted, false, func() error { return nil }); err == nil {
			err = r.applyFirewall(ctx, r.firewalls.Update(attached, nil))
		}
	}
	if err != nil {
		return err
	}
	return r.deleteOrDisconnect(ctx, claim, nb, releaseAddress)
}

// release keeps a NodeBalancer and its address. Its backends go before the owner's tag, so that a crash leaves none unanswered for.
func (r *removal) release(ctx context.Context, claim ownership.Claim, nb api.Summary, becauseUnmanaged bool) error {
	if err := r.disconnectOwn(ctx, claim, nb); err != nil || !claim.Owns(nb) {
		return err
	}
	detail := "preserve it, and remove this Service's tag"
	if becauseUnmanaged {
		detail = "release it, since no controller created it, and remove this Service's tag"
	}
	return r.writeTo(ctx, nb, cloud.Change{Action: cloud.Update, Target: nb.String(), Details: []string{detail}}, func() error {
		_, err := r.client.UpdateNodeBalancer(ctx, nb.ID, linodego.NodeBalancerUpdateOptions{Tags: claim.Preserved(nb, r.journal.Record)})
		return err
	})
}

// refuse leaves a NodeBalancer that cannot be deleted yet. A Service that is being deleted holds
// its nodePorts until then, but one that has changed its type, or is gone, has given them up.
func (r *removal) refuse(ctx context.Context, claim ownership.Claim, nb api.Summary, refusal error) error {
	if claim.Service.DeletionTimestamp != nil && claim.Service.Spec.Type == v1.ServiceTypeLoadBalancer {
		return refusal
	}
	// A lock may forbid this too, and the refusal is what the user can act on.
	_ = r.disconnectOwn(ctx, claim, nb)
	return refusal
}

func (r *removal) deleteOrDisconnect(ctx context.Context, claim ownership.Claim, nb api.Summary, releaseAddress bool) error {
	err := r.delete(ctx, nb, releaseAddress)
	if err != nil && cloud.AsProblem(err, "").Reason == locked {
		return r.refuse(ctx, claim, nb, err)
	}
	return err
}

func lockProblem(nb api.Summary) error {
	return cloud.Problem{Reason: locked, Cause: nb.String() + " has a lock that blocks its deletion", Fix: "remove the lock, or set the preserve annotation"}
}

// delete notes the attempt first, so that after a lost reply a 404 to the same user is proof enough.
// An address is released only afterwards, since a lock that the API does not show may block the deletion.
func (r *removal) delete(ctx context.Context, nb api.Summary, releaseAddress bool) error {
	if r.deleted = append(r.deleted, nb.ID); releaseAddress {
		r.journal.Releasing = nb.IPv4
	}
	return r.writeTo(ctx, nb, cloud.Change{
		Action: cloud.Delete, Target: nb.String(), Details: []string{"its address is " + nb.IPv4}, Disruption: "all its traffic stops", Product: product(nb.Region, nb.Type),
	}, func() error {
		user, err := r.client.User(ctx)
		if err == nil {
			// The record has room for one delete, so it forgets a former NodeBalancer whose own has succeeded.
			r.journal.Former = slices.DeleteFunc(r.journal.Former, func(id int) bool { return id == r.journal.Deleting && id != nb.ID })
			r.journal.User, r.journal.Deleting = user.UID, nb.ID
			err = r.journal.Save(ctx)
		}
		if err == nil {
			err = cloudapi.Deleted(r.client.DeleteNodeBalancer(ctx, nb.ID))
		}
		if cloudapi.Refused(err) {
			r.journal.Deleting = 0
		}
		if cloudapi.Says(err, "lock") {
			return lockProblem(nb)
		}
		return err
	})
}

// sweep deletes the Service's managed firewalls, other than keep. It ends a removal.
func (r *removal) sweep(ctx context.Context, keep int) (err error) {
	var changes []firewall.Change
	if r.journal.Firewall {
		changes, err = r.firewalls.Sweep(ctx, keep, r.orphans, r.deleted, r.journal.Record)
	}
	if err = cmp.Or(r.applyFirewall(ctx, changes), err); err == nil {
		r.journal.Firewall, r.journal.Former, r.journal.Unclaimed = keep != 0, nil, nil
	}
	return err
}

func (r *removal) applyFirewall(ctx context.Context, changes []firewall.Change) error {
	for _, c := range changes {
		if err := r.write(c.Change, func() error { _, err := r.firewalls.Apply(ctx, firewall.State{}, 0, c, r.journal); return err }); err != nil {
			return err
		}
	}
	return nil
}

// writeTo makes a change to a NodeBalancer, unless another Service has taken it meanwhile.
func (r *removal) writeTo(ctx context.Context, nb api.Summary, c cloud.Change, call func() error) error {
	return r.write(c, func() error { return r.fence.write(ctx, nb, ownerTrusted, false, call) })
}

func (r *removal) write(c cloud.Change, call func() error) error {
	if r.writing {
		if err := call(); err != nil {
			return cloudapi.Explain(err, "Could not %s %s", c.Action, c.Target)
		}
	}
	r.changes = append(r.changes, c)
	return nil
}

// rejectPublic refuses a NodeBalancer that is public where a private one was asked for. One that was created for this Service has no ports yet, and is deleted.
func (w writer) rejectPublic(ctx context.Context, o observed, claim ownership.Claim, writing bool, made []cloud.Change) ([]cloud.Change, error) {
	if o.Label != claim.Label || len(o.ports) > 0 {
		return made, ownership.Refuse("PrivateFrontendUnavailable", "use a NodeBalancer that has one, or remove the frontend annotations",
			"The Service asks for a private frontend, but %s is public, so it is not used", o.Summary)
	}
	r := &removal{writer: w, writing: writing, changes: made}
	w.journal.FrontendIgnored = true
	if err := r.delete(ctx, o.Summary, false); err != nil {
		return made, err
	}
	w.journal.MoveTo(0)
	return r.changes, frontendIgnored(claim)
}

func frontendIgnored(claim ownership.Claim) error {
	return ownership.Refuse("PrivateFrontendUnavailable",
		"set LINODE_API_VERSION to v4beta, and ask Linode to enable private frontends for the account; then, to try again, "+ownership.ResetFix(claim.Service),
		"The API ignored the private frontend and made a public NodeBalancer, which was deleted before it had any port")
}
