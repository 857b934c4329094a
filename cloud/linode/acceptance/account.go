package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

// The collections in which the suite creates things.
const (
	nodeBalancers = "/nodebalancers"
	linodes       = "/linode/instances"
	firewalls     = "/networking/firewalls"
	vpcs          = "/vpcs"
)

const locks = "/locks"

// target is where the suite runs.
type target struct {
	url, region string
	// restrictedToken is of a restricted user of the same account, or empty.
	token, restrictedToken string
	premium                bool
}

// account is one run's view of an account. It writes only to what the run has created.
type account struct {
	target
	*acceptance.Run
	// version is that of the API which the current check uses.
	version string
	billed  map[product]int
	shared  shared
}

func newAccount(at target, out io.Writer) *account {
	a := &account{target: at, version: stable, billed: map[product]int{}}
	a.Run = acceptance.NewRun(acceptance.API{
		Collections: []string{nodeBalancers, linodes, firewalls, vpcs},
		NameField:   "label",
		HasTag: func(collection string, item value) bool {
			// A VPC has only the label.
			return collection == vpcs || slices.Contains(item.At("tags").List(), value{JSON: a.Tag})
		},
		List: func(ctx context.Context, collection string) ([]value, error) {
			return a.fetchAll(ctx, request{path: collection})
		},
		Delete:  a.remove,
		Command: "make acceptance",
	}, out)
	return a
}

// remove deletes something that the run has created, and first any lock that it has been given.
func (a *account) remove(ctx context.Context, m acceptance.Made) (reply, error) {
	deletion := request{method: http.MethodDelete, path: m.Path, token: m.Token}
	answer, err := a.send(ctx, deletion)
	if err != nil || answer.OK() || answer.Status == http.StatusNotFound {
		return answer, err
	}
	// A token that cannot list locks has made none.
	all, _ := a.fetchAll(ctx, request{path: locks, version: beta})
	for _, lock := range all {
		if lock.Text("entity.type") == "nodebalancer" && pathOf(nodeBalancers, lock.At("entity")) == m.Path {
			if _, err := a.fetch(ctx, request{method: http.MethodDelete, path: pathOf(locks, lock), version: beta}); err != nil {
				return answer, err
			}
			return a.send(ctx, deletion)
		}
	}
	return answer, nil
}

// create marks a new object as the run's, and keeps to the cost that was announced.
func (a *account) create(ctx context.Context, token, collection string, body object) (reply, error) {
	kind := productOf(collection, body)
	if most, billed := a.allowance()[kind]; billed && a.billed[kind] >= most {
		return reply{}, fmt.Errorf("the run has created the %d %s that it announced", most, kind)
	}
	label, given := body["label"].(string)
	if !given {
		label = a.NextName()
	}
	body["label"] = label
	if collection != firewalls && body["region"] == nil {
		body["region"] = a.region
	}
	if collection != vpcs {
		body["tags"] = []string{a.Tag}
	}
	answer, err := a.send(ctx, request{method: http.MethodPost, path: collection, body: body, token: token})
	if answer.Refused() {
		return answer, err
	}
	a.billed[kind]++
	if answer.OK() && answer.ID() != nil {
		a.Created(acceptance.Made{Path: collection + "/" + answer.Text("id"), Token: token})
	} else {
		a.MayHaveCreated(label)
	}
	return answer, err
}
