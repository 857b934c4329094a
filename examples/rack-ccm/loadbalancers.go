package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

// loadBalancers remembers nothing: the files and HAProxy are asked each time.
type loadBalancers struct {
	inventory inventoryFile
	dir       string // HAProxy loads every file in it that ends in .cfg.
	haproxy   haproxy
	leading   func() error
	mu        sync.Mutex // Services take turns, since they share one pool and one HAProxy.
}

func (l *loadBalancers) sync(ctx context.Context, request cloud.Request, write bool) (cloud.Result, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, err := l.plan(ctx, request)
	for i := 0; write && err == nil && i < len(p.writes); i++ {
		if l.leading != nil {
			err = l.leading()
		}
		if err == nil {
			p.Health, err = nil, p.writes[i]()
		}
	}
	if err != nil {
		// A reload that fails can disturb every Service, so it is not repeated soon.
		delays := map[string]time.Duration{unreachable: 2 * time.Second, reloadFailed: time.Minute}
		return cloud.Result{Problems: p.Problems, RetryAfter: delays[cloud.AsProblem(err, "").Reason]}, err
	}
	return p.Result, nil
}

// plan compares a request with the Service's files and with what HAProxy runs. It writes nothing.
func (l *loadBalancers) plan(ctx context.Context, request cloud.Request) (p plan, err error) {
	// The name holds the UID, so a repeated create makes nothing new.
	name := identifier(request.Service.Namespace + "_" + request.Service.Name + "_" + string(request.Service.UID))
	p.desired.Name, p.stem, p.after = name, filepath.Join(l.dir, name), files{}
	// The pattern also finds a temporary file that a crash has left.
	if p.before, err = readFiles(l.dir, "*"+name+".*"); err == nil {
		p.stored = parseConfig(p.before[p.stem+".cfg"])
		p.running, err = l.haproxy.observe(ctx, name)
	}
	if err == nil && !request.Leaving {
		err = l.desire(ctx, request, &p)
	}
	if err != nil || !request.Leaving && len(p.after) == 0 {
		return p, err
	}
	p.Health = p.running.health(p.stored)
	reload := p.running.needsReload(p.desired)
	if p.writes = l.order(ctx, p, reload); len(p.writes) > 0 {
		change := cloud.Change{Action: cloud.Update, Target: "HAProxy's " + name + ".cfg"}
		change.Details = slices.DeleteFunc(p.desired.summary(), func(line string) bool { return slices.Contains(p.stored.summary(), line) })
		if request.Leaving {
			change.Action, change.Details = cloud.Delete, nil
		} else if p.stored.Name == "" {
			change.Action = cloud.Create
		}
		change.Details = append(change.Details, map[bool]string{true: "reload", false: "no reload"}[reload])
		p.Changes = []cloud.Change{change}
	}
	return p, nil
}

// order writes the files before it tells HAProxy, so that a reload by anyone, at any moment, loads a whole and current configuration.
func (l *loadBalancers) order(ctx context.Context, p plan, reload bool) (writes []func() error) {
	add := func(needed bool, write func() error) {
		if needed {
			writes = append(writes, write)
		}
	}
	cfg := p.stem + ".cfg"
	changed := p.after[cfg] != p.before[cfg]
	for path, text := range p.after {
		add(path != cfg && text != p.before[path], func() error { return p.after.write(path) })
	}
	// haproxy -c refuses a file that listens nowhere.
	add(changed && len(p.desired.Ports) > 0, func() error { return l.haproxy.validate(ctx, p.after[cfg]) })
	add(changed, func() error { return p.after.write(cfg) })
	add(reload, func() error {
		err := l.haproxy.reload(ctx)
		if err != nil && cloud.AsProblem(err, "").Reason == reloadFailed && changed && len(p.after) > 0 {
			// Left in place, the file might fail every other Service's reload.
			return errors.Join(err, p.before.write(cfg))
		}
		return err
	})
	for _, command := range p.running.commandsFor(p.desired) {
		add(!reload, func() error { return l.haproxy.run(ctx, command) })
	}
	for path := range p.before {
		add(path != cfg && p.after[path] == "", func() error { return p.after.write(path) })
	}
	return writes
}
