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
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// call is a step that leaves the state as it is.
func call(change cloud.Change, do func(context.Context) error) step {
	return step{Change: change, Do: func(ctx context.Context, s state) (state, error) { return s, do(ctx) }}
}

// Disconnect deletes a port that has no other backend, which takes one call.
func (d *driver) Disconnect(s state, goes func(balancer.Backend) bool) (steps []step) {
	// No step follows one that has failed, so the first that meets a lock sees to every port.
	unlessLocked := func(ctx context.Context, err error) error {
		if blamesLock(err) {
			return d.rejectInstead(ctx, s, s.ports, goes)
		}
		return err
	}
	for _, p := range s.ports {
		going := slices.DeleteFunc(slices.Clone(p.backends), func(b portBackend) bool { return !goes(b.forEngine()) })
		change := cloud.Change{Action: cloud.Delete, Target: fmt.Sprintf("%s of %s", p.PortKey, s.Summary), Disruption: "its connections are cut"}
		if len(going) > 0 && len(going) == len(p.backends) {
			change.Details = []string{fmt.Sprintf("it leads to nodePort %d, which another Service may get", going[0].nodePort)}
			steps = append(steps, call(change, func(ctx context.Context) error {
				return unlessLocked(ctx, cloudapi.Deleted(d.client.DeletePort(ctx, s.ID, p.id)))
			}))
			continue
		}
		for _, b := range going {
			change.Action, change.Details = cloud.Update, []string{"remove " + b.String()}
			steps = append(steps, call(change, func(ctx context.Context) error {
				return unlessLocked(ctx, d.client.DeleteBackend(ctx, s.ID, p.id, b.id))
			}))
		}
	}
	return steps
}

func (d *driver) Release(_ *job, b balancer.Balancer, marks balancer.Marks) step {
	return call(cloud.Change{Action: cloud.Update, Target: b.Title, Details: []string{"remove this Service's tag"}}, func(ctx context.Context) error {
		_, err := d.client.UpdateNodeBalancer(ctx, int(b.ID), linodego.NodeBalancerUpdateOptions{Tags: ownership.WithMarks(summaryOf(b).Tags, marks)})
		return err
	})
}

func (d *driver) Teardown(ctx context.Context, j *job, b balancer.Balancer, run func(step) error) (deleted state, err error) {
	nb := summaryOf(b)
	deleted.Summary = nb
	if deleted.firewall.Attached, err = d.tagManagedFirewall(ctx, j, b, run); err != nil {
		return deleted, err
	}
	if j.Request.Leaving && b.ID == j.Balancer.ID {
		// The address is released only afterwards, since a lock that the API does not show may block the deletion.
		if j.Notes.Releasing = ""; j.Spec.ReleaseIPv4 {
			j.Notes.Releasing = nb.IPv4
		}
	}
	deleting := call(cloud.Change{
		Action: cloud.Delete, Target: b.Title, Details: []string{"its address is " + nb.IPv4}, Disruption: "all its traffic stops", Product: product(nb.Region, nb.Type),
	}, func(ctx context.Context) error {
		err := cloudapi.Deleted(d.client.DeleteNodeBalancer(ctx, nb.ID))
		if blamesLock(err) {
			return lockFailure(nb)
		}
		return err
	})
	deleting.Deletes = true
	return deleted, run(deleting)
}

// tagManagedFirewall tags a managed firewall that was never adopted, so that it is found once its NodeBalancer is gone.
func (d *driver) tagManagedFirewall(ctx context.Context, j *job, b balancer.Balancer, run func(step) error) (*firewall.Firewall, error) {
	switch w := &j.Spec; {
	case w.FirewallID != 0, w.ACL == nil && b.Name == j.Name, w.Unreadable(spec.Access) && b.Marks.OwnedBy(j.Request.Service.UID):
		return nil, nil // Any that it has is the user's, or is in the notes.
	}
	keeper := d.keeper(j)
	attached, err := keeper.Attached(ctx, int(b.ID))
	if !keeper.Manages(attached, *j.Notes) {
		return nil, err
	}
	j.Notes.Firewall = true
	return attached, d.runFirewallChanges(j, keeper.Update(attached, nil), run)
}

func (d *driver) runFirewallChanges(j *job, changes []firewall.Change, run func(step) error) error {
	for _, change := range changes {
		if err := run(d.firewallStep(j, change, balancer.Unguard)); err != nil {
			return err
		}
	}
	return nil
}

// cleanUp releases a reserved address, and deletes the managed firewalls that guard nothing any more.
func (d *driver) cleanUp(ctx context.Context, j *job, after balancer.Retirement[state], run func(step) error) error {
	var unguarded []int
	var known []*firewall.Firewall
	for _, deleted := range after.Deleted {
		if unguarded = append(unguarded, deleted.ID); deleted.firewall.Attached != nil {
			known = append(known, deleted.firewall.Attached)
		}
	}
	keep, listed := 0, j.Notes.FirewallsListed()
	switch attached, asksForOne := after.Kept.firewall.Attached, j.Spec.ACL != nil; {
	case j.Request.Leaving:
		if err := d.releaseAddress(j, after.OwnRemains, run); err != nil {
			return err
		}
	case d.keeper(j).Manages(attached, *j.Notes) && (asksForOne || !after.Changed || !j.Request.DryRun):
		if keep = attached.ID; !after.Moved && !(j.Notes.FirewallTwin && listed) {
			return nil
		}
	case !asksForOne:
		// The firewall no longer guards this one, whatever a list says.
		unguarded = append(unguarded, after.Kept.ID)
	case !after.Moved:
		return nil
	}
	if j.Notes.Firewall {
		changes, err := d.keeper(j).CleanUp(ctx, keep, known, unguarded, *j.Notes)
		if err = cmp.Or(d.runFirewallChanges(j, changes, run), err); err != nil {
			return err
		}
	}
	j.Notes.Firewall = keep != 0
	j.Notes.FirewallTwin = j.Notes.FirewallTwin && keep != 0 && !listed
	forgetOwnAccess(j)
	return nil
}

func (d *driver) releaseAddress(j *job, stillInUse bool, run func(step) error) error {
	if address := j.Notes.Releasing; address != "" && !stillInUse {
		if err := run(call(cloud.Change{Action: cloud.Delete, Target: "the reservation of " + address}, func(ctx context.Context) error {
			return cloudapi.Deleted(d.client.ReleaseReservedIP(ctx, address))
		})); err != nil {
			return err
		}
	}
	j.Notes.Releasing = ""
	return nil
}
