package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner"
	"github.com/mooring-ccm/mooring/cloud/linode"
)

// podInput is what a chart gives the binary.
type podInput struct {
	Args      []string          `json:"args"`
	Variables map[string]string `json:"variables"`
}

func withArgs(args ...string) podInput { return podInput{Args: args, Variables: map[string]string{}} }

func withVariable(name, value string) podInput {
	return podInput{Args: []string{}, Variables: map[string]string{name: value}}
}

// chartCheck is the template with which a chart finds faults, and the generated file that it goes by.
type chartCheck struct{ chart, template, table string }

var (
	linodeCheck  = chartCheck{"deploy/chart", "ccm.faults", "defaults.yaml"}
	hetznerCheck = chartCheck{"deploy/hcloud-chart", "hcloud.faults", "variables.yaml"}
)

// names lists the keys of one section of the generated file.
func (c chartCheck) names(t *testing.T, section string) []string {
	text, err := os.ReadFile(suite.Path(c.chart + "/" + c.table))
	require.NoError(t, err)
	var table map[string]any
	require.NoError(t, yaml.Unmarshal(text, &table))
	return slices.Sorted(maps.Keys(table[section].(map[string]any)))
}

// faults gives the chart's templates to a chart that prints the faults of each input, so that one run of Helm checks them all.
func (c chartCheck) faults(t *testing.T, inputs []podInput) []string {
	values, err := json.Marshal(map[string]any{"inputs": inputs})
	require.NoError(t, err)
	files := map[string][]byte{
		"Chart.yaml": []byte("{apiVersion: v2, name: probe, version: 0.0.0}"), "values.yaml": values,
		"templates/probe.yaml": fmt.Appendf(nil, `{{ $table := .Files.Get %q | fromYaml }}faults:{{ range .Values.inputs }}
- {{ include %q (set . "table" $table) | toJson }}{{ end }}`, c.table, c.template),
	}
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	templates, err := filepath.Glob(suite.Path(c.chart + "/templates/_*.tpl"))
	require.NoError(t, err)
	for _, path := range append(templates, suite.Path(c.chart+"/"+c.table)) {
		files[strings.TrimPrefix(path, suite.Path(c.chart))], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	text, err := suite.TemplateOf(dir, "")
	require.NoError(t, err)
	var printed struct{ Faults []string }
	require.NoError(t, yaml.Unmarshal([]byte(text), &printed))
	require.Len(t, printed.Faults, len(inputs))
	return printed.Faults
}

// agrees checks that the chart refuses exactly the inputs that the binary does, and that there are some of each kind.
func (c chartCheck) agrees(t *testing.T, inputs []podInput, start func(podInput) error) {
	refused := 0
	for i, faults := range c.faults(t, inputs) {
		err := start(inputs[i])
		assert.Equal(t, err != nil, faults != "", "%q\nthe binary: %v\nthe chart: %s", inputs[i], err, faults)
		if err != nil {
			refused++
		}
	}
	t.Logf("%d of %d inputs are refused", refused, len(inputs))
	assert.Greater(t, min(refused, len(inputs)-refused), len(inputs)/10)
}

func withFlags(t *testing.T, provider cloud.Provider, args []string) cloud.Provider {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	provider.AddFlags(flags)
	require.NoError(t, flags.Parse(args))
	return provider
}

// opening configures a provider as the binary does at its start, which makes no call.
func opening(t *testing.T, newProvider func() cloud.Provider, always map[string]string) func(podInput) error {
	return func(input podInput) error {
		for _, variables := range []map[string]string{always, input.Variables} {
			for name, value := range variables {
				t.Setenv(name, value)
			}
		}
		_, err := withFlags(t, newProvider(), input.Args).Open(cloud.Cluster{Metrics: prometheus.NewRegistry()})
		for name := range input.Variables {
			t.Setenv(name, "")
		}
		return err
	}
}

// splitValues takes bars and line ends for separators.
func splitValues(values string) []string {
	return strings.Split(strings.ReplaceAll(values, "\n", "|"), "|")
}

var annotationValues = splitValues(`|0|1|2|3|5|+07|010|-1|20|21|30|31|3600|3601|65535|65536|1.5|5s|true|No,|ture|tcp|HTTP|https|udp|none|v2|v3
source|ring_hash|table|cookie|http_body|premium|proxy|/up?a=1|/a b|red, blue|ab|mooring-x|web.tls|Web_tls|10.0.0.0/24|10.0.0.0/33
192.0.2.1|2001:db8::/64|pool=edge|a in (b, c),!d|a in b|example.com/a!=b,c>1|a=b=c|=a`)

var structuredDefaults = splitValues(`throtle=5|Throttle=5|protocol=http|throttle|port-<N>={}|port-http={}|port-80=http|port-80=[1]|port-80={
service.beta.kubernetes.io/linode-loadbalancer-throttle=5|port-80={}|port-80={Protocol: http,},|port-80={"protokol": "http"}
port-80={"check-body": ["a"]}|port-80={"check-interval": 9, "check-passive": false, "protocol": null}
port-443={"protocol": "https", "tls-secret-name": "tls"}|firewall-acl={}|firewall-acl={"allowList": {}}|firewall-acl={"allowList": []}
firewall-acl={"allowList": {"ipv4": ["192.0.2.0/24", "192.0.2.9"], "ipv6": ["2001:db8::/32", "::1", "::ffff:192.0.2.1"]}}
firewall-acl={"denyList": {"ipv4": "0.0.0.0/0, 128.0.0.0/1", "ipv6": ["::/0"]}, "allowList": null}
firewall-acl={"allowList": {}, "denyList": {}}|firewall-acl={"alowList": {}}|firewall-acl={"allowList": {"ip4": []}}
firewall-acl={"allowList": {"ipv4": ["192.0.2.300"]}}|firewall-acl={"allowList": {"ipv4": ["192.0.2.5/2"]}}
firewall-acl={"allowList": {"ipv6": ["2001:db8::1/12"]}}|firewall-acl={"allowList": {"ipv6": ["2001:db8:1/64"]}}
check-interval=15|check-interval=2|check-timeout=10|check-timeout=1|check-type=http_body|check-body=ok|check-type=none
port-80={"check-timeout": 6}|port-80={"check-type": "http_body"}|firewall-id=7|firewall-id=0|default-protocol=http
frontend-vpc-name=a|frontend-subnet-name=b|frontend-subnet-id=7|frontend-ipv4-range=10.0.0.0/28|default-proxy-protocol=v2`)

func TestChartAndBinaryAgreeOnServiceDefaults(t *testing.T) {
	t.Parallel()
	const flag = "--service-default="
	var inputs []podInput
	keys, fields := linodeCheck.names(t, "keys"), linodeCheck.names(t, "fields")
	for _, value := range annotationValues {
		for _, key := range keys {
			inputs = append(inputs, withArgs(flag+key+"="+value))
		}
		for _, field := range fields {
			inputs = append(inputs, withArgs(fmt.Sprintf("%sport-80={%q: %q}", flag, field, value)))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	other := func() string { return flag + structuredDefaults[random.IntN(len(structuredDefaults))] }
	for _, setting := range structuredDefaults {
		inputs = append(inputs, withArgs("--service-default", setting))
		for range 12 {
			inputs = append(inputs, withArgs(flag+setting, other()))
		}
	}
	linodeCheck.agrees(t, inputs, func(input podInput) error {
		// This reads the flags as a start does. It needs no variable, so the test can run beside others.
		_, err := withFlags(t, linode.New(), input.Args).(cloud.ServiceValidator).ValidateService(&corev1.Service{})
		return err
	})
}

// eachValue reads lines of a name, a space, and its values.
func eachValue(lines string, use func(name, value string)) {
	for line := range strings.Lines(lines) {
		name, values, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, value := range splitValues(values) {
			use(name, value)
		}
	}
}

func TestChartAndBinaryAgreeOnLinodesSettings(t *testing.T) {
	var inputs []podInput
	eachValue(`default-nodebalancer-type Premium|large
		load-balancer-type NodeBalancer|metallb
		nodebalancer-prefix a_b-1|a.b|12345678901234567890
		nodebalancer-tags one tag,two|red,ab
		nodebalancer-backend-ipv4-subnet 10.0.0.0/24|10.0.0.0|fd00::/64
		vpc-ids 1,22|0`, func(flag, value string) { inputs = append(inputs, withArgs("--"+flag+"="+value)) })
	eachValue(`LINODE_REGION US-East|us east
		LINODE_API_VERSION v4beta|4
		LINODE_EXTERNAL_SUBNET 172.24.0.0/16|172.24.0.0
		LINODE_HOSTNAME_ONLY_INGRESS yes|ture
		LINODE_METADATA_TTL 0|1.5|2m|-1|soon`, func(name, value string) { inputs = append(inputs, withVariable(name, value)) })
	linodeCheck.agrees(t, inputs, opening(t, linode.New, map[string]string{"LINODE_API_TOKEN": "token", "LINODE_REGION": "us-east"}))
}

func TestChartAndBinaryAgreeOnTheControllersFlags(t *testing.T) {
	t.Parallel()
	var inputs []podInput
	eachValue(`exclude-namespaces a,B-1|-a
		take-over-from kube-system/ccm|ccm
		load-balancer-class example.com/Edge|a b|a/b/c
		cluster-cidr 10.0.0.0/8,fd00::/48|10.0.0.0|10.0.0.0/25|fd00::/48
		service-cluster-ip-range 10.96.0.0/16|10.96.0.0/33
		route-reconciliation-period 1m30s|0s|10
		backend-drain-period 0|90s|90|-1s
		disable-drain-on Cordon, pods|cordons
		drain-delay 0|2m|2|-1s
		hold-evictions-timeout 10m|0|ten
		node-cidr-mask-size-ipv4 26|33|7
		node-firewall-etcd-sources None|192.0.2.1, 2001:db8::/32,|none,192.0.2.1|office|192.0.2.1 192.0.2.2
		node-firewall-control-plane-ports 6443, 50000-50001|https|65536
		node-firewall-allow TCP 80, 443 from 0.0.0.0/0,::/0|udp 1-9 from 192.0.2.1|sctp 9 from ::/0|esp from 192.0.2.7|50 from ::/0|esp 1 from ::/0|256 from ::/0|tcp 80|icmp 1 from ::/0|tcp 80 443 from ::/0
		node-firewall-trial-period 90s|1 minute`, func(flag, value string) {
		inputs = append(inputs, withArgs("--enable-route-controller", "--allocate-node-cidrs", "--cluster-cidr=10.0.0.0/8",
			"--hold-evictions", "--enable-node-firewall", "--node-firewall-ssh-sources=none", "--node-firewall-control-plane-sources=none", "--"+flag+"="+value))
	})
	linodeCheck.agrees(t, inputs, func(input podInput) error {
		_, err := suite.RBAC(input.Args...)
		return err
	})
}

func TestHetznerChartAndBinaryAgreeOnVariables(t *testing.T) {
	var inputs []podInput
	for _, name := range hetznerCheck.names(t, "variables") {
		for _, value := range splitValues(`|0|0s|1|3|5|6|60|61|-1|2s|15s,|15S|1m|1m1s|3500ms|1.5|TRUE|ture|FSN1|fsn 1|lb11|least_connections
round-robin|dualstack|one|10.0.1.0/24|172.32.0.0/16|10.0.1.0|:9000|[::1]:80|:65536|localhost`) {
			inputs = append(inputs, withVariable(name, value))
		}
	}
	both := withVariable("HCLOUD_LOAD_BALANCERS_LOCATION", "fsn1")
	both.Variables["HCLOUD_LOAD_BALANCERS_NETWORK_ZONE"] = "eu-central"
	hetznerCheck.agrees(t, append(inputs, both), opening(t, hetzner.New, map[string]string{"HCLOUD_TOKEN": strings.Repeat("t", 64)}))
}

func TestChartsNameTheValueThatWouldStopThePod(t *testing.T) {
	t.Parallel()
	_, err := suite.Template(`
serviceDefaults: {throtle: 5, check-type: htp, nodebalancer-id: 7, check-timeout: 10, port-80: {protokol: http}}
nodeBalancerPrefix: my.cluster
apiToken: Bearer secret
region: us east
env: [{name: LINODE_METADATA_TTL, value: soon}]`)
	for _, says := range []string{
		"serviceDefaults.throtle is not a known key (did you mean throttle?)",
		`serviceDefaults.check-type has "htp" (allowed: none, connection, http, http_body)`,
		"serviceDefaults.nodebalancer-id names what only one Service can have", "must be below its check-interval of 5",
		`"protokol" (did you mean protocol?)`, "nodeBalancerPrefix (--nodebalancer-prefix) has", "apiToken has a space",
		"LINODE_REGION has", "LINODE_METADATA_TTL has",
	} {
		assert.ErrorContains(t, err, says)
	}
	assert.NotContains(t, err.Error(), "secret")
	renderChart(t, `{serviceDefaults: {tags: [red, blue], check-body: "$(x)", firewall-id: 12345678, preserve: true, throttle: null},
  extraArgs: ["--service-default=check-attempts=$(ATTEMPTS)"]}`)

	_, err = suite.HetznerTemplate(`env: {HCLOUD_LOAD_BALANCERS_LOCATON: {value: fsn1}, HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES: {value: 9}}`)
	assert.ErrorContains(t, err, "did you mean HCLOUD_LOAD_BALANCERS_LOCATION?")
	assert.ErrorContains(t, err, `env.HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES has "9" (allowed: 1 to 5)`)
	renderHetznerChart(t, `env: {HCLOUD_LOAD_BALANCERS_TYPE: {valueFrom: {configMapKeyRef: {name: a, key: b}}}, HCLOUD_DEBUG: {value: $(DEBUG)}}`)
}
