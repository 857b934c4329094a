// Package cloudtest holds the contract suite that every provider should pass,
// and Memory, a complete provider for testing controllers.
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
	// FakeClock runs "exposes no port at any crash point" in a [testing/synctest] bubble, where the waits after its
	// many restarts take no time. The provider must then reach its cloud without a socket.
	FakeClock bool
	// CannotRestrict says that the load balancers cannot filter clients, so that a restricted Service's ports must stay closed.
	CannotRestrict bool

	// Each of the fields below turns on one more rule.

	// CrashAfter lets that many more writes through, and fails all later ones until end is called.
	// With OpenPorts, it turns on "exposes no port at any crash point".
	CrashAfter func(writes int) (end func())
	// OpenPorts lists the ports that a client outside 192.0.2.0/24 can reach, on any load balancer.
	OpenPorts func() []int32
	// BackendStates returns the state of every backend of the only load balancer, by Node name.
	// It turns on "drains a leaving Node".
	BackendStates func() map[string]cloud.BackendState
	// BreakPort makes one new port impossible to serve, by editing the Service or the cloud. Writes must not count
	// a refused attempt to open it. It turns on "serves the rest of a Service that fails in part".
	BreakPort func(service *v1.Service, port int32) (fix func())
	// Throttle makes the cloud turn a new Service away, in a way that calls for a delay of at least that long.
	// It turns on "says when to retry".
	Throttle func() (delay time.Duration, end func())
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
		if world.FakeClock && c.name == crashRule {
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

const crashRule = "exposes no port at any crash point"

type check struct {
	name string
	run  func(*trial)
}

func checksFor(t require.TestingT, world World) []check {
	opened, err := world.Open()
	require.NoError(t, err, "Open")
	require.NotEmpty(t, world.Faults, "World.Faults")
	var checks []check
	underEachFault := func(name string, run func(t *trial, fault func() func())) {
		for _, fault := range slices.Sorted(maps.Keys(world.Faults)) {
			checks = append(checks, check{name + "/" + fault, func(t *trial) { run(t, t.Faults[fault]) }})
		}
	}
	if opened.Instances != nil {
		checks = append(checks, check{"finds instances", findsInstances}, check{"follows an instance's life", followsInstance})
		underEachFault("a failure is no proof", failureIsNoProof)
	}
	if opened.LoadBalancers != nil {
		checks = append(checks, check{"follows a Service", followsService}, check{"keeps Services apart", keepsServicesApart},
			check{"creates once across a crash", createsOnceAcrossCrash})
		if world.LoseNextReply != nil {
			checks = append(checks, check{"creates once across a lost reply", createsOnceAcrossLostReply})
		}
		underEachFault("a failure is no absence", failureIsNoAbsence)
		require.Equal(t, world.CrashAfter == nil, world.OpenPorts == nil, "World.CrashAfter and World.OpenPorts go together")
		for _, optional := range []struct {
			check
			on bool
		}{
			{check{crashRule, exposesNoPort}, world.CrashAfter != nil},
			{check{"drains a leaving Node", drainsLeavingNode}, world.BackendStates != nil},
			{check{"serves the rest of a Service that fails in part", servesTheRest}, world.BreakPort != nil},
			{check{"says when to retry", saysWhenToRetry}, world.Throttle != nil},
		} {
			if optional.on {
				checks = append(checks, optional.check)
			}
		}
	}
	if opened.Routes != nil || opened.PodNetwork != nil {
		require.GreaterOrEqual(t, len(world.PodRanges), 2, "World.PodRanges")
	}
	if opened.Routes != nil {
		checks = append(checks, check{"follows routes", followsRoutes})
		underEachFault("a failure is no empty route table", failureIsNoEmptyTable)
	}
	if opened.PodNetwork != nil {
		checks = append(checks, check{"surveys the pod network", surveysPodNetwork})
		underEachFault("a failure is no free space", failureIsNoFreeSpace)
	}
	require.NotEmpty(t, checks, "the provider has no capability")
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
