package spec

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
)

func TestABadValueIsRefusedOnlyWhereSomethingUsesIt(t *testing.T) {
	const ranges = v1.AnnotationLoadBalancerSourceRangesKey
	tcp, udp := []int32{80}, []int32{-80}
	for _, tc := range []struct {
		key, bad string
		// Nothing uses it beside idle on idlePorts. Something does beside busy on busyPorts.
		idle, busy           keys
		idlePorts, busyPorts []int32
	}{
		{"default-stickiness", "cookie", nil, keys{"default-protocol": "http"}, tcp, tcp},
		{"port-80", `{"stickiness": "cookie"}`, nil, nil, tcp, udp},
		{"port-80", `{"tls-secret-name": "shop/tls"}`, nil, keys{"default-protocol": "https"}, tcp, tcp},
		{"port-80", `{"protocol"`, nil, nil, []int32{443}, tcp},
		{"default-protocol", "htp", keys{"port-80": `{"protocol": "http"}`}, nil, tcp, tcp},
		{"default-protocol", "htp", nil, nil, udp, tcp},
		{"default-proxy-protocol", "on", keys{"default-protocol": "http"}, nil, tcp, tcp},
		{"proxy-protocol", "on", keys{"default-proxy-protocol": "v2"}, nil, tcp, tcp},
		{"udp-check-port", "dns", keys{"check-type": "connection"}, keys{"check-type": "connection"}, tcp, udp},
		{"check-passive", "maybe", nil, nil, udp, tcp},
		{"check-interval", "5s", keys{"check-type": "none"}, nil, tcp, tcp},
		{"check-timeout", "10", keys{"check-type": "none"}, nil, tcp, tcp},
		{"check-body", strings.Repeat("x", 5000), nil, keys{"check-type": "http_body"}, tcp, tcp},
		{"nodebalancer-type", "gold", keys{"nodebalancer-id": "7"}, nil, tcp, tcp},
		{"ip-mode", "direct", keys{"hostname-only-ingress": "true"}, nil, tcp, tcp},
		{"enable-ipv6-ingress", "both", keys{"hostname-only-ingress": "true"}, nil, tcp, tcp},
		{"firewall-acl", "{", keys{"firewall-id": "7"}, nil, tcp, tcp},
		{"enforce-source-ranges", "always", nil, keys{ranges: "192.0.2.0/24"}, tcp, tcp},
		{ranges, "office", keys{"enforce-source-ranges": "false"}, nil, tcp, tcp},
	} {
		t.Run(tc.key, func(t *testing.T) {
			with := func(others keys) keys {
				all := keys{tc.key: tc.bad}
				maps.Copy(all, others)
				return all
			}
			got := read(with(tc.idle), tc.idlePorts...)
			assert.Contains(t, reasons(got.Warnings), "AnnotationIgnored")
			got.Warnings = nil
			assert.Equal(t, read(tc.idle, tc.idlePorts...), got, "it is served as if absent")
			assert.True(t, read(with(tc.busy), tc.busyPorts...).Invalid)
		})
	}
	outside := Read(serviceWith(keys{"backend-subnet-id": "default"}), Defaults{NoVPCBackends: true}, false)
	assert.Equal(t, []string{"AnnotationIgnored"}, reasons(slices.Concat(outside.Problems, outside.Warnings)))
	assert.True(t, read(keys{"backend-subnet-id": "default"}).Unreadable(BackendPath))
}

func TestABadValueFreezesOnlyThePortsThatUseIt(t *testing.T) {
	got := read(keys{"default-stickiness": "cookie", "port-443": `{"protocol": "http"}`})
	assert.Equal(t, []bool{false, true}, []bool{got.Ports[0].Frozen, got.Ports[1].Frozen})
}
