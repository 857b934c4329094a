package memorydriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/sourceranges"
)

// The annotations that the driver reads.
const (
	PreserveKey = "memory.example/preserve"
	IDKey       = "memory.example/id"
	TakeOverKey = "memory.example/take-over-from"
)

// Late is how long a write that got no answer may take to take effect.
const Late = time.Minute

const namePrefix = "service-"

type (
	// Spec is the clients that a Service admits.
	Spec = access.Clients
	// Job is the driver's balancer.Job.
	Job = balancer.Job[Spec, struct{}]
	// Interface is what Driver implements, for a test that wraps it.
	Interface = balancer.Driver[Spec, State, struct{}]
	// Extras is the driver's balancer.Extras.
	Extras = balancer.Extras[Spec, State, struct{}]
)

// State is a load balancer as it was last read or written.
type State struct {
	LoadBalancer
	known  bool
	readAt time.Time
}

// Call is one request to the cloud's API.
type Call struct {
	// Name is such as "list", "create", "restrict" or "open port 80".
	Name  string
	Write bool
	// Opens is the port that the call gives its first backends, if any.
	Opens int
}

// Driver is one process's way into a Cloud.
type Driver struct {
	Cloud *Cloud
	// Send carries each call. It may fail before or after it calls apply, or keep that for later.
	Send func(call Call, apply func() error) error
	// Address returns where a Node is reached, or why it cannot be.
	Address func(*v1.Node) (netip.Addr, error)

	listing  sync.Mutex
	listed   []balancer.Balancer
	listedAt time.Time
}

// Capabilities implements balancer.Driver.
func (*Driver) Capabilities() balancer.Capabilities {
	return balancer.Capabilities{
		RestrictsTCP: true, DrainsTCP: true, DrainsUDP: true, LateCreate: Late, LateWrite: Late,
		Words: balancer.Words{
			Kind: "load balancer", Unrestricted: "its list of clients covers only TCP", IDKey: IDKey, TakeOverKey: TakeOverKey,
			OwnerSource: "its marks", KeepAddressFix: "to keep an address, set " + PreserveKey,
		},
	}
}

// Extras implements balancer.Driver.
func (*Driver) Extras() Extras {
	return Extras{Digest: func(clients Spec) []byte { return fmt.Append(nil, clients.Ranges()) }, Recall: recall}
}

func recall(job *Job, ports []balancer.OpenPort) (State, bool) {
	b := LoadBalancer{ID: job.Balancer.ID, Name: job.Balancer.Name, Marks: job.Balancer.Marks, Clients: job.Spec}
	b.Ports = map[balancer.PortKey][]balancer.Backend{}
	for _, port := range ports {
		b.Ports[port.PortKey] = slices.Collect(port.Backends)
	}
	return State{LoadBalancer: b, known: true}, true
}

// Parse implements balancer.Driver.
func (*Driver) Parse(service *v1.Service, _ balancer.Record) (balancer.Intent, Spec) {
	intent := balancer.Intent{
		Preserve:     service.Annotations[PreserveKey] == "true",
		TakeOverFrom: types.UID(service.Annotations[TakeOverKey]),
	}
	for _, port := range service.Spec.Ports {
		key := balancer.PortKey{Number: int(port.Port), UDP: port.Protocol == v1.ProtocolUDP}
		intent.Ports = append(intent.Ports, balancer.Port{PortKey: key, NodePort: uint16(port.NodePort), Checked: true})
	}
	ranges, rangesErr := sourceranges.Read(service)
	intent.Clients = ranges.Clients()
	id, idErr := strconv.ParseInt(cmp.Or(service.Annotations[IDKey], "0"), 10, 64)
	intent.Named, intent.ClientsUnknown, intent.IdentityUnknown = balancer.ID(id), rangesErr != nil, idErr != nil

	var publicErr error
	intent.Public, publicErr = access.ReadPublicPorts(service)
	if err := errors.Join(rangesErr, idErr, publicErr); err != nil {
		intent.Invalid, intent.Problems = true, []cloud.Problem{{Reason: "InvalidValue", Cause: err.Error(), Fix: "correct it"}}
	}
	return intent, intent.Clients
}

// Name implements balancer.Driver.
func (*Driver) Name(service *v1.Service, record balancer.Record) string {
	return fmt.Sprint(namePrefix, service.UID, "-", record.NameTakenBy)
}

// List implements balancer.Driver.
func (d *Driver) List(_ context.Context, filter balancer.Filter) ([]balancer.Balancer, error) {
	d.listing.Lock()
	defer d.listing.Unlock()
	// A fake clock may stand still, so a list from the very moment asked for is not new enough.
	if d.listedAt.After(filter.Since) {
		return d.listed, nil
	}
	err := d.Send(Call{Name: "list"}, func() error {
		d.listed, d.listedAt = nil, time.Now()
		for _, b := range d.Cloud.All() {
			d.listed = append(d.listed, b.summary())
		}
		return nil
	})
	return d.listed, err
}

func (d *Driver) read(call string, id balancer.ID) (state State, err error) {
	err = d.Send(Call{Name: call}, func() error {
		b, err := d.Cloud.get(id)
		state = State{LoadBalancer: b, known: err == nil, readAt: time.Now()}
		return err
	})
	return state, err
}

// Get implements balancer.Driver.
func (d *Driver) Get(_ context.Context, id balancer.ID) (balancer.Balancer, error) {
	state, err := d.read("get", id)
	return state.summary(), err
}

// ProveGone implements balancer.Driver. This cloud hides nothing from a caller whom it answers.
func (*Driver) ProveGone(context.Context, balancer.ID, balancer.Record) error { return nil }

// Observe implements balancer.Driver.
func (d *Driver) Observe(ctx context.Context, job *Job, known State) (State, error) {
	if job.Balancer.ID == 0 {
		return State{}, nil
	}
	if !known.known {
		return d.Inspect(ctx, job.Balancer)
	}
	known.Marks = job.Balancer.Marks
	return known, nil
}

// Inspect implements balancer.Driver.
func (d *Driver) Inspect(_ context.Context, b balancer.Balancer) (State, error) {
	return d.read("inspect", b.ID)
}

// Ports implements balancer.Driver.
func (*Driver) Ports(state State) (ports []balancer.OpenPort) {
	byName := func(a, b balancer.PortKey) int { return cmp.Compare(a.String(), b.String()) }
	for _, key := range slices.SortedFunc(maps.Keys(state.Ports), byName) {
		ports = append(ports, balancer.OpenPort{PortKey: key, Checked: true, Backends: slices.Values(state.Ports[key])})
	}
	return ports
}

// View implements balancer.Driver.
func (*Driver) View(_ *Job, state State) balancer.View {
	view := balancer.View{Balancer: state.summary(), PortsReadAt: state.readAt}
	if state.ID != 0 {
		view.Status = &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: state.address()}}}
		view.Guard.InForce = func(balancer.PortKey) access.Clients { return state.Clients }
	}
	return view
}

// Locate implements balancer.Driver.
func (d *Driver) Locate(_ context.Context, _ State, nodes []*v1.Node) []balancer.Candidate {
	candidates := make([]balancer.Candidate, len(nodes))
	for i, node := range nodes {
		if addr, err := d.Address(node); err != nil {
			candidates[i].Fault = balancer.Fault{Cause: "it is no instance of this cloud", Fix: "add the instance"}
		} else {
			candidates[i] = balancer.Candidate{Addr: addr, Confirmed: true}
		}
	}
	return candidates
}
