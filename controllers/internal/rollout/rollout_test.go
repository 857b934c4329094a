package rollout

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
)

const (
	sleeps  = "lifecycle: {preStop: {sleep: {seconds: 70}}}"
	safePod = "terminationGracePeriodSeconds: 100, containers: [{name: app, " + sleeps + "}]"
)

func workload(kind, name, spec, pod string) string {
	return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: " + name + "}, status: {desiredNumberScheduled: 3}, " +
		"spec: {template: {metadata: {labels: {app: web}}, spec: {" + pod + "}}, " + spec + "}}"
}

func withPod(pod string) string { return workload("Deployment", "web", "replicas: 2", pod) }

func withHook(hook string) string {
	return withPod(strings.Replace(safePod, "sleep: {seconds: 70}", hook, 1))
}

func rolling(kind, spec, values string) string {
	field := map[bool]string{true: "strategy", false: "updateStrategy"}[kind == "Deployment"]
	return workload(kind, "web", spec+field+": {rollingUpdate: {"+values+"}}", safePod)
}

// judged returns all that is said of the Service web, by a user who may not list some resources.
func judged(t *testing.T, manifests string, forbidden ...string) (string, error) {
	client := fake.NewClientset()
	for manifest := range strings.SplitSeq(manifests, "\n") {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte("---\n"+manifest), nil, nil)
		require.NoError(t, err)
		require.NoError(t, client.Tracker().Add(object))
	}
	client.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		resource := action.GetResource().Resource
		return slices.Contains(forbidden, resource), nil, errors.New(resource + " is forbidden")
	})
	service := &v1.Service{Spec: v1.ServiceSpec{
		Selector: map[string]string{"app": "web"}, Ports: []v1.ServicePort{{TargetPort: intstr.FromString("http")}},
	}}
	workloads, err := NewFinder(client).Behind(t.Context(), service)
	said := ""
	for _, problem := range Judge(service, workloads, time.Minute) {
		said += problem.Reason + ": " + problem.Error() + "\n"
	}
	return said, err
}

const ownedPod = "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {app: web}, " +
	"ownerReferences: [{kind: CloneSet, name: web, controller: true}]}, spec: {containers: [{name: app}]}}"

func TestWhatLosesRequests(t *testing.T) {
	const loses, doubt = "^" + Loses + ".*", "^" + Uncertain + ".*"
	const http = "{name: app, ports: [{name: http, containerPort: 80}]"
	for name, c := range map[string]struct{ manifests, said string }{
		"as the guide says": {withPod(safePod), ""},
		"the defaults": {withPod("containers: [{name: app}]"), loses +
			"Deployment web .*no preStop.*after 30 s.*seconds: 70 on container app; terminationGracePeriodSeconds: 100\n$"},
		"a short sleep":         {withHook("sleep: {seconds: 69}"), loses + "lasts 69 s.*seconds: 70 on container app\n$"},
		"no time to shut down":  {withHook("sleep: {seconds: 100}"), loses + "set terminationGracePeriodSeconds: 130\n$"},
		"a sleep command":       {withHook("exec: {command: [/bin/sleep, '70']}"), ""},
		"a short sleep command": {withHook("exec: {command: [sh, -c, sleep 15]}"), loses + "lasts 15 s"},
		"a sleep, then more":    {withHook("exec: {command: [/bin/bash, -c, 'sleep 1.5m && nginx -s quit']}"), ""},
		"a short one, and more": {withHook("exec: {command: [sh, -c, 'sleep 5; drain']}"), doubt + "preStop is unknown"},
		"more, then a sleep":    {withHook("exec: {command: [sh, -c, 'nginx -s quit; sleep 80']}"), doubt + "is unknown"},
		"in the background":     {withHook("exec: {command: [sh, -c, 'sleep 80 &']}"), doubt + "is unknown"},
		"an HTTP hook":          {withHook("httpGet: {port: 80}"), doubt + "is unknown"},
		"only a sidecar sleeps": {withPod("terminationGracePeriodSeconds: 100, containers: [" + http + "}, {name: logs, " + sleeps + "}]"), loses + "container app has no"},
		"only the server does":  {withPod("terminationGracePeriodSeconds: 100, containers: [{name: logs}, " + http + ", " + sleeps + "}]"), ""},
		"no declared port":      {withPod(strings.Replace(safePod, "[", "[{name: logs}, ", 1)), ""},

		"Recreate":         {workload("Deployment", "web", "replicas: 2, strategy: {type: Recreate}", safePod), loses + "RollingUpdate"},
		"all unavailable":  {rolling("Deployment", "replicas: 2, ", "maxUnavailable: 100%, maxSurge: 1"), loses + "maxUnavailable: 0"},
		"some unavailable": {rolling("Deployment", "replicas: 2, ", "maxUnavailable: 75%, maxSurge: 0"), ""},
		"one, with surge":  {rolling("Deployment", "", "maxUnavailable: 25%, maxSurge: 25%"), doubt + "eviction.*replicas: 2"},
		"one, no surge":    {rolling("Deployment", "", "maxUnavailable: 25%, maxSurge: 0"), loses + "maxSurge: 1"},
		"a canary":         {withPod(safePod) + "\n" + workload("Deployment", "canary", "strategy: {type: Recreate}", safePod), ""},
		"scaled to zero":   {workload("Deployment", "web", "replicas: 0", "containers: [{name: app}]"), ""},
		"another app":      {strings.Replace(withPod("containers: [{name: app}]"), "app: web", "app: db", 1), ""},

		"one stateful pod":  {workload("StatefulSet", "web", "replicas: 1", safePod), loses + "replicas: 2"},
		"two stateful pods": {rolling("StatefulSet", "replicas: 2, ", "partition: 0"), ""},
		"both at once":      {rolling("StatefulSet", "replicas: 2, ", "maxUnavailable: 2"), loses + "maxUnavailable: 1"},

		"daemons in turn":    {strings.Replace(rolling("DaemonSet", "", "maxUnavailable: 1"), "70", "5", 1), loses + "seconds: 70"},
		"daemons that surge": {strings.Replace(rolling("DaemonSet", "", "maxSurge: 10%"), "70", "5", 1), ""},
		"daemons at once":    {rolling("DaemonSet", "", "maxUnavailable: 75%"), loses + "maxSurge: 1"},

		"another owner": {ownedPod + "\n" + strings.Replace(ownedPod, "name: a,", "name: b,", 1), loses + "CloneSet web .*\n$"},
	} {
		t.Run(name, func(t *testing.T) {
			said, err := judged(t, c.manifests)
			require.NoError(t, err)
			require.Equal(t, c.said == "", said == "", said)
			require.Regexp(t, c.said, said)
		})
	}
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	_, err := judged(t, withPod(safePod), "pods")
	require.NoError(t, err, "a workload's template says enough")

	_, err = judged(t, ownedPod, "pods")
	require.ErrorContains(t, err, "pods is forbidden")

	said, err := judged(t, ownedPod, "deployments")
	require.ErrorContains(t, err, "deployments is forbidden")
	require.Contains(t, said, "has no preStop")
}
