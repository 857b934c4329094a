package nodebalancer

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
)

// readCertificates reads the Secrets that the ports name. A port whose Secret is bad is frozen, so that it keeps a working certificate.
func readCertificates(ctx context.Context, request cloud.Request, ports []spec.Port, result *cloud.Result) []spec.Port {
	ports, secrets := slices.Clone(ports), tlssecret.NewLoader(request, result)
	for i, p := range ports {
		if p.Secret == "" {
			continue
		}
		if pair := secrets.Load(ctx, p.Secret, p.PortKey.String()); pair != nil {
			ports[i].Certificate = spec.NewCertificate(pair)
		} else {
			ports[i].Frozen = true
		}
	}
	return ports
}

func (p port) terminatesTLS() bool { return p.shown.Protocol == linodego.ProtocolHTTPS }

// certificateDue reports whether an https port has another certificate than its Secret.
func certificateDue(existing port, asked spec.Port, uploads map[int]ownership.Upload) bool {
	if asked.Certificate == nil || !existing.terminatesTLS() {
		return false
	}
	last, uploaded := uploads[asked.Number]
	if uploaded && last.Digest != asked.Certificate.Digest {
		return true
	}
	// A port that came with the create has not been read yet.
	unread := uploaded && existing.id == 0
	return !unread && !strings.EqualFold(existing.fingerprint, asked.Certificate.Fingerprint) && (last.Fingerprint == "" || last.Fingerprint != existing.fingerprint)
}

func noteUpload(r *ownership.Record, to port, certificate *spec.Certificate) {
	if certificate == nil || !to.terminatesTLS() {
		return
	}
	if r.Certificates == nil {
		r.Certificates = map[int]ownership.Upload{}
	}
	noted := ownership.Upload{Digest: certificate.Digest}
	if !strings.EqualFold(to.fingerprint, certificate.Fingerprint) {
		noted.Fingerprint = to.fingerprint
	}
	r.Certificates[to.Number] = noted
}

// tidyUploads forgets ports that no longer terminate TLS, and notes those that were found with the right certificate.
func tidyUploads(r *ownership.Record, o observed, ports []desiredPort) {
	maps.DeleteFunc(r.Certificates, func(number int, _ ownership.Upload) bool {
		existing, _ := o.port(spec.PortKey{Number: number})
		return !existing.terminatesTLS()
	})
	for _, p := range ports {
		if existing, _ := o.port(p.PortKey); !p.certificateDue {
			noteUpload(r, existing, p.Certificate)
		}
	}
}
