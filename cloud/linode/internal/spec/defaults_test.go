package spec

import (
	"maps"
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

func TestARefusalNamesTheDefaultsInvolved(t *testing.T) {
	got := Read(serviceWith(keys{"check-interval": "5"}), withDefaults(t, "check-interval=30", "check-timeout=10"), false)
	assert.Contains(t, got.Problems[0].Cause, "From --service-default: check-timeout=10")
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
