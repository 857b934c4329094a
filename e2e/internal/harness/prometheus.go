package harness

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 250ms}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: %q
    scheme: https
    honor_labels: true
    tls_config: {insecure_skip_verify: true}
    authorization: {credentials: %q}
    static_configs: [{targets: [%q]}]
`

// Prometheus is a real server that scrapes one run of the binary.
type Prometheus struct {
	env *Env
	api prometheusv1.API
}

// StartPrometheus scrapes the binary as the chart's PodMonitor asks, and evaluates the rules.
func (c *CCM) StartPrometheus(job string, rules []byte) *Prometheus {
	c.env.t.Helper()
	return c.StartPrometheusWithToken(job, rules, c.env.plane.scraperToken)
}

// StartPrometheusWithToken is StartPrometheus with a token that the scenario made.
func (c *CCM) StartPrometheusWithToken(job string, rules []byte, token string) *Prometheus {
	e := c.env
	e.t.Helper()
	e.Must(e.suite.run(e.suite.Path("hack/tools.sh"), "prometheus"))
	dir, err := os.MkdirTemp(e.dir, "prometheus")
	e.Must(err)
	config := fmt.Appendf(nil, prometheusConfig, job, token, strings.TrimPrefix(c.url, "https://"))
	e.Must(os.WriteFile(filepath.Join(dir, "prometheus.yaml"), config, 0o600))
	e.Must(os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600))
	port, err := e.suite.freePort()
	e.Must(err)

	cmd := e.suite.tool("prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:"+port)
	cmd.Dir = dir
	server, err := startProcess(cmd, filepath.Join(dir, "log"))
	e.Must(err)
	e.t.Cleanup(server.kill)
	client, err := api.NewClient(api.Config{Address: "http://127.0.0.1:" + port, Client: &http.Client{Timeout: patience}})
	e.Must(err)
	p := &Prometheus{env: e, api: prometheusv1.NewAPI(client)}
	e.Eventually(func() error {
		if !server.running() {
			return fmt.Errorf("Prometheus %w:\n%s", errExited, server.tail())
		}
		_, _, err := p.api.Query(e.Ctx, "up", time.Time{})
		return err
	})
	return p
}

// Query returns a query's present series. It fails the scenario if Prometheus refuses the query.
func (p *Prometheus) Query(query string) model.Vector {
	p.env.t.Helper()
	value, _, err := p.api.Query(p.env.Ctx, query, time.Time{})
	if err != nil {
		p.env.t.Fatalf("%s: %v", query, err)
	}
	return value.(model.Vector)
}

// WaitSeries waits until the query returns a series.
func (p *Prometheus) WaitSeries(query string) {
	p.env.t.Helper()
	p.env.Until("Prometheus has "+query, func() bool { return len(p.Query(query)) > 0 })
}

// WaitAlert waits until the alert's condition holds, and returns its summary. It does not wait out the rule's "for".
func (p *Prometheus) WaitAlert(name string) (summary string) {
	p.env.t.Helper()
	p.env.Until("the condition of "+name+" holds", func() bool {
		result, err := p.api.Alerts(p.env.Ctx)
		p.env.Must(err)
		for _, alert := range result.Alerts {
			if string(alert.Labels[model.AlertNameLabel]) == name {
				summary = string(alert.Annotations["summary"])
				return true
			}
		}
		return false
	})
	return summary
}
