package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

// brief gives a port's settings in the order of their fields, less the empty ones.
func brief(port Port) string {
	return strings.Join(strings.Fields(strings.Trim(fmt.Sprint(port.Settings), "{}")), " ")
}

func TestPortSettings(t *testing.T) {
	const tcp, udp = "tcp none roundrobin connection 5 3 2 true 0", "udp none roundrobin session none 5 3 2 false 80"
	for name, tc := range map[string]struct {
		given keys
		ports []int32
		want  []string
	}{
		"defaults":               {nil, []int32{443, -443}, []string{tcp, udp}},
		"PROXY is not for UDP":   {keys{"default-proxy-protocol": "v2"}, []int32{80, -53}, []string{"tcp v2 roundrobin connection 5 3 2 true 0", udp}},
		"the older PROXY key":    {keys{"proxy-protocol": "v2"}, []int32{80}, []string{"tcp v2 roundrobin connection 5 3 2 true 0"}},
		"the newer key wins":     {keys{"proxy-protocol": "v2", "default-proxy-protocol": "none"}, []int32{80}, []string{tcp}},
		"tcp ignores stickiness": {keys{"default-stickiness": "http_cookie"}, []int32{80}, []string{tcp}},
		"each takes what fits": {
			keys{"default-protocol": "http", "default-algorithm": "ring_hash", "default-stickiness": "http_cookie", "udp-check-port": "81"}, []int32{80, -53},
			[]string{"http none roundrobin http_cookie connection 5 3 2 true 0", "udp none ring_hash session none 5 3 2 false 81"},
		},
		"a port overrides the check": {
			keys{"check-type": "http", "port-80": `{"protocol": "http"}`, "port-443": `{"check-type": "connection"}`}, []int32{80, 443},
			[]string{"http none roundrobin table http / 5 3 2 true 0", tcp},
		},
		"every check setting": {
			keys{"check-type": "http_body", "check-path": "/up?x=1", "check-body": "ok,", "check-interval": "9", "check-timeout": "8", "check-attempts": "7", "check-passive": "false"},
			[]int32{80}, []string{"tcp none roundrobin http_body /up?x=1 ok, 9 8 7 false 0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(tc.given, tc.ports...)
			assert.Empty(t, got.Problems)
			assert.Empty(t, got.Warnings)
			for i, want := range tc.want {
				assert.Equal(t, want, brief(got.Ports[i]))
			}
		})
	}
}

func TestCombinationsThatTheAPIRefusesFreezeOnlyTheirPort(t *testing.T) {
	for says, object := range map[string]string{
		"PROXY protocol is for tcp":        `{"protocol": "http", "proxy-protocol": "v1"}`,
		"ring_hash is only for UDP":        `{"algorithm": "ring_hash"}`,
		"source_ip for UDP":                `{"protocol": "http", "stickiness": "source_ip"}`,
		"udp is for Service ports":         `{"protocol": "udp"}`,
		"must be below check-interval":     `{"check-timeout": 5}`,
		"needs check-body":                 `{"check-type": "http_body"}`,
		`check-path of port-443 is "/a b"`: `{"check-type": "http", "check-path": "/a b"}`,
		"port 443 is https":                `{"protocol": "https"}`,
		"a Secret's name":                  `{"protocol": "https", "tls-secret-name": "other/tls"}`,
		"a JSON object":                    `{"protocol": "http"`,
		"check-body of port-443":           `{"check-type": "http_body", "check-body": ["ok"]}`,
	} {
		got := read(keys{"port-443": object})
		require.Equal(t, []string{"InvalidAnnotation"}, reasons(got.Problems), says)
		assert.Contains(t, got.Problems[0].Cause, says)
		assert.Equal(t, []bool{false, true}, []bool{got.Ports[0].Frozen, got.Ports[1].Frozen}, says)
	}
}

func TestServiceFieldsThatCannotBeServed(t *testing.T) {
	service := serviceWith(nil, 80, 81, 82)
	service.Spec.Ports[0].Protocol, service.Spec.Ports[1].NodePort = v1.ProtocolSCTP, 0
	got := Read(service, Defaults{}, false)
	assert.Equal(t, []string{"PortUnsupported", "NodePortMissing"}, reasons(got.Problems))
	assert.Empty(t, got.Warnings)
	assert.False(t, got.Invalid, "the third port is served")

	many := make([]int32, mostPorts+1)
	for i := range many {
		many[i] = int32(i + 1)
	}
	assert.Contains(t, read(nil, many...).Problems[0].Cause, "1001 ports (allowed: 1000)")
}

func TestLocalTrafficIsChecked(t *testing.T) {
	local := func(given keys, adopted bool) Spec {
		service := serviceWith(given, 80, -53)
		service.Spec.ExternalTrafficPolicy, service.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, 31000
		return Read(service, Defaults{}, adopted)
	}
	fresh := local(nil, false)
	assert.Empty(t, fresh.Warnings)
	assert.Equal(t, "udp none roundrobin session http /healthz 5 3 2 false 31000", brief(fresh.Ports[1]))

	adopted := local(nil, true)
	assert.Equal(t, read(nil, 80, -53).Ports, adopted.Ports)
	require.Len(t, adopted.Warnings, 1)
	assert.Contains(t, adopted.Warnings[0].Fix, "udp-check-port to 31000")

	assert.Equal(t, []string{"LocalTrafficUnchecked", "LocalTrafficUnchecked"}, reasons(local(keys{"check-type": "none"}, false).Warnings))
}

func TestEverySettingIsSentAndComparesAsAsked(t *testing.T) {
	asked := read(nil, 80).Ports[0].Settings
	for shown, sent := range map[Settings]string{
		{}: "none",
		{Protocol: "http", Stickiness: "http_cookie"}: "none",
		{Protocol: "http", Stickiness: "table"}:       "none",
		{Protocol: "tcp", Stickiness: "http_cookie"}:  "none",
		{Protocol: "tcp", Stickiness: "table"}:        "table",
	} {
		complete := asked.Complete(shown)
		assert.EqualValues(t, sent, complete.Stickiness, shown)
		assert.Equal(t, "/", complete.CheckPath)
		assert.Equal(t, asked, complete.Effective(), "what was sent needs no second write")
	}
}
