package nodebalancer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/notes"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

const inBranch = "198.51.100.7"

// exposure is a Service's ports, and who may reach them.
type exposure struct {
	ports []int32
	kind  string
}

func (a exposure) admits(source string, port int) bool {
	admitted := map[string][]string{
		"open": {inOffice, inBranch, outside}, "ranges": {inOffice}, "allow": {inBranch}, "deny": {inBranch, outside}, "user's": {inOffice},
	}[a.kind]
	return slices.Contains(a.ports, int32(port)) && slices.Contains(admitted, source)
}

func (s *subject) ask(a exposure) *subject {
	s.ports(a.ports...).set("firewall-acl", "", "firewall-id", "").service.Spec.LoadBalancerSourceRanges = nil
	switch a.kind {
	case "ranges":
		s.service.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
	case "allow":
		s.set("firewall-acl", `{"allowList": {"ipv4": ["198.51.100.0/24"]}}`)
	case "deny":
		s.set("firewall-acl", denyOffice)
	case "user's":
		// It guards these ports, and leaves every other open.
		ports := strings.ReplaceAll(strings.Trim(fmt.Sprint(a.ports), "[]"), " ", ",")
		s.set("firewall-id", fmt.Sprint(s.sim.MustDo("POST", "/networking/firewalls", fmt.Sprintf(`{"label": "users-%d", "rules": {"inbound_policy": "ACCEPT", "outbound_policy": "ACCEPT", "inbound": [
			{"action": "ACCEPT", "protocol": "TCP", "ports": %q, "addresses": {"ipv4": ["192.0.2.0/24"]}},
			{"action": "DROP", "protocol": "TCP", "ports": %[2]q, "addresses": {"ipv4": ["0.0.0.0/0"]}}]}}`, len(s.sim.Firewalls()), ports)).ID()))
	}
	return s
}

// killBefore syncs with a process that dies before its nth write, to Linode or to the Service. It reports whether there was one.
func (s *subject) killBefore(n int) (killed bool) {
	die := func() error {
		if n--; n <= 0 {
			killed = true
			return errors.New("killed")
		}
		return nil
	}
	s.leading, s.beforeSave = die, die
	result, err := s.manager.Reconcile(s.Context(), s.request())
	for balancer.KindOf(err) == balancer.Waiting && die() == nil {
		_, _ = s.store(result, err)
		time.Sleep(result.RetryAfter)
		result, err = s.manager.Reconcile(s.Context(), s.request())
	}
	if die() == nil {
		_, err = s.store(result, err)
		require.NoError(s, err)
	}
	s.leading, s.beforeSave = nil, nil
	time.Sleep(notes.ListLag)
	s.restart()
	return killed
}

// heir is another Service, with nodePorts of its own.
func (w *world) heir(a exposure, annotations ...string) *subject {
	s := w.add().ask(a).set(annotations...)
	for i := range s.service.Spec.Ports {
		s.service.Spec.Ports[i].NodePort += 1000
	}
	return s
}

func TestNoWriteOrCrashExposesAPort(t *testing.T) {
	t.Parallel()
	moveTo := func(s *subject, after exposure, preserve string) *subject {
		return s.ask(after).set("nodebalancer-id", fmt.Sprint(s.addEmptyBalancer()), "preserve", preserve)
	}
	ways := map[string]func(s *subject, after exposure) *subject{
		"an edit":               (*subject).ask,
		"a move":                func(s *subject, after exposure) *subject { return moveTo(s, after, "false") },
		"a move that preserves": func(s *subject, after exposure) *subject { return moveTo(s, after, "true") },
		"a take-over": func(s *subject, after exposure) *subject {
			return s.heir(after, "take-over-from", string(s.service.UID))
		},
		"an edit with no record": func(s *subject, after exposure) *subject { s.record = ""; return s.ask(after) },
		"a create after deletion": func(s *subject, after exposure) *subject {
			s.sim.DeleteNodeBalancer(s.balancer().ID)
			return s.ask(after)
		},
		"an adoption after preserve": func(s *subject, after exposure) *subject {
			id := s.balancer().ID
			s.set("preserve", "true").remove()
			return s.heir(after, "nodebalancer-id", fmt.Sprint(id))
		},
	}
	kinds := []string{"open", "ranges", "allow", "deny", "user's"}
	for way, change := range ways {
		for seed := range len(kinds) * len(kinds) {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(len(way))))
			before, after := exposure{some[int32](random, 80, 82, 84), kinds[seed/len(kinds)]}, exposure{some[int32](random, 80, 82, 84), kinds[seed%len(kinds)]}
			// A firewall that its Service no longer answers for is a person's, and is never replaced by rules or taken off.
			if before.kind == "user's" && after.kind != "user's" && (strings.Contains(way, "take-over") || strings.Contains(way, "adoption") || strings.Contains(way, "no record")) ||
				way == "an edit with no record" && after.kind == "open" {
				continue
			}
			// An edit tries every pair of kinds, and each other way a third of them.
			if way != "an edit" && seed%3 != 0 {
				continue
			}
			t.Run(fmt.Sprint(way, " from ", before, " to ", after), func(t *testing.T) {
				inWorld(t, func(t *testing.T, _ *world) {
					for n, killed := 1, true; killed; n++ {
						s := newWorld(t).add().ask(before)
						_, err := s.ensure()
						require.NoError(t, err)
						first := s.balancer().ID
						time.Sleep(time.Minute)
						s.restart()
						s = change(s, after)
						s.sim.AfterWrite(func(write linodetest.Request) {
							assertGuarded(s, first, before, after, strings.HasPrefix(way, "a move"), fmt.Sprint("killed before write ", n, ", after ", write))
						})
						killed = s.killBefore(n)
						result, err := s.ensure()
						require.NoError(t, err)
						require.Empty(t, result.Problems)
						require.Empty(t, s.plan(fromMemory).Changes)
						nb := s.balancer()
						for _, port := range []int{80, 82, 84} {
							for _, source := range []string{inOffice, inBranch, outside} {
								require.Equal(t, after.admits(source, port), nb.Reachable("TCP", source, port), "killed before write %d: %s to port %d", n, source, port)
							}
						}
					}
				})
			})
		}
	}
}

// assertGuarded checks that whoever reaches a port was let in by a state that has that port.
func assertGuarded(s *subject, first int, before, after exposure, moves bool, when string) {
	for _, nb := range s.sim.NodeBalancers() {
		for _, config := range nb.Configs {
			for _, source := range []string{inOffice, inBranch, outside} {
				allowed := nb.ID == first && before.admits(source, config.Port) || (nb.ID != first || !moves) && after.admits(source, config.Port)
				// The former owner's pods are never reached from more places because of what the new owner asks for.
				if s != s.services[0] && len(config.Backends) > 0 && netip.MustParseAddrPort(config.Backends[0].Address).Port() < 31000 {
					allowed = before.admits(source, config.Port)
				}
				assert.True(s, allowed || !nb.Reachable("TCP", source, config.Port), "%s: %s reaches port %d of NodeBalancer %d", when, source, config.Port, nb.ID)
			}
		}
	}
}

func TestMovedPortServesBeforeTheOldOneGoes(t *testing.T) {
	for _, kinds := range [][2]string{{"open", "open"}, {"ranges", "ranges"}, {"ranges", "open"}, {"open", "ranges"}, {"allow", "deny"}, {"deny", "allow"}} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				s := w.add().ask(exposure{[]int32{80}, kinds[0]})
				s.sync()
				w.sim.AfterWrite(func(write linodetest.Request) {
					nb := s.balancer()
					assert.True(t, slices.ContainsFunc(nb.Configs, func(c linodetest.Config) bool {
						return len(c.Backends) > 0 && (nb.Reachable("TCP", inOffice, c.Port) || nb.Reachable("TCP", inBranch, c.Port))
					}), "nothing serves after %s", write)
				})
				s.ask(exposure{[]int32{8080}, kinds[1]}).sync()
				assert.Equal(t, addressesAt(w.nodes, 8080), s.balancer().Port(8080).Addresses())
				assert.Len(t, s.balancer().Configs, 1)
			})
		})
	}
}

func TestOldPortAndItsFirewallStayWhileTheNewPortCannotServe(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("firewall-acl", allowOffice)
		s.sync()
		s.set("firewall-acl", "", "port-443", terminatesTLS).ports(443).service.Spec.Ports[0].NodePort = 30080
		secret := w.secret
		w.secret = nil
		s.sync("TLSSecretUnavailable")
		w.secret = secret
		fault := w.sim.Inject(linodetest.Match{Operation: "POST /nodebalancers/{id}/configs/{id}/rebuild"}, serverError)
		_, err := s.ensure()
		require.Error(t, err)
		assert.True(t, s.balancer().Reachable("TCP", inOffice, 80))
		assert.False(t, s.balancer().Reachable("TCP", outside, 80))

		fault.Remove()
		s.sync()
		assert.Len(t, s.balancer().Configs, 1)
		assert.Empty(t, w.sim.Firewalls())
	})
}

func TestFormerLeaderWritesNothingEvenAfterARateLimitsWait(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add()
		s.sync()
		w.sim.ResetLog()
		w.sim.InjectN(anyWrite, linodetest.Throttle(1), 1)
		lease := time.Now().Add(time.Second)
		w.leading = func() error {
			if time.Now().After(lease) {
				return errors.New("the lease has ended")
			}
			return nil
		}
		_, err := s.set("throttle", "5").ensure()
		require.ErrorContains(t, err, "the lease has ended")
		assert.Equal(t, 1, w.sim.Count(anyWrite))
		assert.Zero(t, s.balancer().ClientConnThrottle)
	})
}
