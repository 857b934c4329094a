package cloudtest

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

// access is a Service's ports, and whether it has source ranges. With no ports, there is no Service.
type access struct {
	ports      []int32
	restricted bool
}

const (
	// allowedClients are those that a restricted Service admits.
	allowedClients = "192.0.2.0/24"
	// mostWrites stops the check on a provider that never finishes.
	mostWrites = 50
	// longestWait is how much of a Result.RetryAfter is waited out.
	longestWait = 3 * time.Second
)

func exposesNoPort(t *trial) {
	for _, edit := range []struct {
		name          string
		before, after access
	}{
		{"a restricted Service is created", access{}, access{[]int32{80, 443}, true}},
		{"one edit adds a port and source ranges", access{[]int32{80}, false}, access{[]int32{80, 443}, true}},
		{"one edit drops a port and the source ranges", access{[]int32{80, 443}, true}, access{[]int32{80}, false}},
		{"a restricted port moves", access{[]int32{80}, true}, access{[]int32{443}, true}},
		{"a restricted Service is deleted", access{[]int32{80}, true}, access{}},
	} {
		for writes := 0; !t.crashDuring(edit.name, edit.before, edit.after, writes); writes++ {
			require.Less(t, writes, mostWrites, "the provider never finishes when %s", edit.name)
		}
	}
}

// crashDuring makes an edit with a process that dies after so many writes, and reports whether they were enough.
// Each process that follows dies too, one write later than the last, until one finishes.
func (t *trial) crashDuring(edit string, before, after access, writes int) (enough bool) {
	t.World = t.newWorld()
	web := t.newService("shop", t.AddInstance("worker"))
	public := web.setAccess(before)
	if !web.leaving {
		web.must(t.restart().LoadBalancers)
	}
	remaining := web.setAccess(after)
	attempt := func(writes int) (finished bool) {
		balancers, end := t.restart().LoadBalancers, t.CrashAfter(writes)
		// The Result never reaches the Service. Only what went through Save does.
		result, err := t.waitOut(balancers, web.request)
		end()
		for _, port := range t.OpenPorts() {
			require.Contains(t, slices.Concat(public, remaining), port, "a restricted port is open to all, %d writes after %s", writes, edit)
		}
		if finished = err == nil && len(result.Problems) == 0; !finished {
			time.Sleep(min(result.RetryAfter, longestWait))
		}
		return finished
	}
	enough = attempt(writes)
	for more := 1; !enough && !attempt(more); more++ {
		require.Less(t, more, mostWrites, "the provider never recovers from a crash when %s", edit)
	}
	require.ElementsMatch(t, remaining, t.OpenPorts(), "the ports that are open to all, once %s", edit)
	if web.leaving {
		t.expect("after a crash when " + edit)
	} else if !after.restricted || !t.CannotRestrict {
		t.expect("after a crash when "+edit, web)
	}
	return enough
}

// setAccess returns the ports that any client may reach.
func (s *subject) setAccess(a access) (public []int32) {
	if s.leaving = len(a.ports) == 0; s.leaving {
		return nil
	}
	s.setPorts(a.ports...)
	if a.restricted {
		s.service.Spec.LoadBalancerSourceRanges = []string{allowedClients}
		return nil
	}
	s.service.Spec.LoadBalancerSourceRanges = nil
	return wanted(s.request()).Ports
}

// servesNoUnrestrictedPort uses UDP, which many clouds serve and cannot filter. A provider may refuse either sync.
func servesNoUnrestrictedPort(t *trial) {
	balancers, dns := t.restart().LoadBalancers, t.newService("shop", t.AddInstance("worker"))
	dns.setPorts(80, 53)
	dns.service.Spec.Ports[1].Protocol = v1.ProtocolUDP
	_, _ = dns.sync(balancers)
	dns.service.Spec.LoadBalancerSourceRanges = []string{allowedClients}
	_, _ = dns.sync(balancers)
	assert.Empty(t, t.OpenPorts(), "a port must be restricted as its Service asks, or else closed")
}
