package cloudtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/internal/memorydriver"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	Run(t, func(*testing.T) World { return NewMemory().World() })
}

func TestBrokenProvidersFail(t *testing.T) {
	for name, broken := range map[string]struct {
		spoil       func(*cloud.Cloud)
		check, says string
	}{
		"gone on an authorisation error": {
			spoilPresence(func(p *cloud.Presence) {
				if p.Existence == cloud.Unknown {
					*p = cloud.Presence{Existence: cloud.Gone, Proof: "not found"}
				}
			}),
			"a failure is no proof/unauthorised", "Gone would delete a living Node",
		},
		"gone when powered off": {
			spoilPresence(func(p *cloud.Presence) {
				if p.PoweredOff {
					*p = cloud.Presence{Existence: cloud.Gone, Proof: "not running"}
				}
			}),
			"follows an instance's life", "powered off is not gone",
		},
		"unknown without a reason": {
			spoilPresence(func(p *cloud.Presence) { p.Problem = cloud.Problem{} }),
			"a failure is no proof/unauthorised", "Unknown must have a reason",
		},
		"takes a Node's word for its addresses": {
			func(c *cloud.Cloud) { c.Instances = credulousInstances{c.Instances} },
			"finds instances", "must not repeat a Node's address",
		},
		"creates twice after a crash": {
			func(c *cloud.Cloud) { c.LoadBalancers = foundByRecord(c.LoadBalancers) },
			"creates once across a crash", "must find what the first one made",
		},
		"creates twice after a lost reply": {
			func(c *cloud.Cloud) { c.LoadBalancers = foundByRecord(c.LoadBalancers) },
			"creates once across a lost reply", "must not be made again",
		},
		"finds load balancers by name": {
			func(c *cloud.Cloud) {
				c.LoadBalancers = keyedBy(c.LoadBalancers, func(r cloud.Request) string { return r.Service.Name })
			},
			"keeps Services apart", "each get their own",
		},
		"deleted on an authorisation error": {
			spoilBalancers(func(b *balancerFuncs) {
				remove := b.remove
				b.remove = func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
					result, _ := remove(ctx, r)
					return result, nil
				}
			}),
			"a failure is no absence/unauthorised", "the load balancer leaks",
		},
		"no routes on an authorisation error": {
			func(c *cloud.Cloud) { c.Routes = deafRoutes{c.Routes} },
			"a failure is no empty route table/unauthorised", "NetworkUnavailable",
		},
		"all is free on an authorisation error": {
			func(c *cloud.Cloud) { c.PodNetwork = deafNetwork{c.PodNetwork} },
			"a failure is no free space/unauthorised", "must wait for a whole survey",
		},
		"writes in a plan": {
			spoilBalancers(func(b *balancerFuncs) {
				b.plan = func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
					r.Save = dropRecord
					return b.ensure(ctx, r)
				}
			}),
			"follows a Service", "a dry run must write nothing",
		},
		"plans nothing": {
			spoilBalancers(func(b *balancerFuncs) {
				b.plan = func(context.Context, cloud.Request) (cloud.Result, error) { return cloud.Result{}, nil }
			}),
			"follows a Service", "only if a dry run shows a change, after a Node joins",
		},
		"opens ports before it restricts them": {
			ensureFirst(func(r *cloud.Request) { r.Service.Spec.LoadBalancerSourceRanges = nil }),
			"exposes no port at any crash point", "a restricted port is open to all",
		},
		"lifts the restriction before it closes ports": {
			ensureFirst(func(r *cloud.Request) {
				if len(r.Service.Spec.LoadBalancerSourceRanges) == 0 && len(r.Service.Status.LoadBalancer.Ingress) > 0 {
					r.Service.Spec.Ports = []v1.ServicePort{{Port: 80, NodePort: 30080}, {Port: 443, NodePort: 30443}}
				}
			}),
			"exposes no port at any crash point", "one edit drops a port and the source ranges",
		},
		"ignores source ranges": {
			spoilRequests(func(r *cloud.Request) { r.Service.Spec.LoadBalancerSourceRanges = nil }),
			"exposes no port at any crash point", "a restricted port is open to all",
		},
		"does not drain": {
			spoilRequests(func(r *cloud.Request) { r.Drain.States = nil }),
			"drains a leaving Node", "a Node is cordoned",
		},
		"removes a deleted Node at once": {
			spoilRequests(func(r *cloud.Request) { r.Drain.Departing = nil }),
			"drains a leaving Node", "a Node is deleted",
		},
		"adds a deleted Node": {
			spoilRequests(func(r *cloud.Request) { r.Nodes = slices.Concat(r.Nodes, r.Drain.Departing) }),
			"drains a leaving Node", "a Node is deleted",
		},
		"ends draining on a restart": {
			spoilRequests(func(r *cloud.Request) { r.Drain.KeepUnknown = false }),
			"drains a leaving Node", "a restart",
		},
		"repeats its writes": {
			ensureFirst(func(r *cloud.Request) { r.Nodes = r.Nodes[:1] }),
			"serves the rest of a Service that fails in part", "must not repeat the writes",
		},
		"hides a failure": {
			spoilResults(func(r *cloud.Result) { r.Problems = nil }),
			"serves the rest of a Service that fails in part", "must report the port",
		},
		"gives no delay": {
			spoilResults(func(r *cloud.Result) { r.RetryAfter = 0 }),
			"says when to retry", "must return the delay",
		},
		"gives too short a delay": {
			spoilResults(func(r *cloud.Result) { r.RetryAfter /= 100 }),
			"says when to retry", "too soon",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, failures(t, spoilt(broken.spoil))[broken.check], broken.says)
		})
	}
	assert.Empty(t, failures(t, spoilt(func(*cloud.Cloud) {})), "the same provider, unspoilt")
}

func TestEachRuleCatchesItsBrokenDriver(t *testing.T) {
	for name, broken := range map[string]struct {
		driver func(memorydriver.Interface) memorydriver.Interface
		checks []string
		says   string
	}{
		"1: widens its guard before it closes a port": {
			withPhase(balancer.Unguard, balancer.PutGuard),
			[]string{"exposes no port at any crash point"}, "a restricted port is open to all",
		},
		"1: opens a port before it puts its guard": {
			withPhase(balancer.PutGuard, balancer.Close),
			[]string{"exposes no port at any crash point"}, "a restricted port is open to all",
		},
		"1: says that it can restrict UDP": {
			withCapabilities(func(c *balancer.Capabilities) { c.RestrictsUDP = true }),
			[]string{"serves no port that it cannot restrict"}, "or else closed",
		},
		"2: removes no backends": {
			func(d memorydriver.Interface) memorydriver.Interface { return stayingConnected{d} },
			[]string{"disconnects what it preserves", "disconnects what it releases", "disconnects a leftover"}, "leads to nodePorts",
		},
		"3: takes every name for a generated one": {
			func(d memorydriver.Interface) memorydriver.Interface { return possessive{d} },
			[]string{"deletes only what it created"}, "must outlive the Service",
		},
		"4: says that no write is late": {
			withCapabilities(func(c *balancer.Capabilities) { c.LateWrite = 0 }),
			[]string{"reads back a write that got no answer"}, "must be found and undone",
		},
		"5: takes the owner from memory": {
			func(d memorydriver.Interface) memorydriver.Interface { return &rememberingOwner{Interface: d} },
			[]string{"writes no more after a take-over"}, "must write no more",
		},
		"6: sleeps through a rate limit": {
			withSteps(sleepOnFailure),
			[]string{"waits without holding a worker"}, "not wait it out",
		},
		"7: recalls nothing": {
			withExtras(func(e *memorydriver.Extras) { e.Recall = nil }),
			[]string{"trusts the record after a failover"}, "no read for each unchanged Service",
		},
		"7: leaves the clients out of its digest": {
			withExtras(func(e *memorydriver.Extras) { e.Digest = func(memorydriver.Spec) []byte { return nil } }),
			[]string{"trusts the record after a failover"}, "edited since",
		},
		"stops at the first port that fails": {
			withPhase(balancer.Open, balancer.Claim),
			[]string{"serves the rest of a Service that fails in part", "exposes no port at any crash point"},
			"must not keep a Node from the others",
		},
	} {
		t.Run(name, func(t *testing.T) {
			said := failures(t, func(m *Memory) *cloud.Cloud { return m.openWith(broken.driver(m.newDriver()), cloud.Cluster{}) })
			assert.ElementsMatch(t, broken.checks, slices.Collect(maps.Keys(said)))
			assert.Contains(t, said[broken.checks[0]], broken.says)
		})
	}
}

func TestOnlyTheChecksOfExposureCannotBeLeftOut(t *testing.T) {
	refusal := func(leaveOut func(*World)) string {
		world, said := NewMemory().World(), map[string]string{}
		leaveOut(&world)
		var done sync.WaitGroup
		done.Go(func() { checksFor(recorder{said, ""}, world) })
		done.Wait()
		return said[""]
	}
	assert.Contains(t, refusal(func(w *World) { w.OpenPorts, w.CrashAfter = nil, nil }), "World.OpenPorts")
	assert.Contains(t, refusal(func(w *World) { w.CrashAfter = nil }), "World.CrashAfter")

	Run(t, func(*testing.T) World {
		w := NewMemory().World()
		w.LoseNextReply, w.BackendStates, w.BreakPort, w.Throttle = nil, nil, nil, nil
		w.Preserve, w.AddLoadBalancer, w.DelayNextWrite, w.TakeOver, w.Reads = nil, nil, nil, nil, nil
		return w
	})
}

// failures runs the suite on a Memory that is opened in another way, and returns what each failed check said.
func failures(t *testing.T, open func(*Memory) *cloud.Cloud) map[string]string {
	newWorld := func() World {
		memory := NewMemory()
		world := memory.World()
		world.Open = func() (*cloud.Cloud, error) { return open(memory), nil }
		return world
	}
	said := map[string]string{}
	synctest.Test(t, func(t *testing.T) {
		for _, c := range checksFor(t, newWorld()) {
			var done sync.WaitGroup
			done.Go(func() { c.run(newTrial(recorder{said, c.name}, t.Context(), newWorld)) })
			done.Wait()
		}
	})
	return said
}

func spoilt(spoil func(*cloud.Cloud)) func(*Memory) *cloud.Cloud {
	return func(m *Memory) *cloud.Cloud {
		opened := m.openWith(m.newDriver(), cloud.Cluster{})
		spoil(opened)
		return opened
	}
}

type recorder struct {
	said  map[string]string
	check string
}

func (r recorder) Errorf(format string, args ...any) { r.said[r.check] += fmt.Sprintf(format, args...) }
func (recorder) FailNow()                            { runtime.Goexit() }

type spoiltInstances struct {
	cloud.Instances
	spoil func(*cloud.Presence)
}

func (s spoiltInstances) Presence(ctx context.Context, node *v1.Node, witness string) cloud.Presence {
	presence := s.Instances.Presence(ctx, node, witness)
	s.spoil(&presence)
	return presence
}

func spoilPresence(spoil func(*cloud.Presence)) func(*cloud.Cloud) {
	return func(c *cloud.Cloud) { c.Instances = spoiltInstances{c.Instances, spoil} }
}

type credulousInstances struct{ cloud.Instances }

func (c credulousInstances) Search(ctx context.Context, node *v1.Node) (cloud.Matches, error) {
	matches, err := c.Instances.Search(ctx, node)
	if matches.ByName != nil {
		matches.ByName.Addresses = append(matches.ByName.Addresses, node.Status.Addresses...)
	}
	return matches, err
}

type deafRoutes struct{ cloud.Routes }

func (d deafRoutes) List(ctx context.Context, nodes []*v1.Node) (cloud.RouteTable, error) {
	table, _ := d.Routes.List(ctx, nodes)
	return table, nil
}

type deafNetwork struct{ cloud.PodNetwork }

func (d deafNetwork) Survey(ctx context.Context, nodes []*v1.Node, ipv6 bool) (cloud.PodSurvey, error) {
	survey, _ := d.PodNetwork.Survey(ctx, nodes, ipv6)
	return survey, nil
}

type action func(context.Context, cloud.Request) (cloud.Result, error)

// balancerFuncs lets a test spoil one kind of request.
type balancerFuncs struct{ ensure, remove, plan action }

func (b balancerFuncs) Reconcile(ctx context.Context, r cloud.Request) (cloud.Result, error) {
	switch {
	case r.DryRun:
		return b.plan(ctx, r)
	case r.Leaving:
		return b.remove(ctx, r)
	}
	return b.ensure(ctx, r)
}

func spoilBalancers(spoil func(*balancerFuncs)) func(*cloud.Cloud) {
	return func(c *cloud.Cloud) {
		sound := c.LoadBalancers
		as := func(dryRun bool) action {
			return func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
				r.DryRun = dryRun
				return sound.Reconcile(ctx, r)
			}
		}
		b := balancerFuncs{ensure: as(false), remove: as(false), plan: as(true)}
		spoil(&b)
		c.LoadBalancers = b
	}
}

func spoilRequests(spoil func(*cloud.Request)) func(*cloud.Cloud) {
	wrap := func(act action) action {
		return func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
			r.Service = r.Service.DeepCopy()
			spoil(&r)
			return act(ctx, r)
		}
	}
	return spoilBalancers(func(b *balancerFuncs) { b.ensure, b.plan = wrap(b.ensure), wrap(b.plan) })
}

func spoilResults(spoil func(*cloud.Result)) func(*cloud.Cloud) {
	return spoilBalancers(func(b *balancerFuncs) {
		ensure := b.ensure
		b.ensure = func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
			result, err := ensure(ctx, r)
			spoil(&result)
			return result, err
		}
	})
}

// ensureFirst makes a sync go through a wrong state on its way to the right one.
func ensureFirst(wrong func(*cloud.Request)) func(*cloud.Cloud) {
	return spoilBalancers(func(b *balancerFuncs) {
		ensure := b.ensure
		b.ensure = func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
			first := r
			first.Service = r.Service.DeepCopy()
			wrong(&first)
			if result, err := ensure(ctx, first); err != nil {
				return result, err
			}
			return ensure(ctx, r)
		}
	})
}

func dropRecord(context.Context, string) error { return nil }

// keyedBy files each load balancer under something other than its Service's UID, and records that.
func keyedBy(sound cloud.LoadBalancers, key func(cloud.Request) string) cloud.LoadBalancers {
	return cloud.SyncFunc(func(ctx context.Context, r cloud.Request, _ bool) (cloud.Result, error) {
		id := key(r)
		r.Service = r.Service.DeepCopy()
		r.Service.UID, r.Record, r.Save = types.UID(id), "", dropRecord
		// Otherwise the engine would notice the first load balancer by the Service's name.
		metav1.SetMetaDataAnnotation(&r.Service.ObjectMeta, cloud.NewAddressAnnotation, "true")
		result, err := sound.Reconcile(ctx, r)
		if result.Record = ""; err == nil {
			result.Record = id
		}
		return result, err
	})
}

// foundByRecord has the usual flaw: it knows a load balancer only by the ID in the reply to its create.
func foundByRecord(sound cloud.LoadBalancers) cloud.LoadBalancers {
	return keyedBy(sound, func(r cloud.Request) string {
		if r.Record == "" {
			return string(uuid.NewUUID())
		}
		return r.Record
	})
}

// spoiltDriver changes what a sound one says of itself, or its steps. Each function may be nil.
type spoiltDriver struct {
	memorydriver.Interface
	capabilities func(*balancer.Capabilities)
	extras       func(*memorydriver.Extras)
	step         func(*memorydriver.Step)
}

func (d spoiltDriver) Capabilities() balancer.Capabilities {
	return spoil(d.Interface.Capabilities(), d.capabilities)
}

func (d spoiltDriver) Extras() memorydriver.Extras { return spoil(d.Interface.Extras(), d.extras) }

func (d spoiltDriver) Diff(job *memorydriver.Job, state memorydriver.State, desired balancer.Desired) balancer.Plan[memorydriver.State] {
	plan := d.Interface.Diff(job, state, desired)
	for i, step := range plan.Steps {
		plan.Steps[i] = spoil(step, d.step)
	}
	return plan
}

func spoil[T any](value T, change func(*T)) T {
	if change != nil {
		change(&value)
	}
	return value
}

type driverFault = func(memorydriver.Interface) memorydriver.Interface

func withCapabilities(change func(*balancer.Capabilities)) driverFault {
	return func(d memorydriver.Interface) memorydriver.Interface {
		return spoiltDriver{Interface: d, capabilities: change}
	}
}

func withExtras(change func(*memorydriver.Extras)) driverFault {
	return func(d memorydriver.Interface) memorydriver.Interface {
		return spoiltDriver{Interface: d, extras: change}
	}
}

func withSteps(change func(*memorydriver.Step)) driverFault {
	return func(d memorydriver.Interface) memorydriver.Interface { return spoiltDriver{Interface: d, step: change} }
}

func withPhase(right, wrong balancer.Phase) driverFault {
	return withSteps(func(step *memorydriver.Step) {
		if step.Phase == right {
			step.Phase = wrong
		}
	})
}

func sleepOnFailure(step *memorydriver.Step) {
	do := step.Do
	step.Do = func(ctx context.Context, state memorydriver.State) (memorydriver.State, error) {
		state, err := do(ctx, state)
		failure, _ := errors.AsType[balancer.Failure](err)
		time.Sleep(failure.RetryAfter)
		return state, err
	}
}

type stayingConnected struct{ memorydriver.Interface }

func (stayingConnected) Disconnect(memorydriver.State, func(balancer.Backend) bool) []memorydriver.Step {
	return nil
}

type possessive struct{ memorydriver.Interface }

func (d possessive) Get(ctx context.Context, id balancer.ID) (balancer.Balancer, error) {
	b, err := d.Interface.Get(ctx, id)
	b.GeneratedName = true
	return b, err
}

// rememberingOwner answers with the marks that it gave a load balancer when it created it.
type rememberingOwner struct {
	memorydriver.Interface
	marks sync.Map
}

func (d *rememberingOwner) Diff(job *memorydriver.Job, state memorydriver.State, desired balancer.Desired) balancer.Plan[memorydriver.State] {
	if state.ID == 0 {
		d.marks.Store(job.Name, desired.Marks)
	}
	return d.Interface.Diff(job, state, desired)
}

func (d *rememberingOwner) Get(ctx context.Context, id balancer.ID) (balancer.Balancer, error) {
	b, err := d.Interface.Get(ctx, id)
	if marks, created := d.marks.Load(b.Name); created {
		b.Marks = marks.(balancer.Marks)
	}
	return b, err
}
