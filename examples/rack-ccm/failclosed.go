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
func (d *driver) failClosed(ctx context.Context, s spec, o state) error {
	var err error
	if kept := closeUnsafePorts(s, o.stored); !slices.Equal(kept.Ports, o.stored.Ports) {
		err = d.rewrite(kept)
	}
	return errors.Join(err, d.run(ctx, disableUnsafeServers(d.dir, s, o)))
}

func notServed(closed []port) cloud.Problem {
	return cloud.Problem{
		Reason: access.NotServed, Fix: "correct what keeps HAProxy from loading the change",
		Cause: "Ports " + some(closed) + " have no backends until their new nodePorts or source ranges are loaded",
	}
}

// besides adds to an error the one that came of dealing with it, if any, since the engine reports one for each step.
func besides(err, next error) error {
	if next == nil {
		return err
	}
	problem := cloud.AsProblem(err, "CloudCallFailed")
	problem.Cause += ". After that: " + next.Error()
	return problem
}

// takeBack follows a reload that failed. Left in place, the new file might fail every other Service's reload.
func (d *driver) takeBack(ctx context.Context, s spec, o state, diff difference) error {
	if diff.text == "" {
		o.stored = config{} // A file that is gone harms no reload, and stays gone.
		return d.failClosed(ctx, s, o)
	}
	var err error
	if path := d.dir.configPath(s.name); diff.rewrite {
		err = d.write(files{path: o.files[path]})
	}
	return errors.Join(err, d.failClosed(ctx, s, o))
}

func closeUnsafePorts(s spec, c config) config {
	nodePorts, narrowed := s.nodePorts(), s.narrows(c)
	c.Ports = slices.Clone(c.Ports)
	for i, p := range c.Ports {
		c.Ports[i].Closed = p.Closed || narrowed || nodePorts[p.Port] != p.NodePort
	}
	return c
}

// disableUnsafeServers goes by what HAProxy runs, which after a crash may be older than what is stored.
func disableUnsafeServers(dir directory, s spec, o state) (commands []string) {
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
