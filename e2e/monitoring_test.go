package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

const monitoringJob = "kube-system/ccm-linode"

// renderMonitoring returns the chart's rules as a file for Prometheus, its alerts' names, and its dashboard's queries.
func renderMonitoring(t *testing.T) (rules []byte, alerts, queries []string) {
	objects := map[string]*unstructured.Unstructured{}
	for _, object := range renderChart(t, "{prometheusRule: {enabled: true, runbookURL: 'https://docs.example/run'}, grafanaDashboard: {enabled: true}}").Objects {
		objects[object.GetKind()] = object
	}
	rules, err := json.Marshal(objects["PrometheusRule"].Object["spec"])
	require.NoError(t, err)
	var parsed struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	require.NoError(t, json.Unmarshal(rules, &parsed))
	runbooks, err := os.ReadFile(suite.Path("docs/guides/runbooks.md"))
	require.NoError(t, err)
	for _, rule := range parsed.Groups[0].Rules {
		alerts = append(alerts, rule.Alert)
		assert.Equal(t, "https://docs.example/run#"+strings.ToLower(rule.Alert), rule.Annotations["runbook_url"])
		assert.Contains(t, string(runbooks), "\n## "+rule.Alert+"\n")
	}
	assert.Equal(t, len(alerts), strings.Count(string(runbooks), "\n## "), "every runbook has an alert")

	assert.Equal(t, "1", objects["ConfigMap"].GetLabels()["grafana_dashboard"])
	text, _, err := unstructured.NestedString(objects["ConfigMap"].Object, "data", "linode-ccm.json")
	require.NoError(t, err)
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(text), &dashboard))
	// Without its fallback to 0, a query returns nothing unless the metric and its labels exist.
	asGrafana := strings.NewReplacer("$job", monitoringJob, "$__rate_interval", "1m", " or vector(0)", "")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, asGrafana.Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	jobs := dashboard.Templating.List[1].Query
	return rules, alerts, append(queries, strings.TrimSuffix(strings.TrimPrefix(jobs, "label_values("), ", job)"))
}

func TestAlertsAndDashboardFollowRealMetrics(t *testing.T) {
	e := newEnv(t)
	rules, alerts, queries := renderMonitoring(t)
	workers := []h.Worker{e.AddWorker("one"), e.AddWorker("two"), e.AddWorker("three")}
	setHealth := func(status string) {
		for _, worker := range workers {
			e.Sim.SetBackendStatus(worker.PrivateIPv4, status)
		}
	}
	issue := func(days int) {
		pair := testcert.New("example.com", days)
		e.PutTLSSecret("shop", "tls", pair.Chain(), pair.Key)
	}
	setHealth(linodetest.Up)
	issue(90)
	e.Sim.InjectN(createCall, linodetest.Throttle(1), 1)
	web := e.AddService("web", h.InNamespace("shop"), h.Ports(443), h.Annotated("port-443", `{"protocol": "https", "tls-secret-name": "tls"}`))
	ccm := e.Install("controllers.nodeFirewall.enabled=true", "nodeFirewall.controlPlaneSources=none", "nodeFirewall.sshSources=none", "nodeFirewall.trialPeriod=200ms").
		Start("--service-health-period=500ms", "--nodebalancer-resync-period=2s", "--concurrent-service-syncs=4")
	e.WaitNodeFirewall(workers...)
	prometheus := ccm.StartPrometheus(monitoringJob, rules)
	prometheus.WaitSeries(`mooring_service_backends{status="up"} == 3`)
	e.Until("no alert's condition holds", func() bool {
		for _, worker := range workers {
			e.Heartbeat(worker.Node) // ends the firewall's trial
		}
		return len(prometheus.Query("ALERTS")) == 0
	})

	seen := map[string]bool{}
	expect := func(alert, summary string) {
		t.Helper()
		seen[alert] = true
		assert.Contains(t, prometheus.WaitAlert(alert), summary)
	}
	setHealth(linodetest.Down)
	issue(3)
	e.UpdateService(web, h.Annotated("check-type", "htp"))
	e.UpdateNode(workers[0].Node, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	e.Join(e.Sim.AddLinode(linodetest.Linode{Label: "no-private-ip"}))
	e.AddNode("unseen", h.ProviderID("linode://1"), h.NotReady, h.NodeLabel(corev1.LabelNodeExcludeBalancers, ""))
	e.Sim.MustDo("POST", "/nodebalancers", map[string]any{"region": linodetest.Region, "tags": []string{"kubernetes", "mooring:" + uuid.NewString()}})
	expect("LinodeNodeBalancerLeftOver", "gone: 1.")
	expect("LinodeServiceDown", "shop/web")
	expect("LinodeServiceOutOfSync", "shop/web does not match it (InvalidAnnotation)")
	expect("LinodeCertificateExpiring", "shop/tls")
	expect("LinodeNodeLeftDraining", monitoringJob)
	expect("LinodeNodeExistenceUnknown", "Node unseen")
	expect("LinodeNodeNotBehindFirewall", monitoringJob)
	for _, query := range queries {
		prometheus.WaitSeries(query)
	}

	runbooks := e.Guide("runbooks.md", "NAMESPACE", "shop", "NAME", "web", "NODE", "unseen")
	for _, shows := range []string{"", "port 443", "InvalidAnnotation", "one", "InstanceExistenceUnknown"} {
		assert.Contains(t, runbooks.Next(), shows)
	}

	hung := e.Sim.Inject(createCall, linodetest.Hang())
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		e.AddService(name)
	}
	expect("LinodeServiceChangesDelayed", monitoringJob)
	hung.Remove()
	e.Sim.Revoke(e.Sim.Token())
	expect("LinodeTokenRefused", monitoringJob)
	ccm.Kill()
	expect("LinodeCCMDown", monitoringJob)
	forgetMachines(e)
	prometheus = ccm.StartAnother(shortLease...).StartPrometheus(monitoringJob, rules)
	expect("LinodeCCMPossibleCopy", monitoringJob)
	assert.ElementsMatch(t, alerts, slices.Collect(maps.Keys(seen)), "every alert is tried")
}
