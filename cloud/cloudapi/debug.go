package cloudapi

import (
	"context"
	"regexp"
	"strings"

	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/internal/words"
)

// DebugLog logs calls with their bodies, less what is secret.
type DebugLog struct {
	api    string
	token  *Token
	secret *regexp.Regexp
}

// NewDebugLog returns a log that hides the token, and the text of each of these JSON fields.
func NewDebugLog(api string, token *Token, secretFields ...string) DebugLog {
	return DebugLog{api, token, regexp.MustCompile(`("(?:` + strings.Join(secretFields, "|") + `)"\s*:\s*)"(?:[^"\\]|\\.)*"`)}
}

// Log writes one line for an exchange, with any further keys and values.
func (d DebugLog) Log(ctx context.Context, exchange Exchange, more ...any) {
	request, status := exchange.Request, 0
	if exchange.Response != nil {
		status = exchange.Response.StatusCode
	}
	klog.FromContext(ctx).WithValues("method", request.Method, "url", request.URL.RequestURI()).WithValues(more...).
		Info(d.api+" API", "request", d.Shown(ctx, exchange.Sent), "status", status, "reply", d.Shown(ctx, exchange.Received))
}

// Shown returns a body as it is logged.
func (d DebugLog) Shown(ctx context.Context, body []byte) string {
	const longest = 16 << 10
	return words.Clip(d.token.Redact(ctx, d.secret.ReplaceAllString(string(body), `$1"`+Redacted+`"`)), longest)
}
