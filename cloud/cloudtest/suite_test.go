package cloudtest

import (
	"context"
	"fmt"
	"runtime"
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
			"follows a Service", "Plan must write nothing",
		},
		"plans nothing": {
			spoilBalancers(func(b *balancerFuncs) {
				b.plan = func(context.Context, cloud.Request) (cloud.Result, error) { return cloud.Result{}, nil }
			}),
			"follows a Service", "only if Plan shows a change, after a Node joins",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, failures(t, broken.spoil)[broken.check], broken.says)
		})
	}
	assert.Empty(t, failures(t, func(*cloud.Cloud) {}), "the same provider, unspoilt")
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
		done.Go(func() { c.run(&trial{recorder{said, c.name}, t.Context(), newWorld()}) })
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

type balancerFuncs struct{ ensure, remove, plan action }

func (b balancerFuncs) Ensure(ctx context.Context, r cloud.Request) (cloud.Result, error) {
	return b.ensure(ctx, r)
}

func (b balancerFuncs) Delete(ctx context.Context, r cloud.Request) (cloud.Result, error) {
	return b.remove(ctx, r)
}

func (b balancerFuncs) Plan(ctx context.Context, r cloud.Request) (cloud.Result, error) {
	return b.plan(ctx, r)
}

func spoilBalancers(spoil func(*balancerFuncs)) func(*cloud.Cloud) {
	return func(c *cloud.Cloud) {
		b := balancerFuncs{c.LoadBalancers.Ensure, c.LoadBalancers.Delete, c.LoadBalancers.Plan}
		spoil(&b)
		c.LoadBalancers = b
	}
}

// keyedBy files each load balancer under something other than its Service's UID, and records that.
func keyedBy(sound cloud.LoadBalancers, key func(cloud.Request) string) cloud.LoadBalancers {
	rekey := func(act action) action {
		return func(ctx context.Context, r cloud.Request) (cloud.Result, error) {
			id := key(r)
			r.Service = r.Service.DeepCopy()
			r.Service.UID = types.UID(id)
			result, err := act(ctx, r)
			if err == nil {
				result.Record = id
			}
			return result, err
		}
	}
	return balancerFuncs{rekey(sound.Ensure), rekey(sound.Delete), rekey(sound.Plan)}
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
