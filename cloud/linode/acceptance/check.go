package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// try sends a request, and returns the API's answer whether that is yes or no.
func (c *check) try(r request) reply {
	c.MustOwn(r.method, r.path)
	return c.Answered(func() (reply, error) { return c.send(c.Ctx, r) })
}

func (c *check) tryCreate(collection string, body object) reply {
	return c.Answered(func() (reply, error) { return c.create(c.Ctx, "", collection, body) })
}

func (c *check) tryGet(path string) reply { return c.try(request{method: http.MethodGet, path: path}) }

func (c *check) tryPost(path string, body object) reply {
	return c.try(request{method: http.MethodPost, path: path, body: body})
}

func (c *check) tryPut(path string, body object) reply {
	return c.try(request{method: http.MethodPut, path: path, body: body})
}

func (c *check) get(path string) reply               { return c.Accepted(c.tryGet(path)) }
func (c *check) post(path string, body object) reply { return c.Accepted(c.tryPost(path, body)) }
func (c *check) put(path string, body object) reply  { return c.Accepted(c.tryPut(path, body)) }

func (c *check) delete(path string) {
	c.Accepted(c.try(request{method: http.MethodDelete, path: path}))
	c.Deleted(path)
}

func (c *check) list(path string, filter object) []value {
	items, err := c.fetchAll(c.Ctx, request{path: path, filter: filter})
	c.Expect(err == nil, "%v", err)
	return items
}

// listOf waits until a list has so many items, since it may lag.
func (c *check) listOf(count int, path string, filter object) (items []value) {
	c.Until(fmt.Sprintf("%s %v lists %d", path, filter, count), func() bool {
		items = c.list(path, filter)
		return len(items) == count
	})
	return items
}

// rejected expects a 400.
func (c *check) rejected(answer reply, what any) {
	c.Expect(answer.Status == http.StatusBadRequest, "for %.200s, %s", fmt.Sprint(what), answer)
}

// blames expects a 400 that names a field.
func (c *check) blames(answer reply, field string) {
	c.Expect(blamed(answer, field), "%s, and did not blame %s", answer, field)
}

func blamed(answer reply, field string) bool {
	return answer.Status == http.StatusBadRequest && slices.Contains(texts(answer.At("errors").List(), "field"), field)
}

// refusedOver reports whether the API refused a request over one thing. Any other refusal settles nothing.
func (c *check) refusedOver(answer reply, words ...string) bool {
	text := strings.ToLower(answer.Text("errors"))
	c.Expect(answer.OK() || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }), "%s", answer)
	return !answer.OK()
}
