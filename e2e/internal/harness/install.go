package harness

import (
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/dynamic"
)

// Install is the chart, applied to the control plane. No pod runs there, so
// Start runs the binary in its place: as its ServiceAccount, with its arguments.
type Install struct {
	Manifests
	// User is the name of its ServiceAccount in the audit log.
	User string

	env        *Env
	kubeconfig string
	volumeRoot string
}

// Install renders the chart with the given --set values and applies it.
func (e *Env) Install(values ...string) *Install {
	e.t.Helper()
	var args []string
	for _, value := range values {
		args = append(args, "--set", value)
	}
	return e.InstallValues("", args...)
}

// InstallValues renders the chart with a values file and more of Helm's arguments, and applies it.
func (e *Env) InstallValues(values string, args ...string) *Install {
	e.t.Helper()
	text, err := e.suite.Template(values, args...)
	e.Must(err)
	return e.install(text)
}

// install applies manifests that hold one workload, its ServiceAccount and its roles.
func (e *Env) install(text string) *Install {
	e.t.Helper()
	e.Apply(text)
	return e.Installed(text)
}

// Installed takes manifests that are applied already, and waits until their roles take effect.
func (e *Env) Installed(text string) *Install {
	e.t.Helper()
	manifests, err := ParseManifests(text)
	e.Must(err)
	namespace, account := manifests.Workload.GetNamespace(), manifests.Pod.ServiceAccountName
	in := &Install{Manifests: manifests, User: serviceaccount.MakeUsername(namespace, account), env: e, kubeconfig: e.tempFile("kubeconfig")}
	in.WaitAccess(true, in.Grants...)

	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	request, err = e.Kube.CoreV1().ServiceAccounts(namespace).CreateToken(e.Ctx, account, request, metav1.CreateOptions{})
	e.Must(err)
	e.Secret(request.Status.Token)
	e.Must(e.plane.writeKubeconfig(in.kubeconfig, request.Status.Token))
	return in
}

// Apply applies YAML documents as the administrator, making their namespaces if need be, and returns them.
func (e *Env) Apply(text string) []*unstructured.Unstructured {
	e.t.Helper()
	client, err := dynamic.NewForConfig(e.plane.admin)
	e.Must(err)
	manifests, err := ParseManifests(text)
	e.Must(err)
	for _, object := range manifests.Objects {
		if namespace := object.GetNamespace(); namespace != "" {
			e.AddNamespace(namespace)
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		_, err = client.Resource(resource).Namespace(object.GetNamespace()).
			Apply(e.Ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "e2e", Force: true})
		e.Must(err)
	}
	return manifests.Objects
}

// WaitAccess waits until the API server's RBAC cache, which lags behind writes, allows or refuses each grant.
func (in *Install) WaitAccess(allowed bool, grants ...Grant) {
	e := in.env
	e.t.Helper()
	for _, grant := range grants {
		access := &authorizationv1.ResourceAttributes{Namespace: grant.Namespace, Group: grant.Group, Verb: grant.Verb, Name: grant.Name}
		access.Resource, access.Subresource, _ = strings.Cut(grant.Resource, "/")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: in.User, ResourceAttributes: access}}
		e.Until(fmt.Sprintf("%s has %v: %t", in.User, grant, allowed), func() bool {
			answer, err := e.Kube.AuthorizationV1().SubjectAccessReviews().Create(e.Ctx, review, metav1.CreateOptions{})
			return err == nil && answer.Status.Allowed == allowed
		})
	}
}
