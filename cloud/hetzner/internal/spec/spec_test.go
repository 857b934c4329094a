package spec

import (
	"math/rand/v2"
	"slices"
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
	parser, err := NewParser(func(name string) string { return pairs(VariablePrefix, variables)[name] })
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
	byDefault := Place{Location: "fsn1"}
	for annotations, want := range map[string][2]Place{
		"": {{}, byDefault}, "location=HEL1; network-zone=us-east": {{Location: "hel1"}, {}},
		"network-zone=us-east": {{Zone: "us-east"}, byDefault}, "location=; network-zone=us-east": {{Zone: "us-east"}, {}},
	} {
		s := read(t, "LOCATION=fsn1", service(annotations))
		assert.Equal(t, want, [2]Place{s.Place, s.DefaultPlace}, annotations)
	}
}

func readInNetwork(t *testing.T, variables, annotations string) Spec {
	parser, err := NewParser(func(name string) string { return pairs(VariablePrefix, variables)[name] })
	require.NoError(t, err)
	parser.Installed, parser.InNetwork = true, true
	return parser.Read(service(annotations))
}

func TestADefaultYieldsUnlessItRestricts(t *testing.T) {
	for variable, annotations := range map[string]string{
		"PRIVATE_SUBNET_IP_RANGE=10.0.1.0/24": "private-ipv4=10.0.0.9",
		"DISABLE_PRIVATE_INGRESS=true":        "disable-public-network=true; use-private-ip=true",
		"DISABLE_IPV6=true":                   "primary-ipv6=front",
	} {
		got, want := readInNetwork(t, "TYPE=lb21; "+variable, annotations), readInNetwork(t, "TYPE=lb21", annotations)
		assert.Len(t, got.Yielded, 1, variable)
		assert.Empty(t, got.Values.Findings(), variable)
		got.Yielded, got.Values, want.Values = nil, nil, nil
		assert.Equal(t, want, got, variable)
	}
	s := readInNetwork(t, "DISABLE_PUBLIC_NETWORK=true; USE_PRIVATE_IP=true", "use-private-ip=false")
	assert.True(t, *s.PublicDisabled)
	assert.Contains(t, s.Values.Findings()[0].Cause, "which HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK sets")
}

func TestAValidServiceStaysValidUnderAnyDefaults(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := strings.Fields("true false 3 5 60 http https tcp lb21 10.0.0.9 10.0.0.0/24 10.0.1.0/24 least_connections")
	keys := slices.Concat(balancerKeys(), portKeys())
	// some gives values to about half of the keys. Spell leaves a key out by returning "".
	some := func(spell func(key string) string) (text string) {
		for _, key := range keys {
			for range 4 {
				value := values[random.IntN(len(values))]
				if _, ok := key.Kind.Parse(value); ok && spell(key.Name) != "" && random.IntN(2) == 0 {
					text += spell(key.Name) + "=" + value + "; "
				}
			}
		}
		return text
	}
	yielded := 0
	for range 2000 {
		annotations := some(func(key string) string { return key })
		variables := some(func(key string) string {
			if key == "disable-public-network" || key == "network-zone" {
				return "" // The first restricts, and the second is refused beside a location.
			}
			return strings.TrimPrefix(variableOf(key), VariablePrefix)
		})
		if alone, _ := readInNetwork(t, "", annotations).Values.Problems(); len(alone) == 0 {
			s := readInNetwork(t, variables, annotations)
			problems, _ := s.Values.Problems()
			require.Empty(t, problems, "%s under %s", annotations, variables)
			yielded += len(s.Yielded)
		}
	}
	assert.Greater(t, yielded, 20, "the conflicts that were met")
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
