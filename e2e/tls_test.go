package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

func TestRenewedSecretReachesTheNodeBalancerAndABadOneDoesNot(t *testing.T) {
	e := newEnv(t)
	worker := e.AddWorker("worker")
	first, renewed := testcert.New("first", 30), testcert.New("renewed", 90)
	e.PutTLSSecret("shop", "unrelated", first.Chain(), first.Key)
	ccm := e.Start("--nodebalancer-resync-period=300ms", "--service-recheck-period=1s")
	web := e.AddService("web", h.InNamespace("shop"), h.Ports(80, 443), h.Annotated("port-443", `{"protocol": "https", "tls-secret-name": "tls"}`))
	serves := func(name string) {
		e.WaitBalancer(web, "serves "+name, func(nb linodetest.NodeBalancer) bool { return nb.Port(443).SSLCommonName == name })
		e.WaitCondition(web, h.InSync, true)
	}

	e.WaitCondition(web, h.InSync, false, "shop/tls", "does not exist")
	assert.Len(t, e.WaitNodeBalancer(web).Configs, 1, "port 80 does not wait")
	e.PutTLSSecret("shop", "tls", first.Chain(), first.Key)
	serves("first")
	assert.Equal(t, new(corev1.LoadBalancerIPModeProxy), e.WaitIngress(web).IPMode)

	e.Sim.ResetLog()
	e.PutTLSSecret("shop", "tls", renewed.Chain(), first.Key)
	e.WaitWarning(web, "TLSSecretInvalid", "not the key", "keeps the certificate")
	e.PutTLSSecret("shop", "tls", renewed.Chain(), renewed.Key)
	serves("renewed")
	assert.EqualValues(t, renewed.NotAfter.Unix(), ccm.Metric("mooring_tls_certificate_expiry_timestamp_seconds", "service=web", "secret=tls"))
	assert.Equal(t, map[string]int{"PUT /nodebalancers/{id}/configs/{id}": 1}, e.Sim.CountByOperation(anyWrite))
	assert.Empty(t, e.Events(web, "DriftDetected"), "a renewal is no drift")

	e.Must(e.Kube.CoreV1().Secrets("shop").Delete(e.Ctx, "tls", metav1.DeleteOptions{}))
	e.WaitCondition(web, h.InSync, false, "does not exist")
	second := e.AddWorker("second")
	assert.Equal(t, "renewed", e.WaitBackends(web, worker.PrivateIPv4, second.PrivateIPv4).Port(443).SSLCommonName)

	reads := e.Audit().On("secrets")
	assert.NotEmpty(t, reads)
	assert.Equal(t, reads, reads.Verb("get").Named("tls"))
}
