package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	"github.com/mooring-ccm/mooring/e2e/internal/fleet"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const (
	// quiet is how long no call must be made before a phase counts as over.
	quiet = 5 * time.Second
	// patience bounds the time between writes, and not a phase, which the rate limit can stretch to hours.
	patience = 3 * time.Minute
)

// starter starts one of the two controllers, with more flags.
type starter func(args ...string) *h.CCM

// cluster is one control plane and project, and the controller that serves them.
type cluster struct {
	*h.Hetzner
	size
	t        h.T
	baseline string
	ccm      *h.CCM
	workers  []h.HetznerWorker
}

// cost is what one phase took.
type cost struct {
	calls, writes int
	elapsed       time.Duration
	// unserved counts the Services that were left when a time limit ended the phase.
	unserved int
}

// life is what each phase cost one controller.
type life struct {
	create, join, leave, restart, failover cost
	megabytes                              float64
}

func (b bench) newCluster(ctx context.Context, t h.T) *cluster {
	c := &cluster{Hetzner: b.suite.NewHetznerEnv(t), size: b.size, baseline: b.baseline, t: t}
	c.Ctx, c.Args = ctx, nil
	delete(c.Vars, "HCLOUD_SERVER_CACHE_MAX_AGE")
	c.Sim.SetLatency(100 * time.Millisecond)
	c.Sim.SetActionTime(300 * time.Millisecond)
	return c
}

func (c *cluster) ours(args ...string) *h.CCM {
	return c.Install(fmt.Sprintf("networking: {enabled: %t}", len(c.Sim.Networks()) > 0)).StartAsPod(args...)
}

func (c *cluster) theirs(args ...string) *h.CCM { return c.StartHetznersOwn(c.baseline, args...) }

// begin starts a controller, and waits until it has initialised the Nodes.
func (c *cluster) begin(start starter) {
	for i := range c.nodes {
		c.workers = append(c.workers, c.Register(fmt.Sprint("worker-", i), func(node *corev1.Node) {
			node.Spec.PodCIDR = fmt.Sprintf("10.244.%d.0/24", i)
		}))
	}
	c.ccm = start()
	for _, worker := range c.workers {
		c.WaitInitialised(worker.Node)
	}
	c.settle()
}

func (c *cluster) addServices() {
	for i := range c.services {
		c.AddService(fmt.Sprint("web-", i), h.Ports(80, 443), h.Located)
	}
}

// live measures every phase.
func (c *cluster) live(start starter) life {
	c.begin(start)
	create := c.measure(c.addServices)
	l := c.liveOn(start)
	l.create = create
	return l
}

// liveOn measures the phases that follow the creation of the Services.
func (c *cluster) liveOn(start starter) (l life) {
	l.join = c.measure(func() { c.workers = append(c.workers, c.Register("joiner")) })
	l.leave = c.measure(func() {
		c.DeleteNode(c.workers[0].Node)
		c.workers = c.workers[1:]
	})
	l.megabytes = (&fleet.Fleet{Env: c.Env, CCM: c.ccm}).Memory().Peak
	const asReplica = "--leader-elect=true"
	l.restart = c.replaceWith(start, asReplica)
	l.failover = c.failOver(start(asReplica))
	return l
}

// newPhase refills the rate limit, so that no phase pays for the one before it.
func (c *cluster) newPhase() {
	c.Sim.SetRateLimit(hetznertest.RealRateLimit)
	c.Sim.ResetLog()
}

// measure times a change until every Service is served. The calls that trail after that count too.
func (c *cluster) measure(change func()) cost {
	c.newPhase()
	began := time.Now()
	change()
	c.await(c.allServed)
	elapsed := time.Since(began)
	c.settle()
	return c.spent(elapsed)
}

// createFor is what the creation of the Services has cost when the time is up, or when they are all served.
func (c *cluster) createFor(limit time.Duration) cost {
	c.newPhase()
	began := time.Now()
	c.addServices()
	for time.Since(began) < limit && c.allServed() != nil {
		c.sleep(time.Second)
	}
	spent, balancers := c.spent(time.Since(began)), c.Sim.LoadBalancers()
	for _, service := range c.allServices() {
		if _, err := h.Serving(balancers, &service, c.workers); err != nil {
			spent.unserved++
		}
	}
	return spent
}

// replaceWith stops the controller and starts another.
func (c *cluster) replaceWith(start starter, args ...string) cost {
	c.ccm.Stop()
	c.newPhase()
	c.ccm = start(args...)
	return c.awaitSuccessor()
}

// failOver kills the leader, so the standby must wait for the lease and cannot know what was under way.
func (c *cluster) failOver(standby *h.CCM) cost {
	standby.WaitLog("to acquire leader lease")
	c.ccm.Kill()
	c.newPhase()
	c.ccm = standby
	return c.awaitSuccessor()
}

// awaitSuccessor returns what a new leader spends. The time runs from its first call to its last.
func (c *cluster) awaitSuccessor() cost {
	c.await(func() error {
		if c.Sim.Count(simulator.Match{Path: "/load_balancers"}) == 0 {
			return errors.New("no load balancer has been read")
		}
		return nil
	})
	c.settle()
	c.await(c.allServed)
	calls := c.Sim.Requests(simulator.Match{})
	return c.spent(calls[len(calls)-1].Time.Sub(calls[0].Time))
}

func (c *cluster) idle() cost {
	c.newPhase()
	c.sleep(c.size.idle)
	return c.spent(c.size.idle)
}

func (c *cluster) spent(elapsed time.Duration) cost {
	return cost{calls: c.Sim.Count(simulator.Match{}), writes: c.Sim.Count(simulator.Match{Writes: true}), elapsed: elapsed}
}

func (c *cluster) allServices() []corev1.Service {
	list, err := c.Kube.CoreV1().Services("").List(c.Ctx, metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"})
	c.Must(err)
	return list.Items
}

// allServed looks at the simulator first, to spare the API server while the answer is plainly no.
func (c *cluster) allServed() error {
	balancers := c.Sim.LoadBalancers()
	if len(balancers) != c.services {
		return fmt.Errorf("there are %d load balancers for %d Services", len(balancers), c.services)
	}
	for _, balancer := range balancers {
		if len(balancer.Targets) != len(c.workers) {
			return fmt.Errorf("load balancer %d has %d targets for %d Nodes", balancer.ID, len(balancer.Targets), len(c.workers))
		}
	}
	for _, service := range c.allServices() {
		if _, err := h.Serving(balancers, &service, c.workers); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) await(check func() error) {
	writes, since := -1, time.Now()
	for err := check(); err != nil; err = check() {
		if now := c.Sim.Count(simulator.Match{Writes: true}); now != writes {
			writes, since = now, time.Now()
		}
		if time.Since(since) > patience {
			c.t.Fatalf("gave up waiting: %v", err)
		}
		c.sleep(100 * time.Millisecond)
	}
}

func (c *cluster) settle() {
	for before := -1; before != c.Sim.Count(simulator.Match{}); c.sleep(quiet) {
		before = c.Sim.Count(simulator.Match{})
	}
}

func (c *cluster) sleep(d time.Duration) {
	select {
	case <-c.Ctx.Done():
		c.t.Fatalf("%v", context.Cause(c.Ctx))
	case <-time.After(d):
	}
}
