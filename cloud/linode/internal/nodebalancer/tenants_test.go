package nodebalancer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func (s *subject) in(namespace string) *subject {
	s.service.Namespace = namespace
	return s
}

func (w *world) setTags(id int, tags ...string) {
	w.sim.MustDo("PUT", fmt.Sprint("/nodebalancers/", id), map[string][]string{"tags": append([]string{}, tags...)})
}

// consent adds the tag that a refusal prints.
func (w *world) consent(id int, refusal cloud.Result) {
	nb, _ := w.sim.NodeBalancer(id)
	w.setTags(id, append(nb.Tags, regexp.MustCompile(`mooring-allow:\S+`).FindString(refusal.Problems[0].Fix))...)
}

// fromLastRelease leaves a Service's NodeBalancer with the owner's tag alone.
func (s *subject) fromLastRelease() {
	s.setTags(s.balancer().ID, ownership.Tag(s.service.UID))
	s.record = strings.Replace(s.record, `"named":true,`, "", 1)
	s.restart()
}

func (w *world) addBalancerTo(address string) int {
	return w.sim.MustDo("POST", "/nodebalancers", fmt.Sprintf(`{"region": %q, "configs": [{"port": 5432, "nodes": [{"address": %q, "label": "worker-0"}]}]}`, linodetest.Region, address)).ID()
}

func TestAnotherNamespaceNeedsConsentAndLearnsNothing(t *testing.T) {
	for _, known := range []string{"by its tags", "by its Service", "by its tags, in another cluster"} {
		t.Run(known, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				owner := w.add().in("production")
				owner.sync()
				id, uid := owner.balancer().ID, string(owner.service.UID)
				if known == "by its Service" {
					owner.fromLastRelease()
				} else if known != "by its tags" {
					w.services = nil
				}
				w.sim.ResetLog()
				tenant := w.add().in(strings.Repeat("long", 15)).ports(81)
				byID := tenant.set("nodebalancer-id", fmt.Sprint(id)).sync(held)
				assert.NotRegexp(t, uid+"|production", fmt.Sprint(byID))
				tenant.set("take-over-from", uid).sync(held)
				refusal := tenant.set("nodebalancer-id", "").sync(held)
				tenant.set("tags", ownership.AllowTag(tenant.service.Namespace)).sync(held, "InvalidAnnotation")
				require.Empty(t, w.writes())

				w.consent(id, refusal)
				w.add("take-over-from", uid).in(strings.Repeat("long", 15) + "er").sync(held)
				taken := tenant.set("tags", "").sync()
				assert.Equal(t, id, tenant.balancer().ID)
				assert.Equal(t, owner.service.UID, taken.TakenFrom)
				assert.NotContains(t, fmt.Sprint(taken.Changes), uid)

				lost := owner.plan(readPromptly)
				assert.Regexp(t, "is owned by the Service longlong.*/web", lost.Problems[0].Cause)
				assert.NotContains(t, fmt.Sprint(lost), tenant.service.UID)
			})
		})
	}
}

func TestTheUIDIsEnoughWhereNothingShowsAnotherNamespace(t *testing.T) {
	for name, prepare := range map[string]func(owner *subject) string{
		"the same namespace of another cluster": func(owner *subject) string { owner.services = nil; return "shop" },
		"an older one of another cluster":       func(owner *subject) string { owner.fromLastRelease(); owner.services = nil; return "other" },
		"the flag":                              func(owner *subject) string { owner.config.AllowAnyTakeOver = true; return "other" },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				owner := w.add()
				owner.sync()
				namespace := prepare(owner)
				w.nodes = w.pool[3:]
				w.restart()
				heir := w.add("nodebalancer-id", fmt.Sprint(owner.balancer().ID), "take-over-from", string(owner.service.UID)).in(namespace)
				heir.sync()
				assert.Equal(t, addressesAt(w.nodes, 80), owner.balancer().Port(80).Addresses())
				assert.Equal(t, namespace+"/"+heir.service.Name, ownership.MarksIn(heir.balancer().Tags).LastOwner())
				heir.remove()
				assert.Empty(t, w.sim.NodeBalancers())
			})
		})
	}
}

func TestPreservedNodeBalancerStaysItsNamespaces(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		loser := w.add()
		loser.sync()
		id := loser.balancer().ID
		heir := w.add("take-over-from", string(loser.service.UID), "preserve", "true")
		heir.service.Name = "heir"
		heir.sync()
		heir.remove()
		loser.remove()
		require.Len(t, w.sim.NodeBalancers(), 1, "a Service that lost it does not delete it")

		w.add("nodebalancer-id", fmt.Sprint(id)).in("other").sync(held)
		w.nodes = w.pool[3:]
		w.add("nodebalancer-id", fmt.Sprint(id)).sync()

		kept := w.addEmptyBalancer()
		w.setTags(kept, "mooring-namespace:shop")
		w.add("nodebalancer-id", fmt.Sprint(kept)).in("other").sync(held)
		w.add("nodebalancer-id", fmt.Sprint(kept)).sync()
	})
}

func TestNodeBalancerThatServesSomethingElseNeedsConsentAndIsNeverDeleted(t *testing.T) {
	for name, address := range map[string]func(*world) string{
		"a new database": func(w *world) string {
			return w.sim.AddLinode(linodetest.Linode{PrivateIPv4: linodetest.Auto}).PrivateIPv4 + ":5432"
		},
		"another cluster": func(w *world) string { return addressesAt(w.pool[4:], 80)[0] },
		"the API server":  func(w *world) string { return w.nodes[0].Status.Addresses[0].Address + ":6443" },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.config.AllowAnyTakeOver = true
				w.restart()
				running := w.add()
				running.sync()
				id := w.addBalancerTo(address(w))
				w.sim.ResetLog()
				refused := w.add("nodebalancer-id", fmt.Sprint(id))
				refused.sync(held)
				refused.remove()
				refusal := running.set("nodebalancer-id", fmt.Sprint(id)).sync(held)
				require.Empty(t, w.writes())

				w.consent(id, refusal)
				running.sync()
				assert.Equal(t, addressesAt(w.nodes, 80), running.balancer().Port(80).Addresses())
				running.remove()
				require.Len(t, w.sim.NodeBalancers(), 1)
				assert.Equal(t, id, w.sim.NodeBalancers()[0].ID)
			})
		})
	}
}

func TestNodeBalancerWhoseBackendsAreAllGoneIsAdopted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		id := w.addBalancerTo(addressesAt(w.pool[4:], 80)[0])
		w.sim.DeleteLinode(linodeOf(t, w.pool[4]))
		w.add("nodebalancer-id", fmt.Sprint(id)).sync()
	})
}

func TestNodeBalancerThatWasNeverClaimedIsNotDeleted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add()
		s.sync()
		fault := w.sim.Inject(anyWrite, serverError)
		for range 2 {
			_, err := s.set("nodebalancer-id", fmt.Sprint(w.addEmptyBalancer())).ensure()
			require.Error(t, err)
		}
		fault.Remove()
		own := s.balancer().ID
		s.remove()
		_, exists := w.sim.NodeBalancer(own)
		assert.False(t, exists)
		assert.Len(t, w.sim.NodeBalancers(), 2)
	})
}

func TestMoveThatFailedCanBeCalledOff(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("firewall-acl", allowOffice)
		s.sync()
		own, named := s.balancer(), w.addEmptyBalancer()
		w.sim.InjectN(anyWrite, serverError, 1)
		_, err := s.set("nodebalancer-id", fmt.Sprint(named)).ensure()
		require.Error(t, err)
		w.sim.ResetLog()
		s.set("nodebalancer-id", "").sync()
		assert.Equal(t, own, s.balancer())
		assert.Empty(t, w.writes())
	})
}

func TestFirewallIDCannotNameAManagedFirewall(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		owner, running, ofNodes := w.add("firewall-acl", allowOffice), w.add(), w.addFirewall("nodes")
		owner.sync()
		running.sync()
		w.sim.MustDo("PUT", fmt.Sprint("/networking/firewalls/", ofNodes), `{"tags": ["mooring-nodes:cluster"]}`)
		w.sim.ResetLog()
		for _, id := range []int{owner.balancer().FirewallID, ofNodes} {
			for _, s := range []*subject{w.add(), running} {
				assert.NotContains(t, fmt.Sprint(s.set("firewall-id", fmt.Sprint(id)).ports(80, 81).sync("FirewallConflict")), owner.service.UID)
			}
		}
		assert.Empty(t, w.writes())
	})
}

func TestUpgradeTagsAndRenamesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add()
		s.sync()
		s.fromLastRelease()
		w.sim.ResetLog()
		s.sync()
		assert.Empty(t, w.writes())
	})
}

func TestNameIsSetAfterTheCreateAndProvesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.add("nodebalancer-name", "shop-front")
		s.sync()
		assert.Contains(t, w.sim.Requests(createCall)[0].Body, `"label":"ccm-`)
		assert.Equal(t, "shop-front", s.balancer().Label)

		rival := w.add("nodebalancer-name", "shop-front")
		_, _ = rival.ensure()
		time.Sleep(time.Minute)
		assert.Contains(t, rival.sync(nameTaken).Problems[0].Cause, `"shop-front"`)
		assert.NotEqual(t, s.balancer().ID, rival.balancer().ID)
		rival.remove()

		_, err := s.set("nodebalancer-id", fmt.Sprint(w.addEmptyBalancer())).ensure()
		require.NoError(t, err)
		s.sync()
		assert.Equal(t, "shop-front", s.balancer().Label, "the name follows a move")
		assert.Len(t, w.sim.NodeBalancers(), 1)
	})
}

func TestRenameNeverLeadsToATwin(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sim.SetQuirks(linodetest.Quirks{ListLag: time.Hour})
		crashed := w.add("nodebalancer-name", "crashed")
		_, err := w.manager.Reconcile(t.Context(), crashed.request())
		require.NoError(t, err)
		w.restart()
		w.leading = func() error { return errors.New("no write is needed") }
		_, _ = crashed.ensure()
		assert.Contains(t, crashed.record, fmt.Sprint(`"nodebalancer":`, w.sim.NodeBalancers()[0].ID))
		w.leading = nil
		w.sim.SetQuirks(linodetest.Quirks{})
		w.sim.CatchUp()

		late := w.sim.InjectN(createCall, linodetest.Late(linodetest.HTML(504)), 1)
		s := w.add("nodebalancer-name", "late")
		s.converge()
		late.Land()
		assert.Len(t, w.sim.NodeBalancers(), 2, "the generated label is kept until then")
		time.Sleep(2 * time.Minute)
		s.sync()
		assert.Equal(t, "late", s.balancer().Label)
		assert.Len(t, w.sim.NodeBalancers(), 2)
	})
}

func TestIPv6OnlyServiceGetsIPv6BackendsOrAWarning(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		fresh, older := w.add(), w.add().showing(w.addBalancer("ccm-0123456789ab", 0))
		for _, s := range w.services {
			s.service.Spec.IPFamilies = []v1.IPFamily{v1.IPv6Protocol}
		}
		assert.Empty(t, fresh.sync().Warnings)
		assert.Contains(t, fresh.balancer().Port(80).Backends[0].Address, "]:30080")
		assert.Len(t, fresh.service.Status.LoadBalancer.Ingress, 2)
		assert.Contains(t, fmt.Sprint(older.sync().Warnings), "set spec.ipFamilyPolicy to RequireDualStack")
		assert.Equal(t, addressesAt(w.nodes, 80), older.balancer().Port(80).Addresses())
	})
}

func TestLeftoversAreCountedForOneList(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		live, preserved := w.add(), w.add("preserve", "true")
		for _, s := range []*subject{live, preserved, w.add()} {
			s.sync()
		}
		preserved.remove()
		w.nodes = w.pool[3:]
		w.add().sync()
		for range 2 {
			time.Sleep(time.Minute)
			w.sim.ResetLog()
			count := w.leftovers(1, live).Count
			assert.Equal(t, 1, count, "neither a live Service's, nor a preserved one, nor another cluster's")
		}
		assert.Equal(t, 1, w.sim.Count(linodetest.Match{}))
	})
}
