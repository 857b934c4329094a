package main

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// spare is the Node that is drained. It stays, so that there is one to cordon when the demo is kept running.
const spare = "worker-3"

const drainTitle, healthTitle = "A cordoned Node gets no new connections", "The Service says when every backend is down"

// thingsToTry is for a demo that is kept running.
const thingsToTry = `  kubectl get nodes,services -o wide
  kubectl create service loadbalancer shop --tcp=443
  kubectl wait service/shop --for=condition=LoadBalancerHealthy
  kubectl cordon ` + spare + `
  kubectl wait node/` + spare + ` --for=condition=LoadBalancersDrained`

// drain has the spare Linode join beside the one Node that web still has.
func (s *story) drain(stays h.Worker, linode linodetest.Linode) {
	seeModes := func(mode string) {
		modes := stays.Label + "=accept " + spare + "=" + mode
		s.WaitModes(s.web, modes)
		see("web's backends: %s", modes)
	}
	do(spare + " joins.")
	s.Register(linode)
	seeModes("accept")
	s.kubectl("cordon", spare)
	seeModes("reject")
	s.waitDrained()
	s.kubectl("uncordon", spare)
	seeModes("accept")
}

func (s *hetznerStory) drain() {
	do(spare + " joins.")
	stays, joins := s.workers[0], s.cloud.Register(spare)
	s.workers = []h.HetznerWorker{stays, joins}
	s.seeBalancer()
	s.kubectl("cordon", spare)
	s.workers = []h.HetznerWorker{stays}
	s.seeBalancer()
	s.waitDrained()
	s.kubectl("uncordon", spare)
	s.workers = []h.HetznerWorker{stays, joins}
	s.seeBalancer()
}

func (s *story) waitDrained() {
	s.kubectl("wait", "node/"+spare, "--for=condition=LoadBalancersDrained", "--timeout=2m")
}

func (s *story) failChecks() {
	setStatus := func(status string) {
		for _, config := range s.WaitNodeBalancer(s.web).Configs {
			for _, backend := range config.Backends {
				s.Sim.SetBackendStatus(backend.Address, status)
			}
		}
	}
	s.seeHealth(func() { setStatus(linodetest.Down) }, func() { setStatus(linodetest.Up) })
}

func (s *hetznerStory) failChecks() {
	setStatus := func(status, detail string) {
		for _, backend := range s.cloud.Sim.Backends(s.cloud.WaitTargets(s.web, s.workers...).ID) {
			s.cloud.Sim.SetHealth(backend.Address, hetznertest.Health{Status: status, Detail: detail})
		}
	}
	s.seeHealth(func() { setStatus(hetznertest.Unhealthy, "layer4_no_connection") }, func() { setStatus(hetznertest.Healthy, "") })
}

// seeHealth edits the Service, since one that is healthy and unchanged is read only with each drift check.
func (s *story) seeHealth(fail, pass func()) {
	const healthy = "LoadBalancerHealthy"
	do("web's selector is changed, and its health checks begin to fail.")
	fail()
	s.UpdateService(s.web, func(web *corev1.Service) { web.Spec.Selector = map[string]string{"app": "web-2"} })
	seeCondition(s.WaitCondition(s.web, healthy, false))
	do("They pass again.")
	pass()
	seeCondition(s.WaitCondition(s.web, healthy, true))
}

func (s *story) kubectl(args ...string) {
	do("kubectl " + strings.Join(args, " "))
	see("%s", s.Kubectl(args...))
}
