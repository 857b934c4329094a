package main

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/mooring-ccm/mooring/cloud"
)

// loadBalancers remembers nothing of a Service: the files and HAProxy are asked each time.
type loadBalancers struct {
	inventory    *inventoryFile
	dir          directory
	haproxy      haproxy
	certificates certificateChecker
	leading      func() error
	mu           sync.Mutex // Services take turns, since they share one pool and one HAProxy.
}

func newLoadBalancers(dir, binary string, leading func() error) *loadBalancers {
	proxy := haproxy{binary: binary, socket: filepath.Join(dir, "master.sock")}
	return &loadBalancers{
		inventory: &inventoryFile{path: filepath.Join(dir, "inventory.yaml")},
		dir:       directory(filepath.Join(dir, "services")),
		haproxy:   proxy, certificates: newCertificateChecker(proxy), leading: leading,
	}
}

func (l *loadBalancers) sync(ctx context.Context, request cloud.Request, write bool) (cloud.Result, error) {
	s := parse(request)
	result := cloud.Result{Problems: s.problems, Warnings: s.warnings}
	certificates := l.loadCertificates(ctx, request, s, &result) // It may wait, so it holds no lock.

	l.mu.Lock()
	defer l.mu.Unlock()
	o, err := l.observe(ctx, s)
	if err != nil {
		if write {
			err = errors.Join(err, l.failClosed(ctx, s, o))
		}
		return failure(result, err)
	}
	var want desired
	if !request.Leaving {
		if have, served := supply(ctx, request, s, o, &result); served {
			have.certificates = certificates
			want = desire(s, o, have, &result)
		}
	}
	result.Health = o.running.health(o.stored)
	d := compare(l.dir, s, o, want)
	if d.isEmpty() {
		return result, nil
	}
	result.Changes = []cloud.Change{describe(s.name, o.stored, want.config, d.reload)}
	if write {
		if err := l.apply(ctx, s, o, d); err != nil {
			return failure(result, err)
		}
		result.Health = nil
	}
	return result, nil
}

// supply finds the Service's address, ports and backends, unless it must stay pending.
func supply(ctx context.Context, request cloud.Request, s spec, o observed, result *cloud.Result) (have supplies, served bool) {
	have.backends = chooseBackends(request, o.stored.Backends, result)
	if len(s.unhonoured) > 0 && !o.stored.exists() {
		result.Problems = append(result.Problems, s.unhonoured...)
		return have, false
	}
	address, err := chooseAddress(request, s, o)
	if err != nil {
		result.Problems = append(result.Problems, cloud.AsProblem(err, "CloudCallFailed"))
		return have, false
	}
	if o.inventoryFault != nil {
		result.Warnings = append(result.Warnings, cloud.AsProblem(o.inventoryFault, "CloudCallFailed"))
	}
	have.address, have.unavailable = address, unavailablePorts(ctx, s, o, address)
	return have, true
}

func failure(result cloud.Result, err error) (cloud.Result, error) {
	// A reload that fails can disturb every Service, so it is not repeated soon.
	delays := map[string]time.Duration{unreachable: 2 * time.Second, reloadFailed: time.Minute}
	return cloud.Result{Problems: result.Problems, RetryAfter: delays[reasonOf(err)]}, err
}

func reasonOf(err error) string {
	problem, _ := errors.AsType[cloud.Problem](err)
	return problem.Reason
}
