package nodebalancer

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

func (s *subject) lockWithParts() {
	s.sim.SetLocks(s.balancer().ID, linodetest.CannotDeleteWithSubresources)
	time.Sleep(time.Minute)
}

// accepting lists the addresses to which a port sends new connections.
func (s *subject) accepting(port int) (addresses []string) {
	for _, b := range s.balancer().Port(port).Backends {
		if b.Mode != "reject" {
			addresses = append(addresses, b.Address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (s *subject) meetsLock(_ cloud.Result, err error) cloud.Problem {
	s.Helper()
	require.Error(s, err)
	problem := cloud.AsProblem(err, "")
	require.Equal(s, locked, problem.Reason, err)
	time.Sleep(time.Minute)
	return problem
}

func TestBackendsAndCertificatesFollowUnderALockThatForbidsRebuilds(t *testing.T) {
	underEach(t, []linodetest.Quirks{{V4ShowsBetaFields: true, V4BetaLacksFields: true}}, func(t *testing.T, w *world) {
		s := w.add("port-443", terminatesTLS).ports(443)
		s.sync()
		s.lockWithParts()
		w.nodes = w.pool[:4]
		s.ports(80, 443).sync()
		assert.Equal(t, addressesAt(w.nodes, 80), s.accepting(80))

		w.nodes, w.secret = w.pool[2:], new(testcert.New("renewed", 30))
		assert.Contains(t, s.meetsLock(s.ensure()).Fix, "cannot_delete")
		assert.Equal(t, addressesAt(w.nodes, 443), s.accepting(443))
		assert.Equal(t, "renewed", s.balancer().Port(443).SSLCommonName)

		w.nodes = w.pool
		s.sync()
		assert.Equal(t, addressesAt(w.nodes, 443), s.accepting(443), "a Node that returns serves again")
	})
}

func TestPortThatALockKeepsLeadsNowhere(t *testing.T) {
	underEach(t, nil, func(t *testing.T, w *world) {
		s := w.add().ports(80, 81, 82, -53)
		s.sync()
		s.lockWithParts()
		assert.Contains(t, s.meetsLock(s.ports(80, 81, -53).ensure()).Fix, "cannot_delete")
		assert.Empty(t, s.accepting(82))
		assert.Equal(t, addressesAt(w.nodes, 80), s.accepting(80))

		problem := s.meetsLock(s.set("preserve", "true").delete())
		assert.Empty(t, slices.Concat(s.accepting(80), s.accepting(81)))
		assert.Contains(t, problem.Cause, fmt.Sprintf("%s of port 53/UDP", addressesAt(w.nodes, 53)[0]))

		w.sim.SetLocks(s.balancer().ID, linodetest.CannotDelete)
		s.remove()
		assert.Empty(t, w.sim.NodeBalancers()[0].Configs)
	})
}
