package spec

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

func withDefaults(t *testing.T, settings ...string) Defaults {
	t.Helper()
	parsed, err := ParseServiceDefaults(settings)
	require.NoError(t, err)
	return Defaults{Service: parsed}
}

func TestAServiceGetsTheDefaultsThatItDoesNotOverride(t *testing.T) {
	const (
		ranges = v1.AnnotationLoadBalancerSourceRangesKey
		https  = `{"protocol": "https", "tls-secret-name": "tls"}`
	)
	for name, tc := range map[string]struct {
		defaults []string
		own      keys
		// taken are the defaults that apply: the Service reads as if it had them too.
		taken keys
	}{
		"absent":                     {[]string{" Throttle = 5\n", Prefix + "tags=red,blue", "preserve=", ""}, nil, keys{"throttle": "5", "tags": "red,blue"}},
		"its own wins":               {[]string{"throttle=5", "preserve=true", "tags=red"}, keys{"throttle": "0", "preserve": "no", "tags": "blue"}, nil},
		"an ID of 0 is absent":       {[]string{"firewall-id=7"}, keys{"firewall-id": "0"}, keys{"firewall-id": "7"}},
		"a value with =":             {[]string{"node-selector=pool=edge"}, nil, keys{"node-selector": "pool=edge"}},
		"ranges over an ID":          {[]string{"firewall-id=7"}, keys{ranges: "192.0.2.0/24"}, nil},
		"ranges over an ACL":         {[]string{"firewall-acl=" + allowList(1)}, keys{ranges: "0.0.0.0/0"}, nil},
		"an ACL over an ID":          {[]string{"firewall-id=7"}, keys{"firewall-acl": allowList(1)}, nil},
		"a bad ACL over an ID":       {[]string{"firewall-id=7"}, keys{"firewall-acl": "{"}, nil},
		"a port":                     {[]string{"port-443=" + https, "port-8443=" + https}, nil, keys{"port-443": https}},
		"Service-wide over a port":   {[]string{"port-443=" + https}, keys{"default-protocol": "http"}, nil},
		"the older key":              {[]string{"default-proxy-protocol=v2"}, keys{"proxy-protocol": "v1"}, nil},
		"one that fits no port":      {[]string{"default-proxy-protocol=v2", "default-algorithm=ring_hash"}, keys{"default-protocol": "http"}, nil},
		"a subnet's name over an ID": {[]string{"backend-subnet-id=3", "backend-vpc-name=prod"}, keys{"backend-subnet-name": "edge"}, keys{"backend-vpc-name": "prod"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := Read(serviceWith(tc.own), withDefaults(t, tc.defaults...), false)
			var taken []string
			all := keys{}
			maps.Copy(all, tc.own)
			for key, value := range tc.taken {
				all[key], taken = value, append(taken, key+"="+value)
			}
			assert.ElementsMatch(t, taken, got.Defaulted)
			want := read(all)
			if got.Defaulted = nil; tc.taken["firewall-id"] != "" {
				want.AccessFrom = AccessDefault
			}
			assert.Equal(t, want, got)
		})
	}
}

func TestRangesDisplaceADefaultFirewallOnlyWhereTheyAreEnforced(t *testing.T) {
	given := keys{v1.AnnotationLoadBalancerSourceRangesKey: "192.0.2.0/24"}
	got := Read(serviceWith(given), withDefaults(t, "firewall-id=7"), true)
	assert.NotNil(t, got.ACL)
	assert.Zero(t, got.FirewallID)
	given["enforce-source-ranges"] = "false"
	assert.Equal(t, 7, Read(serviceWith(given), withDefaults(t, "firewall-id=7"), true).FirewallID)
}

func TestNoServiceEscapesADefaultPause(t *testing.T) {
	for _, own := range []string{"", "false", "never"} {
		got := Read(serviceWith(keys{"paused": own}), withDefaults(t, "paused=true"), false)
		assert.True(t, got.Paused && got.pausedByDefault, own)
	}
	got := Read(serviceWith(keys{"paused": "true"}), withDefaults(t, "paused=false"), false)
	assert.True(t, got.Paused && !got.pausedByDefault)
}

func TestADefaultThatDoesNotFitYields(t *testing.T) {
	local := func(s *v1.ServiceSpec) { s.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal }
	for name, tc := range map[string]struct {
		// The Service reads as if only the defaults that stay were given.
		stay, yield []string
		own         keys
		edit        func(*v1.ServiceSpec)
	}{
		"a timeout":   {stay: []string{"check-interval=15", "throttle=5"}, yield: []string{"check-timeout=10"}, own: keys{"check-interval": "5"}},
		"an interval": {stay: []string{"check-timeout=1"}, yield: []string{"check-interval=3"}, own: keys{"check-timeout": "4"}},
		"a protocol": {
			stay:  []string{"check-type=http_body", "check-body=ok", "check-interval=2", "check-timeout=1"},
			yield: []string{"default-protocol=http"}, own: keys{"default-proxy-protocol": "v2"},
		},
		"a port's field":            {yield: []string{`port-80={"protocol": "http"}`}, own: keys{"port-80": `{"proxy-protocol": "v1"}`}},
		"no check of Local traffic": {yield: []string{"check-type=none"}, edit: local},
		"a check for UDP":           {yield: []string{"check-type=http"}, edit: func(s *v1.ServiceSpec) { s.Ports = serviceWith(nil, -53).Spec.Ports }},
		"IPv6 and its type":         {yield: []string{"enable-ipv6-backends=true", "nodebalancer-type=premium"}},
		"a type with no frontend":   {yield: []string{"nodebalancer-type=common"}, own: keys{"frontend-subnet-id": "7"}},
	} {
		service := serviceWith(tc.own)
		if tc.edit != nil {
			tc.edit(&service.Spec)
		}
		all, fewer := withDefaults(t, slices.Concat(tc.stay, tc.yield)...), withDefaults(t, tc.stay...)
		all.NoVPCBackends, fewer.NoVPCBackends = true, true
		got := Read(service, all, false)
		assert.Empty(t, slices.Concat(got.Problems, got.Warnings), name)
		assert.Empty(t, Findings(service, all), name)
		got.Yielded = nil
		assert.Equal(t, Read(service, fewer, false), got, name)
	}
}

func TestARestrictionNeverYields(t *testing.T) {
	for restriction, own := range map[string]keys{
		"frontend-subnet-id=7": {"reserved-ipv4": "192.0.2.1"},
		`port-443={"protocol": "https", "tls-secret-name": "tls"}`: {"port-443": `{"proxy-protocol": "v2"}`},
	} {
		got := Read(serviceWith(own), withDefaults(t, restriction), false)
		if assert.True(t, got.Invalid, restriction) {
			assert.Contains(t, got.Problems[0].Cause, "From --service-default: "+restriction)
		}
	}
}

func TestATypoMakesNoDefaultYield(t *testing.T) {
	defaults := withDefaults(t, "check-interval=15", "check-timeout=10", "check-type=http", "default-protocol=http")
	for _, typo := range []string{`{"check-interval": "2o"}`, `{"check-path": "/a b"}`, `{"stickiness": "tabel"}`} {
		got := Read(serviceWith(keys{"port-443": typo}), defaults, false)
		assert.True(t, got.Ports[1].Frozen, typo)
		assert.Equal(t, Read(serviceWith(nil), defaults, false).Ports[0], got.Ports[0], typo)
	}
}

func TestAValidServiceStaysValidUnderAnyDefaults(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := strings.Fields(`tcp http udp none v2 source ring_hash leastconn table source_ip connection http_body /up
		1 2 4 10 30 true false common premium proxy 10.0.0.0/30`)
	good := map[string][]string{}
	for key, e := range declared.byKey {
		for _, value := range values {
			if _, ok := e.kind.Parse(value); ok && key != "firewall-acl" {
				good[key] = append(good[key], value)
			}
		}
	}
	some := func(count int, mayRestrict bool) keys {
		drawn := keys{}
		for len(drawn) < count {
			e := declared.byKey[declared.Keys[random.IntN(len(declared.Keys))].Name]
			// Most conflicts are between the settings of a port, so the other keys are drawn less often.
			if len(good[e.key]) == 0 || e.critical && !mayRestrict || e.field == "" && random.IntN(4) > 0 {
				continue
			}
			value := good[e.key][random.IntN(len(good[e.key]))]
			if e.field != "" && random.IntN(3) == 0 {
				drawn["port-80"] = fmt.Sprintf("{%q: %q}", e.field, value)
			} else {
				drawn[e.key] = value
			}
		}
		return drawn
	}
	yielded := 0
	for range 4000 {
		var settings []string
		for key, value := range some(8, false) {
			settings = append(settings, key+"="+value)
		}
		parsed, err := ParseServiceDefaults(settings)
		service := serviceWith(some(4, true), [][]int32{{80, 443}, {80, -80}, {-53}}[random.IntN(3)]...)
		if err != nil || Read(service, Defaults{}, false).Invalid {
			continue
		}
		got := Read(service, Defaults{Service: parsed}, false)
		require.False(t, got.Invalid, "%v under %v: %v", service.Annotations, settings, got.Problems)
		if slices.ContainsFunc(got.Yielded, func(name string) bool { return name != "enable-ipv6-backends" }) {
			yielded++
		}
	}
	assert.Greater(t, yielded, 20, "the conflicts that were met")
}

func TestBadDefaultsAreRefused(t *testing.T) {
	for settings, says := range map[string]string{
		"throttle":                       `"throttle" is not KEY=VALUE`,
		"throtle=5":                      "did you mean throttle?",
		"throttle=5;Throttle=6":          "throttle is set twice",
		"throttle=50":                    "allowed: 0 to 20",
		"default-stickiness=cookie":      `default-stickiness is "cookie"`,
		"protocol=http":                  "use default-protocol",
		"tags=mooring-allow:shop":        "none may begin with mooring:",
		`port-80={"stickiness": "yes"}`:  `stickiness of port-80 is "yes"`,
		`port-80={"protokol": "http"}`:   "did you mean protocol?",
		`port-80={"protocol": "https"}`:  "port 80 is https",
		"check-timeout=10":               "must be below check-interval",
		"firewall-acl={}":                "one of allowList and denyList",
		"frontend-vpc-name=prod":         "a private frontend needs",
		"enforce-source-ranges=false":    "cannot be false",
		"nodebalancer-name=shop":         "only one Service",
		"nodebalancer-id=7":              "only one Service",
		"reserved-ipv4=192.0.2.1":        "only one Service",
		"backend-ipv4-range=10.0.0.0/30": "only one Service",
		"take-over-from=0a0a0a0a-0000-4000-8000-000000000001": "only one Service",
		"firewall-id=7;firewall-acl=" + allowList(1):          "no effect beside firewall-id",
		strings.Repeat("throttle=5;", mostDefaults):           "201 times (allowed: 200)",
	} {
		_, err := ParseServiceDefaults(strings.Split(settings, ";"))
		assert.ErrorContains(t, err, "--service-default")
		assert.ErrorContains(t, err, says)
	}
}

func FuzzParseServiceDefaults(f *testing.F) {
	f.Add("check-type=http", `port-443={"check-path": "/up"}`)
	f.Add("firewall-acl="+allowList(2), "=")
	f.Add("PORT-+080={}", "node-selector=a in (b)")
	f.Fuzz(func(t *testing.T, first, second string) {
		defaults, err := ParseServiceDefaults([]string{first, second})
		if err == nil {
			require.Empty(t, Read(serviceWith(nil, 1), Defaults{Service: defaults}, false).Problems, "what passes at the start fails no plain Service")
		}
	})
}
