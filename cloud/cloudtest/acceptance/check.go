package acceptance

import (
	"context"
	"fmt"
	"net/http"
)

// Outcome is how a check ended early. The zero value is one that ran to its end.
type Outcome struct{ Failure, Lacking string }

// Check is one rule or question under way. Its methods end it, rather than return errors.
type Check struct {
	Ctx context.Context
	run *Run
}

// Attempt runs one check, and then deletes what it created in the first collection.
func (r *Run) Attempt(ctx context.Context, test func(*Check)) (ended Outcome) {
	defer func() {
		if stopped := recover(); stopped != nil {
			var expected bool
			if ended, expected = stopped.(Outcome); !expected {
				ended.Failure = fmt.Sprint("the check crashed: ", stopped)
			}
		}
		_ = r.removeAll(ctx, r.api.Collections[0]) // The clean-up tries again, and reports it.
	}()
	test(&Check{Ctx: ctx, run: r})
	return Outcome{}
}

// Fail ends the check as a failure.
func (c *Check) Fail(format string, args ...any) {
	panic(Outcome{Failure: fmt.Sprintf(format, args...)})
}

// Skip ends a check that this run cannot make, and says what would let it.
func (c *Check) Skip(format string, args ...any) {
	panic(Outcome{Lacking: fmt.Sprintf(format, args...)})
}

// Expect fails the check unless something holds.
func (c *Check) Expect(holds bool, format string, args ...any) {
	if !holds {
		c.Fail(format, args...)
	}
}

// Has expects the value at a path to print as want does.
func (c *Check) Has(v Value, path string, want any) {
	c.Expect(v.Text(path) == fmt.Sprint(want), "%s is %q, not %q", path, v.Text(path), fmt.Sprint(want))
}

// Until waits for something to hold.
func (c *Check) Until(claim string, holds func() bool) {
	c.Expect(c.run.Poll(c.Ctx, holds), "gave up waiting until %s", claim)
}

// MustOwn keeps a check from writing to what the run did not create.
func (c *Check) MustOwn(method, path string) {
	if method != http.MethodGet && !c.run.Owns(path) {
		c.Fail("%s %s is not sent, since this run did not create that", method, path)
	}
}

// Answered sends a request, and returns the API's answer whether that is yes or no.
func (c *Check) Answered(send func() (Reply, error)) Reply {
	c.Expect(c.Ctx.Err() == nil, "interrupted")
	answer, err := send()
	c.Expect(err == nil, "%v", err)
	c.Expect(answer.OK() || answer.Refused(), "%s", answer)
	return answer
}

// Accepted expects a yes.
func (c *Check) Accepted(answer Reply) Reply {
	c.Expect(answer.OK(), "%s", answer)
	return answer
}
