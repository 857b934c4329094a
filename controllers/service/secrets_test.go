package service

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/mooring-ccm/mooring/cloud"
)

// secretsWorld has a provider that asks for a Service's Secrets in every call, as one does for each port.
type secretsWorld struct {
	*world
	// seen holds the content that the provider last got, by Secret name.
	seen sync.Map
}

func withSecrets(t *testing.T, secretsOf func(service string) []string, test func(w *secretsWorld)) {
	inWorld(t, func(plain *world) {
		w := &secretsWorld{world: plain}
		w.setScript(func(ctx context.Context, request cloud.Request) *reply {
			result := w.reconcile(request)
			result.CertificateExpiry = map[string]time.Time{}
			for _, name := range secretsOf(request.Service.Name) {
				if secret, err := request.Secret(ctx, name); err == nil {
					w.seen.Store(name, string(secret.Data["tls.crt"]))
					result.CertificateExpiry[name] = time.Now().Add(90 * 24 * time.Hour)
				} else {
					w.seen.Store(name, err.Error())
				}
			}
			return &reply{Result: result}
		})
		w.start()
		test(w)
	})
}

func (w *secretsWorld) put(name, content string) {
	secret := &v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Data: map[string][]byte{"tls.crt": []byte(content)}}
	resource := v1.SchemeGroupVersion.WithResource("secrets")
	if w.client.Tracker().Update(resource, secret, "shop") != nil {
		require.NoError(w, w.client.Tracker().Create(resource, secret, "shop"))
	}
}

func (w *secretsWorld) content(name string) any {
	content, _ := w.seen.Load(name)
	return content
}

// takeReads counts the calls about Secrets since the last time, which must all be gets.
func (w *secretsWorld) takeReads() (reads int) {
	for _, action := range w.client.Actions() {
		if action.GetResource().Resource == "secrets" {
			require.Equal(w, "get", action.GetVerb())
			reads++
		}
	}
	w.client.ClearActions()
	return reads
}

func ownSecretOnThreePorts(service string) []string { return []string{service, service, service} }

func TestIdleServicesShareOneSecretReadInEachPeriod(t *testing.T) {
	withSecrets(t, ownSecretOnThreePorts, func(w *secretsWorld) {
		const services = 60
		for i := range services {
			w.put(fmt.Sprint("web-", i), "first")
		}
		w.addServices("web", services)
		w.pass(time.Second)
		assert.Equal(w, services, w.takeReads())
		w.pass(time.Minute)
		w.takeReads()
		w.everySecond(annotate, time.Minute)
		assert.Equal(w, 6, w.takeReads())

		for i := range services {
			w.put(fmt.Sprint("web-", i), "renewed")
		}
		w.editService("web-0", func(service *v1.Service) { service.Annotations = map[string]string{"any": "edit"} })
		assert.Equal(w, "renewed", w.content("web-0"), "an edit reads afresh")
		w.pass(longestSecretAge)
		for i := range services {
			assert.Equal(w, "renewed", w.content(fmt.Sprint("web-", i)))
		}
	})
}

func TestAwaitedSecretIsNoticedBesideManyMissingOnes(t *testing.T) {
	secretsOf := func(service string) (names []string) {
		if service == "web" {
			return []string{"tls"}
		}
		for port := range 150 {
			names = append(names, fmt.Sprint(service, "-", port))
		}
		return names
	}
	withSecrets(t, secretsOf, func(w *secretsWorld) {
		w.addServices("troubled", 4)
		w.addService("web")
		w.pass(time.Minute)
		assert.Contains(w, w.content("tls"), "does not exist")
		w.takeReads()
		w.put("tls", "issued")
		w.pass(10 * time.Second)
		assert.Equal(w, "issued", w.content("tls"))
		assert.Equal(w, 4*mostAwaitedReads+1, w.takeReads())
	})
}

func TestSecretOutlastsAFailedReadButNotItsService(t *testing.T) {
	withSecrets(t, ownSecretOnThreePorts, func(w *secretsWorld) {
		w.put("web", "first")
		w.client.PrependReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) {
			return w.content("web") != nil, nil, errRefused
		})
		w.addService("web")
		w.pass(5 * time.Minute)
		assert.Greater(w, w.takeReads(), 1)
		assert.Equal(w, "first", w.content("web"))

		w.editService("web", func(service *v1.Service) { service.Spec.Type = v1.ServiceTypeClusterIP })
		w.pass(2 * time.Minute)
		w.takeReads()
		w.pass(time.Hour)
		assert.Zero(w, w.takeReads())
	})
}
