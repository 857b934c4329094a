package main

import (
	"context"
	"slices"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

// rule is something that the provider believes of the API.
type rule struct {
	claim string
	test  func(*check)
}

// question is something that no source settles.
type question struct {
	text string
	// quirk is the field of linodetest.Quirks with which the simulator answers yes, and "=value" if that is not true.
	quirk string
	probe func(*check) bool
}

func rules() []rule {
	return slices.Concat(accountRules(), balancerRules(), portRules(), firewallRules(), vpcRules())
}

// check is one rule or question under way. Its methods end it, rather than return errors.
type check struct {
	*account
	*acceptance.Check
}

// runSuite prints how each check came out, and cleans up.
func (a *account) runSuite(ctx context.Context) error {
	var allRules []acceptance.Rule
	for _, r := range rules() {
		allRules = append(allRules, acceptance.Rule{Claim: r.claim, Test: func(c *acceptance.Check) { r.test(&check{a, c}) }})
	}
	var allQuestions []acceptance.Question
	for _, q := range questions() {
		probe := func(c *acceptance.Check) bool { return q.probe(&check{a, c}) }
		allQuestions = append(allQuestions, acceptance.Question{Text: q.text, Switch: q.quirk, Probe: probe})
	}
	return a.Report(ctx, allRules, allQuestions)
}
