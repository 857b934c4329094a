package api

import (
	"net/http"
	"regexp"
	"strings"

	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/internal/words"
)

const redacted = "<REDACTED>"

// A combined PEM file puts the key in the certificate field too.
var secretField = regexp.MustCompile(`("ssl_(?:key|cert)"\s*:\s*)"(?:[^"\\]|\\.)*"`)

func logExchange(request *http.Request, sent []byte, response *http.Response, received []byte, token string) {
	status := 0
	if response != nil {
		status = response.StatusCode
	}
	klog.InfoS("Linode API", "method", request.Method, "url", request.URL.RequestURI(), "filter", request.Header.Get("X-Filter"),
		"request", redact(sent, token), "status", status, "reply", redact(received, token))
}

func redact(body []byte, token string) string {
	const longest = 16 << 10
	text := secretField.ReplaceAllString(string(body), `$1"`+redacted+`"`)
	return words.Clip(strings.ReplaceAll(text, token, redacted), longest)
}
