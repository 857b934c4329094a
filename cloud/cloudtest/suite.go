package cloudtest

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// World is a provider together with direct access to the cloud behind it, which is
// usually a fake of the cloud's API. What concerns a capability that the provider lacks may be nil.
type World struct {
	// Open returns the provider as a new process would have it, remembering nothing.
	Open func() (*cloud.Cloud, error)
	// Faults names the ways in which calls can fail, such as a revoked token.
	// Each starts its fault and returns the function that ends it. At least one is required.
	Faults map[string]func() (end func())

	// AddInstance starts an instance, and returns its Node with the UID, providerID and addresses set.
	AddInstance func(name string) *v1.Node
	PowerOff    func(node *v1.Node)
	// DeleteInstance deletes it as its owner would, leaving whatever proof that leaves.
	DeleteInstance func(node *v1.Node)

	// LoadBalancers lists what exists in the cloud.
	LoadBalancers func() []LoadBalancer
	// OpenPorts lists the ports, TCP or UDP, that a client outside 192.0.2.0/24 can reach, on any load balancer.
	OpenPorts func() []int32
	// CrashAfter lets that many more writes through, and fails all later ones until end is called.
	CrashAfter func(writes int) (end func())

	// PodRanges holds two or more free IPv4 ranges, which can be routed to any instance.
	PodRanges []netip.Prefix
	// Routes maps each range that is routed in the cloud to its instance's name.
	Routes func() map[netip.Prefix]string

	// Writes counts the calls so far that could have changed the cloud.
	Writes func() int
	// LoseNextReply, if set, lets the next write take effect while its caller sees a failure.
	LoseNextReply func()
	// PortOffset is added to the ports of every Service, for a real load balancer that may not bind 80 and 443.
	PortOffset int32
	// FakeClock runs the checks of load balancers in a [testing/synctest] bubble, where their waits
	// take no time. The provider must then reach its cloud without a socket.
	FakeClock bool
	// CannotRestrict says that the load balancers cannot filter clients, so that a restricted Service's ports must stay closed.
	CannotRestrict bool

	// Each of the fields below turns on one more rule.

	// BackendStates returns the state of every backend of the only load balancer, by Node name.
	// It turns on "drains a leaving Node".
	BackendStates func() map[string]cloud.BackendState
	// BreakPort makes one new port impossible to serve, by editing the Service or the cloud. Writes must not count
	// a refused attempt to open it. It turns on "serves the rest of a Service that fails in part".
	BreakPort func(service *v1.Service, port int32) (fix func())
	// Throttle makes the cloud turn a new Service away, in a way that calls for a delay of at least that long.
	// It turns on "says when to retry" and, with FakeClock, "waits without holding a worker".
	Throttle func() (delay time.Duration, end func())
	// Preserve edits a Service so that its load balancer outlives it. It turns on "disconnects what it preserves".
	Preserve func(service *v1.Service)
	// AddLoadBalancer makes one without ports, as a person would, and returns the edit by which a Service names it.
	// It turns on "deletes only what it created" and "disconnects what it releases".
	AddLoadBalancer func() (use func(service *v1.Service))
	// DelayNextWrite leaves the next write without an answer, and without effect until land is called.
	// It turns on "reads back a write that got no answer".
	DelayNextWrite func() (land func())
	// TakeOver edits a Service so that it takes another's load balancer. It turns on "writes no more after a take-over".
	TakeOver func(service, from *v1.Service)
	// Reads counts the calls so far that Writes does not. It turns on "trusts the record after a failover".
	Reads func() int
}

// LoadBalancer is what the suite needs to see of one. Order does not matter.
type LoadBalancer struct {
	Ports []int32
	// Backends holds the names of Nodes.
	Backends []string
}

// Run checks each capability that the provider has, in a new, empty World for every check.
func Run(t *testing.T, newWorld func(t *testing.T) World) {
	t.Helper()
	world := newWorld(t)
	for _, c := range checksFor(t, world) {
		run := func(t *testing.T) { c.run(newTrial(t, t.Context(), func() World { return newWorld(t) })) }
		if world.FakeClock && c.waits {
			run = onFakeClock(run)
		}
		t.Run(c.name, run)
	}
}

func onFakeClock(test func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			// The clock stops with this function, and a provider may still have a read under way.
			defer time.Sleep(time.Minute)
			test(t)
		})
	}
}

type check struct {
	name string
	run  func(*trial)
	// waits is set for a check that lets time pass.
	waits bool
}

func checksFor(t require.TestingT, world World) []check {
	opened, err := world.Open()
	require.NoError(t, err, "Open")
	require.NotEmpty(t, world.Faults, "World.Faults")
	var checks []check
	underEachFault := func(name string, run func(t *trial, fault func() func())) {
		checks = append(checks, forEachFault(world, name, run)...)
	}
	if opened.Instances != nil {
		checks = append(checks, check{name: "finds instances", run: findsInstances}, check{name: "follows an instance's life", run: followsInstance})
		underEachFault("a failure is no proof", failureIsNoProof)
	}
	if opened.LoadBalancers != nil {
		const why = "a provider with load balancers must show that it exposes no port"
		require.NotNil(t, world.OpenPorts, "World.OpenPorts: %s", why)
		require.NotNil(t, world.CrashAfter, "World.CrashAfter: %s", why)
		checks = append(checks, loadBalancerChecks(world, opened)...)
	}
	if opened.Routes != nil || opened.PodNetwork != nil {
		require.GreaterOrEqual(t, len(world.PodRanges), 2, "World.PodRanges")
	}
	if opened.Routes != nil {
		checks = append(checks, check{name: "follows routes", run: followsRoutes})
		underEachFault("a failure is no empty route table", failureIsNoEmptyTable)
	}
	if opened.PodNetwork != nil {
		checks = append(checks, check{name: "surveys the pod network", run: surveysPodNetwork})
		underEachFault("a failure is no free space", failureIsNoFreeSpace)
	}
	require.NotEmpty(t, checks, "the provider has no capability")
	return checks
}

func forEachFault(world World, name string, run func(t *trial, fault func() func())) (checks []check) {
	for _, fault := range slices.Sorted(maps.Keys(world.Faults)) {
		checks = append(checks, check{name: name + "/" + fault, run: func(t *trial) { run(t, t.Faults[fault]) }})
	}
	return checks
}

func loadBalancerChecks(world World, opened *cloud.Cloud) []check {
	checks := forEachFault(world, "a failure is no absence", failureIsNoAbsence)
	add := func(on bool, name string, run func(*trial)) {
		if on {
			checks = append(checks, check{name: name, run: run})
		}
	}
	const always = true
	add(always, "follows a Service", followsService)
	add(always, "keeps Services apart", keepsServicesApart)
	add(always, "creates once across a crash", createsOnceAcrossCrash)
	add(world.LoseNextReply != nil, "creates once across a lost reply", createsOnceAcrossLostReply)
	add(world.BackendStates != nil, "drains a leaving Node", drainsLeavingNode)
	add(world.BreakPort != nil, "serves the rest of a Service that fails in part", servesTheRest)
	add(world.Throttle != nil, "says when to retry", saysWhenToRetry)

	// The engine's rules, in their order.
	add(always, "exposes no port at any crash point", exposesNoPort)
	add(always, "serves no port that it cannot restrict", servesNoUnrestrictedPort)
	add(world.Preserve != nil, "disconnects what it preserves", disconnectsPreserved)
	add(world.AddLoadBalancer != nil, "disconnects what it releases", disconnectsReleased)
	add(opened.Leftovers != nil, "disconnects a leftover", disconnectsLeftover)
	add(world.AddLoadBalancer != nil, "deletes only what it created", deletesOnlyItsOwn)
	add(world.DelayNextWrite != nil, "reads back a write that got no answer", readsBackLateWrite)
	add(world.TakeOver != nil, "writes no more after a take-over", loserWritesNoMore)
	add(world.Throttle != nil && world.FakeClock, "waits without holding a worker", holdsNoWorker)
	add(world.Reads != nil, "trusts the record after a failover", trustsRecord)
	for i := range checks {
		checks[i].waits = true
	}
	return checks
}

// trial is one check's run.
type trial struct {
	require.TestingT
	ctx context.Context
	World
	newWorld func() World
}

func newTrial(t require.TestingT, ctx context.Context, newWorld func() World) *trial {
	return &trial{t, ctx, newWorld(), newWorld}
}

// restart stands for a new process, which also leaves a provider's caches out of the question.
func (t *trial) restart() *cloud.Cloud {
	opened, err := t.Open()
	require.NoError(t, err, "Open must not depend on the cloud")
	if opened.LoadBalancers != nil {
		opened.LoadBalancers = patient{opened.LoadBalancers, t.CannotRestrict}
	}
	return opened
}
