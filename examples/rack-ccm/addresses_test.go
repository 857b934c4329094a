package main

import (
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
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
	first.ensure("error")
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
