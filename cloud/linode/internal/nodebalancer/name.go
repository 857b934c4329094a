package nodebalancer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

const nameTaken = "NodeBalancerNameTaken"

// chooseName finds the label to change to now, if any. The generated label stays while an unanswered
// create may take effect, since it is what prevents a twin, and while a former NodeBalancer may have the name.
func (d *driver) chooseName(ctx context.Context, j *job) {
	name := j.Spec.Name
	if j.Spec.rename = ""; name == "" || name == j.Balancer.Name || j.Record.CreatePending(d.Capabilities()) || len(j.Record.Former) > 0 {
		return
	}
	// Any recent list may say that it is free, since the API checks too. Only a fresh one may say that it is taken.
	for _, since := range []time.Time{time.Now().Add(-listAge), j.ListedSince} {
		all, _ := d.list.Since(ctx, since)
		if !slices.ContainsFunc(all, func(other balancer.Balancer) bool {
			return other.ID != j.Balancer.ID && strings.EqualFold(other.Name, name)
		}) {
			j.Spec.rename = name
			return
		}
	}
	j.Spec.problems = append(j.Spec.problems, nameProblem(name))
}

func nameProblem(name string) cloud.Problem {
	return cloud.Problem{
		Reason: nameTaken, Fix: "choose another name, or rename the other",
		Cause: fmt.Sprintf("nodebalancer-name is %q, but another NodeBalancer of the account has that label, so this one is not renamed", name),
	}
}

func (d *driver) renameSteps(j *job, s state) []step {
	name := j.Spec.rename
	if name == "" || s.ID == 0 {
		return nil
	}
	return []step{{
		Phase: balancer.Cosmetic, Subject: "label",
		Change: cloud.Change{Action: cloud.Update, Target: s.String(), Details: []string{fmt.Sprintf("label %q -> %q", s.Label, name)}},
		Do: func(ctx context.Context, s state) (state, error) {
			// Once the generated label is gone a repeated create would succeed, so the record must have the ID by then.
			if err := j.Save(ctx); err != nil {
				return s, err
			}
			renamed, err := d.client.UpdateNodeBalancer(ctx, s.ID, linodego.NodeBalancerUpdateOptions{Label: &name})
			if err == nil {
				s.Summary = renamed
			} else if cloudapi.Blames(err, "label") && cloudapi.Says(err, "unique") {
				err = balancer.Failure{Kind: balancer.Stuck, Problem: nameProblem(name)}
			}
			return s, err
		},
	}}
}
