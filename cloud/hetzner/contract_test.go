package hetzner

import (
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest"
	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

func TestContract(t *testing.T) {
	for name, quirks := range readings() {
		t.Run(name, func(t *testing.T) {
			cloudtest.Run(t, func(t *testing.T) cloudtest.World {
				w := newWorld(t)
				quirks.ActionsFinishAtOnce = !quirks.ChangesShowLate
				w.sim.SetQuirks(quirks)
				w.proveDeletions()
				return w.contractWorld()
			})
		})
	}
}

func (w *world) contractWorld() cloudtest.World {
	writes := simulator.Match{Writes: true}
	always := func(effect simulator.Effect) func() func() {
		return func() func() { return w.sim.Inject(simulator.Match{}, effect).Remove }
	}
	return cloudtest.World{
		Open: func() (*cloud.Cloud, error) { return w.open("service", "route") },
		Faults: map[string]func() func(){
			"revoked token":  always(hetznertest.APIError(401, "unauthorized")),
			"server error":   always(hetznertest.APIError(500, "server_error")),
			"gateway's 404":  always(simulator.GatewayJSON(404)),
			"empty success":  always(simulator.Raw(200, "application/json", "{}")),
			"dropped packet": always(simulator.Drop()),
		},
		FakeClock: true, CannotRestrict: true,
		AddInstance: w.addNode,
		PowerOff: func(node *v1.Node) {
			w.sim.UpdateServer(serverID(node), func(server *hetznertest.Server) { server.Status = hetznertest.Off })
		},
		DeleteInstance: func(node *v1.Node) { w.sim.DeleteServer(serverID(node)) },
		LoadBalancers:  w.contractBalancers,
		PodRanges:      []netip.Prefix{netip.MustParsePrefix("10.244.1.0/24"), netip.MustParsePrefix("10.244.2.0/24")},
		Routes:         w.routedTo,
		Writes:         func() int { return w.sim.Count(writes) },
		LoseNextReply:  func() { w.sim.InjectN(writes, simulator.LostReply(), 1) },
		CrashAfter: func(allowed int) func() {
			var made atomic.Int64
			remove := w.sim.AfterWrite(func(simulator.Request) { made.Add(1) })
			fault := w.sim.Inject(simulator.Match{Writes: true, Where: func(simulator.Request) bool { return made.Load() >= int64(allowed) }}, simulator.Drop())
			return func() {
				remove()
				fault.Remove()
			}
		},
		OpenPorts: func() (open []int32) {
			for _, lb := range w.contractBalancers() {
				open = append(open, lb.Ports...)
			}
			return open
		},
		BreakPort: func(service *v1.Service, _ int32) func() {
			service.Annotations = map[string]string{spec.Prefix + "protocol-443": "https", spec.Prefix + "http-certificates": "missing"}
			return func() { service.Annotations = nil }
		},
		Throttle: func() (time.Duration, func()) {
			// At the real limit a call comes back each second, which a sync may wait for.
			refusal := simulator.JSON(429, object{"error": object{"code": "rate_limit_exceeded", "message": "limit reached"}})
			refusal.Header = http.Header{"Ratelimit-Limit": {"60"}, "Ratelimit-Remaining": {"0"}}
			return time.Minute, w.sim.Inject(writes, simulator.Answer(refusal)).Remove
		},
		Preserve: func(service *v1.Service) { service.Annotations = map[string]string{spec.Prefix + "preserve": "true"} },
		AddLoadBalancer: func() func(*v1.Service) {
			w.balancerByHand("front", map[string]string{})
			return func(service *v1.Service) { service.Annotations = map[string]string{spec.Prefix + "name": "front"} }
		},
		DelayNextWrite: func() func() { return w.sim.InjectN(writes, simulator.Late(simulator.HTML(504)), 1).Land },
		TakeOver: func(service, from *v1.Service) {
			service.Annotations = map[string]string{spec.Prefix + "take-over-from": string(from.UID)}
		},
		Reads: func() int { return w.calls() - w.sim.Count(writes) },
	}
}

func (w *world) contractBalancers() (all []cloudtest.LoadBalancer) {
	for _, lb := range w.sim.LoadBalancers() {
		var shown cloudtest.LoadBalancer
		for _, port := range lb.Services {
			shown.Ports = append(shown.Ports, int32(port.ListenPort))
		}
		for _, server := range w.sim.Servers() {
			if slices.Contains(lb.ServerIDs(), server.ID) {
				shown.Backends = append(shown.Backends, server.Name)
			}
		}
		all = append(all, shown)
	}
	return all
}

func (w *world) routedTo() map[netip.Prefix]string {
	routes := map[netip.Prefix]string{}
	network, _ := w.sim.Network(w.network.ID)
	for _, route := range network.Routes {
		for _, server := range w.sim.Servers() {
			if server.PrivateIP(network.ID) == route.Gateway {
				routes[netip.MustParsePrefix(route.Destination)] = server.Name
			}
		}
	}
	return routes
}
