package hetzner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

const labelWrite = "PUT /load_balancers/{id}"

func (w *world) balancer(id int64) hetznertest.LoadBalancer {
	w.Helper()
	lb, exists := w.sim.LoadBalancer(id)
	require.True(w, exists, "load balancer %d", id)
	return lb
}

func TestMigrationWritesOnlyLabels(t *testing.T) {
	for name, c := range map[string]struct {
		annotations         []string
		stale, older, stays bool
	}{
		"created":                     {},
		"created with a name":         {annotations: []string{"name=front"}},
		"behind a hostname":           {annotations: []string{"hostname=shop.example"}},
		"older than its Service":      {annotations: []string{"name=front"}, older: true, stays: true},
		"stale label":                 {annotations: []string{"name=front"}, stale: true, stays: true},
		"stale label, and a hostname": {annotations: []string{"name=front", "hostname=shop.example"}, stale: true, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.addNodes(3)
				web := w.addService("web", c.annotations...)
				web.Spec.ExternalTrafficPolicy, web.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, 32000
				labelled := web.UID
				if c.stale {
					labelled = uuid.NewUUID()
				}
				id := web.servedByHetzner(labelled)
				if c.older {
					web.CreationTimestamp.Time = time.Now().Add(time.Minute)
				}
				addresses := web.addresses()
				assert.Empty(w, w.leftovers().Changes, "it is in use")
				assert.Len(w, web.plan().Changes, 1)
				web.must()
				assert.Equal(w, []string{labelWrite}, w.writes())
				assert.Equal(w, id, web.balancer().ID, "a rollback finds it by the Service's UID")
				assert.Equal(w, addresses, web.addresses())

				w.nodes = w.nodes[1:]
				web.must()
				assert.Equal(w, []string{"remove_target"}, w.writes(), "Hetzner's controller had added it")

				web.delete()
				lb, stays := w.sim.LoadBalancer(id)
				assert.Equal(w, c.stays, stays)
				assert.Empty(w, lb.Services)
				assert.Empty(w, lb.Targets)
			})
		})
	}
}

func TestSecondServiceWithANameIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		first, second := w.addService("first", "name=front"), w.addService("second", "name=front")
		id := first.servedByHetzner(first.UID)
		second.show(id)
		second.refused("LoadBalancerHeld")
		first.must()
		assert.Contains(w, second.refused("LoadBalancerHeld").Cause, "shop/first")
		second.delete()
		assert.Empty(w, w.writes())

		heir := w.addService("heir", "name=front", "take-over-from="+string(first.UID)).setPorts(443)
		heir.Namespace = "blog"
		heir.refused("LoadBalancerHeld")
		w.sim.UpdateLoadBalancer(id, func(lb *hetznertest.LoadBalancer) { lb.Labels["allow.mooring-ccm.github.io/blog"] = "" })
		heir.must()
		assert.Equal(w, []int{443}, portNumbers(w.balancer(id)))
		assert.Equal(w, int(heir.Spec.Ports[0].NodePort), heir.port(443).DestinationPort)
		first.refused("LoadBalancerHeld")
		first.delete()
		assert.Empty(w, w.writes())
	})
}

func TestUnknownOwnerMayBeAnotherClusters(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		theirs := w.addService("theirs", "name=front")
		id := theirs.servedByHetzner(theirs.UID)
		w.services, w.nodes = nil, nil
		w.addNodes(1)
		web := w.addService("web", "name=front").setPorts(8080)
		web.refused("LoadBalancerHeld")
		assert.Zero(w, w.leftovers())
		assert.Empty(w, w.Examiner.Examine(w.Context(), new(w.clusterState())).Leftovers)
		assert.Empty(w, w.writes())

		w.sim.AfterWrite(func(request simulator.Request) {
			lb := w.balancer(id)
			if _, inherited := lb.Service(80); inherited {
				assert.NotContains(w, lb.ServerIDs(), serverID(w.nodes[0]), "its old port would lead to our nodePort after %s", request)
			}
		})
		web.annotate("take-over-from=" + string(theirs.UID)).must()
		assert.Equal(w, w.serverIDs(), w.balancer(id).ServerIDs())
		assert.Equal(w, []int{8080}, portNumbers(w.balancer(id)))
	})
}

func TestAnotherNetworksAddressIsNotTheServices(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(1)
		web := w.addService("web", "name=front")
		id := web.servedByHetzner(uuid.NewUUID())
		web.Status.LoadBalancer.Ingress = web.Status.LoadBalancer.Ingress[2:]
		other := w.sim.AddNetwork(hetznertest.Network{Name: "other"})
		w.sim.UpdateLoadBalancer(id, func(lb *hetznertest.LoadBalancer) { lb.Network = other.ID })
		_, err := web.sync()
		assert.Equal(w, "LoadBalancerNotSeen", reasonOf(err))
		assert.Empty(w, w.writes())
	})
}

func TestAdoptedLoadBalancerLosesOnlyWhatWasAdded(t *testing.T) {
	inWorld(t, func(w *world) {
		id, bastion := w.balancerByHand("front", map[string]string{"team": "ops"}), w.sim.AddServer(hetznertest.Server{Name: "bastion"})
		w.byHand(id, "add_service", tcpPort(22, 22))
		w.byHand(id, "add_target", serverTarget(bastion.ID))
		before := w.balancer(id)
		w.addNodes(3)

		unserved := w.addService("brief", "name=front")
		unserved.delete()
		assert.Empty(w, w.writes(), "it never had it")

		web := w.addService("web", "name=front").setPorts(22)
		web.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
		web.refused("PortNotServed")
		assert.Equal(w, before.Services, w.balancer(id).Services, "that port 22 is not the Service's")

		web.Spec.LoadBalancerSourceRanges = nil
		web.setPorts(80, 443).must()
		assert.Equal(w, []int{22, 80, 443}, portNumbers(w.balancer(id)))
		w.restart()
		w.nodes = w.nodes[1:]
		web.setPorts(443).must()
		assert.Equal(w, []int{22, 443}, portNumbers(w.balancer(id)))
		assert.ElementsMatch(w, append(w.serverIDs(), bastion.ID), w.balancer(id).ServerIDs())

		w.restart()
		web.delete()
		after := w.balancer(id)
		assert.Equal(w, before.Services, after.Services)
		assert.Equal(w, before.Targets, after.Targets)
		assert.Equal(w, "ops", after.Labels["team"])
		assert.NotContains(w, after.Labels, uidLabel)
	})
}

func TestKeptLoadBalancerServesTheNextService(t *testing.T) {
	for name, keep := range map[string]func(*service){
		"preserve":   func(s *service) { s.annotate("preserve=true") },
		"protection": func(s *service) { s.w.byHand(s.balancer().ID, "change_protection", object{"delete": true}) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.addNodes(2)
				first := w.addService("first", "name=front")
				first.must()
				keep(first)
				first.delete()
				kept := w.sim.LoadBalancers()[0]
				assert.Empty(w, kept.Services, "Kubernetes gives its nodePorts to other Services")
				assert.Empty(w, kept.Targets)
				assert.Contains(w, w.Examiner.Examine(w.Context(), new(w.clusterState())).Leftovers[0].Note, "preserved")

				tenant := w.addService("first", "name=front")
				tenant.Namespace = "blog"
				tenant.refused("LoadBalancerHeld")
				next := w.addService("next", "name=front")
				next.must()
				assert.Equal(w, first.addresses(), next.addresses())
			})
		})
	}
}

func TestLeftoverIsDisconnectedAndCanBeAdopted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addNodes(2)
		gone := w.addService("gone", "name=front")
		id := gone.servedByHetzner(gone.UID)
		gone.leaving = true
		assert.Equal(w, 1, w.leftovers().Count)
		assert.Empty(w, w.balancer(id).Services)
		assert.Empty(w, w.balancer(id).Targets)

		next := w.addService("next", "name=front")
		next.must()
		assert.Equal(w, id, next.balancer().ID)
	})
}
