package harness

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
)

const notTheAPIServers = "!apiserver.kubernetes.io/identity"

// wipe removes what a scenario may have made. Namespaces stay, empty, because
// only kube-controller-manager can finish deleting one.
func (p *controlPlane) wipe() error {
	const (
		rbac       = "rbac.authorization.k8s.io"
		notBuiltIn = "!kubernetes.io/bootstrapping"
	)
	client, err := metadata.NewForConfig(p.admin)
	if err != nil {
		return err
	}
	for _, kind := range []struct{ group, resource, selector string }{
		{rbac, "clusterrolebindings", notBuiltIn},
		{rbac, "rolebindings", notBuiltIn},
		{rbac, "clusterroles", notBuiltIn},
		{rbac, "roles", notBuiltIn},
		{"admissionregistration.k8s.io", "validatingadmissionpolicybindings", ""},
		{"admissionregistration.k8s.io", "validatingadmissionpolicies", ""},
		{"admissionregistration.k8s.io", "validatingwebhookconfigurations", ""},
		{"", "resourcequotas", ""},
		{"", "pods", ""},
		{"", "nodes", ""},
		{"", "services", "component!=apiserver"},
		{"", "secrets", ""},
		{"", "configmaps", "app"},
		{"policy", "poddisruptionbudgets", ""},
		{"apps", "daemonsets", ""},
		{"apps", "deployments", ""},
		{"discovery.k8s.io", "endpointslices", ""},
		{"coordination.k8s.io", "leases", notTheAPIServers},
		{"", "serviceaccounts", ""},
		{"", "events", ""},
	} {
		resource := schema.GroupVersionResource{Group: kind.group, Version: "v1", Resource: kind.resource}
		// A conflict with the last write of a killed binary is worth another try.
		if err := poll(func() error { return deleteAll(client.Resource(resource), kind.selector) }); err != nil {
			return fmt.Errorf("wiping %s: %w", kind.resource, err)
		}
	}
	return nil
}

// deleteAll goes on until a list comes back empty.
func deleteAll(client metadata.Getter, selector string) error {
	ctx := context.Background()
	for {
		list, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil || len(list.Items) == 0 {
			return err
		}
		for _, object := range list.Items {
			in := client.Namespace(object.Namespace)
			if len(object.Finalizers) > 0 {
				_, err = in.Patch(ctx, object.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			} else {
				// No kubelet would end a pod's grace period.
				err = in.Delete(ctx, object.Name, *metav1.NewDeleteOptions(0))
			}
			if err != nil {
				return err
			}
		}
	}
}
