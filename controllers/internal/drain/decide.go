// Package drain decides which backends serve, stand by or leave. It is pure: the time and the past are inputs.
package drain

import (
	"slices"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/times"
)

// riseTime is how long health checks are given to notice that a Node has its first pod.
const riseTime = 30 * time.Second

// PodState is the best that one Node's pods of a Service can do.
type PodState int

// The states, from the worst.
const (
	NoPod PodState = iota
	// Terminating pods still answer.
	Terminating
	Ready
)

// Why a leaving Node still gets connections. Each completes "It still serves because ...".
const (
	KeptCauseOff    = "draining is turned off for that cause"
	KeptMostLeaving = "more than half of the Nodes are leaving"
	KeptAllLeaving  = "every Ready Node is leaving"
	KeptOthersDown  = "the Nodes that stay seem to fail their health checks"
	KeptOnlyPods    = "it has the only pods that can answer"
	KeptPodsUnknown = "EndpointSlices are not watched, so it may have the only pods"
	KeptPodsAreNew  = "health checks may not have noticed the new pods yet"
)

// Input is what one Service's decision rests on.
type Input struct {
	// Nodes are sorted by name.
	Nodes []Node
	// Unused names, in order, those that the load balancer will not have whatever their state.
	Unused []string
	Off    Causes
	Period time.Duration
	// Local is set for externalTrafficPolicy: Local. Pods is then keyed by Node name, or nil if unknown.
	Local bool
	Pods  map[string]PodState
	// Health is the last reading, if it says anything about the Nodes.
	Health Health
	// Last is the Service's previous decision, if any.
	Last Decision
	Now  time.Time
}

// Health is what a load balancer's checks said at one time. They count backends, and do not name them.
type Health struct {
	Ports []cloud.PortHealth
	// States are those that the backends had then.
	States map[string]cloud.BackendState
}

// onlyCordonedUp reports whether, on some port, enough backends were down to be all that stay,
// and no more were up than the Ready, cordoned Nodes that still served.
func (h Health) onlyCordonedUp(backends []backend, staying int, off Causes) bool {
	cordoned := 0
	for _, b := range backends {
		if b.Causes&^off == Cordon && !b.NotReady && h.States[b.Name] != cloud.Leaving {
			cordoned++
		}
	}
	return slices.ContainsFunc(h.Ports, func(port cloud.PortHealth) bool { return port.Down >= staying && port.Up <= cordoned })
}

// Decision is the state of each backend. It is never modified.
type Decision struct {
	cloud.Drain
	// Kept says, by name, why each leaving Node that still gets connections does.
	Kept map[string]string
	// Next is when the same input would give another decision, or zero.
	Next time.Time

	// servedUntil is when a leaving Node was last kept, since its drain period runs from then.
	servedUntil map[string]time.Time
	// podsSince is when each Node was first seen with the pods that it has.
	podsSince map[string]time.Time
}

// Decide gives each backend its state.
func Decide(in Input) (d Decision) {
	if !in.Local && !slices.ContainsFunc(in.Nodes, func(n Node) bool { return n.Causes != 0 || n.Joining }) {
		return d
	}
	var backends []backend
	for n := range in.usable {
		// A cause that is off removes at once the Node that it excludes. One that plainly serves needs no entry.
		if n.Excluding&in.Off != 0 || n.Causes == 0 && !n.Joining && !in.Local {
			continue
		}
		b := backend{Node: n, leftAt: n.Since}
		if served, was := in.Last.servedUntil[n.Name]; in.Last.Kept[n.Name] != "" || was && n.Causes != 0 {
			if in.Last.Kept[n.Name] != "" {
				served = in.Now
			}
			put(&d.servedUntil, n.Name, served)
			b.leftAt = times.Latest(b.leftAt, served)
		}
		b.expired = n.Excluding != 0 && !in.Now.Before(b.leftAt.Add(in.Period))
		backends = append(backends, b)
	}
	keepEnoughNodes(backends, in)
	if in.Local {
		d.followPods(backends, in)
	}
	for _, b := range backends {
		if b.state == cloud.Leaving && b.Excluding != 0 {
			if b.expired {
				continue
			}
			d.lookAgain(b.leftAt.Add(in.Period))
		}
		if b.Excluding != 0 {
			d.Departing = append(d.Departing, b.Node.Node)
		}
		if b.state != cloud.Serving {
			put(&d.States, b.Name, b.state)
		}
		if b.kept != "" {
			put(&d.Kept, b.Name, b.kept)
		}
	}
	return d
}

func (in *Input) usable(yield func(*Node) bool) {
	for i := range in.Nodes {
		n := &in.Nodes[i]
		// An unused Node that is excluded stays among the Departing, where the provider can go on saying that it is unused.
		if (in.uses(n) || n.Excluding != 0) && !yield(n) {
			return
		}
	}
}

func (in *Input) uses(n *Node) bool {
	_, unused := slices.BinarySearch(in.Unused, n.Name)
	return !unused
}

type backend struct {
	*Node
	leftAt  time.Time
	expired bool
	state   cloud.BackendState
	kept    string
}

// keep lets a leaving Node go on, unless it is deleted: its address may be another machine's by now.
func (b *backend) keep(state cloud.BackendState, why string) {
	if b.state == cloud.Leaving && b.DeletedAt.IsZero() {
		b.state, b.kept = state, why
	}
}

// keepEnoughNodes sets each state from the Node's causes, as far as that leaves the Service enough Nodes.
func keepEnoughNodes(backends []backend, in Input) {
	staying, leaving, anyStaysReady := 0, 0, false
	for n := range in.usable {
		if n.Excluding == 0 && n.Causes&^in.Off == 0 {
			staying, anyStaysReady = staying+1, anyStaysReady || !n.NotReady
		}
	}
	for _, b := range backends {
		if b.Causes&^in.Off != 0 && !b.expired && !b.AlwaysExcluded && b.DeletedAt.IsZero() && in.uses(b.Node) {
			leaving++
		}
	}
	othersDown := in.Health.onlyCordonedUp(backends, staying, in.Off)
	for i := range backends {
		b := &backends[i]
		switch causes := b.Causes &^ in.Off; {
		case causes != 0:
			b.state = cloud.Leaving
			if !anyStaysReady {
				b.keep(cloud.Serving, KeptAllLeaving)
			} else if causes == Cordon && leaving > staying {
				b.keep(cloud.Serving, KeptMostLeaving)
			} else if causes == Cordon && othersDown {
				b.keep(cloud.Serving, KeptOthersDown)
			}
		case b.Causes != 0:
			b.kept = KeptCauseOff
		case b.Joining && anyStaysReady && in.Off&Join == 0:
			// Its kube-proxy does not run yet, and a new backend may get connections before its first health check.
			b.state = cloud.Standby
		}
	}
}

// followPods is for a Service that only Nodes with one of its pods can serve.
func (d *Decision) followPods(backends []backend, in Input) {
	if in.Pods == nil {
		for i := range backends {
			if backends[i].Excluding == 0 {
				backends[i].keep(cloud.Serving, KeptPodsUnknown)
			}
		}
		return
	}
	for name := range in.Pods {
		since, known := in.Last.podsSince[name]
		if !known {
			since = in.Now
		}
		put(&d.podsSince, name, since)
	}
	// servedSince is how long the Node that has been able to answer the longest has been.
	servedSince := func() (since time.Time) {
		for _, b := range backends {
			if b.state == cloud.Serving && !b.NotReady && in.Pods[b.Name] == Ready && (since.IsZero() || d.podsSince[b.Name].Before(since)) {
				since = d.podsSince[b.Name]
			}
		}
		return since
	}
	for _, pods := range []PodState{Ready, Terminating} {
		if servedSince().IsZero() {
			for i := range backends {
				if in.Pods[backends[i].Name] == pods {
					backends[i].keep(cloud.Serving, KeptOnlyPods)
				}
			}
		}
	}
	since := servedSince()
	if since.IsZero() {
		return
	}
	for i := range backends {
		switch b, pods := &backends[i], in.Pods[backends[i].Name]; {
		case b.state == cloud.Serving && pods != Ready && in.Off&Pods == 0:
			b.state = cloud.Standby
		case b.state == cloud.Leaving && pods != NoPod && d.podsSince[b.Name].Before(since) && in.Now.Before(since.Add(riseTime)):
			b.keep(cloud.Standby, KeptPodsAreNew)
			d.lookAgain(since.Add(riseTime))
		}
	}
}

// RestsOnHealth reports whether a Node is kept only because of a reading, which must then be repeated.
func (d *Decision) RestsOnHealth() bool {
	for _, why := range d.Kept {
		if why == KeptOthersDown {
			return true
		}
	}
	return false
}

func (d *Decision) lookAgain(at time.Time) {
	if d.Next.IsZero() || at.Before(d.Next) {
		d.Next = at
	}
}

// put makes the map only when it is needed, since nearly every decision is empty and there are thousands a minute.
func put[V any](into *map[string]V, key string, value V) {
	if *into == nil {
		*into = map[string]V{}
	}
	(*into)[key] = value
}
