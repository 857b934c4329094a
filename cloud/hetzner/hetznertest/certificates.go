package hetznertest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The values of [Certificate.Type].
const (
	Uploaded = "uploaded"
	Managed  = "managed"
)

// The values of [Certificate.Issuance].
const (
	IssuancePending   = "pending"
	IssuanceCompleted = "completed"
	IssuanceFailed    = "failed"
)

// Certificate is a TLS certificate. A managed one is issued by the action create_certificate, and after a retry by
// issue_certificate, so [Simulator.SetActionTime] and [Simulator.FailActions] make that slow or fail.
type Certificate struct {
	ID      int64
	Name    string
	Type    string
	Labels  map[string]string
	Created time.Time
	Domains []string

	// These are empty until a managed certificate is issued. The API never shows the key.
	PEM, Key            string
	Fingerprint         string
	NotBefore, NotAfter time.Time

	// These are for a managed certificate.
	Issuance, ErrorCode string
}

func (c *Certificate) common() common { return common{c.ID, &c.Name, &c.Labels, c.Created} }

func (c *Certificate) clone() *Certificate {
	copied := *c
	copied.Labels, copied.Domains = maps.Clone(c.Labels), slices.Clone(c.Domains)
	return &copied
}

// AddCertificate uploads a new self-signed certificate by hand.
func (p *Project) AddCertificate(name string, domains ...string) Certificate {
	certificate, key := NewKeyPair(domains...)
	id := p.MustDo("POST", "/certificates", object{"name": name, "certificate": certificate, "private_key": key}).ID()
	added, _ := p.Certificate(id)
	return added
}

// Certificates returns the project's certificates, in order of ID.
func (p *Project) Certificates() []Certificate { return copies(p, p.certificates) }

// Certificate returns one certificate.
func (p *Project) Certificate(id int64) (Certificate, bool) { return copyOf(p, p.certificates, id) }

// NewKeyPair returns a self-signed certificate that is valid for 90 days, and its key, in PEM.
func NewKeyPair(domains ...string) (certificate, key string) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: cmp.Or(domains...)},
		DNSNames:  domains,
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().AddDate(0, 0, 90),
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))),
		encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func (c *Certificate) load(certificate, key string) error {
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return invalid("certificate", "is not a certificate in PEM that fits the private key")
	}
	c.PEM, c.Key, c.NotBefore, c.NotAfter = certificate, key, pair.Leaf.NotBefore, pair.Leaf.NotAfter
	c.Fingerprint = strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(pair.Leaf.Raw)), " ", ":")
	if c.Domains = pair.Leaf.DNSNames; len(c.Domains) == 0 {
		c.Domains = strings.Fields(pair.Leaf.Subject.CommonName)
	}
	return nil
}

func (p *Project) usersOf(c *Certificate) []Resource {
	ids := p.balancers.idsWhere(func(lb *LoadBalancer) bool { return slices.Contains(lb.certificateIDs(), c.ID) })
	return each(ids, func(id int64) Resource { return Resource{kindBalancer, id} })
}

func (c *Certificate) render(p *Project) object {
	return c.common().with(object{
		"type": c.Type, "certificate": orNull(c.PEM), "fingerprint": orNull(c.Fingerprint),
		"not_valid_before": timestamp(c.NotBefore), "not_valid_after": timestamp(c.NotAfter),
		"domain_names": orEmpty(c.Domains), "status": c.renderStatus(), "used_by": p.usersOf(c),
	})
}

func (c *Certificate) renderStatus() any {
	status := object{"issuance": c.Issuance, "renewal": "unavailable", "error": nil}
	switch c.Issuance {
	case "":
		return nil
	case IssuanceCompleted:
		status["renewal"] = "scheduled"
	case IssuanceFailed:
		status["error"] = object{"code": c.ErrorCode, "message": "the certificate could not be issued"}
	}
	return status
}

func listCertificates(c *call) (any, error) {
	return c.certificates.list(c, filter(c, "type", c.certificates.all(), func(c *Certificate) string { return c.Type }))
}

func createCertificate(c *call) (any, error) {
	var body struct {
		Name, Type, Certificate string
		Key                     string   `json:"private_key"`
		Domains                 []string `json:"domain_names"`
		Labels                  map[string]string
	}
	err := c.decode(&body)
	added := &Certificate{Name: body.Name, Type: cmp.Or(body.Type, Uploaded), Labels: body.Labels, Domains: body.Domains}
	switch {
	case err != nil:
	case added.Type == Uploaded:
		err = added.load(body.Certificate, body.Key)
	case added.Type == Managed:
		err = checkDomains(added.Domains)
	default:
		err = invalid("type", "must be uploaded or managed")
	}
	if err = cmp.Or(err, c.certificates.check(added), c.checkNoTwin(added)); err != nil {
		return nil, err
	}
	added.ID, added.Created = c.nextID(), time.Now()
	c.certificates.put(added)
	var started any
	if added.Type == Managed {
		started = c.issue(added, "create_certificate")
	}
	return object{kindCertificate: added.render(c.Project), "action": started}, nil
}

func checkDomains(domains []string) error {
	malformed := slices.ContainsFunc(domains, func(domain string) bool {
		return !isHostname(strings.TrimPrefix(domain, "*."))
	})
	return require(len(domains) > 0 && !malformed, "domain_names", "must be one or more domains")
}

func (p *Project) checkNoTwin(c *Certificate) error {
	sorted := func(domains []string) []string { return slices.Sorted(slices.Values(domains)) }
	for _, other := range p.certificates.items {
		switch {
		case !p.sim.quirks.UniqueCertificates || other.Type != c.Type:
		case c.Type == Uploaded && other.Fingerprint == c.Fingerprint:
			return notUnique("certificate")
		case c.Type == Managed && slices.Equal(sorted(other.Domains), sorted(c.Domains)):
			return notUnique("domain_names")
		}
	}
	return nil
}

func (c *call) issue(pending *Certificate, command string) object {
	pending.Issuance, pending.ErrorCode = IssuancePending, ""
	return c.start(task{command: command, on: Resource{kindCertificate, pending.ID}, finished: func(errorCode string) {
		switch current := c.certificates.items[pending.ID]; {
		case current == nil: // It was deleted meanwhile.
		case errorCode != "":
			current.Issuance, current.ErrorCode = IssuanceFailed, errorCode
		default:
			mustSucceed(current.load(NewKeyPair(current.Domains...)))
			current.Issuance = IssuanceCompleted
		}
	}})
}

func retryCertificate(c *call) (any, error) {
	failed, err := c.certificates.find(c.id())
	if err != nil {
		return nil, err
	}
	if failed.Issuance != IssuanceFailed {
		return nil, unprocessable("unsupported_error", "only a managed certificate that has failed can be retried")
	}
	return object{"action": c.issue(failed, "issue_certificate")}, nil
}

func deleteCertificate(c *call) (any, error) {
	doomed, err := c.certificates.find(c.id())
	if err != nil {
		return nil, err
	}
	if len(c.usersOf(doomed)) > 0 {
		return nil, refusal(http.StatusConflict, "resource_in_use", "a load balancer uses the certificate")
	}
	delete(c.certificates.items, doomed.ID)
	return nil, nil
}
