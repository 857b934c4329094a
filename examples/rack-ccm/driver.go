package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// driver is a balancer.Driver whose load balancers are the .cfg files that HAProxy loads. This file finds them,
// service.go reads a Service, observe.go reads the files and HAProxy, and steps.go changes them.
type driver struct {
	inventory    *inventoryFile
	dir          directory
	haproxy      haproxy
	certificates certificateChecker
	leading      func() error
	mu           sync.Mutex // Reads and steps take turns, since the Services share one pool and one HAProxy.
}

// The driver keeps no notes in a Service's record, since each file holds its own.
type (
	job    = balancer.Job[spec, struct{}]
	extras = balancer.Extras[spec, state, struct{}]
	step   = balancer.Step[state]
)

func newDriver(dir, binary string, leading func() error) *driver {
	proxy := haproxy{binary: binary, socket: filepath.Join(dir, "master.sock")}
	return &driver{
		inventory: &inventoryFile{path: filepath.Join(dir, "inventory.yaml")},
		dir:       directory(filepath.Join(dir, "services")),
		haproxy:   proxy, certificates: newCertificateChecker(proxy), leading: leading,
	}
}

// Capabilities leaves out AdoptsByAddress, since Services may share an address, and the delays, since a file has none.
func (*driver) Capabilities() balancer.Capabilities {
	return balancer.Capabilities{RestrictsTCP: true, DrainsTCP: true, Words: balancer.Words{Kind: "load balancer"}}
}

func (d *driver) Extras() extras {
	return extras{Explain: explain, CheckCertificate: d.checkCertificate, CleanUp: d.cleanUp}
}

// Name holds the UID, so that a repeated create makes nothing new.
func (*driver) Name(service *v1.Service, _ balancer.Record) string { return nameOf(service) }

func (d *driver) List(context.Context, balancer.Filter) (all []balancer.Balancer, err error) {
	configs, err := d.dir.configs(func(string) bool { return true })
	for _, c := range configs {
		all = append(all, c.balancer())
	}
	return all, err
}

func (d *driver) Get(_ context.Context, id balancer.ID) (none balancer.Balancer, err error) {
	configs, err := d.dir.configs(func(name string) bool { return idOf(name) == id })
	switch {
	case err != nil:
		return none, err
	case len(configs) == 0:
		return none, balancer.Failure{Kind: balancer.Missing, Problem: cloud.Problem{
			Reason: "CloudCallFailed", Cause: fmt.Sprintf("The Service's file is no longer in %s", d.dir),
		}}
	}
	return configs[0].balancer(), nil
}

// ProveGone needs nothing more, since Get misses a file only in a directory that it could read.
func (*driver) ProveGone(context.Context, balancer.ID, balancer.Record) error { return nil }

// balancer describes a config to the engine. Its name is its mark, so it never changes hands.
func (c config) balancer() balancer.Balancer {
	if !c.exists() {
		return balancer.Balancer{}
	}
	owner := types.UID(c.Name[strings.LastIndex(c.Name, "_")+1:])
	return balancer.Balancer{
		ID: idOf(c.Name), Name: c.Name, Title: titleOf(c.Name), Addresses: []string{c.Address.String()},
		Marks: balancer.Marks{Owners: []types.UID{owner}}, GeneratedName: true, OfCluster: true,
	}
}

func idOf(name string) balancer.ID {
	id, _ := strconv.ParseInt(digest(name), 16, 64) // Twelve hexadecimal digits always fit.
	return balancer.ID(id)
}

func titleOf(name string) string { return "HAProxy's " + name + ".cfg" }

// explain words an error, and says when to try again.
func explain(err error, what string) balancer.Failure {
	problem, worded := errors.AsType[cloud.Problem](err)
	if !worded {
		problem = cloud.Problem{Reason: "CloudCallFailed", Cause: fmt.Sprintf("%s: %v", what, err)}
	}
	// A reload that fails can disturb every Service, so it is not repeated soon.
	delays := map[string]time.Duration{unreachable: 2 * time.Second, reloadFailed: time.Minute}
	return balancer.Failure{Problem: problem, RetryAfter: delays[problem.Reason]}
}

func reasonOf(err error) string {
	problem, _ := errors.AsType[cloud.Problem](err)
	return problem.Reason
}

// onFiles fits the engine to load balancers that are files.
type onFiles struct{ engine cloud.LoadBalancers }

func (f onFiles) Reconcile(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	// A file costs nothing to read, so the engine need not go by what it remembers.
	request.NotOlderThan = time.Now()
	result, err := f.engine.Reconcile(ctx, request)
	if result.Status != nil && len(result.Status.Ingress) == 0 {
		// A lost file does not take its address along. The status keeps it until the file is written anew.
		result.Status = nil
	}
	return result, err
}
