package cloudtest

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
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
			spoilBalancers(func(b *balancerFuncs) { b.plan = b.ensure }),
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
					r.Service.Spec.Ports = []v1.ServicePort{{Port: 80}, {Port: 443}}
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
		"stops at the first problem": {
			spoilBalancers(func(b *balancerFuncs) {
				ensure, plan := b.ensure, b.plan
				b.ensure = func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
					if planned, _ := plan(ctx, r); len(planned.Problems) > 0 {
						return cloud.Result{Problems: planned.Problems}, nil
					}
					return ensure(ctx, r)
				}
			}),
			"serves the rest of a Service that fails in part", "must not keep a Node from the others",
		},
		"repeats its writes": {
			ensureFirst(func(r *cloud.Request) { r.Nodes = nil }),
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
			assert.Contains(t, failures(t, broken.spoil)[broken.check], broken.says)
		})
	}
	assert.Empty(t, failures(t, func(*cloud.Cloud) {}), "the same provider, unspoilt")
}

func TestNewerRulesAreOptIn(t *testing.T) {
	world := NewMemory().World()
	all := len(checksFor(t, world))
	world.CrashAfter, world.OpenPorts, world.BackendStates, world.BreakPort, world.Throttle = nil, nil, nil, nil, nil
	assert.Len(t, checksFor(t, world), all-4)
}

// failures runs the suite on a spoilt Memory, and returns what each failed check said.
func failures(t *testing.T, spoil func(*cloud.Cloud)) map[string]string {
	newWorld := func() World {
		world := NewMemory().World()
		open := world.Open
		world.Open = func() (*cloud.Cloud, error) {
			opened, err := open()
			spoil(opened)
			return opened, err
		}
		return world
	}
	said := map[string]string{}
	for _, c := range checksFor(t, newWorld()) {
		var done sync.WaitGroup
		done.Go(func() { c.run(newTrial(recorder{said, c.name}, t.Context(), newWorld)) })
		done.Wait()
	}
	return said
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

// keyedBy files each load balancer under something other than its Service's UID, and records that.
func keyedBy(sound cloud.LoadBalancers, key func(cloud.Request) string) cloud.LoadBalancers {
	return cloud.SyncFunc(func(ctx context.Context, r cloud.Request, _ bool) (cloud.Result, error) {
		id := key(r)
		r.Service = r.Service.DeepCopy()
		r.Service.UID = types.UID(id)
		result, err := sound.Reconcile(ctx, r)
		if err == nil {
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
