package api

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// dialect implements cloudapi.Dialect for the Hetzner Cloud API.
type dialect struct{ basePath string }

var idInPath = regexp.MustCompile(`/\d+`)

func (dialect) Name() string { return "Hetzner" }

func (d dialect) Operation(request *http.Request) string {
	return request.Method + " " + idInPath.ReplaceAllString(strings.TrimPrefix(request.URL.Path, d.basePath), "/{id}")
}

// Bucket is the same for every call: a project has one limit, which all of its tokens share.
func (dialect) Bucket(string) string { return "project" }

// Quota leaves out RateLimit-Reset, which says when the bucket is full again and not when to retry.
// A throttled call can go once one call has come back.
func (dialect) Quota(header http.Header) cloudapi.Quota {
	quota := cloudapi.Quota{Period: time.Hour, Gradual: true}
	limit, limitErr := strconv.Atoi(header.Get("RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("RateLimit-Remaining"))
	if limitErr == nil && remainingErr == nil && limit > 0 {
		quota.Limit, quota.Remaining, quota.RetryAfter = limit, remaining, quota.Period/time.Duration(limit)
	}
	return quota
}

func (dialect) Classify(exchange cloudapi.Exchange) *cloudapi.Error {
	status := exchange.Response.StatusCode
	if status < http.StatusMultipleChoices {
		if isAnswer(exchange) {
			return nil
		}
		return &cloudapi.Error{Class: cloudapi.Foreign}
	}
	var reply schema.ErrorResponse
	// Details of an unexpected shape fail to decode, but leave the code and the message.
	_ = json.Unmarshal(exchange.Received, &reply)
	switch {
	case reply.Error.Code != "":
		return classifyCode(reply.Error, status)
	case status == http.StatusTooManyRequests:
		return &cloudapi.Error{Class: cloudapi.Throttled}
	}
	return &cloudapi.Error{Class: cloudapi.Foreign}
}

// isAnswer is false for what a gateway may send with a 200: a page, or an empty object.
func isAnswer(exchange cloudapi.Exchange) bool {
	if exchange.Response.StatusCode == http.StatusNoContent {
		return exchange.Request.Method == http.MethodDelete
	}
	var fields map[string]ignored
	return json.Unmarshal(exchange.Received, &fields) == nil && len(fields) > 0
}

// ignored takes any JSON value, and keeps none of it.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

func classifyCode(reply schema.Error, status int) *cloudapi.Error {
	failure := &cloudapi.Error{Class: cloudapi.Rejected, Reasons: reasons(reply)}
	switch reply.Code {
	case "unauthorized":
		failure.Class = cloudapi.TokenInvalid
	case "forbidden", "token_readonly":
		failure.Class = cloudapi.ScopeMissing
	case "not_found":
		failure.Class = cloudapi.NotFound
	case "rate_limit_exceeded":
		failure.Class = cloudapi.Throttled
	case "locked", "conflict":
		// A conflict is over a network, which many may want at once. Repeating each at once would only spend calls.
		failure.Busy, failure.Fix = reply.Code == "locked", "nothing, unless something else keeps changing it"
	case "maintenance":
		failure.Fix = "wait for Hetzner's maintenance to end"
	case "resource_limit_exceeded":
		failure.Fix = "delete what is unused, or ask Hetzner to raise the limit"
	case "protected":
		failure.Fix = "turn off its protection in the Hetzner Console"
	default:
		if status >= http.StatusInternalServerError {
			failure.Class = cloudapi.Unavailable
		}
	}
	return failure
}

func reasons(reply schema.Error) []cloudapi.Reason {
	all := []cloudapi.Reason{{Reason: reply.Message + " (" + reply.Code + ")"}}
	details, _ := reply.Details.(schema.ErrorDetailsInvalidInput)
	for _, field := range details.Fields {
		all = append(all, cloudapi.Reason{Field: field.Name, Reason: strings.Join(field.Messages, ", ")})
	}
	return all
}

// HasCode reports whether the API rejected a call with this error code.
func HasCode(err error, code string) bool { return cloudapi.Says(err, "("+code+")") }

func (dialect) Fix(class cloudapi.Class) string {
	switch class {
	case cloudapi.TokenInvalid:
		return "put a current token of the cluster's project in HCLOUD_TOKEN"
	case cloudapi.ScopeMissing:
		return "use a token with the permission Read & Write"
	case cloudapi.NotFound:
		return "check that it exists, and that the token is of its project"
	case cloudapi.Throttled:
		return "nothing if it passes; otherwise find what else uses up the project's 3,600 calls an hour"
	case cloudapi.Foreign:
		return "check HCLOUD_ENDPOINT, and any proxy in between"
	case cloudapi.Rejected:
		return "correct what the API names"
	}
	return "nothing if it passes; otherwise see status.hetzner.com, and check the controller's network"
}
