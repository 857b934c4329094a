package acceptance

import (
	"context"
	"errors"
	"fmt"
)

// Rule is something that a provider believes of the API.
type Rule struct {
	Claim string
	Test  func(*Check)
}

// Question is something that no source settles. No answer to it is a failure.
type Question struct {
	Text string
	// Switch is what makes the simulator answer yes.
	Switch string
	Probe  func(*Check) bool
}

// Report makes every check, prints how each came out, and cleans up.
func (r *Run) Report(ctx context.Context, rules []Rule, questions []Question) error {
	failed := 0
	show := func(ended Outcome, verdict, skipped, text, detail string) {
		switch {
		case ctx.Err() != nil:
			return
		case ended.Failure != "":
			verdict, detail = "FAILED", ended.Failure
			failed++
		case ended.Lacking != "":
			verdict, detail = skipped, ended.Lacking
		}
		r.Printf("  %-10s%s\n", verdict, text)
		if detail != "" {
			r.Printf("  %-10s  %s\n", "", detail)
		}
	}
	r.Printf("Rules\n")
	for _, rule := range rules {
		show(r.Attempt(ctx, rule.Test), "holds", "skipped", rule.Claim, "")
	}
	r.Printf("\nQuestions\n")
	for _, q := range questions {
		verdict, detail := "no", ""
		ended := r.Attempt(ctx, func(c *Check) {
			if q.Probe(c) {
				verdict, detail = "yes", "The simulator does this with "+q.Switch+"."
			}
		})
		show(ended, verdict, "unsettled", q.Text, detail)
	}
	var err error
	if ctx.Err() != nil {
		err = errors.New("the run was interrupted")
	} else if failed > 0 {
		err = fmt.Errorf("%d checks failed", failed)
	}
	r.Printf("\nCleaning up.\n")
	return errors.Join(err, r.CleanUp(ctx))
}
