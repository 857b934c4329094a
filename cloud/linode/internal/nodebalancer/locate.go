package nodebalancer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

const (
	// listAge is how old a shared list may be.
	listAge = 30 * time.Second
	notSeen = "NodeBalancerNotSeen"
)

func (m *Manager) search(ctx context.Context, filter api.Filter) ([]header, error) {
	list, err := m.client.NodeBalancers(ctx, filter)
	if err != nil {
		return nil, api.Explain(err, "NodeBalancers cannot be listed")
	}
	headers := make([]header, len(list.Items))
	for i, raw := range list.Items {
		headers[i] = headerFrom(raw)
	}
	return headers, nil
}

func first(headers []header, match func(header) bool) *header {
	if i := slices.IndexFunc(headers, match); i >= 0 {
		found := headers[i]
		return &found
	}
	return nil
}

// locate finds the NodeBalancer that the Service is to use. Nil means that one may be created.
func (p *pass) locate(ctx context.Context) (*header, error) {
	if err := p.followStatus(ctx); err != nil {
		return nil, err
	}
	namesOwn := p.pendingTakeOver() == "" && (p.spec.NodeBalancerID == 0 || p.spec.NodeBalancerID == p.record.NodeBalancer)
	if namesOwn && p.remembered != nil && p.remembered.id == p.record.NodeBalancer {
		return &p.remembered.header, nil
	}
	named, namedErr := p.findNamed(ctx)
	if named != nil && (named.id == p.record.NodeBalancer || p.record.NodeBalancer == 0 && p.publishes(*named)) {
		return named, namedErr
	}
	switchable := named != nil && namedErr == nil && !p.spec.Invalid
	if switchable && p.record.NodeBalancer != 0 {
		return p.switchTo(named, p.record.NodeBalancer), nil
	}
	own, err := p.findOwn(ctx)
	if problem, ok := errors.AsType[cloud.Problem](err); ok && switchable && problem.Reason == notSeen {
		// What the token does not show cannot be deleted, and the user has named its successor.
		err = nil
	}
	switch {
	case err != nil:
		return nil, err
	case own == nil || named != nil && named.id == own.id:
		return named, namedErr
	case switchable:
		return p.switchTo(named, own.id), nil
	case namedErr != nil:
		// The one that it has goes on being served.
		p.fail("nodebalancer-id", namedErr)
	}
	p.namedUnusable = named != nil || namedErr != nil
	return own, p.admit(*own)
}

// followStatus drops a record that another controller has overtaken, as during a rollback, by moving the Service to another NodeBalancer.
func (p *pass) followStatus(ctx context.Context) error {
	ingress := p.request.Service.Status.LoadBalancer.Ingress
	if p.record.Shown == "" || len(ingress) == 0 || describeIngress(ingress[0]) == p.record.Shown {
		return nil
	}
	headers, err := p.list.Since(ctx, time.Now())
	if shown := first(headers, p.publishes); shown != nil && shown.id != p.record.NodeBalancer && p.mayRetire(*shown) {
		p.record = record{Adopted: true, Firewall: p.record.Firewall, Tags: p.record.Tags, TookOverFrom: p.record.TookOverFrom}
	}
	return err
}

func (p *pass) switchTo(named *header, former int) *header {
	p.record.Former = append(slices.DeleteFunc(p.record.Former, func(id int) bool { return id == named.id || id == former }), former)
	p.record.moveTo(named.id)
	return named
}

// findOwn finds the NodeBalancer that the Service has had until now. It returns nil only if there is none.
func (p *pass) findOwn(ctx context.Context) (*header, error) {
	if id := p.record.NodeBalancer; id != 0 {
		own, err := p.readOrProve(ctx, id)
		if own == nil && err == nil {
			p.record.moveTo(0)
			p.record.Gone, p.result.Status = true, &v1.LoadBalancerStatus{}
		}
		return own, err
	}
	if len(p.request.Service.Status.LoadBalancer.Ingress) > 0 && !p.record.Gone && p.record.Creating.IsZero() {
		return p.findPublished(ctx)
	}
	return p.findMarked(ctx)
}

// read returns a NodeBalancer as it is now or, in a batch, as it has been since the batch began.
func (p *pass) read(ctx context.Context, id int) (*header, error) {
	if since, shared := p.batchStart(); shared {
		headers, err := p.list.Since(ctx, since)
		// One that is not ours yet is read by ID, since its tags are about to be rewritten.
		if found := first(headers, func(h header) bool { return h.id == id }); err == nil && found != nil && (p.holds(*found) || !p.writes) {
			return found, nil
		}
	}
	raw, err := p.client.NodeBalancer(ctx, id)
	if err != nil {
		return nil, err
	}
	found := headerFrom(*raw)
	return &found, nil
}

// batchStart returns how fresh a shared list must be, and whether one may be used at all.
func (p *pass) batchStart() (since time.Time, shared bool) {
	since = time.Now().Add(-listAge)
	if p.request.Batch.After(since) {
		since = p.request.Batch
	}
	return since, !p.request.Batch.IsZero()
}

// readOrProve returns nil only with proof that the NodeBalancer was deleted.
func (p *pass) readOrProve(ctx context.Context, id int) (*header, error) {
	found, err := p.read(ctx, id)
	if err == nil {
		return found, nil
	}
	if !api.Is(err, api.NotFound) {
		return nil, api.Explain(err, "NodeBalancer %d cannot be read", id)
	}
	if user, err := p.client.User(ctx); err == nil && p.record.Deleting == id && user.UID == p.record.User {
		return nil, nil
	}
	_, err = p.client.ProveGone(ctx, api.Absent{
		Kind: "NodeBalancer", Entity: linodego.EntityNodebalancer, ID: id, Witness: p.record.User,
		Listed: func(ctx context.Context) (found, complete bool, err error) {
			all, err := p.client.NodeBalancers(ctx, nil)
			return slices.ContainsFunc(all.Items, func(item linodego.NodeBalancer) bool { return item.ID == id }), all.Complete, err
		},
	})
	if err != nil {
		problem := cloud.AsProblem(err, "")
		problem.Fix += ". If you know that it is gone, " + resetFix(p.request.Service)
		return nil, problem
	}
	return nil, nil
}

// findPublished goes by the Service's status, which is all that Linode's controller leaves.
func (p *pass) findPublished(ctx context.Context) (*header, error) {
	headers, err := p.list.Get(ctx, listAge)
	if err == nil && (p.request.Leaving || first(headers, p.publishes) == nil) {
		headers, err = p.list.Since(ctx, time.Now())
	}
	if err != nil {
		return nil, err
	}
	shown := p.request.Service.Status.LoadBalancer.Ingress[0]
	matches := slices.DeleteFunc(slices.Clone(headers), func(h header) bool { return !p.publishes(h) })
	if marked := first(matches, p.holds); marked != nil {
		return marked, nil
	}
	if matches, err = p.inFrontendSubnet(ctx, matches); err != nil {
		return nil, err
	}
	if len(matches) == 1 {
		return &matches[0], nil
	}
	if len(matches) > 1 {
		return nil, refuse("NodeBalancerAmbiguous", "name the subnet of the right one in the frontend-subnet-id annotation",
			"NodeBalancers %d and %d both have the address %s of the Service's status", matches[0].id, matches[1].id, shown.IP)
	}
	return nil, cloud.Problem{
		Reason: notSeen,
		Cause:  fmt.Sprintf("The Service's status shows %s, but the token sees no NodeBalancer there, and nothing proves that it was deleted", describeIngress(shown)),
		Fix:    "use a token of its account with a grant on it. If it is gone, or never was a NodeBalancer, " + resetFix(p.request.Service),
	}
}

func describeIngress(ingress v1.LoadBalancerIngress) string {
	if ingress.IP != "" {
		return ingress.IP
	}
	return ingress.Hostname
}

// findMarked goes by the tag and the label that a create sets.
func (p *pass) findMarked(ctx context.Context) (*header, error) {
	unsettled := !p.record.Creating.IsZero()
	var headers []header
	var err error
	if unsettled || p.request.Leaving {
		headers, err = p.search(ctx, api.Filter{"+or": []api.Filter{{"label": p.label()}, {"tags": ownerTag(p.request.Service.UID)}}})
	} else {
		headers, err = p.list.Get(ctx, listAge)
	}
	if err != nil {
		return nil, err
	}
	found := first(headers, func(h header) bool { return p.holds(h) || h.label == p.label() })
	if found != nil && !unsettled && !p.request.Leaving {
		// The list may be older than a deletion.
		if found, err = p.read(ctx, found.id); api.Is(err, api.NotFound) {
			return nil, nil
		} else if err != nil {
			return nil, api.Explain(err, "The NodeBalancer labelled %s cannot be read", p.label())
		}
	}
	if found != nil || !unsettled {
		return found, nil
	}
	return nil, p.trustAbsence(ctx)
}

// trustAbsence checks that this token would see the NodeBalancer, had the create that was sent gone through.
func (p *pass) trustAbsence(ctx context.Context) error {
	user, err := p.client.ReadUser(ctx)
	if err != nil {
		return api.Explain(err, "It is unknown whether NodeBalancer %s was created", p.label())
	}
	// A user gets a grant on what it creates.
	if user.UID == p.record.User && (!user.Restricted || !p.record.Hidden) {
		return nil
	}
	return p.hiddenProblem()
}

func (p *pass) hiddenProblem() error {
	return cloud.Problem{
		Reason: notSeen,
		Cause:  fmt.Sprintf("A NodeBalancer labelled %s may have been created for this Service by user %s, but the token does not show it", p.label(), p.record.User),
		Fix:    "use a token of that account with a grant on it. If there is none, " + resetFix(p.request.Service),
	}
}
