package drained

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/internal/words"
)

const (
	// The cluster's caches are looked at every tick, which is free. The cloud is read at a pause that doubles.
	tick, longestPause = 500 * time.Millisecond, 8 * time.Second
	readers            = 4
)

// Waiter waits for one Node by reading the cloud.
type Waiter struct {
	Node string
	// Services returns the installation's Services as they are now, by name.
	Services func() []controllers.Served
	// Ports reads a load balancer from the cloud.
	Ports func(context.Context, cloud.Request) ([]cloud.Port, error)
	// Settle is how long the cloud may take to act on what it shows.
	Settle time.Duration
	// Say is told each thing that it waits for, once.
	Say func(text string)
}

// reading is what the cloud showed of the Node on one Service's load balancer.
type reading struct {
	at  time.Time
	err error
	// serves and listed say that some port sends it new connections, or has it at all.
	serves, listed bool
	// settles is set if there is any port.
	settles bool
	// undrainable names the ports that serve it until its backend is removed, and lastOn those where it is the only one.
	undrainable, lastOn []string
	// leaving is what the controller wanted then. Once that changes, the reading is out of date.
	leaving bool
}

// Wait returns nil once it is safe to go on. Otherwise its error says why it is not.
func (w Waiter) Wait(ctx context.Context) error {
	if err := w.sayOthers(); err != nil {
		return err
	}
	readings, said := map[types.UID]reading{}, ""
	var nextRead time.Time
	for pause, turn := tick, 0; ; {
		services := w.own()
		if unread := w.unread(services, readings); len(unread) > 0 && !time.Now().Before(nextRead) {
			w.read(ctx, unread, turn, readings)
			pause, turn = min(2*pause, longestPause), turn+1
			nextRead = time.Now().Add(pause)
			// A long read leaves the earlier view of the cluster out of date.
			services = w.own()
		}
		obstacles, safeAt, err := w.obstacles(services, readings)
		if err != nil {
			return err
		}
		if len(obstacles) == 0 && !time.Now().Before(safeAt) {
			w.sayOptedOut(services)
			return nil
		}
		if len(obstacles) == 0 {
			obstacles = []string{fmt.Sprintf("Every load balancer shows it drained, and that may take %s to apply.", w.Settle)}
		}
		text := strings.Join(obstacles, "\n")
		if text != said && ctx.Err() == nil {
			w.Say(text)
		}
		said = text
		select {
		case <-ctx.Done():
			return errors.New("the time is up. " + text)
		case <-time.After(tick):
		}
	}
}

func (w Waiter) own() []controllers.Served {
	return slices.DeleteFunc(w.Services(), func(service controllers.Served) bool { return service.Owner != "" })
}

// sayOthers fails if every Service is another installation's: the command then most likely has the wrong one's flags.
func (w Waiter) sayOthers() error {
	byOwner := map[string][]string{}
	for _, service := range w.Services() {
		byOwner[service.Owner] = append(byOwner[service.Owner], name(service))
	}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		if owner != "" {
			w.Say(fmt.Sprintf("Not waited for: %s, which %s owns.", words.Some(byOwner[owner]), owner))
		}
	}
	if len(byOwner) == 0 {
		w.Say("This installation serves no Service.")
	} else if len(byOwner[""]) == 0 {
		return errors.New("every Service belongs to another installation. Fix: choose it with --installation")
	}
	return nil
}

// leaving reports whether the controller wants the Node to get no new connections from this Service.
func (w Waiter) leaving(service controllers.Served) bool {
	standing := service.Explain(w.Node)
	return standing.Cause != "" && (standing.Kept == "" || standing.Unsure)
}

// unread returns the Services that are worth a call. One that the Node must keep serving is not, until that changes.
func (w Waiter) unread(services []controllers.Served, readings map[types.UID]reading) (unread []controllers.Served) {
	for _, service := range services {
		uid, leaving := service.Request.Service.UID, w.leaving(service)
		if readings[uid].leaving != leaving {
			delete(readings, uid)
		}
		if last, known := readings[uid]; !service.Explain(w.Node).OptedOut && (!known || last.err != nil || last.serves && leaving) {
			unread = append(unread, service)
		}
	}
	return unread
}

// read tries one Service, a different one each turn, and the others only if the controller has reached that one.
// So a controller that is slow or stopped costs one Service's calls a turn.
func (w Waiter) read(ctx context.Context, services []controllers.Served, turn int, readings map[types.UID]reading) {
	first := turn % len(services)
	services[0], services[first] = services[first], services[0]
	read, batch := make([]reading, len(services)), time.Now()
	one := func(i int) {
		request := services[i].Request
		request.ListedSince = batch
		ports, err := w.Ports(ctx, request)
		if note := services[i].NoteUnused; err == nil && note != nil {
			note(unused(request.Nodes, ports))
		}
		if ctx.Err() == nil {
			read[i] = w.summarise(ports, reading{at: time.Now(), err: err, leaving: w.leaving(services[i])})
		}
	}
	one(0)
	if standing := services[0].Explain(w.Node); read[0].err == nil && (!read[0].serves || standing.Cause != "" && standing.Kept != "") {
		workqueue.ParallelizeUntil(ctx, readers, len(services)-1, func(i int) { one(i + 1) })
	}
	for i, service := range services {
		if !read[i].at.IsZero() {
			readings[service.Request.Service.UID] = read[i]
		}
	}
}

// unused returns the candidates that are on no port, such as those outside a Service's selection of Nodes.
func unused(candidates []*v1.Node, ports []cloud.Port) []string {
	names := sets.New[string]()
	for _, node := range candidates {
		names.Insert(node.Name)
	}
	for _, port := range ports {
		for _, backend := range port.Backends {
			names.Delete(backend.Node)
		}
	}
	return sets.List(names)
}

func (w Waiter) summarise(ports []cloud.Port, r reading) reading {
	r.settles = len(ports) > 0
	for _, port := range ports {
		for _, backend := range port.Backends {
			if backend.Node != w.Node {
				continue
			}
			r.listed = true
			r.serves = r.serves || port.Undrainable || backend.State != cloud.Leaving
			switch {
			case port.Undrainable && len(port.Backends) == 1:
				r.lastOn = append(r.lastOn, port.Name)
			case port.Undrainable:
				r.undrainable = append(r.undrainable, port.Name)
			}
		}
	}
	return r
}

// whyNotDrained is for a Node that the controller wants to leave.
func (r reading) whyNotDrained() string {
	switch {
	case len(r.lastOn) > 0:
		return fmt.Sprintf("the Node is the last backend of %s, which cannot drain and is never emptied. "+
			"Fix: add or uncordon a Node that can serve it", words.Some(r.lastOn))
	case len(r.undrainable) > 0:
		return fmt.Sprintf("%s cannot drain, and sends the Node traffic until the controller removes its backend", words.Some(r.undrainable))
	}
	return "it does not show the Node drained yet"
}

// obstacles says what is in the way, a line for each kind. With none, it is safe to go on at the time returned.
func (w Waiter) obstacles(services []controllers.Served, readings map[types.UID]reading) (lines []string, safeAt time.Time, err error) {
	kinds := map[string][]string{}
	for _, service := range services {
		last, known := readings[service.Request.Service.UID]
		leaving, kind := w.leaving(service), ""
		switch standing := service.Explain(w.Node); {
		case standing.OptedOut:
		case last.err != nil:
			kind = "it cannot be read. " + last.err.Error()
		case last.serves && standing.Unsure:
			kind = "the Node may have to keep serving, as " + standing.Kept
		case !known || last.leaving != leaving || last.serves && leaving:
			kind = last.whyNotDrained()
		case last.listed && !leaving && standing.Cause == "":
			return nil, safeAt, fmt.Errorf("%s goes on sending it connections, as %s", name(service), cmp.Or(standing.Kept, "it is not leaving. Fix: kubectl cordon "+w.Node))
		case last.listed && !leaving:
			kind = "the Node must keep serving, as " + standing.Kept
		case last.settles && last.at.Add(w.Settle).After(safeAt):
			safeAt = last.at.Add(w.Settle)
		}
		if kind != "" {
			kinds[kind] = append(kinds[kind], name(service))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		lines = append(lines, fmt.Sprintf("Waiting for the load balancer of %s: %s.", words.Some(kinds[kind]), strings.TrimSuffix(kind, ".")))
	}
	return lines, safeAt, nil
}

func (w Waiter) sayOptedOut(services []controllers.Served) {
	var optedOut []string
	for _, service := range services {
		if service.Explain(w.Node).OptedOut {
			optedOut = append(optedOut, name(service))
		}
	}
	if len(optedOut) > 0 {
		w.Say(fmt.Sprintf("Not waited for: %s. An annotation turns draining off there, so the Node may still get connections.", words.Some(optedOut)))
	}
}

func name(service controllers.Served) string {
	return service.Request.Service.Namespace + "/" + service.Request.Service.Name
}
