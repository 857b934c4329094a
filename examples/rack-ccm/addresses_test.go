package main

import (
	"fmt"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func TestAFreedAddressIsHeld(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	first, second, third := r.newService("first", one), r.newService("second", one), r.newService("third", one)
	first.ensure()
	first.remove()
	second.ensure()
	assert.Equal(t, r.network+"17", second.ip())
	hold := "services/" + first.ip() + holdSuffix
	assert.Contains(t, third.ensure("AddressPoolFull").Problems[0].Fix, hold)

	second.remove()
	namesake := r.newService("second", one)
	namesake.ensure()
	assert.Equal(t, second.ip(), namesake.ip(), "a Service that is made again gets its address back")

	past := time.Now().Add(-holdPeriod - time.Minute)
	require.NoError(t, os.Chtimes(r.path(hold), past, past))
	third.ensure()
	assert.Equal(t, first.ip(), third.ip())
}

func TestLoadBalancerIPNamesAFreeAddressOfThePool(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	web, other := r.newService("web", one), r.newService("other", one)
	web.Service.Spec.LoadBalancerIP = r.network + "17"
	assert.Empty(t, web.ensure().Warnings)
	assert.Equal(t, r.network+"17", web.ip())

	refusal := func(address string) string {
		other.Service.Spec.LoadBalancerIP = address
		return other.ensure("LoadBalancerIPUnavailable").Problems[0].Cause
	}
	assert.Contains(t, refusal(r.network+"18"), "not in the pool")
	assert.Contains(t, refusal(web.ip()), "another Service has")

	web.Service.Spec.LoadBalancerIP = r.network + "16"
	assert.Equal(t, "LoadBalancerIPIgnored", web.ensure().Warnings[0].Reason)
	assert.Equal(t, r.network+"17", web.ip(), "a running Service keeps its address")
	web.remove()
	assert.Contains(t, refusal(r.network+"17"), "held for a deleted Service")
}

func TestServicesThatComeTogetherGetAddressesOfTheirOwn(t *testing.T) {
	r := parallelRack(t)
	r.listed.Pool = []netip.Prefix{netip.MustParsePrefix(r.network + "16/30")}
	one := r.addMachine("one")
	opened, err := (&rack{dir: r.dir, binary: r.binary}).Open(cloud.Cluster{})
	require.NoError(t, err)
	var syncs sync.WaitGroup
	addresses := make([]string, 4)
	for i := range addresses {
		web := r.newService(fmt.Sprint("web-", i), one)
		syncs.Go(func() {
			result, err := opened.LoadBalancers.Reconcile(t.Context(), web.Request)
			if assert.NoError(t, err) && assert.NotNil(t, result.Status, result.Problems) {
				addresses[i] = result.Status.Ingress[0].IP
				assert.Contains(t, result.Changes[0].Details, "address "+addresses[i])
			}
		})
	}
	syncs.Wait()
	assert.ElementsMatch(t, []string{r.network + "16", r.network + "17", r.network + "18", r.network + "19"}, addresses)
}

func TestAServiceWhoseFileIsLost(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.serveTLS(newSecret(t, "site"))
	web.ensure()
	require.NoError(t, os.Remove(web.path()))
	end := r.crashAfter(0)
	web.ensure("error")
	end()
	assert.NotEmpty(t, web.Service.Status.LoadBalancer.Ingress, "only its status still holds the address")
	web.remove()
	assert.Empty(t, web.nodePorts())
	assert.Empty(t, r.files(), "its key is gone")
}

func sharedRack(t *testing.T) (*testRack, *v1.Node) {
	r := parallelRack(t)
	r.listed.Pool, r.listed.Proxy = nil, netip.MustParseAddr(r.network+"16")
	return r, r.addMachine("one")
}

// The first Service's port is not open yet, so a trial bind does not find it. Without root, none finds a port below 1024.
func TestAPortOfTheProxyAddressHasOneService(t *testing.T) {
	r, one := sharedRack(t)
	first, second := r.newService("first", one), r.newService("second", one)
	second.addPort(443)
	end := r.crashAfter(1)
	first.ensure("CloudCallFailed")
	end()
	assert.Contains(t, second.ensure("PortUnavailable").Problems[0].Cause, "another Service has")
	first.ensure()
	second.ensure("PortUnavailable")
	assert.Equal(t, first.ip(), second.ip())
	assert.Equal(t, []int{30080}, first.nodePorts())
	assert.Equal(t, []int{30443}, second.nodePorts())
}

func TestTheOlderOfTwoServicesKeepsAPortThatBothHave(t *testing.T) {
	r, one := sharedRack(t)
	older, younger := r.newService("b", one), r.newService("a", one)
	older.Service.CreationTimestamp.Time = time.Now().Add(-time.Hour)
	older.ensure()
	for _, s := range []*testService{older, younger} {
		c := parseConfig(r.read(older.path()))
		c.Name, c.Created = nameOf(s.Service), 0
		require.NoError(t, replaceFile(s.path(), c.render(directory(r.path("services")))))
	}
	require.NoError(t, haproxy{socket: r.path("master.sock")}.reload(t.Context()))
	younger.ensure()
	older.ensure()
	younger.ensure("PortUnavailable")
	assert.Equal(t, []int{30080}, older.nodePorts())
	assert.Empty(t, younger.nodePorts())
}
