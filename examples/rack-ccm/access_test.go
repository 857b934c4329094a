package main

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/access"
)

func TestEachFamilyFollowsItsOwnRanges(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.Service.Spec.LoadBalancerSourceRanges = []string{"::/0", "192.0.2.0/24"}
	assert.Empty(t, web.ensure().Warnings)
	assert.Empty(t, r.openPorts(), "::/0 admits no IPv4 client")
	web.Service.Spec.LoadBalancerSourceRanges = []string{"::/0"}
	assert.Contains(t, fmt.Sprint(web.ensure().Warnings), "No source range is of the same IP family")
	assert.Empty(t, r.openPorts())
	web.Service.Spec.LoadBalancerSourceRanges = []string{"0.0.0.0/0", "2001:db8:aaaa::/48"}
	web.ensure()
	assert.NotEmpty(t, r.openPorts())

	c := parseConfig(r.read(web.path()))
	c.Address = netip.MustParseAddr("2001:db8::16")
	_, ranges := c.ranges("")
	assert.Equal(t, []string{"2001:db8:aaaa::/48", ""}, strings.Split(ranges, "\n")[1:])
}

func TestARestrictionThatHasNoEffectKeepsANewServicePending(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	running := r.newService("running", one)
	running.ensure()
	for key, value := range map[string]string{
		"rack.example.com/source-ranges":                        "192.0.2.0/24",
		"service.beta.kubernetes.io/load-balancer-source-range": "192.0.2.0/24",
		"service.beta.kubernetes.io/aws-load-balancer-internal": "true",
	} {
		web := r.newService("web", one)
		web.Service.Annotations[key] = value
		assert.Nil(t, web.ensure(access.NotUnderstood).Status, key)
		assert.NoFileExists(t, web.path(), key)
		findings, err := new(rack).ValidateService(web.Service)
		require.NoError(t, err)
		assert.Equal(t, access.NotUnderstood, findings[len(findings)-1].Reason, key)

		running.Service.Annotations = web.Service.Annotations
		warnings := running.ensure().Warnings
		assert.Equal(t, access.NotUnderstood, warnings[len(warnings)-1].Reason, key)
		assert.Equal(t, "one", running.answering())
	}
	web := r.newService("web", one)
	web.annotate("colour", "blue")
	assert.NotNil(t, web.ensure().Status, "an unknown key that restricts nothing")
}

func TestAPlanSaysWhoGainsAccess(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	assert.Empty(t, web.plan().Changes[0].Widens, "a new Service widens nothing")
	web.Service.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/25", "192.0.2.128/25"}
	web.ensure()
	for ranges, gains := range map[string]string{
		"":                           "anyone",
		"0.0.0.0/0":                  "anyone",
		"192.0.2.0/23":               "192.0.3.0/24",
		"192.0.2.0/24":               "",
		"192.0.2.7":                  "",
		"192.0.2.0/24,2001:db8::/32": "",
	} {
		web.Service.Spec.LoadBalancerSourceRanges = strings.Fields(ranges)
		_, got, _ := strings.Cut(web.plan().Changes[0].Widens, " opens to ")
		assert.Equal(t, gains, got, ranges)
	}
}

func TestNothingLeadsToAFormerNodePort(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		trouble func(*testService)
		reasons []string
		left    []int
	}{
		"no usable Node":   {func(s *testService) { s.Nodes = nil }, []string{"NoUsableBackends"}, []int{30443}},
		"a bad annotation": {func(s *testService) { s.annotate("proxy-protocol", "v3") }, []string{"InvalidAnnotation"}, []int{30443, 31080}},
		"a lost Secret":    {func(s *testService) { clear(s.secrets) }, []string{"TLSSecretUnavailable"}, []int{30443, 31080}},
		"bad ranges":       {func(s *testService) { s.Service.Spec.LoadBalancerSourceRanges = []string{"x"} }, []string{"UnsupportedService"}, nil},
		"failing reloads":  {func(s *testService) { s.r.breakReloads() }, []string{access.NotServed, reloadFailed}, []int{30443}},
		"a lost file and no inventory": {func(s *testService) {
			require.NoError(s.r.t, os.Remove(s.path()))
			s.r.write("inventory.yaml", "pool: [")
		}, []string{"InventoryUnreadable"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRack(t)
			web := r.newService("web", r.addMachine("one"))
			web.serveTLS(newSecret(t, "site"))
			web.ensure()
			tc.trouble(web)
			web.Service.Spec.Ports[0].NodePort = 31080
			web.ensure(tc.reasons...)
			assert.Equal(t, tc.left, web.nodePorts())
			for _, path := range r.files() {
				assert.NotContains(t, r.read(path), ":30080 ", "the next reload must not bring it back")
			}
		})
	}
}

func TestHAProxyDoesNotStartWithAFormerNodePort(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.addPort(443)
	web.ensure()
	r.stopHAProxy()
	web.Service.Spec.Ports[0].NodePort = 31080
	web.ensure(access.NotServed, unreachable)
	r.startHAProxy()
	assert.Equal(t, []int{30443}, web.nodePorts())
	web.ensure()
	assert.Equal(t, []int{30443, 31080}, web.nodePorts())
}

func TestRangesThatCannotBeLoadedCloseThePorts(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	own, other := []string{r.network + "0/24"}, []string{"192.0.2.0/24"}
	web.Service.Spec.LoadBalancerSourceRanges = own
	web.ensure()
	before, end := r.read(web.path()), r.breakReloads()

	web.Service.Spec.LoadBalancerSourceRanges = []string{own[0], other[0]}
	assert.Equal(t, time.Minute, web.ensure(reloadFailed).RetryAfter)
	assert.Equal(t, before, r.read(web.path()))
	assert.Equal(t, "one", web.answering(), "wider ranges can wait")

	web.Service.Spec.LoadBalancerSourceRanges = other
	assert.Contains(t, web.ensure(access.NotServed, reloadFailed).Problems[0].Cause, "have no backends until")
	assert.Empty(t, web.nodePorts())

	web.Service.Spec.LoadBalancerSourceRanges = own
	web.ensure()
	assert.Equal(t, "one", web.answering(), "taking the edit back needs no reload")

	// A crash leaves the narrower ranges stored, and HAProxy with the former ones.
	web.Service.Spec.LoadBalancerSourceRanges = other
	restart := r.crashAfter(2)
	web.ensure("CloudCallFailed")
	restart()
	require.Equal(t, other[0], parseConfig(r.read(web.path())).Sources[0].String())
	require.NotEmpty(t, web.nodePorts())
	web.ensure(reloadFailed)
	assert.Empty(t, web.nodePorts())

	end()
	web.ensure()
	assert.Equal(t, []int{30080}, web.nodePorts())
	assert.Empty(t, r.openPorts())
}

func TestRangesAreWrittenOnceForAllPorts(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.addPort(443)
	for i := range 5000 {
		web.Service.Spec.LoadBalancerSourceRanges = append(web.Service.Spec.LoadBalancerSourceRanges, fmt.Sprintf("10.%d.%d.0/25", i/256, i%256))
	}
	web.Service.Spec.LoadBalancerSourceRanges = append(web.Service.Spec.LoadBalancerSourceRanges, r.network+"2")
	assert.Less(t, len(fmt.Sprint(web.ensure().Changes)), 1024)
	_, body, _ := strings.Cut(r.read(web.path()), "\n")
	assert.NotContains(t, body, "10.0.0.0/25")
	assert.Len(t, r.files(), 2)
	assert.Empty(t, r.openPorts())
	for _, port := range []int{80, 443} {
		c, err := greet(r.dial("2", web.at(port)))
		require.NoError(t, err)
		require.NoError(t, c.Close())
	}
}
