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
	return slices.Concat(accountRules(), balancerRules(), portRules(), firewallRules(), vpcRules(), networkRules())
}

// manualQuestion is one that no reply settles. Its quirk is empty unless something that plays traffic heeds it.
type manualQuestion struct{ text, quirk, how string }

// check is one rule or question under way. Its methods end it, rather than return errors.
type check struct {
	*account
	*acceptance.Check
}

// newCheck starts on v4, which is the controller's default.
func (a *account) newCheck(c *acceptance.Check) *check {
	a.version = stable
	return &check{a, c}
}

// runSuite prints how each check came out, and cleans up.
func (a *account) runSuite(ctx context.Context) error {
	var allRules []acceptance.Rule
	for _, r := range rules() {
		allRules = append(allRules, acceptance.Rule{Claim: r.claim, Test: func(c *acceptance.Check) { r.test(a.newCheck(c)) }})
	}
	var allQuestions []acceptance.Question
	for _, q := range questions() {
		probe := func(c *acceptance.Check) bool { return q.probe(a.newCheck(c)) }
		allQuestions = append(allQuestions, acceptance.Question{Text: q.text, Switch: q.quirk, Probe: probe})
	}
	for _, q := range manualQuestions() {
		allQuestions = append(allQuestions, acceptance.Question{Text: q.text, Switch: q.quirk, Probe: func(c *acceptance.Check) bool {
			c.Skip("No reply shows it. %s", q.how)
			return false
		}})
	}
	return a.Report(ctx, allRules, allQuestions)
}
