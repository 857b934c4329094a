package nodebalancer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// readCertificates reads each Secret that the Service names, once. A port whose Secret is bad is frozen, so that it keeps a working certificate.
func (p *pass) readCertificates(ctx context.Context) {
	p.result.CertificateExpiry = map[string]time.Time{}
	read := map[string]*spec.Certificate{}
	for i := range p.spec.Ports {
		port := &p.spec.Ports[i]
		if port.Secret == "" {
			continue
		}
		certificate, done := read[port.Secret]
		if !done {
			var err error
			if certificate, err = p.readCertificate(ctx, port.Secret); err != nil {
				problem := cloud.AsProblem(err, "TLSSecretUnavailable")
				problem.Cause += fmt.Sprintf(", so %s keeps the certificate that it has, or stays closed", port.PortKey)
				p.result.Problems = append(p.result.Problems, problem)
			}
			read[port.Secret] = certificate
		}
		port.Certificate, port.Frozen = certificate, port.Frozen || certificate == nil
	}
}

func (p *pass) readCertificate(ctx context.Context, name string) (*spec.Certificate, error) {
	secret, err := p.request.Secret(ctx, name)
	if err != nil {
		return nil, err
	}
	certificate, err := spec.ReadCertificate(secret)
	if err == nil {
		p.result.CertificateExpiry[name] = certificate.NotAfter
		if time.Now().Before(certificate.NotAfter) {
			return certificate, nil
		}
		err = fmt.Errorf("its certificate expired on %s", certificate.NotAfter.Format(time.DateOnly))
	}
	return nil, cloud.Problem{
		Reason: "TLSSecretInvalid", Cause: fmt.Sprintf("Secret %s/%s is not usable: %v", p.request.Service.Namespace, name, err),
		Fix: "put a current chain in tls.crt, leaf first, and its key in tls.key",
	}
}

// upload is a chain that a port was given, and the fingerprint that the API then showed.
// No source settles how the API computes that, and it does not cover the intermediates.
type upload struct {
	Digest      string `json:"digest"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// certificateDue reports whether an https port has another certificate than its Secret.
func (p *pass) certificateDue(have *port, want spec.Port) bool {
	if have == nil || want.Certificate == nil || have.settings.Protocol != linodego.ProtocolHTTPS {
		return false
	}
	last, uploaded := p.record.Certificates[want.Number]
	if uploaded && last.Digest != want.Certificate.Digest {
		return true
	}
	// A port that came with the create has not been read yet.
	unread := uploaded && have.id == 0
	return !unread && !strings.EqualFold(have.fingerprint, want.Certificate.Fingerprint) && (last.Fingerprint == "" || last.Fingerprint != have.fingerprint)
}

func (p *pass) noteUpload(to port, certificate *spec.Certificate) {
	if certificate == nil || to.settings.Protocol != linodego.ProtocolHTTPS {
		return
	}
	if p.record.Certificates == nil {
		p.record.Certificates = map[int]upload{}
	}
	noted := upload{Digest: certificate.Digest}
	if !strings.EqualFold(to.fingerprint, certificate.Fingerprint) {
		noted.Fingerprint = to.fingerprint
	}
	p.record.Certificates[to.Number] = noted
}

// tidyUploads forgets ports that end TLS no more, and notes those that were found with the right certificate.
func (p *pass) tidyUploads(want wanted) {
	for number := range p.record.Certificates {
		if have := p.have.port(spec.PortKey{Number: number}); have == nil || have.settings.Protocol != linodego.ProtocolHTTPS {
			delete(p.record.Certificates, number)
		}
	}
	for _, port := range want.ports {
		if have := p.have.port(port.PortKey); have != nil && !port.certificateDue {
			p.noteUpload(*have, port.Certificate)
		}
	}
}
