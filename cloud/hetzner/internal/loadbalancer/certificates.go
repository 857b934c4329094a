package loadbalancer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
	"github.com/mooring-ccm/mooring/internal/times"
)

const (
	// certificatesAge is how old their list may be while none is awaited.
	certificatesAge = 5 * time.Minute
	// issueRetryPeriod stays below Let's Encrypt's limit of five failures an hour.
	issueRetryPeriod = 15 * time.Minute
)

func usesTLS(asked spec.Spec) bool {
	return slices.ContainsFunc(asked.Ports, func(port spec.Port) bool { return port.Protocol == spec.HTTPS })
}

// certificatesFor lists them more often while the Service awaits one, and less often the longer that lasts.
func (d *driver) certificatesFor(ctx context.Context, j *job) ([]certificate, error) {
	if !usesTLS(j.Spec.Spec) {
		return nil, nil
	}
	all, err := d.store.since(ctx, time.Now().Add(-certificatesAge))
	if err != nil {
		return nil, err
	}
	awaited := awaitedCertificates(j, all)
	if len(awaited) == 0 {
		return all, nil
	}
	since := times.Latest(d.servers.Catalog.FirstAsked(fmt.Sprint(j.Request.Service.UID, awaited)), d.store.lastWrite())
	age := min(time.Since(since), max(time.Since(since)/4, 5*time.Second), certificatesAge)
	return d.store.since(ctx, time.Now().Add(-age))
}

// named finds none that comes from a TLS Secret, whose key is only for the Services that can read that Secret.
func named(all []certificate, idOrName string) *certificate {
	found := cmp.Or(
		findCertificate(all, func(c certificate) bool { return fmt.Sprint(c.ID) == idOrName }),
		findCertificate(all, func(c certificate) bool { return c.Name == idOrName }))
	if found != nil && found.Type == "uploaded" && found.byController() {
		return nil
	}
	return found
}

// uploaded goes by the content, since the API may refuse a second upload of one certificate.
func uploaded(all []certificate, secret *tlssecret.Certificate) *certificate {
	leaf := sha256.Sum256(secret.Leaf.Raw)
	return findCertificate(all, func(c certificate) bool { return c.Type == "uploaded" && c.leaf == leaf })
}

// managed takes any with the right domains, so that a Service that is created again waits for no new one.
func managed(j *job, all []certificate) *certificate {
	asked := j.Spec.Managed
	suits := func(c certificate) bool {
		return c.Type == "managed" && listed(c.DomainNames) == listed(asked.Domains) &&
			(c.Labels[stagingLabel] == "true") == asked.Staging
	}
	return cmp.Or(
		findCertificate(all, func(c certificate) bool {
			return suits(c) && c.Labels[uidLabel] == string(j.Request.Service.UID)
		}),
		findCertificate(all, func(c certificate) bool { return suits(c) && c.usable() }),
		findCertificate(all, suits))
}

// awaitedCertificates has a problem for each that a port needs, and that no step can provide at once.
func awaitedCertificates(j *job, all []certificate) (problems []cloud.Problem) {
	const outcome = ", so its ports keep the certificates that they have, or stay closed"
	add := func(problem cloud.Problem) {
		if problem.Cause += outcome; !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	for _, port := range j.Spec.Ports {
		for _, name := range port.Certificates {
			if named(all, name) == nil {
				add(cloud.Problem{
					Reason: "CertificateNotFound", Cause: fmt.Sprintf("The project has no certificate %q that a Service may name", name),
					Fix: "upload it, or correct " + spec.Prefix + "http-certificates",
				})
			}
		}
		if !port.Managed {
			continue
		}
		if c := managed(j, all); c != nil && !c.usable() {
			add(notIssued(*c))
		}
	}
	return problems
}

func notIssued(c certificate) cloud.Problem {
	if c.issuance() != "failed" {
		return cloud.Problem{
			Reason: "CertificatePending", Cause: "Hetzner is issuing the certificate " + c.Name, Fix: "wait a few minutes",
		}
	}
	problem := cloud.Problem{
		Reason: "CertificateNotIssued", Cause: "Hetzner could not issue the certificate " + c.Name,
		Fix: "check that each of its domains is in Hetzner's DNS. It is tried again every 15 minutes",
	}
	if why := c.Status.Error; why != nil {
		problem.Cause += fmt.Sprintf(" (%s: %s)", why.Code, why.Message)
	}
	return problem
}

func asksForNoCertificate(asked spec.Port) bool {
	return !asked.Managed && asked.Secret == "" && len(asked.Certificates) == 0
}

func certificatesOn(p *port) []int64 {
	if p == nil || p.HTTP == nil || p.Protocol != spec.HTTPS {
		return nil
	}
	return p.HTTP.Certificates
}

func certificateProblems(j *job, s state) []cloud.Problem {
	problems := awaitedCertificates(j, s.certificates)
	for _, asked := range j.Spec.Ports {
		if asked.Protocol == spec.HTTPS && !asked.Doubtful && asksForNoCertificate(asked) &&
			certificatesOn(findPort(s.lb, asked.Number)) == nil {
			problems = append(problems, cloud.Problem{
				Reason: "CertificateNotFound",
				Cause:  fmt.Sprintf("Port %d is to be https, and has no certificate", asked.Number),
				Fix:    "set " + spec.Prefix + "tls-secret, http-certificates or certificate-type",
			})
		}
	}
	return problems
}

// certificateIDs returns those that a port is to serve, and whether all of them are there.
func (f differ) certificateIDs(desired balancer.DesiredPort, existing *port) (ids []int64, complete bool) {
	asked := f.job.Spec.Ports[desired.Index]
	switch {
	case asked.Protocol != spec.HTTPS || desired.Frozen:
		return nil, true
	case asksForNoCertificate(asked):
		return certificatesOn(existing), len(certificatesOn(existing)) > 0
	}
	var found []*certificate
	for _, name := range asked.Certificates {
		found = append(found, named(f.certificates, name))
	}
	if slices.Contains(found, nil) {
		return nil, false
	}
	if own, needed := f.ownCertificate(desired); needed {
		switch {
		case own == nil && f.foresees():
			// It stands for the one that an earlier step makes.
			ids = append(ids, 0)
		case own == nil, !own.usable():
			return nil, false
		default:
			found = append(found, own)
		}
	}
	for _, c := range found {
		if !slices.Contains(ids, c.ID) {
			ids = append(ids, c.ID)
		}
	}
	return ids, true
}

// ownCertificate returns the one that the controller provides for a port, if it exists yet, and whether the port needs one.
func (f differ) ownCertificate(desired balancer.DesiredPort) (_ *certificate, needed bool) {
	switch {
	case desired.Frozen:
		return nil, false
	case desired.Certificate != nil && desired.Certificate.StandIn:
		served := certificatesOn(findPort(f.lb, desired.Number))
		return findCertificate(f.certificates, func(c certificate) bool {
			return c.Type == "uploaded" && c.byController() && slices.Contains(served, c.ID)
		}), true
	case desired.Certificate != nil:
		return uploaded(f.certificates, desired.Certificate), true
	case f.job.Spec.Ports[desired.Index].Managed:
		return managed(f.job, f.certificates), true
	}
	return nil, false
}

// certificateSteps provides each certificate before a port uses it. The one that it replaces is deleted after that.
func (f differ) certificateSteps() (steps []step) {
	add := func(s step) {
		if !slices.ContainsFunc(steps, func(other step) bool { return other.Target == s.Target }) {
			steps = append(steps, s)
		}
	}
	for _, desired := range f.desired.Ports {
		switch own, needed := f.ownCertificate(desired); {
		case !needed || desired.Withheld:
		case own == nil:
			add(f.createCertificate(f.certificateRequest(desired)))
		case own.issuance() == "failed" && time.Since(f.store.failedSince.Use(own.ID, time.Now)) >= issueRetryPeriod:
			add(f.retryIssuance(*own))
		}
	}
	return steps
}

// certificateRequest names a certificate after its content, so that a repeated create makes no second one.
func (f differ) certificateRequest(desired balancer.DesiredPort) schema.CertificateCreateRequest {
	uid, asked := f.job.Request.Service.UID, f.job.Spec.Managed
	labels := map[string]string{uidLabel: string(uid)}
	if secret := desired.Certificate; secret != nil {
		return schema.CertificateCreateRequest{
			Name: fmt.Sprintf("ccm-secret-%.8x", sha256.Sum256(secret.Leaf.Raw)), Type: "uploaded", Labels: &labels,
			Certificate: secret.Chain, PrivateKey: secret.Key,
		}
	}
	if asked.Staging {
		labels[stagingLabel] = "true"
	}
	name, interim := managedNames(f.job)
	if findCertificate(f.certificates, func(c certificate) bool { return c.Name == name }) != nil {
		name = interim
	}
	return schema.CertificateCreateRequest{Name: name, Type: "managed", DomainNames: asked.Domains, Labels: &labels}
}

// managedNames returns the name of the Service's managed certificate, and the one that it has while that is taken.
func managedNames(j *job) (name, interim string) {
	asked := j.Spec.Managed
	name = cmp.Or(asked.Name, fmt.Sprint("ccm-managed-certificate-", j.Request.Service.UID))
	return name, fmt.Sprintf("%s-%.4x", name, keyOf(listed(asked.Domains), asked.Staging))
}

func (f differ) createCertificate(body schema.CertificateCreateRequest) step {
	detail := "upload it from the TLS Secret"
	if body.Type == "managed" {
		detail = "have it issued for " + listed(body.DomainNames)
	}
	return step{
		Change: cloud.Change{Action: cloud.Create, Target: "certificate " + body.Name, Details: []string{detail}},
		Phase:  balancer.Update, SeeksItself: true,
		Do: func(ctx context.Context, s state) (state, error) {
			f.job.Notes.noteCertificate(body.Name)
			if err := f.job.Save(ctx); err != nil {
				return s, err
			}
			return s, f.setbacks.attempt(keyOf("certificates", body), func() error {
				return f.store.noteWrite(f.client.Call(ctx, http.MethodPost, "/certificates", body, nil))
			})
		},
	}
}

func (f differ) retryIssuance(c certificate) step {
	return step{
		Change: cloud.Change{
			Action: cloud.Update, Target: "certificate " + c.Name, Details: []string{"try again to have it issued"},
		},
		Phase: balancer.Update, SeeksItself: true,
		Do: func(ctx context.Context, s state) (state, error) {
			f.store.failedSince.Forget(c.ID)
			path := fmt.Sprintf("/certificates/%d/actions/retry", c.ID)
			return s, f.store.noteWrite(f.client.Call(ctx, http.MethodPost, path, struct{}{}, nil))
		},
	}
}

func (n *notes) noteCertificate(name string) {
	if !slices.Contains(n.Certificates, name) {
		n.Certificates = append(slices.Clip(n.Certificates), name)
	}
}

// noteCertificates notes which the Service needs, so that the last Service to use one of a controller's deletes it.
func (f differ) noteCertificates() {
	needed := map[string]bool{}
	for _, desired := range f.desired.Ports {
		switch own, isNeeded := f.ownCertificate(desired); {
		case own != nil && own.byController():
			needed[own.Name] = true
			f.job.Notes.noteCertificate(own.Name)
		case own == nil && isNeeded:
			needed[f.certificateRequest(desired).Name] = true
		}
	}
	for _, asked := range f.job.Spec.Ports {
		for _, name := range asked.Certificates {
			if c := named(f.certificates, name); c != nil {
				needed[c.Name] = true
			}
		}
	}
	f.job.Spec.needed = needed
}
