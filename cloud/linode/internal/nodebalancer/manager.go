// Package nodebalancer keeps a NodeBalancer in step with its Service: observe, diff, apply.
package nodebalancer

import (
	"context"
	"net/netip"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/keymutex"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// Config is what the flags say about NodeBalancers.
type Config struct {
	Region    string
	Prefix    string
	Type      linodego.NodeBalancerPlanType
	Defaults  spec.Defaults
	VPC       VPCBackends
	PodRanges []netip.Prefix
}

// Manager implements cloud.LoadBalancers.
type Manager struct {
	config    Config
	client    *api.Client
	judge     backend.Judge
	list      *api.Shared[[]header]
	firewalls *api.Shared[[]linodego.Firewall]
	memory    *memory
	refusals  *refusals
	// adopting keeps two Services from tagging one NodeBalancer at once.
	adopting keymutex.KeyMutex
}

// NewManager returns a Manager that remembers nothing yet.
func NewManager(config Config, client *api.Client, judge backend.Judge) *Manager {
	m := &Manager{config: config, client: client, judge: judge, memory: newMemory(), refusals: newRefusals(), adopting: keymutex.NewHashed(256)}
	m.list = api.NewShared(client, func(ctx context.Context) ([]header, error) { return m.search(ctx, nil) })
	m.firewalls = api.NewShared(client, func(ctx context.Context) ([]linodego.Firewall, error) { return client.Firewalls(ctx, nil) })
	return m
}

// Ensure implements cloud.LoadBalancers.
func (m *Manager) Ensure(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	return m.run(ctx, request, true, (*pass).serve)
}

// Delete implements cloud.LoadBalancers.
func (m *Manager) Delete(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	return m.run(ctx, request, true, (*pass).remove)
}

// Plan implements cloud.LoadBalancers.
func (m *Manager) Plan(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	switch request.Reading {
	case cloud.ReadPromptly:
		ctx = api.WithShare(ctx, api.Prompt)
	case cloud.ReadIdly:
		ctx = api.WithShare(ctx, api.Idle)
	case cloud.ReadRemembered:
	}
	if request.Leaving {
		return m.run(ctx, request, false, (*pass).remove)
	}
	return m.run(ctx, request, false, (*pass).serve)
}

func (m *Manager) run(ctx context.Context, request cloud.Request, writes bool, work func(*pass, context.Context) error) (cloud.Result, error) {
	stored, err := parseRecord(request.Record)
	if err != nil {
		return cloud.Result{Problems: []cloud.Problem{{
			Reason: "RecordUnreadable",
			Cause:  "The LoadBalancerRecorded condition cannot be read, so nothing is changed: " + err.Error(),
			Fix:    resetFix(request.Service),
		}}}, nil
	}
	p := &pass{Manager: m, request: request, writes: writes, record: stored, saved: request.Record, failures: map[string]error{}}
	remembered, remember := m.memory.open(request.Service.UID, writes)
	if p.spec = spec.Read(request.Service, m.config.Defaults, stored.Adopted); p.spec.Paused {
		// A pause is for changes by hand.
		remember(nil)
		return cloud.Result{Problems: []cloud.Problem{{
			Reason: "Paused", Cause: "The Service is paused, so its NodeBalancer is neither changed nor deleted", Fix: "remove the annotation " + spec.Prefix + "paused",
		}}}, nil
	}
	if request.Reading == cloud.ReadRemembered {
		p.remembered = remembered
	}
	// One token throughout, so that what is seen, who saw it and any proof belong together.
	err = p.outcome(work(p, m.client.OneToken(ctx)))
	if err != nil {
		p.have = nil
	}
	remember(p.have)
	p.result.Record = p.record.String()
	return p.result, err
}
