package harness

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/dynamic"
)

// Install is the chart, applied to the control plane. No pod runs there, so
// Start runs the binary in its place: as its ServiceAccount, with its arguments.
type Install struct {
	Pod corev1.PodSpec

	env        *Env
	kubeconfig string
}

// Install renders the chart with the given --set values and applies it.
func (e *Env) Install(values ...string) *Install {
	e.t.Helper()
	helm := e.suite.tool("helm", "template", "ccm-linode", filepath.Join(e.suite.root, "deploy", "chart"))
	for _, value := range values {
		helm.Args = append(helm.Args, "--set", value)
	}
	manifests, err := output(helm)
	e.Must(err)
	return e.install(manifests)
}

// install applies manifests that hold one workload, its ServiceAccount and its roles.
func (e *Env) install(manifests string) *Install {
	e.t.Helper()
	in := &Install{env: e, kubeconfig: e.tempFile("kubeconfig")}
	var namespace string
	var roles []rbacv1.Role
	for _, object := range e.Apply(manifests) {
		switch object.GetKind() {
		case "DaemonSet", "Deployment":
			var workload appsv1.DaemonSet // both keep the pod in the same place
			e.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &workload))
			in.Pod, namespace = workload.Spec.Template.Spec, workload.Namespace
		case "Role", "ClusterRole":
			var role rbacv1.Role
			e.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))
			roles = append(roles, role)
		}
	}
	for _, role := range roles {
		e.waitGranted(serviceaccount.MakeUsername(namespace, in.Pod.ServiceAccountName), role)
	}

	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	request, err := e.Kube.CoreV1().ServiceAccounts(namespace).CreateToken(e.Ctx, in.Pod.ServiceAccountName, request, metav1.CreateOptions{})
	e.Must(err)
	e.Secret(request.Status.Token)
	e.Must(e.plane.writeKubeconfig(in.kubeconfig, request.Status.Token))
	return in
}

// Apply applies YAML documents as the administrator, and returns them.
func (e *Env) Apply(manifests string) []*unstructured.Unstructured {
	e.t.Helper()
	client, err := dynamic.NewForConfig(e.plane.admin)
	e.Must(err)
	var objects []*unstructured.Unstructured
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		err := documents.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		e.Must(err)
		if len(object.Object) == 0 {
			continue
		}
		kind := object.GroupVersionKind()
		resource := kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s")
		_, err = client.Resource(resource).Namespace(object.GetNamespace()).
			Apply(e.Ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "e2e", Force: true})
		e.Must(err)
		objects = append(objects, object)
	}
}

// waitGranted waits for the API server's RBAC cache, which lags behind writes, to hold the role.
func (e *Env) waitGranted(user string, role rbacv1.Role) {
	e.t.Helper()
	if len(role.Rules) == 0 {
		return
	}
	rule := role.Rules[0]
	access := &authorizationv1.ResourceAttributes{Namespace: role.Namespace, Group: rule.APIGroups[0], Verb: rule.Verbs[0]}
	access.Resource, access.Subresource, _ = strings.Cut(rule.Resources[0], "/")
	if len(rule.ResourceNames) > 0 {
		access.Name = rule.ResourceNames[0]
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: access}}
	e.Eventually(func() error {
		answer, err := e.Kube.AuthorizationV1().SubjectAccessReviews().Create(e.Ctx, review, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return fmt.Errorf("%s is not bound to %s", role.Name, user)
		}
		return err
	})
}
