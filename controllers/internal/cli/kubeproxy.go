package cli

import (
	"context"
	"net/netip"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/kubeproxy"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// checkKubeProxy finds nothing where the ConfigMap cannot be read: many clusters have none, and the controller's own
// account may not read it.
func (c *cluster) checkKubeProxy(ctx context.Context, nodes []*v1.Node, reachedAt map[string]netip.Addr) []cloud.Problem {
	if len(reachedAt) == 0 || !c.mayReadKubeProxy(ctx) {
		return nil
	}
	configMap, err := c.lookups.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, kubeproxy.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	backends := slices.DeleteFunc(slices.Clone(nodes), func(node *v1.Node) bool { return view.Exclusion(node) != "" })
	return kubeproxy.Check(configMap, backends, reachedAt)
}

// mayReadKubeProxy asks first, so that doctor leaves no refused request in the audit log.
func (c *cluster) mayReadKubeProxy(ctx context.Context) bool {
	question := &authorizationv1.SelfSubjectAccessReview{}
	question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: "get", Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: kubeproxy.ConfigMapName,
	}
	answer, err := c.lookups.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed
}
