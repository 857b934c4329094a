package main

import (
	"net/http"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

// check is one rule or question under way. Its methods end it, rather than return errors.
type check struct {
	*project
	*acceptance.Check
}

// thing is a resource that the run has created, as the reply to its create showed it.
type thing struct {
	value
	collection, path string
}

// try sends a request, and returns the API's answer whether that is yes or no. It does not wait for an action.
func (c *check) try(method, path string, body any) reply {
	c.MustOwn(method, path)
	return c.Answered(func() (reply, error) { return c.send(c.Ctx, method, path, body) })
}

// settled waits for the action of a reply that has one.
func (c *check) settled(answer reply) reply {
	err := c.await(c.Ctx, answer)
	c.Expect(err == nil, "%v", err)
	return answer
}

func (c *check) get(path string) reply { return c.Accepted(c.try(http.MethodGet, path, nil)) }

func (c *check) read(t thing) value { return c.get(t.path).At(singular(t.collection)) }

func (c *check) list(path string) []value {
	items, err := c.fetchAll(c.Ctx, path)
	c.Expect(err == nil, "%v", err)
	return items
}

// begin asks for an action, and does not wait for it.
func (c *check) begin(t thing, action string, body object) reply {
	return c.try(http.MethodPost, t.path+"/actions/"+action, with(body))
}

func (c *check) tryAct(t thing, action string, body object) reply {
	return c.settled(c.begin(t, action, body))
}

func (c *check) act(t thing, action string, body object) { c.Accepted(c.tryAct(t, action, body)) }

func (c *check) tryCreate(collection string, body object) reply {
	return c.settled(c.Answered(func() (reply, error) { return c.create(c.Ctx, c.token, collection, body) }))
}

func (c *check) made(collection string, body object) thing {
	created := c.Accepted(c.tryCreate(collection, body)).At(singular(collection))
	return thing{created, collection, collection + "/" + created.Text("id")}
}

func (c *check) delete(t thing) reply {
	answer := c.settled(c.Accepted(c.try(http.MethodDelete, t.path, nil)))
	c.Deleted(t.path)
	return answer
}

func (c *check) exists(t thing) bool {
	return !c.refusedWith(c.try(http.MethodGet, t.path, nil), "not_found")
}

// refusedWith reports whether the API refused a request with one of some codes. Any other refusal settles nothing.
func (c *check) refusedWith(answer reply, codes ...string) bool {
	c.Expect(answer.OK() || slices.Contains(codes, code(answer)), "%s, and not %s", answer, strings.Join(codes, " or "))
	return !answer.OK()
}

// refused expects a refusal with one of some codes, or with any if none is given.
func (c *check) refused(answer reply, codes ...string) {
	c.Expect(!answer.OK(), "%s, and not a refusal", answer)
	if len(codes) > 0 {
		c.refusedWith(answer, codes...)
	}
}

func (c *check) count(v value, path string, want int) {
	c.Expect(len(v.At(path).List()) == want, "%s has %d entries, not %d", path, len(v.At(path).List()), want)
}
