package nodebalancer

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

func TestOnePortsFailureHoldsBackNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add().ports(80, 81)
		s.sync()
		nb := s.balancer()
		fault := w.sim.Inject(linodetest.Match{Writes: true, Path: fmt.Sprintf("/nodebalancers/%d/configs/%d", nb.ID, nb.Port(80).ID)}, serverError)
		w.nodes = w.pool[:3]

		_, err := s.ensure()
		require.ErrorContains(t, err, "port 80")
		assert.Len(t, s.balancer().Port(81).Backends, 3)

		fault.Remove()
		s.sync()
		assert.Len(t, s.balancer().Port(80).Backends, 3)
	})
}

func TestPortThatTheAPIRefusesHoldsBackNeitherOthersNorItsBackends(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sim.SetQuirks(linodetest.Quirks{UDPNeedsPremium: true, RSAKeysOnly: true, RefuseUnderscoreInCheckPath: true})
		s := w.add("port-8443", terminatesTLS).ports(443, -443, 8443)
		_, err := s.ensure()
		require.ErrorContains(t, err, "UDP requires a premium")
		require.ErrorContains(t, err, "RSA")
		require.Len(t, s.balancer().Configs, 1)

		w.nodes = w.pool[2:]
		_, err = s.ports(443).set("check-type", "http", "check-path", "/_up").ensure()
		require.ErrorContains(t, err, "check_path")
		assert.Equal(t, addressesAt(w.nodes, 443), s.balancer().Port(443).Addresses())
	})
}

func TestBadSecretKeepsTheCertificateAndBackendsStillFollow(t *testing.T) {
	for name, tc := range map[string]struct {
		secret func() *testcert.Pair
		reason string
	}{
		"missing": {func() *testcert.Pair { return nil }, "TLSSecretUnavailable"},
		"expired": {func() *testcert.Pair { return new(testcert.New("old", -1)) }, "TLSSecretInvalid"},
		"mismatched": {func() *testcert.Pair {
			return &testcert.Pair{Leaf: testcert.New("mismatched", 30).Leaf, Key: testcert.New("other", 30).Key}
		}, "TLSSecretInvalid"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				s := w.add("port-443", terminatesTLS).ports(443)
				s.sync()
				w.secret, w.nodes = tc.secret(), w.pool[2:4]
				w.sim.ResetLog()

				s.sync(tc.reason)

				assert.Equal(t, "first", s.balancer().Port(443).SSLCommonName)
				assert.Equal(t, addressesAt(w.nodes, 443), s.balancer().Port(443).Addresses())
				var methods []string
				for _, write := range w.sim.Requests(anyWrite) {
					methods = append(methods, write.Method)
				}
				assert.Equal(t, []string{"POST", "POST", "DELETE", "DELETE"}, methods, "additions come first")

				fresh := w.add("port-443", terminatesTLS).ports(80, 443)
				fresh.sync(tc.reason)
				assert.Len(t, fresh.balancer().Configs, 1, "only the TLS port waits")
			})
		})
	}
}

func TestPortThatIsToServeTLSDoesNotStayInPlainText(t *testing.T) {
	for name, obstruct := range map[string]func(*world){
		"no Secret":     func(w *world) { w.secret = nil },
		"a refused key": func(w *world) { w.sim.SetQuirks(linodetest.Quirks{RSAKeysOnly: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				s, secret := w.add("default-protocol", "http").ports(80, 443), w.secret
				s.sync()
				time.Sleep(time.Minute)
				obstruct(w)
				s.set("port-443", `{"protocol": "htps", "tls-secret-name": "tls"}`)
				_, _ = s.ensure()
				require.Len(t, s.balancer().Configs, 2, "a bad value changes nothing")

				_, _ = s.set("port-443", terminatesTLS).ensure()
				assert.Empty(t, s.reaches("TCP", 443))
				assert.NotEmpty(t, s.reaches("TCP", 80))

				w.secret = secret
				w.sim.SetQuirks(linodetest.Quirks{})
				s.sync()
				assert.Equal(t, "https", s.balancer().Port(443).Protocol)
			})
		})
	}
}

func TestCertificateIsRestoredAndItsChainFollowed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("port-443", terminatesTLS).ports(443)
		s.sync()
		nb, other := s.balancer(), testcert.New("by-hand", 30)
		w.sim.MustDo("PUT", fmt.Sprintf("/nodebalancers/%d/configs/%d", nb.ID, nb.Port(443).ID), map[string]string{"ssl_cert": string(other.Leaf), "ssl_key": string(other.Key)})
		assert.Len(t, s.plan(readIdly).Changes, 1)
		s.sync()
		assert.EqualExportedValues(t, nb, s.balancer())

		w.secret.Issuer = nil
		s.sync()
		assert.Equal(t, string(w.secret.Leaf), s.balancer().Port(443).SSLCert+"\n")
	})
}

func TestBadAnnotationKeepsWhatItConcernsAndBackendsStillFollow(t *testing.T) {
	good := []string{
		"default-algorithm", "leastconn", "port-80", `{"protocol": "http"}`, "throttle", "5", "tags", "team", "firewall-acl", allowOffice,
		"node-selector", "even=true", "enable-ipv6-ingress", "true",
	}
	for _, key := range []string{"default-algorithm", "port-80", "throttle", "tags", "firewall-acl", "node-selector", "enable-ipv6-ingress", "nodebalancer-id"} {
		t.Run(key, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.add(key, "${").sync("InvalidAnnotation")
				require.Empty(t, w.writes(), "a new Service gets nothing")
				s := w.add(good...)
				s.sync()
				want, walls := s.balancer(), w.sim.Firewalls()

				w.nodes = w.pool[1:4]
				s.set(key, "${").sync("InvalidAnnotation")

				got := s.balancer()
				assert.Equal(t, addressesAt(w.pool[2:3], 80), got.Port(80).Addresses())
				want.Configs[0].Backends = got.Configs[0].Backends
				assert.Equal(t, want, got)
				assert.Equal(t, walls, w.sim.Firewalls())
				assert.Len(t, s.service.Status.LoadBalancer.Ingress, 2)
			})
		})
	}
}

func TestPortOfUnreadableProtocolIsNotDeleted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		nb := w.addBalancer("ccm-0123456789ab", 0)
		s := w.add("default-protocol", "tcp").ports(-80).showing(nb)
		s.sync("InvalidAnnotation")
		assert.Equal(t, nb.Configs, s.balancer().Configs)
	})
}

func TestPauseWritesNothingAndForgetsWhatItKnew(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add()
		s.sync()
		nb := s.balancer()
		w.sim.ResetLog()

		s.set("paused", "true", "throttle", "5").sync("Paused")
		result, err := s.delete()
		require.NoError(t, err)
		assert.Equal(t, []string{"Paused"}, reasonsOf(result.Problems))
		assert.Empty(t, w.sim.Requests(linodetest.Match{}))

		w.sim.MustDo("DELETE", fmt.Sprintf("/nodebalancers/%d/configs/%d", nb.ID, nb.Port(80).ID), nil)
		s.set("paused", "false").sync()
		assert.Len(t, s.balancer().Configs, 1)
	})
}

func TestFixedSettingsOnlyWarn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add()
		s.sync()
		w.sim.ResetLog()
		result := s.set("nodebalancer-type", "premium", "reserved-ipv4", w.sim.AddReservedIP("")).sync()
		assert.Equal(t, []string{"FixedSettingChanged", "NodeBalancerIPChangeIgnored"}, reasonsOf(result.Warnings))
		w.add("nodebalancer-type", "premium").sync("NodeBalancerTypeUnfit")
		assert.Empty(t, w.writes())
	})
}

func TestWriteWithALostReplyIsReadBackAndNotRepeated(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add()
		s.sync()
		w.nodes = w.pool[:3]
		w.sim.InjectN(anyWrite, linodetest.LostReply(), 1)
		_, err := s.ensure()
		require.Error(t, err)
		require.Equal(t, addressesAt(w.nodes, 80), s.balancer().Port(80).Addresses(), "it was applied all the same")
		w.sim.ResetLog()

		s.sync()

		require.Empty(t, w.writes())
	})
}
