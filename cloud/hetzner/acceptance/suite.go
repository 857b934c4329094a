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
	// quirk is the field of hetznertest.Quirks with which the simulator answers yes.
	quirk string
	probe func(*check) bool
}

func rules() []rule {
	return slices.Concat(projectRules(), balancerRules(), targetRules(), certificateRules(), networkRules(), robotRules())
}

func questions() []question {
	return slices.Concat(projectQuestions(), actionQuestions(), balancerQuestions(), otherQuestions(), questionsByHand())
}

// runSuite prints how each check came out, and cleans up.
func (p *project) runSuite(ctx context.Context) error {
	var allRules []acceptance.Rule
	for _, r := range rules() {
		allRules = append(allRules, acceptance.Rule{Claim: r.claim, Test: func(c *acceptance.Check) { r.test(&check{p, c}) }})
	}
	var allQuestions []acceptance.Question
	for _, q := range questions() {
		probe := func(c *acceptance.Check) bool { return q.probe(&check{p, c}) }
		allQuestions = append(allQuestions, acceptance.Question{Text: q.text, Switch: q.quirk, Probe: probe})
	}
	return p.Report(ctx, allRules, allQuestions)
}
