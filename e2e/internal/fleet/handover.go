package fleet

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// probe names the Service that is made during a verification, and its namespace.
const probe = "probe"

// verifyAfter ends when a new leader has read every port's backends. One Service is made as soon as that has begun.
func verifyAfter(handOver func(*Fleet)) func(*Fleet, *Result) func() {
	return func(f *Fleet, result *Result) func() {
		var ports []string
		for _, balancer := range f.Sim.NodeBalancers() {
			for _, config := range balancer.Configs {
				ports = append(ports, fmt.Sprintf("/nodebalancers/%d/configs/%d/nodes", balancer.ID, config.ID))
			}
		}
		f.AddNamespace(probe)
		var read sync.Map
		reads := f.Sim.Inject(linodetest.Match{Operation: listBackends}, linodetest.After(func(r linodetest.Request) { read.Store(r.Path, true) }))
		handOver(f)
		f.Until("the verification has begun", func() bool { return f.Sim.Count(linodetest.Match{Operation: listBackends}) > 0 })

		made := time.Now()
		f.Must(f.createService(probe, probe))
		f.each(1, "the new Service has an address", func(int) bool { return f.hasAddress(probe, probe) })
		result.ProbeWait = time.Since(made)
		return func() {
			defer reads.Remove()
			f.each(len(ports), "each port is verified", func(i int) bool {
				_, done := read.Load(ports[i])
				return done
			})
		}
	}
}

// awaitAnnotations keeps what earlier phases left to write to new Nodes from being laid to a new leader.
func (f *Fleet) awaitAnnotations() {
	f.each(len(f.members), "each Node is annotated", func(i int) bool {
		node, err := f.nodes.Get(f.members[i].Label)
		return err == nil && h.Witnessed(node) && node.Annotations["node.k8s.linode.com/private-ip"] != "" && len(h.Addresses(node, "Hostname")) > 0
	})
}

// awaitHealth does the same for the first reading of each Service's health, which comes a minute or two after its create.
func (f *Fleet) awaitHealth() {
	if !f.Untimed {
		f.Aside(func() {
			f.each(f.Services, "each Service is healthy", func(i int) bool { return f.hasCondition(web(i), "LoadBalancerHealthy", metav1.ConditionTrue) })
		})
	}
	f.healthLooks = 0
}

func (f *Fleet) awaitQuiet() {
	f.awaitAnnotations()
	f.awaitHealth()
}

// handOver lets a successor read every backend's ID, and waits until it has.
func (f *Fleet) handOver(successor func() *h.CCM) {
	f.awaitAnnotations()
	f.stopLeader()
	var read atomic.Int64
	defer f.Sim.Inject(linodetest.Match{Operation: listBackends}, linodetest.After(func(linodetest.Request) { read.Add(1) })).Remove()
	f.CCM = successor()
	f.Aside(func() {
		f.each(2*f.Services, "each port is verified", func(i int) bool { return int(read.Load()) > i })
	})
}

// freeze lets the controller see many changes at once, however slowly a busy machine makes them.
func (f *Fleet) freeze() (thaw func()) {
	f.Must(syscall.Kill(f.CCM.PID(), syscall.SIGSTOP))
	return func() { f.Must(syscall.Kill(f.CCM.PID(), syscall.SIGCONT)) }
}

func (f *Fleet) stopLeader() {
	f.CCM.Stop()
	f.leaderStopped = time.Now()
}

func (f *Fleet) restart() {
	f.stopLeader()
	f.CCM = f.CCM.StartAnother()
}

func (f *Fleet) startStandby() {
	f.awaitQuiet()
	f.standby = f.CCM.StartAnother().WaitReady()
}

func (f *Fleet) failOver() {
	f.stopLeader()
	f.CCM = f.standby
}

func (f *Fleet) deleteProbe() {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: probe, Name: probe}}
	f.DeleteService(service)
	f.WaitServiceGone(service)
}
