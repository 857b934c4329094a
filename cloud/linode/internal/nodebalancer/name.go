package nodebalancer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
)

const nameTaken = "NodeBalancerNameTaken"

// chooseName returns the label to change to now, or "". The generated label stays while an unanswered
// create may land, since it is what prevents a twin, and while a former NodeBalancer may have the name.
func (m *Manager) chooseName(ctx context.Context, name string, nb api.Summary, since time.Time, r ownership.Record) (string, []cloud.Problem) {
	if name == "" || name == nb.Label || r.CreatePending() || len(r.Former) > 0 {
		return "", nil
	}
	// Any recent list may say that it is free, since the API checks too. Only a fresh one may say that it is taken.
	for _, since := range []time.Time{time.Now().Add(-ownership.ListAge), since} {
		all, _ := m.list.Since(ctx, since)
		if !slices.ContainsFunc(all, func(other api.Summary) bool { return other.ID != nb.ID && strings.EqualFold(other.Label, name) }) {
			return name, nil
		}
	}
	return "", []cloud.Problem{nameProblem(name)}
}

func nameProblem(name string) cloud.Problem {
	return cloud.Problem{
		Reason: nameTaken, Cause: fmt.Sprintf("nodebalancer-name is %q, but another NodeBalancer of the account has that label, so this one is not renamed", name),
		Fix: "choose another name, or rename the other",
	}
}

// rename stores the record first: once the generated label is gone, a repeated create would succeed.
func (w writer) rename(ctx context.Context, o observed, name string) (observed, error) {
	if err := w.journal.Save(ctx); err != nil {
		return o, err
	}
	renamed, err := w.client.UpdateNodeBalancer(ctx, o.ID, linodego.NodeBalancerUpdateOptions{Label: &name})
	if err == nil {
		o.Summary = renamed
	} else if cloudapi.Blames(err, "label") && cloudapi.Says(err, "unique") {
		err = nameProblem(name)
	}
	return o, err
}
