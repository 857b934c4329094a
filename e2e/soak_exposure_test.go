package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// stranger is in no source range.
const stranger = "203.0.113.9"

// exposure checks after every write that a stranger reaches, through a NodeBalancer, only the nodePorts that its
// Service has opened to all, and that a NodeBalancer with no owner leads nowhere.
//
// The controller may be several edits behind, so each edit asks for a tag with its number. Once a NodeBalancer has that
// tag, and is no more open than that edit and later ones allow, the earlier edits no longer excuse anything.
type exposure struct {
	t     h.T
	sim   *linodetest.Server
	mu    sync.Mutex
	edits []serviceEdit
	// lives holds, by name, the number of a Service's first edit, which tells it from others that had the name.
	lives map[string]int
	// oldest holds, by NodeBalancer, the first edit that still counts.
	oldest map[int]int
	failed bool
}

type serviceEdit struct {
	life     int
	open     []way
	preserve bool
}

// way is a port of a NodeBalancer with the nodePort that it leads to, which is 0 while it has no backend.
type way struct {
	protocol       string
	port, nodePort int
}

func (w way) String() string { return fmt.Sprintf("%d/%s to %d", w.port, w.protocol, w.nodePort) }

const editTag = "edit-%d"

func watchExposure(t h.T, sim *linodetest.Server) *exposure {
	x := &exposure{t: t, sim: sim, lives: map[string]int{}, oldest: map[int]int{}}
	t.Cleanup(sim.AfterWrite(func(write linodetest.Request) {
		for _, balancer := range sim.NodeBalancers() {
			x.check(balancer, write)
		}
	}))
	return x
}

// note must come before the edit is sent, and the edit must choose its own nodePorts.
func (x *exposure) note(service *corev1.Service, isNew bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if isNew {
		x.lives[service.Name] = len(x.edits)
	}
	edit := serviceEdit{life: x.lives[service.Name], preserve: annotationOf(service, "preserve") == "true"}
	for _, port := range service.Spec.Ports {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer && isPublic(service, port) {
			protocol := protocolOf(port)
			edit.open = append(edit.open, way{protocol, int(port.Port), int(port.NodePort)}, way{protocol, int(port.Port), 0})
		}
	}
	h.Annotated("tags", fmt.Sprintf(editTag, len(x.edits)))(service)
	x.edits = append(x.edits, edit)
}

func (x *exposure) check(balancer linodetest.NodeBalancer, write linodetest.Request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	fail := func(format string, args ...any) {
		if !x.failed {
			x.failed = true
			x.t.Errorf("after %s %s, NodeBalancer %d %v %s%s",
				write.Method, write.Path, balancer.ID, balancer.Tags, fmt.Sprintf(format, args...), lastCalls(x.sim, balancer))
		}
	}
	oldest := x.advance(balancer)
	if ways := x.exposed(balancer, oldest); len(ways) > 0 {
		fail("has %v open to all, which no edit since edit %d asked for", ways, oldest)
	}
	if ways := slices.DeleteFunc(waysOf(balancer), func(w way) bool { return w.nodePort == 0 }); len(ways) > 0 && !hasOwner(balancer) {
		fail("has no owner, and still has %v", ways)
	}
}

// advance returns the first edit that still counts for the NodeBalancer.
func (x *exposure) advance(balancer linodetest.NodeBalancer) int {
	latest := -1
	for _, tag := range balancer.Tags {
		var number int
		if _, err := fmt.Sscanf(tag, editTag, &number); err == nil {
			latest = max(latest, number)
		}
	}
	oldest, known := x.oldest[balancer.ID]
	switch {
	case latest >= 0 && (!known || len(x.exposed(balancer, latest)) == 0):
		x.oldest[balancer.ID] = max(oldest, latest)
	case !known:
		return len(x.edits)
	}
	return x.oldest[balancer.ID]
}

// exposed lists the ways that a stranger can take, though no edit of the same Service from this one on opened them.
func (x *exposure) exposed(balancer linodetest.NodeBalancer, from int) []way {
	return slices.DeleteFunc(waysOf(balancer), func(w way) bool {
		opened := x.anyEdit(from, func(edit serviceEdit) bool { return slices.Contains(edit.open, w) })
		return opened || !balancer.Reachable(w.protocol, stranger, w.port)
	})
}

// anyEdit reports whether the claim holds for an edit, or for a later one of the same Service.
func (x *exposure) anyEdit(from int, holds func(serviceEdit) bool) bool {
	edits := x.edits[from:]
	return slices.ContainsFunc(edits, func(edit serviceEdit) bool { return edit.life == edits[0].life && holds(edit) })
}

// mayBePreserved reports whether an edit that still counts for the NodeBalancer asked to keep it.
func (x *exposure) mayBePreserved(balancer linodetest.NodeBalancer) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	oldest, known := x.oldest[balancer.ID]
	return known && x.anyEdit(oldest, func(edit serviceEdit) bool { return edit.preserve })
}

func waysOf(balancer linodetest.NodeBalancer) (ways []way) {
	for _, config := range balancer.Configs {
		w := way{protocol: transportOf(config), port: config.Port}
		if len(config.Backends) == 0 {
			ways = append(ways, w)
		}
		for _, backend := range config.Backends {
			if w.nodePort = int(netip.MustParseAddrPort(backend.Address).Port()); !slices.Contains(ways, w) {
				ways = append(ways, w)
			}
		}
	}
	return ways
}

func transportOf(config linodetest.Config) string {
	if config.Protocol == "udp" {
		return "UDP"
	}
	return "TCP"
}

func hasOwner(balancer linodetest.NodeBalancer) bool {
	return slices.ContainsFunc(balancer.Tags, func(tag string) bool { return strings.HasPrefix(tag, "mooring:") })
}
