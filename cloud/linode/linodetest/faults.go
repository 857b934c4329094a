package linodetest

import (
	"net/http"
	"strconv"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// The request log and the faults are those of package [simulator].
type (
	Request = simulator.Request
	Match   = simulator.Match
	Effect  = simulator.Effect
	Fault   = simulator.Fault
)

// APIError answers with the API's own kind of error. With the zero [Match] and 404, it is a 404 to everything.
func APIError(status int, reason string) Effect {
	return simulator.Answer(jsonReply(nil, refusal(status, reason)))
}

// Throttle answers 429 with a Retry-After header.
func Throttle(retryAfterSeconds int) Effect {
	reply := jsonReply(nil, refusal(http.StatusTooManyRequests, "Too many requests"))
	reply.Header = http.Header{"Retry-After": {strconv.Itoa(retryAfterSeconds)}}
	return simulator.Answer(reply)
}

// The effects that suit any API, so that a test of this one needs one import.

func GatewayJSON(status int) Effect { return simulator.GatewayJSON(status) }
func HTML(status int) Effect        { return simulator.HTML(status) }
func Raw(status int, contentType, body string) Effect {
	return simulator.Raw(status, contentType, body)
}
func Drop() Effect                     { return simulator.Drop() }
func Applied(then Effect) Effect       { return simulator.Applied(then) }
func LostReply() Effect                { return simulator.LostReply() }
func Late(answer Effect) Effect        { return simulator.Late(answer) }
func Hang() Effect                     { return simulator.Hang() }
func HoldBefore() Effect               { return simulator.HoldBefore() }
func HoldAfter() Effect                { return simulator.HoldAfter() }
func Before(hook func(Request)) Effect { return simulator.Before(hook) }
func After(hook func(Request)) Effect  { return simulator.After(hook) }
