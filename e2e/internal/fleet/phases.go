package fleet

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

	held string
	// before and after are not measured.
	before, after func(*Fleet)
	change        func(*Fleet, *Result) (await func())
}

// Phases returns the phases in the order in which they must run. Each finds the cluster within a Node of its size.
//
// The reply to a create gives neither the ports' IDs nor the backends'. The first change that
// needs them must read them, unless the drift check has, and so has a floor of its own.
func (s Size) Phases() []Phase {
	services, ports := s.Services, 2*s.Services
	nearFloor := func(floor int) int { return floor*11/10 + 10 }
	verification := func(name string, before func(*Fleet), handOver func(*Fleet)) Phase {
		return Phase{
			Name: name, Floor: map[string]int{listPorts: services, listBackends: ports}, MostCalls: services*31/10 + 20, Verifies: true,
			held: listBackends, before: before, change: verifyAfter(handOver), after: (*Fleet).deleteProbe,
		}
	}
	return []Phase{{
		Name: "Nodes register", Floor: map[string]int{listLinodes: 1}, MostCalls: 10 + s.Nodes/10, Speedup: 2, Compared: true,
		change: registerNodes,
	}, {
		Name: "Services are created", Floor: map[string]int{createBalancer: services}, MostCalls: services*12/10 + 20, Speedup: 3, Compared: true,
		change: createServices,
	}, {
		Name: "a Node joins, IDs unread", Floor: map[string]int{listPorts: services, addBackend: ports}, MostCalls: nearFloor(services + ports), Compared: true,
		change: join(1, 0),
	}, {
		Name: "a Node leaves", Floor: map[string]int{removeBackend: ports}, MostCalls: nearFloor(ports), Speedup: 5, Compared: true,
		change: leave,
	}, {
		Name: "a Node leaves, IDs unread", Floor: map[string]int{listBackends: ports, removeBackend: ports}, MostCalls: nearFloor(2 * ports),
		change: leave,
	}, {
		Name: "a Node joins", Floor: map[string]int{addBackend: ports}, MostCalls: nearFloor(ports), Speedup: 5, Compared: true,
		change: join(1, 0),
	},
		verification("restart", (*Fleet).awaitAnnotations, (*Fleet).restart),
		verification("failover", (*Fleet).startStandby, (*Fleet).failOver),
		{
			Name: "20 Nodes join", Floor: map[string]int{rebuildPort: ports}, MostCalls: 6 * services,
			held: listLinodes, change: join(20, time.Second),
		},
	}
}

func join(count int, span time.Duration) func(*Fleet, *Result) func() {
	return func(f *Fleet, _ *Result) func() {
		f.register(count, span)
		return f.awaitBackends()
	}
}

func leave(f *Fleet, _ *Result) func() {
	f.removeNewest()
	return f.awaitBackends()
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
