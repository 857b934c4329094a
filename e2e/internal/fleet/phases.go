package fleet

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const (
	listLinodes    = "GET /linode/instances"
	createBalancer = "POST /nodebalancers"
	listPorts      = "GET /nodebalancers/{id}/configs"
	rebuildPort    = "POST /nodebalancers/{id}/configs/{id}/rebuild"
	listBackends   = "GET /nodebalancers/{id}/configs/{id}/nodes"
	addBackend     = "POST /nodebalancers/{id}/configs/{id}/nodes"
	removeBackend  = "DELETE /nodebalancers/{id}/configs/{id}/nodes/{id}"

	// probe names the Service that is made during a verification, and its namespace.
	probe = "probe"
)

// Phase is one change to the cluster, and what it may cost.
type Phase struct {
	Name string
	// Floor is the fewest calls that can do it, by operation.
	Floor     map[string]int
	MostCalls int
	// Speedup is how many times faster than the baseline it must be, or 0.
	Speedup int
	// Compared is set if the baseline goes through it too.
	Compared bool
	// Verifies is set for the phase in which nothing has changed, and so nothing may be written.
	Verifies bool

	held   string
	change func(*Fleet, *Result) (await func())
}

// Phases returns the phases in the order in which they must run.
//
// The reply to a create gives neither the ports' IDs nor the backends', and the reply to a rebuild
// not the backends'. A change that needs such an ID must read it first, and has a phase of its own.
func (s Size) Phases() []Phase {
	n, services, ports := s.Nodes, s.Services, 2*s.Services
	join := func(count int, span time.Duration) func(*Fleet, *Result) func() {
		return func(f *Fleet, _ *Result) func() {
			f.register(count, span)
			return f.awaitBackends()
		}
	}
	leave := func(f *Fleet, _ *Result) func() {
		f.removeNewest()
		return f.awaitBackends()
	}
	oneChange := ports*11/10 + 10
	// A page holds 500 backends, so past that many Nodes each port takes further reads, on top of every target.
	further := func(nodes int) int { return ports * ((nodes - 1) / 500) }
	return []Phase{{
		Name: "Nodes register", Floor: map[string]int{listLinodes: 1}, MostCalls: 10 + n/10, Speedup: 2, Compared: true,
		change: registerNodes,
	}, {
		Name: "Services are created", Floor: map[string]int{createBalancer: services}, MostCalls: services*12/10 + 20, Speedup: 3, Compared: true,
		change: createServices,
	}, {
		Name: "a Node joins, IDs unread", Floor: map[string]int{listPorts: services, addBackend: ports}, MostCalls: oneChange + services*11/10, Compared: true,
		change: join(1, 0),
	}, {
		Name: "a Node joins", Floor: map[string]int{addBackend: ports}, MostCalls: oneChange, Speedup: 5, Compared: true,
		change: join(1, 0),
	}, {
		Name: "a Node leaves", Floor: map[string]int{removeBackend: ports}, MostCalls: oneChange, Speedup: 5, Compared: true,
		change: leave,
	}, {
		Name: "20 Nodes join, IDs unread", Floor: map[string]int{listBackends: ports + further(n+1), rebuildPort: ports},
		MostCalls: 6*services + further(n+1),
		held:      listLinodes, change: join(20, time.Second),
	}, {
		Name: "a Node leaves, IDs unread", Floor: map[string]int{listBackends: ports + further(n+21), removeBackend: ports},
		MostCalls: oneChange + ports*11/10 + further(n+21),
		change:    leave,
	}, {
		Name: "restart", Floor: map[string]int{listPorts: services, listBackends: ports + further(n+20)},
		MostCalls: services*31/10 + 20 + further(n+20), Verifies: true,
		held: listBackends, change: restart,
	}}
}

func registerNodes(f *Fleet, _ *Result) func() {
	added := f.register(f.Nodes, 0)
	return func() {
		f.each(len(added), "each Node is initialised", func(i int) bool {
			node, err := f.nodes.Get(added[i].Label)
			return err == nil && !h.HasTaint(node, h.UninitializedTaint) && len(h.Addresses(node, "Hostname")) > 0
		})
	}
}

func createServices(f *Fleet, _ *Result) func() {
	name := func(i int) string { return fmt.Sprintf("web-%04d", i) }
	f.together(f.Services, func(i int) error { return f.createService(metav1.NamespaceDefault, name(i)) })
	return func() {
		f.each(f.Services, "each Service has an address", func(i int) bool { return f.hasAddress(metav1.NamespaceDefault, name(i)) })
		f.awaitBackends()()
	}
}

// restart ends when every port's backends have been read. One Service is made as soon as that has begun.
func restart(f *Fleet, result *Result) func() {
	var ports []string
	lastPage := fmt.Sprintf("?page=%d", 1+(len(f.members)-1)/500)
	for _, balancer := range f.Sim.NodeBalancers() {
		for _, config := range balancer.Configs {
			ports = append(ports, fmt.Sprintf("/nodebalancers/%d/configs/%d/nodes", balancer.ID, config.ID)+lastPage)
		}
	}
	f.AddNamespace(probe)
	// What the last phases left to write to new Nodes is not the restart's doing.
	f.each(len(f.members), "each Node is annotated", func(i int) bool {
		node, err := f.nodes.Get(f.members[i].Label)
		return err == nil && node.Annotations["mooring-ccm.github.io/instance-witness"] != "" && node.Annotations["node.k8s.linode.com/private-ip"] != "" &&
			len(h.Addresses(node, "Hostname")) > 0
	})
	f.CCM.Stop()
	f.Drain()
	var read sync.Map
	reads := f.Sim.Inject(linodetest.Match{Operation: listBackends}, linodetest.After(func(r linodetest.Request) {
		page, _, _ := strings.Cut(r.Query, "&")
		read.Store(r.Path+"?"+page, true)
	}))
	f.CCM = f.CCM.Restart()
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

// Misses lists the targets that a result misses, of those that do not depend on time.
func (p Phase) Misses(r Result) (misses []string) {
	if len(r.Calls) > p.MostCalls {
		misses = append(misses, fmt.Sprintf("%d calls, above %d: %v", len(r.Calls), p.MostCalls, r.ByOperation()))
	}
	if throttled := r.Throttled(); throttled > 0 {
		misses = append(misses, fmt.Sprintf("%d replies of 429", throttled))
	}
	if p.Verifies && (r.Writes() != 1 || len(r.KubeWrites) > 0) {
		misses = append(misses, fmt.Sprintf("writes besides the new Service's: %d to Linode, and %v to Kubernetes", r.Writes()-1, r.KubeWrites))
	}
	return misses
}

// Writes counts the calls that are not reads.
func (r Result) Writes() int {
	return r.Count(func(call linodetest.Request) bool { return call.Write })
}

// Throttled counts the calls that got a 429.
func (r Result) Throttled() int {
	return r.Count(func(call linodetest.Request) bool { return call.Status == http.StatusTooManyRequests })
}

// ByOperation counts the calls of each operation.
func (r Result) ByOperation() map[string]int {
	counts := map[string]int{}
	for _, call := range r.Calls {
		counts[call.Operation]++
	}
	return counts
}
