package harness

import (
	"errors"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Manifests is what a chart, or the rbac command, has rendered.
type Manifests struct {
	Objects []*unstructured.Unstructured
	// Workload is the DaemonSet or Deployment, and Pod is its pod.
	Workload *unstructured.Unstructured
	Pod      corev1.PodSpec
	Grants   []Grant
}

// Grant is one verb on one resource. An empty Namespace or Name means any.
type Grant struct{ Verb, Group, Resource, Namespace, Name string }

// ParseManifests reads YAML documents.
func ParseManifests(text string) (m Manifests, err error) {
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); err == nil; {
		object := &unstructured.Unstructured{}
		if err = documents.Decode(&object.Object); err != nil || len(object.Object) == 0 {
			continue
		}
		m.Objects = append(m.Objects, object)
		switch object.GetKind() {
		case "DaemonSet", "Deployment":
			var workload appsv1.DaemonSet // both keep the pod in the same place
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &workload)
			m.Workload, m.Pod = object, workload.Spec.Template.Spec
		case "Role", "ClusterRole":
			var role rbacv1.Role
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role)
			m.addGrants(role)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return m, err
}

func (m *Manifests) addGrants(role rbacv1.Role) {
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				grant := Grant{verb, strings.Join(rule.APIGroups, ","), resource, role.Namespace, strings.Join(rule.ResourceNames, ",")}
				if !slices.Contains(m.Grants, grant) {
					m.Grants = append(m.Grants, grant)
				}
			}
		}
	}
}

// Names returns each object as Kind/namespace/name.
func (m Manifests) Names() (names []string) {
	for _, object := range m.Objects {
		names = append(names, object.GetKind()+"/"+object.GetNamespace()+"/"+object.GetName())
	}
	return names
}

// ClusterWide returns the grants that hold in every namespace, each as "verb resource".
func (m Manifests) ClusterWide() (pairs []string) {
	for _, grant := range m.Grants {
		if grant.Namespace == "" {
			pairs = append(pairs, grant.Verb+" "+grant.Resource)
		}
	}
	return pairs
}
