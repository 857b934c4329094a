package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

const hastyDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: web}]}`

func localToWeb(service *corev1.Service) {
	h.Local(service)
	service.Spec.Selector = map[string]string{"app": "web"}
}

// demote leaves the inspector the right to read the Services of the namespace default, and perhaps the Nodes.
func (i inspector) demote(nodes bool) {
	const account = "--serviceaccount=default:inspector"
	i.Kubectl("delete", "clusterrolebinding", "inspector", "node-reader", "--ignore-not-found")
	i.Kubectl("delete", "role/reader", "rolebinding/reader", "clusterrole/node-reader", "--ignore-not-found")
	i.Kubectl("create", "role", "reader", "--verb=list,watch", "--resource=services,endpointslices,events")
	if nodes {
		i.Kubectl("create", "clusterrole", "node-reader", "--verb=list,watch", "--resource=nodes")
		i.Kubectl("create", "clusterrolebinding", "node-reader", "--clusterrole=node-reader", account)
	}
	i.Kubectl("create", "rolebinding", "reader", "--role=reader", account)
	user := i.Install()
	user.User = inspectorUser
	user.WaitAccess(false, h.Grant{Verb: "get", Resource: "secrets", Namespace: "default"})
	user.WaitAccess(nodes, h.Grant{Verb: "list", Resource: "nodes"})
	user.WaitAccess(true, h.Grant{Verb: "list", Resource: "services", Namespace: "default"})
	for _, resource := range []string{"daemonsets", "deployments", "pods", "services", "servicecidrs"} {
		i.ExpectForbidden(resource)
	}
}

func TestCommandsOfUsersWithFewRights(t *testing.T) {
	e := newEnv(t)
	i := newInspector(t, e)
	e.AddWorker("worker")
	pair := testcert.New("shop.example", 60)
	e.PutTLSSecret("default", "tls", pair.Chain(), pair.Key)
	https := func(secret string) string { return fmt.Sprintf(`{"protocol": "https", "tls-secret-name": %q}`, secret) }
	web := e.AddService("web", h.Ports(443), localToWeb, h.Annotated("port-443", https("tls")), h.Annotated("check-interval", "30"))
	broken := e.AddService("broken", h.Ports(443), h.Annotated("port-443", https("absent")))
	e.Apply(hastyDeployment)
	e.PlacePods(web, "worker")
	ccm := e.Start()
	e.WaitCondition(web, h.InSync, true)
	e.WaitEvent(web, "EnsuredLoadBalancer")
	e.WaitCondition(broken, h.InSync, false, "does not exist")
	ccm.Stop()

	// Three checks take longer than Linode does.
	requireAll(t, i.run(1, "doctor", "web", "--fail-on=warning"), "[warning] RolloutLosesRequests: Service default/web",
		"Deployment web loses", "sleep.seconds: 100 on container app", "terminationGracePeriodSeconds: 130")

	// A check of pull requests has a token, and may read neither Secrets nor workloads.
	i.demote(true)
	requireAll(t, i.run(0, "doctor", "web", "--fail-on=warning"), "in sync", "You may not read Secret default/tls",
		"[info] RolloutUncertain", "deployments.apps is forbidden")
	manifest := func(name, more string) string {
		return serviceManifest(name, ".../port-443: '"+https("tls")+"'"+more, "type: LoadBalancer, ports: [{port: 443}]")
	}
	output := i.run(0, "plan", "--fail-on=warning", "-f", manifestFile(t, manifest("web", `, .../check-interval: "9"`), manifest("new", "")))
	requireAll(t, output, "You may not read Secret default/tls", "check-interval 30 -> 9", "port 443: https to nodePort")
	require.NotContains(t, output, "new certificate")
	requireAll(t, i.run(1, "plan", "broken", "--fail-on=error"), "The controller reports that it cannot use Secret default/absent")
	requireAll(t, i.run(1, "plan", "-f", manifestFile(t, strings.Replace(manifest("web", ""), "ports", "Ports", 1))),
		"spec.Ports is an unknown field")

	// A tenant may not list Nodes, and then has no token either.
	i.demote(false)
	address, calls := e.WaitIngress(web).IP, e.Sim.Count(anyCall)
	for _, why := range []string{"such as the Nodes", "there is no API token"} {
		requireAll(t, i.run(0, "describe", "service", "web"), "Only what the cluster knows", why, "in sync", address,
			"1 ready", "kube-system/cloud-controller-manager", "Normal EnsuredLoadBalancer")
		delete(e.Vars, "LINODE_API_TOKEN")
	}
	requireAll(t, i.run(1, "describe", "service", "broken"), "[error] TLSSecretUnavailable", "Fix: create it with tls.crt")
	i.run(2, "describe", "service", "web", "--disable-drain-on=typo")
	require.Equal(t, calls, e.Sim.Count(anyCall))
}
