package spec

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// keys are annotations, named without the prefix unless they have a slash.
type keys map[string]string

// serviceWith has the ports 80 and 443 unless others are given. A negative number is a UDP port.
func serviceWith(annotations keys, ports ...int32) *v1.Service {
	service := &v1.Service{}
	service.UID, service.Annotations = "uid", map[string]string{}
	for key, value := range annotations {
		if !strings.Contains(key, "/") {
			key = Prefix + key
		}
		service.Annotations[key] = value
	}
	if len(ports) == 0 {
		ports = []int32{80, 443}
	}
	for i, number := range ports {
		port := v1.ServicePort{Port: number, Protocol: v1.ProtocolTCP, NodePort: 30000 + int32(i)}
		if number < 0 {
			port.Port, port.Protocol = -number, v1.ProtocolUDP
		}
		service.Spec.Ports = append(service.Spec.Ports, port)
	}
	return service
}

func read(annotations keys, ports ...int32) Spec {
	return Read(serviceWith(annotations, ports...), Defaults{}, false)
}

func reasons(problems []cloud.Problem) (found []string) {
	for _, problem := range problems {
		found = append(found, problem.Reason)
	}
	return found
}

func allowList(count int) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = fmt.Sprintf(`"10.0.%d.%d"`, i/256, i%256)
	}
	return `{"allowList": {"ipv4": [` + strings.Join(entries, ",") + `]}}`
}

func TestSpellingsReadAsTheCleanForm(t *testing.T) {
	const acl = `{"allowList":{"ipv4":["192.0.2.10/32"],"ipv6":["2001:db8::/128"]}}`
	for _, tc := range []struct {
		key, clean string
		typed      []string
	}{
		{"default-protocol", "http", []string{"HTTP", " Http\n", "http,"}},
		{"check-interval", "7", []string{" 7\n", "07", "7,"}},
		{"preserve", "true", []string{"yes", "True", "1", "t", "ON\n", "true,"}},
		{"check-passive", "false", []string{"no", "FALSE", "0", "off"}},
		{"tags", "aaa,bbb", []string{"aaa, bbb,", "aaa\nbbb\n", "aaa,,bbb,aaa"}},
		{"reserved-ipv4", "192.0.2.1", []string{"192.0.2.1/32", " 192.0.2.1,"}},
		{"nodebalancer-name", "Shop", []string{" Shop,\n"}},
		{"node-selector", "pool=edge", []string{" pool = edge,\n"}},
		{"take-over-from", "0a0a0a0a-0000-4000-8000-000000000001", []string{"0A0A0A0A-0000-4000-8000-000000000001\n"}},
		{"port-53", `{"udp-check-port":"8080"}`, []string{`{"udp-check-port": 8080}`, `{"udp-check-port": " 8080", "protocol": null}`}},
		{"port-80", `{"protocol":"http","check-type":"http","check-path":"/up"}`, []string{
			"{\n\t\"Protocol\": \"HTTP\",\n\t\"check-type\": \"http\",\n\t\"check-path\": \"\\/up\",\n}\n",
			"{\r\n  \"protocol\": \"http\",\r\n\"check-type\":\"http\",\"check-path\":\"/up\"\r\n},",
		}},
		{"firewall-acl", acl, []string{
			`{"allowlist": {"IPv6": ["2001:DB8::/128"], "ipv4": ["192.0.2.10", " 192.0.2.10/32 ",]}, "denyList": null}`,
			`{"allowList": {"ipv4": "192.0.2.10, 2001:db8:0::0"}}`,
		}},
	} {
		want := read(keys{tc.key: tc.clean}, 80, -53)
		require.Empty(t, want.Problems, tc.clean)
		require.NotEqual(t, read(nil, 80, -53), want, "%s has an effect", tc.key)
		for _, typed := range tc.typed {
			assert.Equal(t, want, read(keys{tc.key: typed}, 80, -53), "%s: %q", tc.key, typed)
		}
	}
}

func TestEmptyValuesAreAbsent(t *testing.T) {
	empty := keys{"port-80": "", "nodebalancer-id": "0"}
	for _, section := range table() {
		for _, e := range section.entries {
			if _, set := empty[e.key]; !set {
				empty[e.key] = " \n"
			}
		}
	}
	assert.Equal(t, read(nil), read(empty))
}

func TestBadValuesAreRefusedAndFreezeTheirAspect(t *testing.T) {
	for _, tc := range []struct {
		given  keys
		aspect Aspect
		says   string
	}{
		{keys{"default-protocol": "htp"}, PortSettings, `default-protocol is "htp" (allowed: tcp, http, https, udp)`},
		{keys{"check-interval": "5s"}, PortSettings, `check-interval is "5s" (allowed: 2 to 3600)`},
		{keys{"check-attempts": "31"}, PortSettings, "1 to 30"},
		{keys{"throttle": "fast"}, Throttle, "a whole number"},
		{keys{"tags": "ok-tag,x"}, Tags, "3 to 50"},
		{keys{"tags": strings.Repeat("tag,", 2000)}, Tags, "8000 bytes long (allowed: 4096)"},
		{keys{"preserve": "ture"}, Removal, `preserve is "ture" (allowed: true, false)`},
		{keys{"preserve": "true", "Preserve": "false"}, Removal, "set twice"},
		{keys{"presrve": "true"}, Removal, "did you mean preserve?"},
		{keys{"service.beta.kubernetes.io/linode-load-balancer-preserve": "true"}, Removal, "did you mean " + Prefix + "preserve?"},
		{keys{"nodebalancer-name": "ccm-848c9fff3726"}, Naming, "not ending in a hyphen and 12 hex digits"},
		{keys{"nodebalancer-id": "-1"}, Identity, "a numeric ID"},
		{keys{"take-over-from": "default/web"}, Identity, "metadata.uid"},
		{keys{"nodebalancer-type": "gold"}, Creation, "common, premium, enterprise, premium_40gb"},
		{keys{"tags": "team,mooring-allow:shop"}, Tags, "none may begin with mooring:"},
		{keys{"tags": " MOORING : 0a0a"}, Tags, "none may begin with mooring:"},
		{keys{"tags": "\u200bMoor ing-allow:shop"}, Tags, "none may begin with mooring:"},
		{keys{"reserved-ipv4": "2001:db8::1"}, Creation, "an IPv4 address"},
		{keys{"ip-mode": "direct"}, Status, "auto, proxy, vip"},
		{keys{"node-selector": "pool in edge"}, Selection, "a label selector"},
		{keys{"firewall-id": "my-firewall"}, Access, "a numeric ID"},
		{keys{"firewall-acls": allowList(1)}, Access, "did you mean firewall-acl?"},
		{keys{"firewall-acl": `{"allowList": {"ipv4": ["192.0.2.0/24", "${OFFICE_CIDR}"]}}`}, Access, `"${OFFICE_CIDR}"`},
		{keys{"firewall-acl": `{"alowList": {"ipv4": ["192.0.2.0/24"]}}`}, Access, "did you mean allowList?"},
		{keys{"firewall-acl": `{"denyList": {"ip4": ["192.0.2.0/24"]}}`}, Access, "did you mean ipv4?"},
		{keys{"firewall-acl": `{"allowList": {}, "denyList": {}}`}, Access, "one of allowList and denyList"},
		{keys{"firewall-acl": `{}`}, Access, "one of allowList and denyList"},
		{keys{"firewall-acl": `{"denyList": ["192.0.2.0/24"]}`}, Access, "one of allowList and denyList"},
		{keys{"firewall-acl": `{"denyList": {"ipv4": ["192.0.2.1"], "ipv4": []}}`}, Access, "one of allowList and denyList"},
		{keys{"firewall-acl": `{"denyList": {"ipv4": ["192.0.2.1"]}}, "ipv6": ["2001:db8::1"]}}`}, Access, "one of allowList and denyList"},
		{keys{"firewall-acl": `{"denyList": {"ipv4": ["192.0.2.1"]}}, {"denyList": {"ipv4": ["192.0.2.2"]}}`}, Access, "one of allowList and denyList"},
		{keys{"firewall-acl": allowList(25*255 + 1)}, Access, "need 26 firewall rules (allowed: 25"},
		{keys{"firewall-acl": strings.Repeat("[", longestACL+1)}, Access, "bytes long"},
		{keys{v1.AnnotationLoadBalancerSourceRangesKey: "office"}, Access, `loadBalancerSourceRanges has "office"`},
	} {
		t.Run(tc.says, func(t *testing.T) {
			got := read(tc.given)
			require.Equal(t, []string{"InvalidAnnotation"}, reasons(got.Problems))
			assert.Contains(t, got.Problems[0].Cause, tc.says)
			assert.True(t, got.Invalid)
			assert.True(t, got.Unreadable(tc.aspect))
			assert.False(t, got.Unreadable(BackendPath), "the rest is still read")
		})
	}
	assert.Empty(t, read(keys{"firewall-acl": allowList(25 * 255)}).Problems, "the limit itself is allowed")
}

func TestOneWarningListsEveryProblem(t *testing.T) {
	got := read(keys{"throttle": "fast", "check-type": "ping", "chek-path": "/", "port-80": `{"protocol": "spdy"}`})
	require.Len(t, got.Problems, 1)
	assert.Empty(t, got.Warnings)
	for _, part := range []string{`"fast"`, `"ping"`, "did you mean check-path?", `protocol of port-80 is "spdy"`} {
		assert.Contains(t, got.Problems[0].Cause, part)
	}
}

func TestKeysWithNoEffectAreServedAsIfAbsent(t *testing.T) {
	for says, given := range map[string]keys{
		"use default-protocol":         {"protocol": "https"},
		"use default-algorithm":        {"algorithm": "leastconn"},
		"use port-443":                 {"tls": `[{"tls-secret-name": "tls", "port": 443}]`},
		"--nodebalancer-prefix":        {"label": "web"},
		"LINODE_REGION":                {"region": "eu-west"},
		"did you mean throttle?":       {"throtle": "5"},
		"did you mean port-80?":        {"port80": `{"protocol": "http"}`},
		"did you mean protocol?":       {"port-80": `{"protokol": "http"}`},
		"the Service has no port 8080": {"port-8080": `{"protocol": "http"}`},
		"its protocol is not https":    {"port-443": `{"tls-secret-name": "tls"}`},
		"is taken as 0":                {"throttle": "-3"},
		"colour is not a known key":    {"colour": "blue"},
	} {
		got := read(given)
		require.Equal(t, []string{"AnnotationIgnored"}, reasons(got.Warnings), says)
		assert.Contains(t, got.Warnings[0].Cause, says)
		got.Warnings = nil
		assert.Equal(t, read(nil), got, says)
	}
	assert.Equal(t, read(nil), read(keys{"check-type": "connection", "check-path": "/", "check-body": "", "example.com/preserve": "x"}))
}

func TestAnnotationsOverrideDefaultsBothWays(t *testing.T) {
	defaults := Defaults{Tags: []string{"cluster"}, HostnameOnly: true}
	got := Read(serviceWith(keys{"tags": "team", "hostname-only-ingress": "false", "enable-ipv6-ingress": "true", "throttle": "99"}), defaults, false)
	assert.Equal(t, []string{"cluster", "team"}, got.Tags)
	assert.False(t, got.HostnameOnly)
	assert.True(t, got.IPv6Ingress)
	assert.Equal(t, 20, got.Throttle)
	assert.True(t, Read(serviceWith(nil), defaults, false).HostnameOnly)
}

func TestWhoMayConnect(t *testing.T) {
	const ranges, same, other = "192.0.2.0/24", `{"allowList": {"ipv4": ["192.0.2.0/24"]}}`, `{"allowList": {"ipv4": ["192.0.0.0/16", "198.51.100.0/24"]}}`
	for name, tc := range map[string]struct {
		given          keys
		ranges         string
		adopted        bool
		admits, warned string
	}{
		"ranges":                {ranges: " " + ranges, admits: ranges},
		"upstream's annotation": {given: keys{v1.AnnotationLoadBalancerSourceRangesKey: ranges + ","}, admits: ranges},
		"the field wins":        {given: keys{v1.AnnotationLoadBalancerSourceRangesKey: "10.0.0.0/8"}, ranges: ranges, admits: ranges},
		"everyone":              {ranges: "0.0.0.0/0"},
		"adopted":               {ranges: ranges, adopted: true, admits: ranges},
		"adopted and opted in":  {given: keys{"enforce-source-ranges": "true"}, ranges: ranges, adopted: true, admits: ranges},
		"opted out":             {given: keys{"enforce-source-ranges": "false"}, ranges: ranges, warned: "SourceRangesNotEnforced"},
		"an equal ACL":          {given: keys{"firewall-acl": same}, ranges: ranges, admits: ranges},
		"another ACL":           {given: keys{"firewall-acl": other}, ranges: ranges, admits: ranges},
		"ID beside ranges":      {given: keys{"firewall-id": "7"}, ranges: ranges},
		"ID over ACL":           {given: keys{"firewall-id": "7", "firewall-acl": same}, warned: "AnnotationIgnored"},
	} {
		t.Run(name, func(t *testing.T) {
			service := serviceWith(tc.given)
			if tc.ranges != "" {
				service.Spec.LoadBalancerSourceRanges = []string{tc.ranges}
			}
			got := Read(service, Defaults{}, tc.adopted)
			assert.Empty(t, got.Problems)
			assert.Equal(t, tc.warned, strings.Join(reasons(got.Warnings), ","))
			if tc.admits == "" {
				assert.Nil(t, got.ACL)
			} else {
				assert.Equal(t, []netip.Prefix{netip.MustParsePrefix(tc.admits)}, got.ACL.Sources)
			}
		})
	}
	assert.Equal(t, []string{"NobodyAllowed"}, reasons(read(keys{"firewall-acl": allowList(0)}).Warnings))
}

func TestIPMode(t *testing.T) {
	for _, tc := range []struct {
		given   keys
		adopted bool
		want    v1.LoadBalancerIPMode
	}{
		{nil, false, "VIP"},
		{keys{"default-protocol": "http"}, false, "VIP"},
		{keys{"port-443": `{"proxy-protocol": "v1"}`}, false, "Proxy"},
		{keys{"port-443": `{"protocol": "https", "tls-secret-name": "tls"}`}, false, "Proxy"},
		{keys{"default-proxy-protocol": "v2"}, true, ""},
		{keys{"default-proxy-protocol": "v2", "ip-mode": "auto"}, true, "Proxy"},
		{keys{"default-proxy-protocol": "v2", "ip-mode": "VIP"}, false, "VIP"},
		{keys{"ip-mode": "proxy"}, true, "Proxy"},
		{keys{"default-proxy-protocol": "v3"}, false, ""},
	} {
		assert.Equal(t, tc.want, Read(serviceWith(tc.given), Defaults{}, tc.adopted).IPMode, "%+v", tc)
	}
}

func TestEnterpriseHasTwoNames(t *testing.T) {
	newer, older := read(keys{"nodebalancer-type": "Enterprise"}), read(keys{"nodebalancer-type": "premium_40gb"})
	assert.EqualValues(t, "enterprise", newer.Type)
	assert.EqualValues(t, "premium_40gb", older.Type)
	assert.True(t, SameType(newer.Type, older.Type) && SameType(older.Type, newer.Type) && SameType("common", "common"))
	assert.False(t, SameType(newer.Type, "premium"))
}

func TestManifestWithRestrictedUDPIsRefused(t *testing.T) {
	for _, given := range []keys{{"firewall-id": "7"}, {"firewall-acl": allowList(1)}, {v1.AnnotationLoadBalancerSourceRangesKey: "192.0.2.0/24"}} {
		findings := Findings(serviceWith(given, 80, -53, -443), Defaults{})
		require.Len(t, findings, 1, given)
		assert.False(t, findings[0].Warning)
		assert.Contains(t, findings[0].Cause, "Ports 53/udp, 443/udp are not served")
		assert.Empty(t, Findings(serviceWith(given, 80), Defaults{}))
	}
	assert.Empty(t, Findings(serviceWith(nil, -53), Defaults{}))
}

func TestANameIsALabelThatNoOtherServiceNeeds(t *testing.T) {
	for name, valid := range map[string]bool{
		"Shop_web-1": true, "web,": true, "ab": false, "shop.web": false, strings.Repeat("x", 33): false, "ccm-848C9fff3726": false,
	} {
		_, ok := label().Parse(name)
		assert.Equal(t, valid, ok, name)
	}
}
