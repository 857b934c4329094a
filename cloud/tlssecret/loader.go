package tlssecret

import (
	"context"
	"fmt"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

// Loader loads the Secrets of one sync, each once, and puts each one's expiry and problem in the sync's Result.
type Loader struct {
	// Check, unless nil, may refuse a certificate for a reason of the provider's own. The secret is its namespace and name.
	Check func(ctx context.Context, secret string, certificate *Certificate) error

	request cloud.Request
	result  *cloud.Result
	loaded  map[string]*Certificate
}

// NewLoader returns a Loader that has loaded nothing yet.
func NewLoader(request cloud.Request, result *cloud.Result) Loader {
	result.CertificateExpiry = map[string]time.Time{}
	return Loader{request: request, result: result, loaded: map[string]*Certificate{}}
}

// Load returns the certificate for a port, such as "port 443". With nil the Secret is not usable, and the
// provider must do as the problem says: an open port keeps its certificate, and a new one stays closed.
func (l Loader) Load(ctx context.Context, secret, port string) *Certificate {
	if certificate, done := l.loaded[secret]; done {
		return certificate
	}
	certificate, err := Load(ctx, l.request, secret)
	if certificate != nil && !certificate.StandIn {
		l.result.CertificateExpiry[secret] = certificate.Leaf.NotAfter
	}
	if err == nil && l.Check != nil {
		err = l.Check(ctx, l.request.Service.Namespace+"/"+secret, certificate)
	}
	if err != nil {
		problem := cloud.AsProblem(err, "TLSSecretUnavailable")
		problem.Cause += fmt.Sprintf(", so %s keeps the certificate that it has, or stays closed", port)
		certificate, l.result.Problems = nil, append(l.result.Problems, problem)
	}
	l.loaded[secret] = certificate
	return certificate
}
