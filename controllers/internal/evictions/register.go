package evictions

import (
	"context"
	"fmt"
	"net"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/backoff"
)

// registerPeriod is how soon a configuration that a deployment tool has reset is put right. A repeat changes nothing in etcd.
const registerPeriod = 30 * time.Second

// Permissions are those that a webhook with this name needs.
func Permissions(name string) []cloud.Permission {
	return []cloud.Permission{
		{Resource: "pods", Verbs: []string{"get"}, Reason: "learn which Node an evicted pod is on"},
		{Resource: "nodes", Verbs: []string{"get"}, Reason: "see a cordon that came a moment before the eviction"},
		{
			// A server-side apply names what it creates, so even that verb can be limited to one object.
			Group: admissionregistrationv1.GroupName, Resource: "validatingwebhookconfigurations", Name: name,
			Verbs: []string{"create", "patch"}, Reason: "register the webhook that holds evictions",
		},
	}
}

// stayRegistered points the API server at this process until ctx ends or a write fails.
func (w Webhook) stayRegistered(ctx context.Context, address net.Addr, path string, caBundle []byte) error {
	configuration := configuration(w.Name, "https://"+address.String()+path, caBundle)
	options := metav1.ApplyOptions{FieldManager: "mooring", Force: true}
	for first := true; ; first = false {
		if _, err := w.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Apply(ctx, configuration, options); err != nil {
			return fmt.Errorf("writing the ValidatingWebhookConfiguration %s: %w", w.Name, err)
		}
		if first {
			w.Report()
			klog.FromContext(ctx).Info("Holding evictions from leaving Nodes", "address", address.String())
		}
		if err := backoff.Sleep(ctx, registerPeriod); err != nil {
			return err
		}
	}
}

func configuration(name, url string, caBundle []byte) *apply.ValidatingWebhookConfigurationApplyConfiguration {
	evictions := apply.RuleWithOperations().WithOperations(admissionregistrationv1.Create).
		WithAPIGroups("").WithAPIVersions("v1").WithResources("pods/eviction")
	return apply.ValidatingWebhookConfiguration(name).WithWebhooks(apply.ValidatingWebhook().
		WithName("hold-evictions.mooring-ccm.github.io").
		WithRules(evictions).
		WithClientConfig(apply.WebhookClientConfig().WithURL(url).WithCABundle(caBundle...)).
		WithFailurePolicy(admissionregistrationv1.Ignore).
		WithTimeoutSeconds(int32(answerTime / time.Second)).
		WithSideEffects(admissionregistrationv1.SideEffectClassNone).
		WithAdmissionReviewVersions("v1"))
}
