package linodetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// call is an authenticated request. Its handlers run under the server's lock.
type call struct {
	*Account
	user    *User
	request Request
	ids     []int // the numbers in the path, in order
}

func newCall(user *User, request Request) *call {
	return &call{Account: user.account, user: user, request: request, ids: request.IDs()}
}

// beta reports whether the fields that only v4beta has apply. They do to a request by hand, which has no version.
func (c *call) beta() bool { return c.request.Version != "v4" }

// decode reads the body over whatever into already holds, so that omitted fields keep their values.
func (c *call) decode(into any) error { return decode([]byte(c.request.Body), into) }

func decode(body []byte, into any) error {
	err := json.Unmarshal(body, into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid(mistyped.Field, "Must be of type "+mistyped.Type.Kind().String())
	}
	if err != nil {
		return refusal(http.StatusBadRequest, "Invalid JSON")
	}
	return nil
}

// Do acts by hand, as the account's owner: the request is validated like any other, but is not logged, delayed,
// faulted or rate-limited. The path has no version. The body is nil, JSON in a string, or a value to marshal.
// A refusal is an [*Error].
func (a *Account) Do(method, path string, body any) (Result, error) {
	request, err := a.server.ByHand(method, path, body)
	if err != nil {
		return nil, err
	}
	route, known := findRoute(request.Operation)
	if !known {
		return nil, notFound()
	}
	var reply Result
	a.server.Apply(request, func() bool {
		defer a.server.lock()()
		var result any
		if result, err = route.handle(newCall(a.owner, request)); err == nil {
			reply, err = json.Marshal(result)
		}
		return err == nil
	})
	return reply, err
}

// MustDo is Do for a request that has to succeed.
func (a *Account) MustDo(method, path string, body any) Result {
	result, err := a.Do(method, path, body)
	if err != nil {
		panic(fmt.Sprintf("linodetest: %s %s: %v", method, path, err))
	}
	return result
}

// Result is the JSON body of a reply.
type Result []byte

// ID is the ID of the object in the reply, or zero.
func (r Result) ID() int {
	var reply struct{ ID int }
	if json.Unmarshal(r, &reply) != nil {
		return 0
	}
	return reply.ID
}
