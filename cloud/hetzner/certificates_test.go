package hetzner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

const createCertificate, deleteCertificate = "POST /certificates", "DELETE /certificates/{id}"

func newSecret() *v1.Secret {
	certificate, key := hetznertest.NewKeyPair("shop.example")
	return &v1.Secret{Data: map[string][]byte{v1.TLSCertKey: []byte(certificate), v1.TLSPrivateKeyKey: []byte(key)}}
}

func (s *service) certificate() hetznertest.Certificate {
	s.w.Helper()
	ids := s.port(443).HTTP.Certificates
	require.Len(s.w, ids, 1)
	certificate, _ := s.w.sim.Certificate(ids[0])
	return certificate
}

func TestSecretIsUploadedRenewedAndDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		web, twin := w.addService("web", "protocol-443=https", "tls-secret=tls"), w.addService("twin", "protocol=https", "tls-secret=tls")
		web.refused("TLSSecretUnavailable")
		assert.Equal(w, []int{80}, portNumbers(web.balancer()))

		web.secrets["tls"] = nil
		assert.Len(w, web.plan().Changes, 2, "a user who may not read the Secret sees the upload, and the port")
		web.refused("TLSSecretUnavailable")
		assert.Empty(w, w.sim.Certificates(), "the stand-in is only for a plan")

		first := newSecret()
		web.secrets["tls"], twin.secrets["tls"] = first, first
		assert.Len(w, web.plan().Changes, 2, "the upload, and the port")
		w.sim.InjectN(simulator.Match{Operation: createCertificate}, simulator.LostReply(), 1)
		_, _ = web.sync()
		assert.Contains(w, web.must().CertificateExpiry, "tls")
		twin.must()
		require.Len(w, w.sim.Certificates(), 1)
		assert.Equal(w, string(web.UID), web.certificate().Labels[uidLabel])

		tenant := w.addService("tenant", "protocol=https", "http-certificates="+web.certificate().Name)
		tenant.refused("CertificateNotFound")

		web.secrets["tls"] = nil
		hidden := web.plan()
		assert.Empty(w, hidden.Changes)
		assert.Empty(w, hidden.Problems)
		assert.Empty(w, hidden.CertificateExpiry)

		web.secrets["tls"] = &v1.Secret{}
		web.refused("TLSSecretInvalid")
		assert.Equal(w, string(first.Data[v1.TLSCertKey]), web.certificate().PEM)

		renewed := newSecret()
		web.secrets["tls"], twin.secrets["tls"] = renewed, renewed
		web.must()
		assert.Equal(w, []string{createCertificate, "update_service"}, w.writes(), "the other Service still serves the old one")
		twin.must()
		assert.Equal(w, []string{"update_service", "update_service", deleteCertificate}, w.writes())
		assert.Equal(w, string(renewed.Data[v1.TLSCertKey]), twin.certificate().PEM)

		web.delete()
		assert.Len(w, w.sim.Certificates(), 1)
		twin.annotate("protocol", "tls-secret").must()
		assert.Empty(w, w.sim.Certificates())
	})
}

func TestPortThatIsToServeAMissingSecretDoesNotStayInPlainText(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		web := w.addService("web", "protocol=http")
		web.must()
		web.annotate("protocol-443=https", "tls-secret=tls").refused("TLSSecretUnavailable")
		assert.Equal(w, []int{80}, portNumbers(web.balancer()))
		web.secrets["tls"] = newSecret()
		web.must()
		assert.Equal(w, []int{80, 443}, portNumbers(web.balancer()))
	})
}

func TestManagedCertificateIsIssuedSwappedAndThenDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		w.sim.SetActionTime(time.Minute, "create_certificate", "issue_certificate")
		web := w.addService("web", "protocol-443=https", "certificate-type=managed", "http-managed-certificate-domains=a.example")
		web.refused("CertificatePending")
		assert.Equal(w, []int{80}, portNumbers(web.balancer()))
		time.Sleep(2 * time.Minute)
		web.must()
		assert.Equal(w, "ccm-managed-certificate-"+string(web.UID), web.certificate().Name)

		w.sim.FailActions("create_certificate", "dns_zone_not_found", 1)
		web.annotate("http-managed-certificate-domains=b.example, a.example").refused("CertificatePending")
		time.Sleep(2 * time.Minute)
		w.sim.ResetLog()
		assert.Contains(w, web.refused("CertificateNotIssued").Cause, "dns_zone_not_found")
		assert.Empty(w, w.writes())
		assert.Equal(w, []string{"a.example"}, web.certificate().Domains)
		time.Sleep(16 * time.Minute)
		web.refused("CertificatePending")
		time.Sleep(2 * time.Minute)
		web.must()
		assert.Equal(w, []string{"update_service", deleteCertificate, "PUT /certificates/{id}"}, w.writes())
		assert.Equal(w, "ccm-managed-certificate-"+string(web.UID), web.certificate().Name, "a rollback must find it by that name")
		assert.ElementsMatch(w, []string{"a.example", "b.example"}, web.certificate().Domains)
		web.delete()
		assert.Empty(w, w.sim.Certificates())
	})
}

func TestRecreatedServiceReusesItsManagedCertificate(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		left := w.sim.MustDo("POST", "/certificates", object{
			"name": "shop", "type": "managed", "domain_names": []string{"a.example"}, "labels": object{uidLabel: "a-former-service"},
		}).ID()
		w.sim.FinishActions()
		web := w.addService("web", "protocol=https", "certificate-type=managed",
			"http-managed-certificate-name=shop", "http-managed-certificate-domains=a.example")
		web.must()
		assert.Equal(w, []string{"POST /load_balancers"}, w.writes())
		assert.Equal(w, left, web.certificate().ID)
	})
}

func TestDebugLogHoldsNoKeyOrToken(t *testing.T) {
	inWorld(t, func(w *world) {
		w.restart("HCLOUD_DEBUG", "true")
		w.addNodes(1)
		web := w.addService("web", "protocol=https", "tls-secret=tls")
		web.secrets["tls"] = newSecret()
		logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
		_, _ = w.LoadBalancers.Reconcile(klog.NewContext(w.Context(), logger), web.request(cloud.PriorityUser, time.Time{}))
		logged := logger.GetSink().(ktesting.Underlier).GetBuffer().String()
		assert.Contains(w, logged, "private_key")
		assert.NotContains(w, logged, "BEGIN")
		assert.NotContains(w, logged, w.sim.Token())
	})
}
