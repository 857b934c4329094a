package api

import (
	"context"
	"regexp"

	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/internal/words"
)

// A combined PEM file puts the key in the certificate field too.
var secretField = regexp.MustCompile(`("ssl_(?:key|cert)"\s*:\s*)"(?:[^"\\]|\\.)*"`)

func logExchange(ctx context.Context, exchange cloudapi.Exchange, token *cloudapi.Token) {
	const longest = 16 << 10
	shown := func(body []byte) string { return words.Clip(token.Redact(ctx, redactKeys(body)), longest) }
	request, status := exchange.Request, 0
	if exchange.Response != nil {
		status = exchange.Response.StatusCode
	}
	klog.FromContext(ctx).Info("Linode API",
		"method", request.Method, "url", request.URL.RequestURI(), "filter", request.Header.Get("X-Filter"),
		"request", shown(exchange.Sent), "status", status, "reply", shown(exchange.Received))
}

func redactKeys(body []byte) string {
	return secretField.ReplaceAllString(string(body), `$1"`+cloudapi.Redacted+`"`)
}
