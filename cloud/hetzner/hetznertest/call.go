package hetznertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// handler answers one operation, under the simulator's lock. A nil result is an empty reply.
type handler func(*call) (any, error)

// call is an authenticated request.
type call struct {
	*Project
	request simulator.Request
	header  http.Header // of the reply
	byHand  bool
}

// id is the first number in the path.
func (c *call) id() int64 { return int64(c.request.IDs()[0]) }

// command is the last segment of the path, which names most actions.
func (c *call) command() string { return c.request.Path[strings.LastIndex(c.request.Path, "/")+1:] }

func (c *call) query() url.Values {
	values, _ := url.ParseQuery(c.request.Query) // What cannot be read is ignored.
	return values
}

// decode reads the body over whatever into already holds, so that omitted fields keep their values.
func (c *call) decode(into any) error { return decode([]byte(c.request.Body), into) }

func decode(body []byte, into any) error {
	err := json.Unmarshal(body, into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid(mistyped.Field, "has the wrong type")
	}
	if err != nil {
		return refusal(http.StatusBadRequest, "json_error", "invalid JSON")
	}
	return nil
}

// reference is an ID or a name, as a JSON number or string.
type reference string

func (r *reference) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*r = reference(strings.Trim(string(text), `"`))
	}
	return nil
}

func (r reference) is(id int64, name string) bool {
	return string(r) == name || string(r) == strconv.FormatInt(id, 10)
}

// Do acts by hand, as in the console: the request is validated like any other, but is not logged, delayed, faulted,
// rate-limited or locked out, and its action succeeds at once. The path has no version. The body is nil, JSON in a
// string, or a value to marshal. A refusal is an [*Error].
func (p *Project) Do(method, path string, body any) (Result, error) {
	request, err := p.sim.ByHand(method, path, body)
	if err != nil {
		return nil, err
	}
	handle := p.sim.routes[request.Operation]
	if handle == nil {
		return nil, notFound("route")
	}
	var reply Result
	p.sim.Apply(request, func() bool {
		defer p.sim.lock()()
		var result any
		if result, err = handle(&call{Project: p, request: request, header: http.Header{}, byHand: true}); err == nil {
			reply, err = json.Marshal(result)
		}
		return err == nil
	})
	return reply, err
}

// MustDo is Do for a request that has to succeed.
func (p *Project) MustDo(method, path string, body any) Result {
	result, err := p.Do(method, path, body)
	if err != nil {
		panic(fmt.Sprintf("hetznertest: %s %s: %v", method, path, err))
	}
	return result
}

// Result is the JSON body of a reply.
type Result []byte

// ID is the ID of the resource in the reply, or zero.
func (r Result) ID() int64 {
	var fields map[string]json.RawMessage
	var resource struct{ ID int64 }
	if json.Unmarshal(r, &fields) != nil {
		return 0
	}
	for name, field := range fields {
		if name != "action" && json.Unmarshal(field, &resource) == nil && resource.ID != 0 {
			return resource.ID
		}
	}
	return 0
}
