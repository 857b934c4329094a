package plan

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

func TestWhateverFailsNoPortIsLeftWithoutItsGuard(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		steps := []Step{{Phase: balancer.PutGuard, Subject: "rules"}, {Phase: balancer.Unguard, Subject: "attachment"}}
		for port := 1; port <= 5; port++ {
			phases := []balancer.Phase{balancer.CloseFirst, balancer.Update, balancer.Open, balancer.Close}
			steps = append(steps, Step{Phase: phases[random.IntN(len(phases))], Port: balancer.PortKey{Number: port}})
		}
		slices.SortStableFunc(steps, func(a, b Step) int { return int(a.Phase - b.Phase) })
		var failures Failures
		broken, running := steps[random.IntN(len(steps))], seed%2 == 0
		failures.Add(Failure{Step: broken, Err: assert.AnError})
		gate := failures.NewGate(running)
		left := slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return !gate.Admits(s) })

		count := func(of []Step, phases ...balancer.Phase) int {
			return len(slices.DeleteFunc(slices.Clone(of), func(s Step) bool { return !slices.Contains(phases, s.Phase) }))
		}
		has := func(phase balancer.Phase) bool { return count(left, phase) > 0 }
		allDone := func(phases ...balancer.Phase) bool { return count(left, phases...) == count(steps, phases...) }
		require.NotContains(t, left, broken)
		require.True(t, !has(balancer.Open) || has(balancer.PutGuard), "seed %d opens a port without its guard", seed)
		require.True(t, !has(balancer.PutGuard) || allDone(balancer.CloseFirst), "seed %d changes the guard of a port that had to close first", seed)
		require.True(t, !has(balancer.Unguard) || allDone(balancer.CloseFirst, balancer.Close), "seed %d unguards an old port", seed)
		if running {
			require.True(t, broken.Phase == balancer.Update || allDone(balancer.Update), "seed %d keeps backends from following the Nodes", seed)
			require.True(t, broken.Phase == balancer.Close || allDone(balancer.Close), "seed %d keeps a port that leads to a former nodePort", seed)
		} else {
			require.True(t, !has(balancer.Close) || allDone(balancer.Open), "seed %d closes a former owner's port before it has opened", seed)
			require.True(t, !has(balancer.Unguard) || allDone(balancer.Update, balancer.Open), "seed %d unguards a former owner's backends", seed)
		}
	}
}

func TestDecidePorts(t *testing.T) {
	office := access.Only(netip.MustParsePrefix("192.0.2.0/24"))
	web, dns := balancer.PortKey{Number: 80}, balancer.PortKey{Number: 53, UDP: true}
	open := func(balancer.PortKey) access.Clients { return access.Everyone() }
	for name, c := range map[string]struct {
		change         func(*Situation)
		served, closed []balancer.PortKey
		problems       int
	}{
		"open to all":            {func(s *Situation) { s.Intent.Clients = access.Everyone() }, []balancer.PortKey{web, dns}, nil, 0},
		"no guard for UDP":       {func(*Situation) {}, []balancer.PortKey{web}, []balancer.PortKey{dns}, 1},
		"no guard at all":        {func(s *Situation) { s.Capabilities.RestrictsTCP = false }, nil, []balancer.PortKey{web, dns}, 1},
		"a public port":          {func(s *Situation) { s.Intent.Public = access.PublicPorts{access.Port(dns): true} }, []balancer.PortKey{web, dns}, nil, 0},
		"a failure that passes":  {func(s *Situation) { s.Blocked = true }, []balancer.PortKey{web}, []balancer.PortKey{dns}, 1},
		"and a new nodePort":     {func(s *Situation) { s.Blocked, s.Asked[0].NodePort = true, 31000 }, nil, []balancer.PortKey{dns, web}, 1},
		"a refusal":              {func(s *Situation) { s.Blocked, s.Refusal = true, "it is refused" }, nil, []balancer.PortKey{dns, web}, 2},
		"a bad value":            {func(s *Situation) { s.KeepGuard, s.Intent.ClientsUnknown = true, true }, []balancer.PortKey{web, dns}, nil, 0},
		"and its guard has gone": {func(s *Situation) { s.KeepGuard, s.Intent.ClientsUnknown, s.Guard.Lost = true, true, true }, []balancer.PortKey{dns}, []balancer.PortKey{web}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := Situation{Capabilities: balancer.Capabilities{RestrictsTCP: true}, Intent: &balancer.Intent{Clients: office}, Guard: balancer.Guard{InForce: open}, Running: true}
			for _, port := range []balancer.PortKey{web, dns} {
				s.Asked = append(s.Asked, balancer.DesiredPort{Port: balancer.Port{PortKey: port, NodePort: 30000}})
				s.Open = append(s.Open, balancer.OpenPort{PortKey: port, Backends: slices.Values([]balancer.Backend{{NodePort: 30000}})})
			}
			c.change(&s)
			ports := DecidePorts(s)
			var served, closed []balancer.PortKey
			for _, port := range ports.Served {
				if !port.Withheld {
					served = append(served, port.PortKey)
				}
			}
			for _, closing := range ports.Closing {
				closed = append(closed, closing.PortKey)
			}
			assert.Equal(t, fmt.Sprint(c.served, c.closed), fmt.Sprint(served, closed))
			assert.Len(t, ports.Problems, c.problems)
		})
	}
}
