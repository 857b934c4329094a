package nodebalancer

import (
	"maps"
	"strings"

	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
)

// upload returns a Secret in the API's form, or nil for none and for a stand-in.
func (w *wish) upload(pair *tlssecret.Certificate) *spec.Certificate {
	if pair != nil && !pair.StandIn && w.uploads[pair] == nil {
		if w.uploads == nil {
			w.uploads = map[*tlssecret.Certificate]*spec.Certificate{}
		}
		w.uploads[pair] = spec.NewCertificate(pair)
	}
	return w.uploads[pair]
}

func (p port) terminatesTLS() bool { return p.settings.Protocol == linodego.ProtocolHTTPS }

// certificateDue reports whether an https port has another certificate than its Secret.
func certificateDue(existing port, certificate *spec.Certificate, uploads map[int]notes.Upload) bool {
	last, uploaded := uploads[existing.Number]
	switch {
	case certificate == nil || !existing.terminatesTLS():
		return false
	case uploaded && last.Digest != certificate.Digest:
		return true
	case uploaded && !existing.hasFingerprint():
		return false
	}
	sameAsUploaded := last.Fingerprint != "" && last.Fingerprint == existing.fingerprint
	return !sameAsUploaded && !strings.EqualFold(existing.fingerprint, certificate.Fingerprint)
}

// hasFingerprint is false for a port that came with the create or from the record, and has not been read since.
func (p port) hasFingerprint() bool { return p.id != 0 && !p.recalled }

func noteUpload(n *notes.Notes, to port, certificate *spec.Certificate) {
	if certificate == nil || !to.terminatesTLS() || to.recalled {
		return
	}
	if n.Certificates == nil {
		n.Certificates = map[int]notes.Upload{}
	}
	noted := notes.Upload{Digest: certificate.Digest}
	if !strings.EqualFold(to.fingerprint, certificate.Fingerprint) {
		noted.Fingerprint = to.fingerprint
	}
	n.Certificates[to.Number] = noted
}

// noteCertificates forgets ports that no longer terminate TLS, and notes those that were found with the right certificate.
func noteCertificates(j *job, s state, ports []balancer.DesiredPort) {
	maps.DeleteFunc(j.Notes.Certificates, func(number int, _ notes.Upload) bool {
		existing, _ := s.port(balancer.PortKey{Number: number})
		return !existing.terminatesTLS()
	})
	for _, p := range ports {
		existing, _ := s.port(p.PortKey)
		if certificate := j.Spec.upload(p.Certificate); !certificateDue(existing, certificate, j.Notes.Certificates) {
			noteUpload(j.Notes, existing, certificate)
		}
	}
}
