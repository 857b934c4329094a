package robot

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
)

// dialect implements cloudapi.Dialect for Robot, whose replies state no limit until a call is refused.
type dialect struct {
	basePath string
	pause    time.Duration
}

func (dialect) Name() string { return "Robot" }

func (d dialect) Operation(request *http.Request) string {
	path := strings.TrimPrefix(request.URL.Path, d.basePath)
	if stem := strings.TrimRight(path, "0123456789"); stem != path {
		path = stem + "{number}"
	}
	return request.Method + " " + path
}

func (dialect) Bucket(string) string { return "account" }

func (d dialect) Quota(http.Header) cloudapi.Quota {
	return cloudapi.Quota{Period: time.Hour, RetryAfter: d.pause}
}

func (dialect) Classify(exchange cloudapi.Exchange) *cloudapi.Error {
	status := exchange.Response.StatusCode
	if status == http.StatusOK && json.Valid(exchange.Received) {
		return nil
	}
	var reply struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal(exchange.Received, &reply)
	failure := &cloudapi.Error{Reasons: []cloudapi.Reason{{Reason: reply.Error.Message}}}
	switch {
	case status == http.StatusUnauthorized:
		failure.Class = cloudapi.TokenInvalid
	case reply.Error.Code == "":
		failure.Class = cloudapi.Foreign
	case reply.Error.Code == "RATE_LIMIT_EXCEEDED":
		failure.Class = cloudapi.Throttled
	case reply.Error.Code == "SERVER_NOT_FOUND":
		failure.Class = cloudapi.NotFound
	case status >= http.StatusInternalServerError:
		failure.Class = cloudapi.Unavailable
	default:
		failure.Class = cloudapi.Rejected
	}
	return failure
}

func (dialect) Fix(class cloudapi.Class) string {
	switch class {
	case cloudapi.TokenInvalid:
		return "correct ROBOT_USER and ROBOT_PASSWORD, and restart the controller. " +
			"Until then it tries again only rarely, since three failed logins block its address"
	case cloudapi.Throttled:
		return "raise ROBOT_CACHE_TIMEOUT here and in the account's other clusters"
	}
	return "nothing if it passes; otherwise see status.hetzner.com, and check the controller's network"
}
