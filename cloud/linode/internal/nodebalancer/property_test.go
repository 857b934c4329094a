package nodebalancer

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func some[T any](random *rand.Rand, from ...T) []T {
	from = slices.Clone(from)
	random.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:1+random.IntN(len(from))]
}

// meddle changes one thing by hand.
func meddle(s *subject, random *rand.Rand) {
	nb := s.balancer()
	config := pick(random, nb.Configs...)
	root := fmt.Sprint("/nodebalancers/", nb.ID)
	port, firewallPath := fmt.Sprint(root, "/configs/", config.ID), fmt.Sprint("/networking/firewalls/", nb.FirewallID)
	member := fmt.Sprint(port, "/nodes/", pick(random, config.Backends...).ID)
	edits := [][3]string{
		{"DELETE", root}, {"PUT", root, `{"client_conn_throttle": 9, "tags": []}`}, {"POST", root + "/configs", `{"port": 9}`},
		{"DELETE", port}, {"PUT", port, `{"check_attempts": 9}`}, {"DELETE", member}, {"PUT", member, `{"weight": 1}`},
	}
	if found, _ := s.sim.Firewall(nb.FirewallID); strings.HasPrefix(found.Label, "ccm-") {
		edits = append(edits, [][3]string{
			{"DELETE", firewallPath}, {"PUT", firewallPath, `{"status": "disabled"}`}, {"DELETE", fmt.Sprint(firewallPath, "/devices/", found.Devices[0].ID)},
			{"PUT", firewallPath + "/rules", `{"inbound_policy": "ACCEPT", "outbound_policy": "ACCEPT", "inbound": []}`},
		}...)
	}
	edit := pick(random, edits...)
	s.Log("by hand:", edit)
	s.sim.MustDo(edit[0], edit[1], cmp.Or(edit[2], "{}"))
}

func TestAnyChangeReachesTheWantedStateAndStays(t *testing.T) {
	t.Parallel()
	rsaChain, rsaKey, err := certutil.GenerateSelfSignedCertKey("rsa", nil, nil)
	require.NoError(t, err)
	for seed, quirks := range []linodetest.Quirks{
		{}, {}, {OpaqueFingerprints: true}, {RebuildResetsOmitted: true}, {TrustKeptBackends: true}, {CaseInsensitiveFilters: true},
		{RSAKeysOnly: true}, {UDPNeedsPremium: true}, {RefuseUnderscoreInCheckPath: true}, {NotFoundWithoutGrant: true, HideDeleteEvents: true},
		{ListLag: 3 * time.Second}, {ListLag: 4 * time.Second, RebuildResetsOmitted: true}, {TagsWorkInCompoundFilters: true, DropDHParameters: true, LowerCaseStatus: true},
	} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				w.sim.SetQuirks(quirks)
				secrets, ports := []*testcert.Pair{w.secret, new(testcert.New("second", 60))}, []int32{80, 81, 443, -53, -443}
				if quirks.RSAKeysOnly {
					secrets = []*testcert.Pair{{Leaf: rsaChain, Key: rsaKey}}
				}
				if quirks.UDPNeedsPremium {
					ports = ports[:3]
				}
				own := w.addFirewall("office")
				untouched, _ := w.sim.Firewall(own)
				s, given := w.add().ports(80, 443).public("53/udp,443/udp"), map[string]string{"port-443": terminatesTLS}
				choices := [][]string{
					{"firewall-acl", "", allowOffice, denyOffice}, {"firewall-id", "", "", fmt.Sprint(own)}, {"port-443", "", terminatesTLS, terminatesTLS},
					{"port-80", "", `{"protocol": "http", "stickiness": "http_cookie"}`, `{"proxy-protocol": "v2"}`},
					{"check-type", "none", "connection", "http"}, {"default-algorithm", "", "leastconn"}, {"throttle", "", "5"}, {"tags", "", "red", "red,blue"},
				}
				for step := range 12 {
					if step > 0 && random.IntN(3) == 0 {
						meddle(s, random)
						time.Sleep(quirks.ListLag + time.Millisecond)
						require.NotEmpty(t, s.plan(readIdly).Changes, "drift is seen")
					} else if step > 0 {
						for _, choice := range some(random, choices...) {
							given[choice[0]] = pick(random, choice[1:]...)
						}
						s.ports(append(some(random, ports...), 22)...)
						w.nodes = some(random, w.pool...)
					}
					if !slices.ContainsFunc(s.service.Spec.Ports, func(p v1.ServicePort) bool { return p.Port == 443 && p.Protocol == v1.ProtocolTCP }) {
						given["port-443"] = ""
					}
					for key, value := range given {
						s.set(key, value)
					}
					w.secret = pick(random, secrets...)
					t.Log(step, given, s.service.Spec.Ports)
					s.sync()
					requireServes(s, given, own)
				}
				s.remove()
				require.Empty(t, w.sim.NodeBalancers())
				require.Len(t, w.sim.Firewalls(), 1)
				require.Equal(t, untouched.Rules, w.sim.Firewalls()[0].Rules)
				require.Zero(t, w.sim.Reloads())
				require.Empty(t, w.sim.Requests(linodetest.Match{Status: 400}))
			})
		})
	}
}

func requireServes(s *subject, given map[string]string, ownFirewall int) {
	nb := s.balancer()
	require.Len(s, s.sim.NodeBalancers(), 1)
	require.Equal(s, cmp.Or(given["throttle"], "0"), fmt.Sprint(nb.ClientConnThrottle))
	require.ElementsMatch(s, strings.Fields(strings.ReplaceAll(given["tags"], ",", " ")+" mooring-namespace:shop mooring-service:web mooring:"+string(s.service.UID)), nb.Tags)
	require.Len(s, nb.Configs, len(s.service.Spec.Ports))
	acl, firewalls := given["firewall-acl"], 1
	if given["firewall-id"] != "" {
		require.Equal(s, ownFirewall, nb.FirewallID)
	} else if acl != "" {
		firewalls++
	}
	require.Len(s, s.sim.Firewalls(), firewalls)
	for _, port := range s.service.Spec.Ports {
		config := nb.Configs[slices.IndexFunc(nb.Configs, func(c linodetest.Config) bool {
			return c.Port == int(port.Port) && (c.Protocol == "udp") == (port.Protocol == v1.ProtocolUDP)
		})]
		require.Equal(s, addressesAt(s.nodes, config.Port), config.Addresses())
		require.Equal(s, []any{cmp.Or(given["default-algorithm"], "roundrobin"), 2}, []any{config.Algorithm, config.CheckAttempts})
		if config.Port == 443 && port.Protocol == v1.ProtocolTCP && given["port-443"] != "" {
			require.Equal(s, strings.TrimSpace(string(s.secret.Chain())), config.SSLCert)
		}
		if given["firewall-id"] == "" {
			require.Equal(s, acl != denyOffice, s.admits(string(port.Protocol), inOffice, config.Port))
			require.Equal(s, acl != allowOffice, s.admits(string(port.Protocol), outside, config.Port))
		}
	}
}

// Each write of one Service's life is spoilt in turn. Dropping the result stands for a crash.
func TestAnyWriteMayBeLost(t *testing.T) {
	t.Parallel()
	const lifeWrites = 19
	for name, effect := range map[string]linodetest.Effect{"applied": linodetest.LostReply(), "failed": serverError} {
		for spoilt := int32(1); spoilt <= lifeWrites; spoilt++ {
			t.Run(fmt.Sprint(name, " ", spoilt), func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					var seen atomic.Int32
					fault := w.sim.Inject(linodetest.Match{Writes: true, Where: func(linodetest.Request) bool { return seen.Add(1) == spoilt }}, effect)
					own, s, given := w.addFirewall("office"), w.add(), map[string]string{}
					reach := func(annotations ...string) {
						for pair := range slices.Chunk(annotations, 2) {
							given[pair[0]] = pair[1]
						}
						s.set(annotations...)
						if result, err := w.manager.Reconcile(t.Context(), s.request()); err == nil {
							_, _ = s.store(result, nil)
						} else {
							w.restart()
							for _, nb := range w.sim.NodeBalancers() {
								require.True(t, given["firewall-acl"] != allowOffice || nb.FirewallID != 0, "never unguarded")
							}
							time.Sleep(2 * time.Minute)
							s.sync()
						}
						requireServes(s, given, own)
					}
					reach("firewall-acl", allowOffice)
					s.ports(443)
					reach("port-443", terminatesTLS, "throttle", "5")
					w.nodes = w.pool[:3]
					reach()
					w.nodes = w.pool[1:3]
					reach()
					w.nodes = w.pool[2:]
					reach()
					w.secret = new(testcert.New("second", 60))
					reach()
					reach("firewall-id", fmt.Sprint(own))
					reach("firewall-id", "", "firewall-acl", "")
					reach("firewall-acl", denyOffice)
					if _, err := s.delete(); err != nil {
						w.restart()
						s.remove()
					}
					require.Equal(t, 1, fault.Hits())
					require.Empty(t, w.sim.NodeBalancers())
					require.Len(t, w.sim.Firewalls(), 1)
					require.Zero(t, w.sim.Reloads())
				})
			})
		}
	}
}
