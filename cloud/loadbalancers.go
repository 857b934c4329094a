package cloud

import (
	"context"
	"errors"
	"net/netip"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LoadBalancers keeps a load balancer in step with each Service.
type LoadBalancers interface {
	// Reconcile creates or updates the load balancer, or deletes it if the request is Leaving. However often it is
	// interrupted and repeated, it makes at most one for a Service's UID. A deletion succeeds only when nothing is left.
	//
	// Two calls that may write never overlap for one Service, but a DryRun may overlap any call.
	// The Result is valid even beside an error. An error is retried; what only the user can fix belongs in Result.Problems.
	Reconcile(ctx context.Context, request Request) (Result, error)
}

// ErrSecretHidden says that the user who asks for a plan may not read a Secret. The controller may well be able to.
var ErrSecretHidden = errors.New("you may not read the Secret")

// Request is everything that a provider needs to serve one Service. It must not be modified.
type Request struct {
	Service *v1.Service
	// Leaving is set when the Service is being deleted, is gone, or is no longer a LoadBalancer.
	Leaving bool
	// DryRun asks what would be done. Nothing may be written.
	DryRun bool
	// HealthOnly comes with DryRun, and asks only for Result.Health, read afresh in as few calls as possible.
	// A provider may ignore it.
	HealthOnly bool

	// Nodes are the candidate backends, by name. They may be NotReady or from another provider.
	Nodes []*v1.Node
	// Excluded maps each other Node's name to why it is no candidate.
	Excluded map[string]string
	// NodesVersion changes whenever Nodes or Excluded do, so that what is computed from them can be kept. Zero is no version.
	NodesVersion uint64
	// Drain says which backends are to get no new connections. A provider that cannot drain ignores it.
	Drain Drain
	// StateNow returns the state that a candidate which Drain has as Leaving should have by now, since a sync can
	// wait long before it writes. It may be nil.
	StateNow func(node string) BackendState
	// Watched are leaving Nodes, candidates or not, about which Result.InUse is wanted.
	Watched []*v1.Node
	// ClusterUID is the result of the function of that name, and empty for an installation that does not see it.
	ClusterUID types.UID
	// ServiceRanges are the cluster's ranges for ClusterIPs, where known.
	ServiceRanges []netip.Prefix

	// Record is the provider's own note on this Service, as last stored in its status.
	Record string
	// Save stores the record at once, ahead of a write whose reply might be lost. Nil in a DryRun.
	Save func(ctx context.Context, record string) error
	// Secret reads a Secret in the Service's namespace. Only a DryRun may get ErrSecretHidden.
	Secret func(ctx context.Context, name string) (*v1.Secret, error)
	// Publisher returns another Service whose status shows this IP or hostname, or nil.
	Publisher func(address string) *v1.Service
	// ServiceExistence says whether the cluster has a Service with this UID, as far as this installation sees. It may be nil.
	ServiceExistence func(uid types.UID) Existence

	Priority Priority
	// NotOlderThan, if not zero, rules out what the provider remembers of this load balancer from before that time.
	NotOlderThan time.Time
	// ListedSince, if not zero, is when a cause common to many Services arose, such as a change of Nodes or of leader.
	// One list of all load balancers that was read since then can serve them all.
	ListedSince time.Time
}

// Priority is how urgent a request is. Where calls are rate-limited, a less urgent
// request should leave part of each limit to the more urgent ones.
type Priority int

// The priorities, from the most urgent.
const (
	// PriorityUser is for a change that a user made to the Service.
	PriorityUser Priority = iota
	// PriorityBackends is for a change to the Nodes, or to where the Service's pods are.
	PriorityBackends
	// PriorityRetry is for a Service whose last sync failed.
	PriorityRetry
	// PriorityCheck is for looking whether anything has changed.
	PriorityCheck
	// PriorityIdle is for reading afresh when nothing is known to have changed. It should leave most of each limit unused.
	PriorityIdle
)

// Result is what a provider did for a Service, or would do.
type Result struct {
	// Status is the Service's new status. Nil keeps the current one.
	Status *v1.LoadBalancerStatus
	// Record replaces the stored record. Empty keeps it.
	Record  string
	Changes []Change
	// Problems keep the load balancer from matching the Service, or from being deleted.
	Problems []Problem
	// Warnings do not.
	Warnings []Problem
	// Notes explain a plan, as by saying where a value came from. They are not Events.
	Notes []string
	// SkippedNodes counts the candidates that were left out.
	SkippedNodes int
	// UnusedNodes names, in order, every candidate that this Service cannot or is not meant to use,
	// so that draining does not count on it. It may also name such Nodes of Drain.Departing. Nil keeps the last answer.
	UnusedNodes []string
	// InUse names those of Request.Watched that the load balancer may send new connections, as this call leaves it.
	// Nil means unknown. If a provider never tells, a Node counts as drained only once it is no longer a backend.
	InUse []string
	// CertificateExpiry maps the name of each TLS Secret in use to the end of its validity.
	CertificateExpiry map[string]time.Time
	// RetryAfter, if above zero, is when to call again. The Service is synced sooner only if it is edited or,
	// once it has an address, a dry run finds something new to do.
	RetryAfter time.Duration
	// Deferred comes with RetryAfter and an error that says what the call would have had to wait for, such as a rate
	// limit. Nothing has failed, so the call is repeated at its own priority.
	Deferred bool
	// Health is set only when this call read it afresh.
	Health []PortHealth
	// Drifted is set when a call that could go by memory has found a change that was made outside the cluster.
	Drifted bool
	// TakenFrom is the Service whose load balancer this call took over. It is synced at once, so that it says so.
	TakenFrom types.UID
	// ConsentSpent is set when the Service's TakeOverCondition has been used, or is no longer wanted.
	ConsentSpent bool
}

// WaitingReason is that of a Deferred call which waits for its own write to take effect. No user need hear of it.
const WaitingReason = "Waiting"

// Change is one write to the cloud or the cluster, in words.
type Change struct {
	Action Action `json:"action"`
	// Target names what changes, such as "port 443".
	Target string `json:"target"`
	// Details has a line for each difference.
	Details []string `json:"details,omitempty"`
	// Disruption says which traffic the change drops, if any.
	Disruption string `json:"disruption,omitempty"`
	// Widens says who gains access by the change, if anyone does.
	Widens string `json:"widens,omitempty"`
	// Product names, for a Pricer, what a Create starts paying for or a Delete stops paying for.
	Product string `json:"-"`
}

// Action is the kind of a Change.
type Action string

// The kinds of Change.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)
