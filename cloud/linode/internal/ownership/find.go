package ownership

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/internal/recent"
)

const (
	// ListAge is how old a shared list may be.
	ListAge = 30 * time.Second
	// NotSeen and Unsettled are the reasons for a NodeBalancer that may exist unseen, and for one that may still appear.
	NotSeen, Unsettled = "NodeBalancerNotSeen", "CreateUnsettled"
)

// Finder looks for one Service's NodeBalancer. It only reads. A Summary with the ID 0 is no NodeBalancer.
type Finder struct {
	Claim
	Client *api.Client
	List   *cloudapi.Shared[[]api.Summary]
	// Ungranted holds, by ID, the 403 to the last read of a named NodeBalancer, since a list does not say why it lacks one.
	Ungranted *recent.Map[int, error]
	// Urgent is set for a user's change. ListedSince is how fresh a list must be to say that something is missing.
	Urgent      bool
	ListedSince time.Time
	// Batch, unless zero, is how fresh a list must be to stand in for a read by ID.
	Batch time.Time
	// LastSeen is the NodeBalancer that this process last knew as the Service's, which outlasts a status that is cleared.
	LastSeen int
	// InSubnet reports whether a NodeBalancer with the status's address is in the Service's VPC, since private addresses repeat.
	InSubnet func(context.Context, api.Summary) (bool, error)
	// ServesOutside reports whether a NodeBalancer has a backend that is no nodePort of this cluster.
	ServesOutside func(context.Context, api.Summary) (bool, error)

	// passedOver are those that a list shows as the Service's, and that have turned out not to be.
	passedOver []int
}

// Found is the NodeBalancer that a Service is to use.
type Found struct {
	api.Summary
	// Stays is set when the Service goes on with its own, though it names another. Why is that one's fault, if it has any.
	Stays bool
	Why   error
	// Borrowed is set for one that serves something else, and is taken only with an administrator's consent. It must never be deleted.
	Borrowed bool
}

// Search lists NodeBalancers.
func Search(ctx context.Context, client *api.Client, filter api.Filter) ([]api.Summary, error) {
	list, err := client.NodeBalancers(ctx, filter)
	if err != nil {
		return nil, cloudapi.Explain(err, "NodeBalancers cannot be listed")
	}
	return list.Items, nil
}

func first(all []api.Summary, match func(api.Summary) bool) api.Summary {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i]
	}
	return api.Summary{}
}

// Find returns none only if one may be created, and brings the record up to date. What is remembered saves a read.
func (f Finder) Find(ctx context.Context, r *Record, remembered api.Summary) (Found, error) {
	if err := f.followStatus(ctx, r); err != nil {
		return Found{}, err
	}
	found, err := f.choose(ctx, r, remembered)
	if r.NodeBalancer == 0 && r.Attachments != nil && (found.ID == 0 || r.Attachments.Of != found.ID) {
		r.Attachments = nil
	}
	if err == nil && r.NodeBalancer == 0 && f.Shows(found.Summary) && !f.Owns(found.Summary) && found.Label != f.Label {
		r.Adopted = true
	}
	if err == nil && f.allowed(found.Summary) && f.isStranger(found.Summary) {
		found.Borrowed, err = f.ServesOutside(ctx, found.Summary)
	}
	if err == nil {
		err = f.findLate(ctx, r, found.Summary)
	}
	return found, err
}

func (f Finder) choose(ctx context.Context, r *Record, remembered api.Summary) (Found, error) {
	// A move that is called off before the tag was written leads back to the NodeBalancer that the Service had.
	if i := slices.IndexFunc(r.Former, func(id int) bool { return !slices.Contains(r.Unclaimed, id) }); i >= 0 &&
		slices.Contains(r.Unclaimed, r.NodeBalancer) && f.ID == 0 && f.PendingTakeOver(*r) == "" && !f.Invalid {
		back := r.Former[i]
		r.Former[i] = r.NodeBalancer
		r.MoveTo(back)
	}
	own, known := remembered, remembered.ID != 0 && remembered.ID == r.NodeBalancer
	if known && (f.Owns(own) || f.Shows(own)) && f.PendingTakeOver(*r) == "" && (f.ID == 0 || f.ID == own.ID) {
		return Found{Summary: own}, nil
	}
	named, namedErr := f.findNamed(ctx, *r)
	if named.ID != 0 && (named.ID == r.NodeBalancer || r.NodeBalancer == 0 && f.Shows(named)) {
		return Found{Summary: named}, namedErr
	}
	usable := named.ID != 0 && namedErr == nil && !f.Invalid
	if usable && r.NodeBalancer != 0 {
		own.ID = r.NodeBalancer
	} else if !known {
		var err error
		// What the token does not show cannot be deleted, and the user has named its successor.
		if own, err = f.findOwn(ctx, r); err != nil && !(usable && cloud.AsProblem(err, "").Reason == NotSeen) {
			return Found{}, err
		}
	}
	switch {
	case own.ID == 0 || own.ID == named.ID:
		return Found{Summary: named}, namedErr
	case usable:
		r.Former = append(slices.DeleteFunc(r.Former, func(id int) bool { return id == named.ID || id == own.ID }), own.ID)
		if r.MoveTo(named.ID); !f.Owns(named) && !f.Shows(named) && !slices.Contains(r.Unclaimed, named.ID) {
			r.Unclaimed = append(r.Unclaimed, named.ID)
		}
		return Found{Summary: named}, nil
	}
	return Found{Summary: own, Stays: named.ID != 0 || namedErr != nil, Why: namedErr}, f.Admit(own, *r)
}

// FindOwn returns the NodeBalancer that the Service has had until now, whatever it names.
func (f Finder) FindOwn(ctx context.Context, r *Record) (api.Summary, error) {
	if err := f.followStatus(ctx, r); err != nil {
		return api.Summary{}, err
	}
	own, err := f.findOwn(ctx, r)
	if err == nil {
		err = f.findLate(ctx, r, own)
	}
	return own, err
}

// findLate adds to the former NodeBalancers one that an unanswered create has made beside the Service's own.
// That cannot happen while its own has the generated label.
func (f Finder) findLate(ctx context.Context, r *Record, own api.Summary) (err error) {
	if r.Unanswered == 0 || own.ID == 0 {
		return nil
	}
	var all []api.Summary
	pending := r.CreatePending()
	switch {
	case own.Label == f.Label:
	case pending:
		all, err = f.List.Get(ctx, ListLag/2)
	default:
		all, err = Search(ctx, f.Client, api.Filter{"label": f.Label})
	}
	for _, nb := range all {
		if nb.Label == f.Label && f.Owns(nb) && nb.ID != own.ID && nb.ID != r.Deleting && !slices.Contains(r.Former, nb.ID) {
			r.Former, r.Unanswered = append(r.Former, nb.ID), max(r.Unanswered-1, 0)
		}
	}
	if !pending && err == nil {
		r.Unanswered = 0
	}
	return err
}

// followStatus drops a record that another controller has overtaken, as during a rollback, by moving the Service to another NodeBalancer.
func (f Finder) followStatus(ctx context.Context, r *Record) error {
	if shown := Shown(f.Service.Status.LoadBalancer); r.Shown == "" || shown == "" || shown == r.Shown {
		return nil
	}
	all, err := f.List.Since(ctx, time.Now())
	if shown := first(all, f.Shows); shown.ID != 0 && shown.ID != r.NodeBalancer && !slices.Contains(r.Former, shown.ID) && f.MayRetire(shown, *r) {
		*r = Record{Adopted: true, Firewall: r.Firewall, Tags: r.Tags, TookOverFrom: r.TookOverFrom, OwnAccess: r.OwnAccess, DefaultAccess: r.DefaultAccess}
	}
	return err
}

func (f Finder) findOwn(ctx context.Context, r *Record) (api.Summary, error) {
	if r.NodeBalancer != 0 {
		own, err := f.ReadOrProve(ctx, r.NodeBalancer, *r)
		if own.ID != 0 || err != nil {
			return own, err
		}
		r.MoveTo(0)
		if r.Gone = true; r.Unanswered == 0 {
			return own, nil
		}
	} else if Shown(f.Service.Status.LoadBalancer) != "" && !r.Gone && r.Creating.IsZero() {
		return f.findPublished(ctx)
	}
	return f.findMarked(ctx, r)
}

// Read returns a NodeBalancer as it is now or, in a batch, as it has been since the batch began.
func (f Finder) Read(ctx context.Context, id int) (api.Summary, error) {
	if !f.Batch.IsZero() {
		all, _ := f.List.Since(ctx, f.Batch)
		// The list may be older than this Service's own claim, so it is not believed if it names another owner.
		if found := first(all, func(nb api.Summary) bool { return nb.ID == id }); found.ID != 0 && (f.Owns(found) || len(Owners(found.Tags)) == 0) {
			return found, nil
		}
	}
	return f.Client.NodeBalancer(ctx, id)
}

// ReadOrProve returns none only with proof that the NodeBalancer was deleted.
func (f Finder) ReadOrProve(ctx context.Context, id int, r Record) (api.Summary, error) {
	found, err := f.Read(ctx, id)
	if err == nil {
		return found, nil
	}
	if !cloudapi.Is(err, cloudapi.NotFound) {
		return found, cloudapi.Explain(err, "NodeBalancer %d cannot be read", id)
	}
	if user, err := f.Client.User(ctx); err == nil && r.Deleting == id && user.UID == r.User {
		return found, nil
	}
	if _, err := f.Client.ProveGone(ctx, api.Absent{
		Kind: "NodeBalancer", Entity: linodego.EntityNodebalancer, ID: id, Witness: r.User,
		Listed: func(ctx context.Context) (found, complete bool, err error) {
			if time.Since(r.Sent) < ListLag {
				return false, false, cloud.Problem{Reason: Unsettled, Cause: fmt.Sprintf("NodeBalancer %d is new, and the API does not show it yet", id), Fix: "wait a few seconds"}
			}
			all, err := f.Client.NodeBalancers(ctx, nil)
			return slices.ContainsFunc(all.Items, func(nb api.Summary) bool { return nb.ID == id }), all.Complete, err
		},
	}); err != nil {
		problem := cloud.AsProblem(err, "")
		problem.Fix += ". If you know that it is gone, " + ResetFix(f.Service)
		return found, problem
	}
	return found, nil
}

// findPublished goes by the Service's status, which is all that Linode's controller leaves.
func (f Finder) findPublished(ctx context.Context) (none api.Summary, err error) {
	all, err := f.List.Get(ctx, ListAge)
	if err == nil && f.Leaving {
		all, err = f.List.Since(ctx, time.Now())
	} else if err == nil && !slices.ContainsFunc(all, f.Shows) {
		all, err = f.List.Since(ctx, f.ListedSince)
	}
	if tagged := first(all, func(nb api.Summary) bool { return f.Shows(nb) && f.Owns(nb) }); tagged.ID != 0 || err != nil {
		return tagged, err
	}
	var matches []api.Summary
	for _, nb := range all {
		if !f.Shows(nb) {
			continue
		}
		if inside, err := f.InSubnet(ctx, nb); err != nil {
			return none, err
		} else if inside {
			matches = append(matches, nb)
		}
	}
	shown := Shown(f.Service.Status.LoadBalancer)
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return none, cloud.Problem{
			Reason: NotSeen,
			Cause:  fmt.Sprintf("The Service's status shows %s, but the token sees no NodeBalancer there, and nothing proves that it was deleted", shown),
			Fix:    "use a token of its account with a grant on it. If it is gone, or never was a NodeBalancer, " + ResetFix(f.Service),
		}
	}
	return none, Refuse("NodeBalancerAmbiguous", "name the subnet of the right one in the frontend-subnet-id annotation",
		"NodeBalancers %d and %d both have the address %s of the Service's status", matches[0].ID, matches[1].ID, shown)
}

// findMarked goes by the label and the tag that a create sets.
func (f Finder) findMarked(ctx context.Context, r *Record) (found api.Summary, err error) {
	unsettled := !r.Creating.IsZero()
	if found, err = f.readMarked(ctx, *r); err != nil {
		return found, err
	}
	if found.ID != 0 && !f.Owns(found) && (found.Label != f.Label || f.isAnothers(found)) {
		// It has been taken over, and may have taken the label along.
		if found.Label == f.Label {
			r.LabelTakenBy, r.Hidden = found.ID, false
			f.Label = LabelBeside(f.Prefix, f.Service.UID, found.ID)
		}
		f.passedOver = append(slices.Clone(f.passedOver), found.ID)
		return f.findMarked(ctx, r)
	}
	if f.Owns(found) && (unsettled || r.Unanswered > 0) {
		r.Settle(found.ID)
		r.Unanswered = max(r.Unanswered-1, 0)
	}
	if found.ID != 0 || !unsettled {
		return found, nil
	}
	return found, f.trustAbsence(ctx, *r)
}

// readMarked returns, as it is now, a NodeBalancer that has or lately had the Service's tag or label.
func (f Finder) readMarked(ctx context.Context, r Record) (api.Summary, error) {
	passedOver := func(id int) bool { return r.Gone && id == r.Deleting || slices.Contains(f.passedOver, id) }
	var found api.Summary
	for _, filter := range []api.Filter{{"label": f.Label}, {"tags": Tag(f.Service.UID)}} {
		all, err := f.listMarked(ctx, r, filter)
		if err != nil {
			return found, err
		}
		found = first(all, func(nb api.Summary) bool { return (f.Owns(nb) || nb.Label == f.Label) && !passedOver(nb.ID) })
		if found.ID != 0 {
			break
		}
	}
	if found.ID == 0 && !r.Gone && !passedOver(f.LastSeen) {
		// The list may be older than the create, and a rename has freed the label.
		found.ID = f.LastSeen
	}
	if found.ID == 0 {
		return found, nil
	}
	// The list may be older than a deletion.
	found, err := f.Client.NodeBalancer(ctx, found.ID)
	if cloudapi.Deleted(err) != nil {
		return found, cloudapi.Explain(err, "The NodeBalancer labelled %s cannot be read", f.Label)
	}
	return found, nil
}

func (f Finder) listMarked(ctx context.Context, r Record, filter api.Filter) ([]api.Summary, error) {
	switch {
	case f.Leaving && !f.Urgent && r.CreatePending():
		return f.List.Get(ctx, ListLag/2)
	case f.Leaving || !r.Creating.IsZero():
		return Search(ctx, f.Client, filter)
	}
	return f.List.Get(ctx, ListAge)
}

// trustAbsence checks that this token would see the NodeBalancer, had the create that was sent gone through.
func (f Finder) trustAbsence(ctx context.Context, r Record) error {
	user, err := f.Client.ReadUser(ctx)
	if err != nil {
		return cloudapi.Explain(err, "It is unknown whether NodeBalancer %s was created", f.Label)
	}
	// A user gets a grant on what it creates.
	if user.UID == r.User && (!user.Restricted || !r.Hidden) {
		return nil
	}
	return cloud.Problem{
		Reason: NotSeen,
		Cause:  fmt.Sprintf("A NodeBalancer labelled %s may have been created for this Service by user %s, but the token does not show it", f.Label, r.User),
		Fix:    "use a token of that account with a grant on it. If there is none, " + ResetFix(f.Service),
	}
}
