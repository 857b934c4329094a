package fleet

import (
	"fmt"
	"sync"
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

func (f *Fleet) stopLeader() {
	f.CCM.Stop()
	f.leaderStopped = time.Now()
}

func (f *Fleet) restart() {
	f.stopLeader()
	f.CCM = f.CCM.StartAnother()
}

func (f *Fleet) startStandby() {
	f.awaitAnnotations()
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
