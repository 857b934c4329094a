package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

// pairs reads "a=1; b=2".
func pairs(prefix, text string) map[string]string {
	all := map[string]string{}
	for pair := range strings.SplitSeq(text, "; ") {
		if key, value, found := strings.Cut(pair, "="); found {
			all[prefix+key] = value
		}
	}
	return all
}

func service(annotations string) *v1.Service {
	s := &v1.Service{Spec: v1.ServiceSpec{Ports: []v1.ServicePort{{Port: 80, NodePort: 30080}, {Port: 443, NodePort: 30443}}}}
	s.Annotations = pairs(Prefix, annotations)
	return s
}

func read(t *testing.T, variables string, s *v1.Service) Spec {
	parser, err := NewParser(func(name string) string { return pairs(variablePrefix, variables)[name] })
	require.NoError(t, err)
	parser.Installed = true
	return parser.Read(s)
}

func TestEachProblemNamesItsKey(t *testing.T) {
	for annotations, want := range map[string]struct {
		says    string
		warning bool
	}{
		"protocol=udp":                               {`protocol is "udp" (allowed: tcp, http, https)`, false},
		"health-check-interval=2s":                   {"allowed: 3s to 60s", false},
		"health-check-retries-443=6":                 {"health-check-retries-443 is", false},
		"node-selector=a in b":                       {"allowed: a label selector", false},
		"private-ipv4=203.0.113.1":                   {"allowed: a private IPv4 address", false},
		"hostname=203.0.113.1":                       {"allowed: a DNS name", false},
		"use-private-ip=true":                        {"needs the controller's HCLOUD_NETWORK", false},
		"disable-public-network=true":                {"needs use-private-ip", false},
		"disable-public-nettwork=true":               {"did you mean disable-public-network?", false},
		"protocol=https; certificate-type=managed":   {"needs http-managed-certificate-domains", false},
		"protocol-443=https; http-redirect-http=yes": {"takes port 80", false},
		"protocol-8443=https":                        {"no effect without a TCP port 8443", true},
		"health-check-http-path=/healthz":            {"no effect without the health-check-protocol", true},
		"http-cookie-lifetime=1s":                    {"but nothing uses it", true},
		"locaton=fsn1":                               {"did you mean location?", true},
		"id=5":                                       {"id has no effect", true},
	} {
		findings := read(t, "", service(annotations)).Values.Findings()
		if assert.Len(t, findings, 1, annotations) {
			assert.Contains(t, findings[0].Cause, want.says)
			assert.Equal(t, want.warning, findings[0].Warning, annotations)
			assert.Contains(t, findings[0].Annotation, Prefix, annotations)
		}
	}
}

func TestPortsOwnKeysWinOverTheServicesAndTheClusters(t *testing.T) {
	s := read(t, "USES_PROXYPROTOCOL=true; HEALTH_CHECK_RETRIES=2; HEALTH_CHECK_TIMEOUT=0s",
		service("protocol=http; protocol-443=https; tls-secret=web; uses-proxyprotocol-80=false; health-check-retries-443=5"))
	assert.Empty(t, s.Values.Findings())
	assert.Equal(t, []Port{
		{Number: 80, NodePort: 30080, Protocol: HTTP, Proxy: new(false), Check: Check{Protocol: HTTP, Port: 30080, Retries: new(2)}},
		{Number: 443, NodePort: 30443, Protocol: HTTPS, Proxy: new(true), Secret: "web", Check: Check{Protocol: HTTP, Port: 30443, Retries: new(5)}},
	}, s.Ports)
}

func TestBadValueSpoilsOnlyWhatItConcerns(t *testing.T) {
	s := read(t, "TYPE=lb21", service("protocol-443=htps; type=lb 31; node-selector=a in b"))
	assert.Equal(t, []bool{false, true}, []bool{s.Ports[0].Doubtful, s.Ports[1].Doubtful})
	assert.Empty(t, s.Type, "the cluster's default would resize it")
	assert.Nil(t, s.NodeSelector)
}

func TestPlacement(t *testing.T) {
	for annotations, want := range map[string][2]string{
		"": {"fsn1", ""}, "location=HEL1": {"hel1", ""},
		"network-zone=us-east": {"fsn1", ""}, "location=; network-zone=us-east": {"", "us-east"},
	} {
		s := read(t, "LOCATION=fsn1", service(annotations))
		assert.Equal(t, want, [2]string{s.Location, s.NetworkZone}, annotations)
	}
}

func TestNodeCheckGivesWayToAChosenCheck(t *testing.T) {
	for annotations, offered := range map[string]bool{
		"": true, "health-check-interval=5": true, "health-check-protocol=tcp": false, "health-check-port=8080": false,
		"protocol=http; health-check-interval=5s; health-check-http-path=/ready": false,
	} {
		local := service(annotations)
		local.Spec.HealthCheckNodePort = 32000
		assert.Equal(t, offered, read(t, "", local).Ports[0].NodeCheck != nil, annotations)
	}
}
