// Package balancer is the contract between the load balancer engine and a cloud's driver.
//
// The engine decides: whose a load balancer is, which Nodes are its backends, which ports may be served, and in which
// order changes are made. A driver reports facts, and turns a difference into calls. Read it in this order:
//
//	driver.go    what a driver does
//	intent.go    what a Service asks for
//	balancer.go  a load balancer as a list shows it, and the marks that say whose it is
//	view.go      its ports, backends and guard
//	desired.go   what the engine wants of it
//	step.go      one write, and its place in the order
//	failure.go   how a call can fail
//	record.go    what is stored on the Service
package balancer

import (
	"context"
	"net/netip"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
)

// Driver is one cloud's load balancers. Only a Step writes to the cloud, and a method without a context makes no call.
//
// Spec is the driver's reading of a Service. State is a load balancer in detail, and the engine remembers it between
// calls: its zero value knows nothing, and since copies share their lists, those are replaced and never edited.
// Notes is a struct that is stored as JSON beside the Record, or struct{}.
type Driver[Spec, State, Notes any] interface {
	Capabilities() Capabilities
	Extras() Extras[Spec, State, Notes]

	// Parse reads a Service. The record says whether it was adopted.
	Parse(service *v1.Service, record Record) (Intent, Spec)
	// Name is what a create calls the Service's load balancer. The cloud must refuse a second of that name, so that
	// a create can be repeated. It must depend on Record.NameTakenBy, where that is set and a take-over keeps names.
	Name(service *v1.Service, record Record) string

	// List returns load balancers, whoever owns them. The caller does not modify the list.
	List(ctx context.Context, filter Filter) ([]Balancer, error)
	// Get reads one afresh. One that it does not find is a Failure of the kind Missing.
	Get(ctx context.Context, id ID) (Balancer, error)
	// ProveGone is asked about one that Get has just missed. It returns nil only with proof that it was deleted.
	ProveGone(ctx context.Context, id ID, record Record) error

	// Observe returns the state of Job.Balancer, whose ID is 0 if there is none yet. It is called before each Diff, and
	// reads only what the known state lacks. It may add to Job.Spec whatever took a call to find out.
	Observe(ctx context.Context, job *Job[Spec, Notes], known State) (State, error)
	// Inspect reads enough of any load balancer for Ports, Locate and Disconnect.
	Inspect(ctx context.Context, b Balancer) (State, error)
	// Ports lists the ports that the load balancer has.
	Ports(state State) []OpenPort
	// View tells the engine the rest.
	View(job *Job[Spec, Notes], state State) View
	// Locate says, for each Node in turn, at which address the load balancer would reach it, or why it cannot.
	Locate(ctx context.Context, state State, nodes []*v1.Node) []Candidate

	// Diff returns the steps that turn the state into what is desired, in any order.
	Diff(job *Job[Spec, Notes], state State, desired Desired) Plan[State]
	// Disconnect returns the steps that remove some backends, and leave the load balancer its address.
	Disconnect(state State, goes func(Backend) bool) []Step[State]
	// Release returns the step that gives a load balancer these marks, which name no owner.
	Release(job *Job[Spec, Notes], b Balancer, marks Marks) Step[State]
	// Teardown deletes a load balancer, by handing each step to run. It returns what Extras.CleanUp must know of it.
	Teardown(ctx context.Context, job *Job[Spec, Notes], b Balancer, run func(Step[State]) error) (State, error)
}

// Capabilities says what a cloud's load balancers can do, and how they behave.
type Capabilities struct {
	Words Words
	// RestrictsTCP and RestrictsUDP say which ports can be closed to some clients. The others are not served on a restricted Service.
	RestrictsTCP, RestrictsUDP bool
	// DrainsTCP and DrainsUDP say where a backend has states. Elsewhere one that is to get no traffic is removed.
	DrainsTCP, DrainsUDP bool
	// AdoptsByAddress is set where an address belongs to one load balancer, so that a Service's status says which is its own.
	AdoptsByAddress bool
	// FreeHostnames is set where a Service may have any host name in its status, which then says nothing of its load balancer.
	FreeHostnames bool
	// StaleMarks is set where Services adopt by name, and the vendor's controller leaves marks of Services that are gone.
	StaleMarks bool
	// ReadLag is for how long after a write a read may not show it.
	ReadLag time.Duration
	// LateCreate and LateWrite are how long a create, and any other write, that got no answer may take to take effect.
	LateCreate, LateWrite time.Duration
	// BackendLabel turns a Node's name into Backend.Label. Nil keeps the name.
	BackendLabel func(node string) string
}

// Words are the cloud's own terms, for the engine's messages.
type Words struct {
	// Kind is such as "NodeBalancer". Reasons begin with it too, without its spaces and with a capital for each word.
	Kind string
	// Unrestricted says why some ports cannot be restricted, as in "its firewall filters only TCP".
	Unrestricted string
	// IDKey and TakeOverKey are the annotations behind Intent.Named and Intent.TakeOverFrom.
	IDKey, TakeOverKey string
	// AllowFix says how an administrator adds a namespace to Marks.Allowed, and OwnerSource where one finds an owner's UID.
	AllowFix    func(namespace string) string
	OwnerSource string
	// KeepAddressFix says how to keep an address across Services, and AmbiguousFix how to choose between two that share one.
	KeepAddressFix, AmbiguousFix string
}

// Extras are the parts of a driver that not every cloud needs. Each may be nil.
type Extras[Spec, State, Notes any] struct {
	// Explain turns an error into a Failure. What says what could not be done. Without it, an error that is no Failure is Passing.
	Explain func(err error, what string) Failure
	// Identify says whose credentials are in use, as lately read unless fresh is set. Without it they see everything.
	Identify func(ctx context.Context, fresh bool) (Identity, error)
	// Disambiguate reports whether a load balancer that has the address in the Service's status is the one meant, where private addresses repeat.
	Disambiguate func(ctx context.Context, spec Spec, b Balancer) (bool, error)
	// Machines says whether any of a load balancer's addresses is a live machine's: Present, Gone if none is, or Unknown.
	Machines func(ctx context.Context, state State, addresses []netip.Addr) cloud.Existence
	// Activity shows whether another cluster uses a load balancer. The state is Inspect's, and the addresses are its backends'.
	Activity func(ctx context.Context, state State, addresses []netip.Addr) Activity
	// Health reads the health of the record's load balancer in as few calls as it can. Without it, a dry run does.
	Health func(ctx context.Context, job *Job[Spec, Notes], known State) (State, []cloud.PortHealth, error)
	// CheckCertificate refuses, as a cloud.Problem, a certificate that Go accepts and the load balancer would not.
	// The secret is its namespace and name. Its ports are then Frozen.
	CheckCertificate func(ctx context.Context, secret string, certificate *tlssecret.Certificate) error
	// Note brings the driver's notes up to date, once the load balancer is the Service's and no more can be done.
	Note func(job *Job[Spec, Notes], state State, desired Desired, guarded bool)
	// WithNotes adds to what Inspect returned whatever Disconnect must know of the notes, such as which backends the Service added.
	WithNotes func(state State, notes Notes) State
	// ForgetBalancer drops the notes that were true only of the load balancer that the Service has left.
	ForgetBalancer func(notes *Notes)
	// CleanUp removes what a load balancer does not take along, such as a firewall, by handing each step to run.
	CleanUp func(ctx context.Context, job *Job[Spec, Notes], after Retirement[State], run func(Step[State]) error) error

	// Digest and Recall let a new leader do without reading each load balancer. Digest covers all that Recall takes from the
	// Spec. Recall builds the state that a load balancer had when it last matched that Spec, and had these ports.
	Digest func(spec Spec) []byte
	Recall func(job *Job[Spec, Notes], ports []OpenPort) (State, bool)
}

// Activity is the signs of life behind a load balancer.
type Activity struct {
	// Machines is Present if one of them runs, and Gone if all are deleted. Those that are powered off make it Unknown.
	Machines cloud.Existence
	// Up and Down count the results of its health checks.
	Up, Down int
}

// Identity is whose credentials are in use.
type Identity struct {
	// ID is stored, so that a later absence can prove a deletion.
	ID string
	// Restricted is set if they see only what they are granted and what they create.
	Restricted bool
}

// Job is one call of the engine for one Service.
type Job[Spec, Notes any] struct {
	Request cloud.Request
	Intent  Intent
	Spec    Spec
	// Record is the engine's to change, and Notes are the driver's.
	Record *Record
	Notes  *Notes

	// Balancer is the Service's load balancer as it was last seen, and Name what a create calls it.
	Balancer Balancer
	Name     string
	// Running is set if the Service's status shows it, so that its ports lead to this Service.
	Running bool
	// SeenBy is the Identity that last read it whole, if that is known.
	SeenBy string

	// Began is when the call began. What was read after that is fresh.
	Began time.Time
	// Edited is set if the call serves a user's change. ListedSince is how new a list must be to say that something is missing.
	Edited      bool
	ListedSince time.Time
	// LagEnds is when a read is sure to show the last write.
	LagEnds time.Time

	// Save stores the record and the notes, ahead of a write whose reply might be lost.
	Save func(ctx context.Context) error
	// Confirm checks that the load balancer is still the Service's. A step of several writes calls it before each further one.
	Confirm func(ctx context.Context) error
}

// Lagging reports whether a read may still lack the last write.
func (j *Job[Spec, Notes]) Lagging() bool { return time.Now().Before(j.LagEnds) }

// Retirement is what the engine has just done about a Service's load balancers.
type Retirement[State any] struct {
	// Kept is the state of the one that the Service goes on with, unless it is leaving.
	Kept State
	// Deleted holds what Teardown returned for each.
	Deleted []State
	// Moved is set if the Service has left one for another, and Changed if this call has changed the one that is kept, or would.
	Moved, Changed bool
	// OwnRemains is set if the Service is leaving, and its load balancer goes on without it.
	OwnRemains bool
}
