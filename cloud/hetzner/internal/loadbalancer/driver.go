// Package loadbalancer is the engine's driver for Hetzner's load balancers. Read it in this order:
//
//	driver.go        what the engine is told of this cloud, and of a Service
//	labels.go        the labels that say whose a load balancer is
//	inventory.go     every load balancer, as the last read or write left it
//	write.go         one action, which is sent and then awaited without a worker
//	observe.go       the state of one load balancer; view.go is what the engine sees of it
//	locate.go        which Nodes can be targets
//	diff.go          the steps: create.go, ports.go, targets.go, network.go and certificates.go
//	retire.go        disconnecting, releasing and deleting
//	offer.go         the types, locations and prices that Hetzner offers
//	health.go, describe.go
package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/balancer/apidriver"
	"github.com/mooring-ccm/mooring/cloud/balancer/engine"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/sourceranges"
)

const collection = "load_balancers"

// Config is what the cluster's operator has chosen.
type Config struct {
	Parser spec.Parser
	// RobotEnabled lets Robot servers be targets.
	RobotEnabled bool
	// ResyncPeriod is how old the list of load balancers may get. Zero is no limit.
	ResyncPeriod time.Duration
	// Leading is cloud.Cluster.Leading.
	Leading func() error
}

// notes are stored in the Service's record.
type notes struct {
	// Targets are those that the Service has put in an adopted load balancer.
	Targets []string `json:"targets,omitempty"`
	// Certificates names those that a controller has made, and that the Service has asked for.
	Certificates []string `json:"certificates,omitempty"`
}

// wish is a Service as it was read, and what one call has found out about it.
type wish struct {
	spec.Spec
	// needed holds the names of the certificates that it needs, once the call has settled.
	needed map[string]bool
}

type (
	job  = balancer.Job[wish, notes]
	step = balancer.Step[state]
)

type driver struct {
	Config
	client    *api.Client
	servers   server.Instances
	inventory *inventory
	offer     *offer
	store     *certificateStore
	setbacks  *setbacks
	refusals  *refusals
}

// Manager is the provider's cloud.LoadBalancers, cloud.Describer and cloud.Pricer.
type Manager struct {
	driver *driver
	engine *engine.Engine[wish, state, notes]
}

// NewManager makes no call.
func NewManager(config Config, client *api.Client, servers server.Instances) *Manager {
	d := &driver{
		Config: config, client: client, servers: servers,
		offer: newOffer(client), store: newCertificateStore(client), setbacks: &setbacks{}, refusals: &refusals{},
	}
	d.inventory = newInventory(client, servers.Network, d.setbacks)
	return &Manager{driver: d, engine: engine.New(d, config.Leading)}
}

// Reconcile implements cloud.LoadBalancers.
func (m *Manager) Reconcile(ctx context.Context, request cloud.Request) (cloud.Result, error) {
	return apidriver.Reconcile(ctx, m.engine, m.driver.client.Token, request)
}

// Leftovers is cloud.Cloud.Leftovers. It has a goroutine of its own, so it awaits each action.
func (m *Manager) Leftovers(ctx context.Context, request cloud.LeftoverRequest) (cloud.LeftoverResult, error) {
	return m.engine.Leftovers(awaitingActions(ctx), request)
}

// Predecessors is cloud.Cloud.Predecessors.
func (m *Manager) Predecessors(ctx context.Context, request cloud.Request) ([]cloud.Predecessor, error) {
	return m.engine.Predecessors(awaitingActions(ctx), request)
}

// Deserted is cloud.Cloud.Deserted.
func (m *Manager) Deserted(ctx context.Context, cluster cloud.ClusterState) bool {
	return m.engine.Deserted(ctx, cluster)
}

// Restricts is cloud.Cloud.Restricts.
func Restricts(service *v1.Service, _ string) bool {
	clients, _ := clientsOf(service)
	return clients.Restricted()
}

func (*driver) Capabilities() balancer.Capabilities {
	return balancer.Capabilities{
		AdoptsByAddress: true, FreeHostnames: true, StaleMarks: true,
		LateCreate: 90 * time.Second, LateWrite: time.Minute,
		Words: balancer.Words{
			Kind: "load balancer", Unrestricted: unrestricted,
			IDKey: spec.Prefix + "name", TakeOverKey: spec.Prefix + "take-over-from",
			OwnerSource: "its label " + uidLabel,
			AllowFix: func(namespace string) string {
				return "have an administrator give it the label " + allowLabel + namespace
			},
			KeepAddressFix: "to keep an address across Services, set " + spec.Prefix + "preserve or primary-ipv4",
			AmbiguousFix:   "give the Service's own the label " + uidLabel + " with the Service's UID",
		},
	}
}

const unrestricted = "a Hetzner load balancer cannot filter its clients"

func (d *driver) Extras() balancer.Extras[wish, state, notes] {
	return balancer.Extras[wish, state, notes]{
		Explain: apidriver.Explain,
		Identify: func(ctx context.Context, _ bool) (balancer.Identity, error) {
			return balancer.Identity{ID: d.client.Witness(ctx)}, nil
		},
		Health: d.readHealth, Activity: d.activity, Note: d.note, CleanUp: d.cleanUpCertificates,
		ForgetBalancer: func(n *notes) { n.Targets = nil },
		WithNotes: func(s state, n notes) state {
			s.addedTargets = n.Targets
			return s
		},
	}
}

func (d *driver) Parse(service *v1.Service, _ balancer.Record) (balancer.Intent, wish) {
	s := d.Parser.Read(service)
	bad := s.Values.Bad
	intent := balancer.Intent{
		Selector: s.NodeSelector, SelectorUnknown: s.NodeSelector == nil,
		TakeOverFrom: s.TakeOverFrom, IdentityUnknown: bad("name") || bad("take-over-from"),
		Preserve: s.Preserve, RemovalUnknown: bad("preserve"),
		Address: s.Address,
	}
	for _, variable := range s.Yielded {
		intent.Notes = append(intent.Notes, variable+" does not fit, and is skipped")
	}
	for _, port := range s.Ports {
		intent.Ports = append(intent.Ports, balancer.Port{
			PortKey: balancer.PortKey{Number: port.Number}, NodePort: uint16(port.NodePort), //nolint:gosec // It is a port.
			Checked: true, Secret: port.Secret, Frozen: port.Doubtful,
		})
	}
	intent.Clients, _ = clientsOf(service)
	intent.Public, _ = access.ReadPublicPorts(service)
	intent.Problems, intent.Warnings = s.Values.Problems()
	for _, finding := range checkService(service, s) {
		if finding.Warning {
			intent.Warnings = append(intent.Warnings, finding.Problem)
		} else {
			intent.Problems = append(intent.Problems, finding.Problem)
		}
	}
	intent.Invalid = len(intent.Problems) > 0
	return intent, wish{Spec: s}
}

// clientsOf takes ranges that cannot be read for a restriction, which here is all that matters of them.
func clientsOf(service *v1.Service) (access.Clients, error) {
	ranges, err := sourceranges.Read(service)
	if err != nil {
		return access.Only(), err
	}
	return ranges.Clients(), nil
}

func (d *driver) Name(service *v1.Service, record balancer.Record) string {
	name := spec.DefaultName(service)
	if record.NameTakenBy != 0 {
		name = fmt.Sprint(name, "-", record.NameTakenBy)
	}
	return cmp.Or(d.Parser.Read(service).Name, name)
}

func (d *driver) List(ctx context.Context, filter balancer.Filter) ([]balancer.Balancer, error) {
	return d.inventory.list(ctx, filter)
}

func (d *driver) Get(ctx context.Context, id balancer.ID) (balancer.Balancer, error) {
	read, err := d.inventory.get(ctx, id)
	return read.Balancer, err
}

func (d *driver) ProveGone(ctx context.Context, id balancer.ID, record balancer.Record) error {
	missing := api.Missing{ID: int64(id), Witness: record.Witness}
	if record.Published == "" {
		// A create that fails may take the load balancer with it.
		missing.Unneeded = "the Service never showed its address"
	}
	_, err := d.client.DeletedBalancers.Prove(ctx, missing)
	return err
}
