// Package rollout tells whether the pods behind a Service with externalTrafficPolicy: Local can be replaced without
// losing requests. Such a Node answers only while it has a pod, and the load balancer is slow to learn that it has none.
package rollout

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// Workload is what runs some of a Service's pods.
type Workload struct {
	// Title is its kind and name.
	Title    string
	template v1.PodTemplateSpec
	// pods is how many it is meant to have. Idle is set if that is known to be none.
	pods int
	idle bool
	// evictable is set if it is known that a drain evicts them.
	evictable bool
	// keepsNodes is set if a Node's new pod is ready before its old one is stopped.
	keepsNodes bool
	// gap is set if a rollout leaves it with no ready pod.
	gap *shortfall
}

// Finder finds workloads with the permissions of its client. It lists those of a namespace once.
type Finder struct {
	client kubernetes.Interface
	listed map[string]listing
}

type listing struct {
	workloads []Workload
	err       error
}

// NewFinder has read nothing yet.
func NewFinder(client kubernetes.Interface) *Finder {
	return &Finder{client: client, listed: map[string]listing{}}
}

// Behind returns the workloads whose pods a Service selects. With an error there may be more, or more to know of them.
func (f *Finder) Behind(ctx context.Context, service *v1.Service) ([]Workload, error) {
	if len(service.Spec.Selector) == 0 {
		return nil, nil
	}
	all, known := f.listed[service.Namespace]
	if !known {
		all = f.list(ctx, service.Namespace)
		f.listed[service.Namespace] = all
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	selected := slices.DeleteFunc(slices.Clone(all.workloads), func(w Workload) bool {
		return w.idle || !selector.Matches(labels.Set(w.template.Labels))
	})
	if len(selected) > 0 {
		return selected, all.err
	}
	// Something else runs them, or the Service selects a label that is not in the template.
	pods, err := f.client.CoreV1().Pods(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, cmp.Or(all.err, err)
	}
	return ownersOf(pods.Items), all.err
}

func (f *Finder) list(ctx context.Context, namespace string) listing {
	var found []Workload
	apps := f.client.AppsV1()
	deployments, err := apps.Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return listing{found, err}
	}
	for _, deployment := range deployments.Items {
		found = append(found, ofDeployment(deployment))
	}
	statefulSets, err := apps.StatefulSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return listing{found, err}
	}
	for _, set := range statefulSets.Items {
		found = append(found, ofStatefulSet(set))
	}
	daemonSets, err := apps.DaemonSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return listing{found, err}
	}
	for _, set := range daemonSets.Items {
		found = append(found, ofDaemonSet(set))
	}
	return listing{workloads: found}
}

const surgeFirst = "maxUnavailable: 0 and maxSurge: 1"

func ofDeployment(deployment appsv1.Deployment) Workload {
	spec := deployment.Spec
	w := Workload{
		Title: "Deployment " + deployment.Name, template: spec.Template, pods: int(ptr.Deref(spec.Replicas, 1)), evictable: true,
	}
	w.idle = w.pods == 0
	switch rolling := spec.Strategy.RollingUpdate; {
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		w.gap = &shortfall{"its strategy Recreate stops every pod first", "the strategy RollingUpdate, with " + surgeFirst}
	case rolling != nil:
		unavailable := scaled(rolling.MaxUnavailable, w.pods, roundDown)
		if scaled(rolling.MaxSurge, w.pods, roundUp) == 0 {
			unavailable = max(unavailable, 1)
		}
		if unavailable >= w.pods {
			w.gap = &shortfall{stopsAll, surgeFirst}
		}
	}
	return w
}

func ofStatefulSet(set appsv1.StatefulSet) Workload {
	spec := set.Spec
	w := Workload{
		Title: "StatefulSet " + set.Name, template: spec.Template, pods: int(ptr.Deref(spec.Replicas, 1)), evictable: true,
	}
	w.idle = w.pods == 0
	switch rolling := spec.UpdateStrategy.RollingUpdate; {
	case w.pods == 1:
		w.gap = &shortfall{"its only pod ends before the next one starts", twoReplicas}
	case rolling != nil && scaled(rolling.MaxUnavailable, w.pods, roundDown) >= w.pods:
		w.gap = &shortfall{stopsAll, "maxUnavailable: 1"}
	}
	return w
}

func ofDaemonSet(set appsv1.DaemonSet) Workload {
	w := Workload{Title: "DaemonSet " + set.Name, template: set.Spec.Template, pods: int(set.Status.DesiredNumberScheduled)}
	w.idle = w.pods == 0 && set.Status.ObservedGeneration > 0
	strategy := set.Spec.UpdateStrategy
	switch rolling := strategy.RollingUpdate; {
	case rolling == nil || strategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
	case scaled(rolling.MaxSurge, max(w.pods, 1), roundUp) > 0:
		w.keepsNodes = true
	case w.pods > 0 && scaled(rolling.MaxUnavailable, w.pods, roundUp) >= w.pods:
		w.gap = &shortfall{stopsAll, surgeFirst}
	}
	return w
}

// ownersOf knows nothing of how the pods are replaced, so only what they do when they stop is judged.
func ownersOf(pods []v1.Pod) (owners []Workload) {
	for _, pod := range pods {
		title := "Pod " + pod.Name
		if owner := metav1.GetControllerOf(&pod); owner != nil {
			title = owner.Kind + " " + owner.Name
		}
		hasEnded := pod.DeletionTimestamp != nil || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
		if !hasEnded && !slices.ContainsFunc(owners, func(w Workload) bool { return w.Title == title }) {
			owners = append(owners, Workload{Title: title, template: v1.PodTemplateSpec{Spec: pod.Spec}})
		}
	}
	return owners
}

const roundUp, roundDown = true, false

// scaled turns a percentage into a number of pods. An absent value is 0, and the API server has refused a bad one.
func scaled(value *intstr.IntOrString, pods int, rounding bool) int {
	number, _ := intstr.GetScaledValueFromIntOrPercent(value, pods, rounding)
	return number
}
