// Package nodebalancer keeps a NodeBalancer in step with its Service: find, observe, diff, apply.
package nodebalancer

import (
	"context"
	"errors"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/linode/linodego/v2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/ownership"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/placement"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/internal/recent"
	"github.com/mooring-ccm/mooring/internal/times"
)

// Config is what the flags say about NodeBalancers.
type Config struct {
	Region    string
	Prefix    string
	Type      linodego.NodeBalancerPlanType
	Defaults  spec.Defaults
	VPC       placement.VPCBackends
	PodRanges []netip.Prefix
	// AllowAnyTakeOver lets a Service take a NodeBalancer from another namespace without a tag.
	AllowAnyTakeOver bool
}

// Manager implements cloud.LoadBalancers.
type Manager struct {
	config    Config
	client    *api.Client
	pool      *backend.Pool
	placer    placement.Placer
	list      *cloudapi.Shared[[]api.Summary]
	firewalls *cloudapi.Shared[firewall.Listing]
	scopes    *cloudapi.Shared[[]string]
	prices    *cloudapi.Shared[[]linodego.NodeBalancerType]
	ungranted *recent.Map[int, error]
	// outside and leftovers hold, by ID, what was last found out about the backends of NodeBalancers that no Service owns.
	outside   *recent.Map[int, *atomic.Pointer[finding]]
	leftovers *recent.Map[int, *atomic.Pointer[leftover]]
	// A memory expires a while after its last use, since a Service can vanish without a Delete.
	memories *recent.Map[types.UID, *memory]
	// began returns when it was first called, which is when this process began to serve.
	began func() time.Time
	turns *recent.Map[int, *turn]
	seed  maphash.Seed
}

// NewManager returns a Manager that remembers nothing yet.
func NewManager(config Config, client *api.Client, validator backend.Validator) *Manager {
	return &Manager{
		config: config, client: client, seed: maphash.MakeSeed(), began: sync.OnceValue(time.Now), pool: backend.NewPool(validator, client), memories: recent.NewMap[types.UID, *memory](time.Hour),
		ungranted: recent.NewMap[int, error](time.Hour),
		outside:   recent.NewMap[int, *atomic.Pointer[finding]](time.Hour), leftovers: recent.NewMap[int, *atomic.Pointer[leftover]](24 * time.Hour),
		turns: recent.NewMap[int, *turn](time.Hour), scopes: cloudapi.NewShared(client.Token, client.Scopes),
		placer:    placement.Placer{Region: config.Region, Type: config.Type, VPC: config.VPC, Ranges: config.Defaults.BackendRanges, Client: client, Network: validator.Network},
		list:      cloudapi.NewShared(client.Token, func(ctx context.Context) ([]api.Summary, error) { return ownership.Search(ctx, client, nil) }),
		prices:    cloudapi.NewShared(client.Token, client.NodeBalancerPrices),
		firewalls: cloudapi.NewShared(client.Token, func(ctx context.Context) (firewall.Listing, error) { return firewall.List(ctx, client) }),
	}
}

// Reconcile implements cloud.LoadBalancers. A dry run is the same steps, stopped before the first write.
func (m *Manager) Reconcile(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	if request.HealthOnly {
		ports, err := m.readHealth(ctx, request)
		return cloud.Result{Health: ports}, err
	}
	if request.DryRun {
		request.Save = nil
	}
	ctx = cloudapi.WithShare(ctx, shareOf(request))
	if request.DryRun && request.Priority >= cloud.PriorityCheck {
		// A command, or a check that has workers of its own, may wait.
		return m.run(ctx, request)
	}
	return cloudapi.WithoutWaiting(ctx, func(ctx context.Context) (cloud.Result, error) { return m.run(ctx, request) })
}

// outcome is what a sync came to. Failures are those of its parts that the rest went on without.
type outcome struct {
	cloud.Result
	observed observed
	failures []error
}

func (m *Manager) run(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	journal, err := ownership.Open(request.Record, request.Save)
	if err != nil {
		return cloud.Result{Problems: []cloud.Problem{{
			Reason: "RecordUnreadable", Cause: "The LoadBalancerRecorded condition cannot be read, so nothing is changed: " + err.Error(), Fix: ownership.ResetFix(request.Service),
		}}}, nil
	}
	asked, writing := spec.Read(request.Service, m.config.Defaults, journal.Adopted), request.Save != nil
	memory := m.memory(request.Service.UID)
	remembered, remember := memory.open(request.NotOlderThan, writing)
	if asked.Paused {
		// A pause is for changes by hand.
		remember(observed{})
		return cloud.Result{Problems: []cloud.Problem{asked.Pause()}}, nil
	}
	if readBackDue(remembered, journal.Record) {
		remembered = remembered.forgotten()
	}
	finder := m.finder(request, asked, journal.Record)
	finder.LastSeen = memory.lastBalancer()
	finder.ListedSince = times.Latest(finder.ListedSince, memory.lastEdit(finder.Urgent))
	// One token throughout, so that what is seen, who saw it and any proof belong together.
	ctx = m.client.Token.Pin(ctx)
	var out outcome
	if request.Leaving {
		out.Changes, err = m.remove(ctx, request, finder, asked, journal, remembered)
	} else {
		var drifted bool
		remembered, drifted = m.watchFirewall(ctx, remembered)
		out, err = m.reconcile(ctx, request, asked, finder, journal, remembered)
		out.Drifted = drifted && len(out.Changes) > 0 && !finder.Urgent && request.Priority != cloud.PriorityRetry
		settleUnknownOutcome(out.observed, &journal.Record)
	}
	if !journal.Firewall && journal.UserFirewall == 0 {
		journal.OwnAccess = false
	}
	if mayHaveLostIt(err) || needsUser(err) {
		out.observed = out.observed.forgotten()
	}
	if writing || ctx.Err() == nil {
		remember(out.observed)
	}
	failures := slices.DeleteFunc(append([]error{err}, out.failures...), func(err error) bool { return err == nil })
	stuck := len(failures) > 0 && !slices.ContainsFunc(failures, func(err error) bool { return !needsUser(err) })
	for _, setting := range asked.Defaulted {
		out.Notes = append(out.Notes, setting+" comes from --service-default")
	}
	out.Record, out.RetryAfter = journal.String(), memory.retryAfter(stuck, writing)
	if out.observed.firewall.Watched() {
		out.RetryAfter = min(out.RetryAfter, firewallListAge)
	}
	if len(failures) == 0 && request.Leaving && writing {
		m.memories.Forget(request.Service.UID)
	}
	for _, err := range failures {
		if cloud.AsProblem(err, "").Reason == ownership.Unsettled {
			out.RetryAfter = ownership.ListLag / 2
		}
	}
	failures = slices.DeleteFunc(failures, func(err error) bool {
		refusal, refused := errors.AsType[ownership.Refusal](err)
		if refused {
			out.Problems = append([]cloud.Problem{refusal.Problem}, out.Problems...)
		}
		return refused
	})
	return out.Result, errors.Join(failures...)
}

func (m *Manager) memory(uid types.UID) *memory {
	return m.memories.Use(uid, func() *memory { return &memory{} })
}

// mayHaveLostIt reports whether another may be writing to the NodeBalancer. A wait for a rate limit is no sign of that.
func mayHaveLostIt(err error) bool {
	_, fenced := errors.AsType[errFenced](err)
	return fenced && cloud.AsProblem(err, "").Reason != string(cloudapi.Throttled)
}

// needsUser reports whether trying again is unlikely to help until a person has acted.
func needsUser(err error) bool {
	_, refused := errors.AsType[ownership.Refusal](err)
	return refused || err != nil && slices.Contains([]string{
		string(cloudapi.Rejected), string(cloudapi.Forbidden), string(cloudapi.ScopeMissing), string(cloudapi.NotFound), ownership.NotSeen, "DeletionNotProven", locked, nameTaken,
	}, cloud.AsProblem(err, "").Reason)
}

// shareOf returns how much of each rate limit a request may use up.
func shareOf(request cloud.Request) cloudapi.Share {
	switch {
	case request.Priority == cloud.PriorityIdle:
		return cloudapi.Idle
	case request.Priority >= cloud.PriorityRetry:
		return cloudapi.Prompt
	case request.Priority == cloud.PriorityBackends:
		return cloudapi.Urgent
	}
	return cloudapi.Foreground
}

func (m *Manager) finder(request cloud.Request, asked spec.Spec, r ownership.Record) ownership.Finder {
	finder := ownership.Finder{
		Claim: ownership.Claim{
			Service: request.Service, Leaving: request.Leaving, Publisher: request.Publisher,
			Prefix: m.config.Prefix, Label: ownership.LabelBeside(m.config.Prefix, request.Service.UID, r.LabelTakenBy),
			ID: asked.NodeBalancerID, TakeOverFrom: asked.TakeOverFrom, Invalid: asked.Invalid, AnyNamespace: m.config.AllowAnyTakeOver,
		},
		Client: m.client, List: m.list, Ungranted: m.ungranted, Urgent: request.Priority == cloud.PriorityUser && request.Save != nil, ListedSince: time.Now().Add(-ownership.ListAge),
		InSubnet: func(ctx context.Context, nb api.Summary) (bool, error) {
			return m.placer.InSubnet(ctx, nb, asked.Frontend)
		},
	}
	finder.ServesOutside = func(ctx context.Context, nb api.Summary) (bool, error) { return m.servesOutside(ctx, request, nb) }
	if !request.ListedSince.IsZero() && !request.Leaving {
		finder.Batch = times.Latest(request.ListedSince, finder.ListedSince)
	}
	return finder
}

func (m *Manager) keeper(owner types.UID, asked spec.Spec, r ownership.Record) firewall.Keeper {
	return firewall.Keeper{Client: m.client, List: m.firewalls, Access: firewall.Access{Owner: owner, Prefix: m.config.Prefix, LabelTakenBy: r.LabelTakenBy, ID: asked.FirewallID, ACL: asked.ACL, Tags: asked.Tags}}
}
