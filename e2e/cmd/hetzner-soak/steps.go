package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const mostWorkers, mostServices = 6, 8

func pick[T any](s *soak, from ...T) T { return from[s.random.IntN(len(from))] }

// step pauses at random, so that changes meet the controller at every stage of its work.
func (s *soak) step() {
	pick(s, s.addService, s.addService, s.changeService, s.changeService, s.deleteService,
		s.addWorker, s.removeWorker, s.drift, s.spoilCall, s.spoilCall, s.failAction, s.crash)()
	time.Sleep(time.Duration(s.random.IntN(300)) * time.Millisecond)
}

func (s *soak) name(kind string) string {
	s.made++
	return fmt.Sprint(kind, "-", s.made)
}

func (s *soak) somePorts() h.ServiceOption {
	return h.Ports(pick(s, []int32{80}, []int32{80, 443}, []int32{443, 8443}, []int32{81, 82, 83, 84, 85})...)
}

func (s *soak) addService() {
	if len(s.services) < mostServices {
		s.services = append(s.services, s.AddService(s.name("web"), h.Located, s.somePorts()))
	}
}

func (s *soak) changeService() {
	if len(s.services) > 0 {
		s.UpdateService(pick(s, s.services...), pick(s, s.somePorts(),
			h.HetznerAnnotated("algorithm-type", pick(s, "round_robin", "least_connections")),
			h.HetznerAnnotated("protocol", pick(s, "tcp", "http"))))
	}
}

func (s *soak) deleteService() {
	if len(s.services) > 0 {
		at := s.random.IntN(len(s.services))
		s.DeleteService(s.services[at])
		s.deleted = append(s.deleted, s.services[at])
		s.services = slices.Delete(s.services, at, at+1)
	}
}

func (s *soak) addWorker() {
	if len(s.workers) < mostWorkers {
		s.workers = append(s.workers, s.Register(s.name("worker")))
	}
}

// removeWorker leaves the server running half of the time, since deleting it takes it out of every load balancer.
func (s *soak) removeWorker() {
	if len(s.workers) > 1 {
		at := s.random.IntN(len(s.workers))
		s.DeleteNode(s.workers[at].Node)
		if pick(s, true, false) {
			s.Sim.DeleteServer(s.workers[at].ID)
		}
		s.workers = slices.Delete(s.workers, at, at+1)
	}
}

// drift takes a target or a port from a load balancer by hand. Its requests may be refused, which changes nothing.
func (s *soak) drift() {
	share, worker, ofTarget := s.random.Float64(), pick(s, s.workers...), pick(s, true, false)
	balancers := s.Sim.LoadBalancers()[1:]
	if len(balancers) == 0 {
		return
	}
	actions := fmt.Sprintf("/load_balancers/%d/actions/", balancers[int(share*float64(len(balancers)))].ID)
	if ofTarget {
		_, _ = s.Sim.Do("POST", actions+"remove_target", fmt.Sprintf(`{"type": "server", "server": {"id": %d}}`, worker.ID))
	} else {
		_, _ = s.Sim.Do("POST", actions+"delete_service", `{"listen_port": 80}`)
	}
}

func (s *soak) spoilCall() {
	s.Sim.InjectN(simulator.Match{Writes: pick(s, true, false)}, pick(s,
		simulator.Drop(), simulator.LostReply(), simulator.Applied(simulator.HTML(http.StatusGatewayTimeout)),
		hetznertest.APIError(http.StatusServiceUnavailable, "unavailable"), hetznertest.APIError(http.StatusLocked, "locked"),
	), 1)
}

func failingActions() []string {
	return []string{"create_load_balancer", "add_target", "remove_target", "add_service", "update_service"}
}

func (s *soak) failAction() { s.Sim.FailActions(pick(s, failingActions()...), "action_failed", 1) }

func (s *soak) crash() { s.ccm = s.ccm.Restart() }
