// Package upstream holds everything that drives the controllers of k8s.io/cloud-provider.
package upstream

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	controllersmetrics "k8s.io/component-base/metrics/prometheus/controllers"

	"github.com/mooring-ccm/mooring/cloud"
)

// Cloud presents one wrapper to an upstream controller as if it were a whole provider.
type Cloud struct {
	cloudprovider.Interface
	Name     string
	Nodes    cloudprovider.InstancesV2
	Balancer cloudprovider.LoadBalancer
}

// ProviderName implements cloudprovider.Interface.
func (c Cloud) ProviderName() string { return c.Name }

// Instances implements cloudprovider.Interface.
func (Cloud) Instances() (cloudprovider.Instances, bool) { return nil, false }

// InstancesV2 implements cloudprovider.Interface.
func (c Cloud) InstancesV2() (cloudprovider.InstancesV2, bool) { return c.Nodes, c.Nodes != nil }

// LoadBalancer implements cloudprovider.Interface.
func (c Cloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) {
	return c.Balancer, c.Balancer != nil
}

// Metrics returns the handle through which upstream controllers report that they run.
func Metrics() *controllersmetrics.ControllerManagerMetrics {
	controllersmetrics.Register()
	return controllersmetrics.NewControllerManagerMetrics("cloud-controller-manager")
}

// WithCore returns the client with its core group replaced, so that a wrapper can guard one call.
func WithCore(client kubernetes.Interface, core corev1.CoreV1Interface) kubernetes.Interface {
	return withCore{client, core}
}

type withCore struct {
	kubernetes.Interface
	core corev1.CoreV1Interface
}

func (w withCore) CoreV1() corev1.CoreV1Interface { return w.core }

// NodePermissions returns what every controller of Nodes needs.
func NodePermissions(more ...cloud.Permission) []cloud.Permission {
	return append([]cloud.Permission{
		{Resource: "nodes", Verbs: []string{"list", "watch"}, Reason: "see Nodes join, change and leave"},
		{
			Resource: "events", Verbs: []string{"create", "patch"}, Namespaces: []string{metav1.NamespaceDefault},
			Reason: "report on Nodes, whose Events go to the default namespace",
		},
	}, more...)
}

// PatchNodeMetadata sets labels and annotations. The UID in the patch makes it fail on a replacement of the same name.
func PatchNodeMetadata(ctx context.Context, client kubernetes.Interface, node *v1.Node, labels, annotations map[string]string) error {
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{
		"metadata": {UID: node.UID, Labels: labels, Annotations: annotations},
	})
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
