package main

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
)

// failClosed is for a change that cannot be loaded. HAProxy goes on with the stored config, except on each port that
// would lead to a nodePort which the Service has given up, or admit a client that it no longer allows.
func (l *loadBalancers) failClosed(ctx context.Context, s spec, o observed) error {
	kept, closed := closeUnsafePorts(s, o.stored)
	var errs []error
	if !slices.Equal(kept.Ports, o.stored.Ports) {
		errs = append(errs, l.rewrite(kept))
	}
	errs = append(errs, l.run(ctx, disableUnsafeServers(l.dir, s, o)))
	if err := errors.Join(errs...); err != nil || len(closed) == 0 {
		return err
	}
	return cloud.Problem{
		Reason: access.NotServed, Fix: "correct what keeps HAProxy from loading the change",
		Cause: "Ports " + some(closed) + " have no backends until their new nodePorts or source ranges are loaded",
	}
}

// takeBack follows a reload that failed. Left in place, the new file might fail every other Service's reload.
func (l *loadBalancers) takeBack(ctx context.Context, s spec, o observed, d difference) error {
	if d.text == "" {
		o.stored = config{} // A file that is gone harms no reload, and stays gone.
		return l.failClosed(ctx, s, o)
	}
	var err error
	if path := l.dir.configPath(s.name); d.rewrite {
		err = l.write(files{path: o.files[path]})
	}
	return errors.Join(err, l.failClosed(ctx, s, o))
}

// closeUnsafePorts also returns those of the closed ports that the Service still asks for.
func closeUnsafePorts(s spec, stored config) (kept config, closed []port) {
	nodePorts, narrowed := s.nodePorts(), s.narrows(stored)
	kept = stored
	kept.Ports = slices.Clone(stored.Ports)
	for i, p := range kept.Ports {
		nodePort, asked := nodePorts[p.Port]
		kept.Ports[i].Closed = p.Closed || narrowed || nodePort != p.NodePort
		if kept.Ports[i].Closed && asked {
			closed = append(closed, p)
		}
	}
	return kept, closed
}

// disableUnsafeServers goes by what HAProxy runs, which after a crash may be older than what is stored.
func disableUnsafeServers(dir directory, s spec, o observed) (commands []string) {
	nodePorts := map[string]int32{}
	for number, nodePort := range s.nodePorts() {
		nodePorts[config{Name: s.name}.Backend(port{Port: number})] = nodePort
	}
	// HAProxy does not show its ranges. They are the stored ones unless that file is lost, or still waits for a reload.
	awaitsReload := o.files[dir.configPath(s.name)] == o.stored.render(dir) && o.running.needsReload(o.stored)
	exposed := s.narrows(o.stored) || len(s.sources) > 0 && (awaitsReload || !o.stored.exists())
	for _, id := range slices.Sorted(maps.Keys(o.running.servers)) {
		found := o.running.servers[id]
		if found.status != "MAINT" && (exposed || int32(found.target.Port()) != nodePorts[found.backend]) {
			commands = append(commands, "disable server "+id)
		}
	}
	return commands
}

func (s *spec) nodePorts() map[int32]int32 {
	nodePorts := map[int32]int32{}
	for _, p := range s.ports {
		nodePorts[p.number] = p.nodePort
	}
	return nodePorts
}

// narrows reports whether a config admits a client that the Service does not allow.
func (s *spec) narrows(c config) bool { return c.exists() && !c.clients().Within(s.sources.Clients()) }
