package spec

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A field that a new version of Kubernetes adds fails this test until someone has decided about it.
func TestEveryFieldOfAServiceIsHonouredIrrelevantOrNamedInAWarning(t *testing.T) {
	const honoured, irrelevant = "honoured", "irrelevant"
	type spec = v1.ServiceSpec
	fields := map[string]struct {
		// outcome is one of the two above, or the Warning's reason.
		outcome string
		set     func(*spec)
	}{
		"Ports":                    {honoured, func(s *spec) { s.Ports = s.Ports[:1] }},
		"Ports.Port":               {honoured, func(s *spec) { s.Ports[0].Port = 81 }},
		"Ports.Protocol":           {honoured, func(s *spec) { s.Ports[0].Protocol = v1.ProtocolUDP }},
		"Ports.NodePort":           {honoured, func(s *spec) { s.Ports[0].NodePort = 31000 }},
		"LoadBalancerSourceRanges": {honoured, func(s *spec) { s.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} }},
		"ExternalTrafficPolicy": {honoured, func(s *spec) {
			s.ExternalTrafficPolicy, s.Ports[1].Protocol = v1.ServiceExternalTrafficPolicyLocal, v1.ProtocolUDP
		}},
		"IPFamilies":                    {honoured, func(s *spec) { s.IPFamilies = []v1.IPFamily{v1.IPv6Protocol} }},
		"IPFamilyPolicy":                {honoured, func(s *spec) { s.IPFamilyPolicy = new(v1.IPFamilyPolicyRequireDualStack) }},
		"AllocateLoadBalancerNodePorts": {"NodePortMissing", func(s *spec) { s.AllocateLoadBalancerNodePorts, s.Ports[0].NodePort = new(false), 0 }},
		"LoadBalancerIP":                {honoured, func(s *spec) { s.LoadBalancerIP = "192.0.2.1" }},
		"SessionAffinity":               {honoured, func(s *spec) { s.SessionAffinity = v1.ServiceAffinityClientIP }},
		"SessionAffinityConfig": {"SessionAffinityIgnored", func(s *spec) {
			s.SessionAffinity, s.Ports = v1.ServiceAffinityClientIP, nil
			s.SessionAffinityConfig = &v1.SessionAffinityConfig{ClientIP: &v1.ClientIPConfig{TimeoutSeconds: new(int32(60))}}
		}},

		// The framework chooses the Services by these.
		"Type":              {irrelevant, func(s *spec) { s.Type = v1.ServiceTypeLoadBalancer }},
		"LoadBalancerClass": {irrelevant, func(s *spec) { s.LoadBalancerClass = new("example.com/linode") }},
		// These act behind the nodePort, or on traffic that does not pass the NodeBalancer.
		"Ports.Name":               {irrelevant, func(s *spec) { s.Ports[0].Name = "web" }},
		"Ports.TargetPort":         {irrelevant, func(s *spec) { s.Ports[0].TargetPort = intstr.FromInt32(8080) }},
		"Selector":                 {irrelevant, func(s *spec) { s.Selector = map[string]string{"app": "web"} }},
		"ClusterIP":                {irrelevant, func(s *spec) { s.ClusterIP = "10.96.0.9" }},
		"ClusterIPs":               {irrelevant, func(s *spec) { s.ClusterIPs = []string{"10.96.0.9"} }},
		"ExternalIPs":              {irrelevant, func(s *spec) { s.ExternalIPs = []string{"192.0.2.1"} }},
		"ExternalName":             {irrelevant, func(s *spec) { s.ExternalName = "example.com" }},
		"PublishNotReadyAddresses": {irrelevant, func(s *spec) { s.PublishNotReadyAddresses = true }},
		"InternalTrafficPolicy":    {irrelevant, func(s *spec) { s.InternalTrafficPolicy = new(v1.ServiceInternalTrafficPolicyLocal) }},
		"TrafficDistribution":      {irrelevant, func(s *spec) { s.TrafficDistribution = new(v1.ServiceTrafficDistributionPreferSameZone) }},
		// A hint: a tcp port carries any protocol.
		"Ports.AppProtocol": {irrelevant, func(s *spec) { s.Ports[0].AppProtocol = new("kubernetes.io/h2c") }},
	}
	fields["HealthCheckNodePort"] = fields["ExternalTrafficPolicy"] // TestLocalTrafficIsChecked follows its value.

	var names []string
	for prefix, of := range map[string]reflect.Type{"": reflect.TypeFor[spec](), "Ports.": reflect.TypeFor[v1.ServicePort]()} {
		for field := range of.Fields() {
			names = append(names, prefix+field.Name)
		}
	}
	require.ElementsMatch(t, names, slices.Collect(maps.Keys(fields)))
	for name, field := range fields {
		service := serviceWith(nil)
		field.set(&service.Spec)
		got := Read(service, Defaults{}, false)
		switch said := reasons(slices.Concat(got.Problems, got.Warnings)); field.outcome {
		case irrelevant:
			assert.Equal(t, read(nil), got, name)
		case honoured:
			assert.Empty(t, said, name)
			assert.NotEqual(t, read(nil), got, name)
		default:
			assert.Equal(t, []string{field.outcome}, said, name)
		}
	}
}

func TestSessionAffinityStandsBetweenAnnotationsAndDefaults(t *testing.T) {
	for name, tc := range map[string]struct {
		own                        keys
		defaults                   []string
		algorithm, stickiness, not string
	}{
		"alone":         {algorithm: "source", stickiness: "source_ip"},
		"over defaults": {defaults: []string{`port-80={"algorithm": "leastconn"}`, "default-stickiness=session"}, algorithm: "source", stickiness: "source_ip"},
		"an algorithm":  {own: keys{"default-algorithm": "leastconn"}, algorithm: "leastconn", stickiness: "source_ip", not: "on port 80"},
		"a stickiness":  {own: keys{"port-53": `{"stickiness": "none"}`}, algorithm: "source", stickiness: "none", not: "on port 53/UDP"},
		"one for UDP":   {own: keys{"default-algorithm": "ring_hash"}, algorithm: "source", stickiness: "source_ip"},
	} {
		service := serviceWith(tc.own, 80, -53)
		service.Spec.SessionAffinity = v1.ServiceAffinityClientIP
		got := Read(service, withDefaults(t, tc.defaults...), false)
		assert.EqualValues(t, tc.algorithm, got.Ports[0].Settings.Algorithm, name)
		assert.EqualValues(t, tc.stickiness, got.Ports[1].Settings.Stickiness, name)
		assert.Empty(t, got.Problems, name)
		if tc.not == "" {
			assert.Empty(t, got.Warnings, name)
		} else if assert.Len(t, got.Warnings, 1, name) {
			assert.Contains(t, got.Warnings[0].Cause, tc.not, name)
		}
	}
}

func TestWhatOverrulesLoadBalancerIP(t *testing.T) {
	service := serviceWith(nil)
	service.Namespace, service.Spec.LoadBalancerIP = "shop", " 192.0.2.1"
	assert.Equal(t, "192.0.2.1", Read(service, Defaults{AddressNamespaces: []string{"shop"}}, false).Address)

	for says, tc := range map[string]struct {
		own      keys
		defaults Defaults
	}{
		"reserved-ipv4 wins":              {own: keys{"reserved-ipv4": "192.0.2.2"}},
		"has a private frontend":          {own: keys{"frontend-subnet-id": "7"}},
		"--service-default gives":         {defaults: withDefaults(t, "frontend-subnet-id=7")},
		"may not name a reserved address": {defaults: Defaults{AddressNamespaces: []string{"platform"}}},
	} {
		service.Annotations = serviceWith(tc.own).Annotations
		got := Read(service, tc.defaults, false)
		assert.Empty(t, got.Address, says)
		assert.Empty(t, got.Problems, says)
		if assert.Len(t, got.Warnings, 1, says) {
			assert.Contains(t, got.Warnings[0].Cause, says)
		}
	}

	service.Annotations, service.Spec.LoadBalancerIP = nil, "2001:db8::1"
	assert.Equal(t, "LoadBalancerIPUnavailable", Findings(service, Defaults{})[0].Reason)
}

func TestIPFamilies(t *testing.T) {
	only, both := []v1.IPFamily{v1.IPv6Protocol}, []v1.IPFamily{v1.IPv4Protocol, v1.IPv6Protocol}
	const ipv4, ipv6 = "192.0.2.1", "2001:db8::1"
	for name, tc := range map[string]struct {
		families          []v1.IPFamily
		given             keys
		shown             []string
		backends, ingress bool
		says              string
	}{
		"new, with IPv6 only":    {families: only, backends: true, ingress: true},
		"IPv4 backends insisted": {families: only, given: keys{"enable-ipv6-backends": "false"}, ingress: true, says: "do not answer on IPv4"},
		"new, with both":         {families: both, ingress: true},
		"showing both":           {families: both, shown: []string{ipv4, ipv6}, ingress: true},
		"running":                {families: both, shown: []string{ipv4}, says: Prefix + "enable-ipv6-ingress=true"},
		"running, and asked":     {families: both, shown: []string{ipv4}, given: keys{"enable-ipv6-ingress": "true"}, ingress: true},
		"new, and declined":      {families: both, given: keys{"enable-ipv6-ingress": "false"}, says: "shows only an IPv4 address"},
		"a host name":            {families: both, shown: []string{ipv4}, given: keys{"hostname-only-ingress": "true"}},
		"a private frontend":     {families: both, shown: []string{ipv4}, given: keys{"frontend-subnet-id": "7"}, says: "frontend-ipv6-range"},
		"single-stack again":     {families: both[:1], shown: []string{ipv4, ipv6}},
	} {
		service := serviceWith(tc.given)
		service.Spec.IPFamilies = tc.families
		for _, ip := range tc.shown {
			service.Status.LoadBalancer.Ingress = append(service.Status.LoadBalancer.Ingress, v1.LoadBalancerIngress{IP: ip})
		}
		got := Read(service, Defaults{}, false)
		assert.Equal(t, []bool{tc.backends, tc.ingress}, []bool{got.IPv6Backends, got.IPv6Ingress}, name)
		if tc.says == "" {
			assert.Empty(t, got.Warnings, name)
		} else if assert.Len(t, got.Warnings, 1, name) {
			assert.Contains(t, got.Warnings[0].Error(), tc.says, name)
		}
	}
}
