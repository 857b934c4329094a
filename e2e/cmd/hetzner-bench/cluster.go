package main

import (
	"context"
	"errors"
	"fmt"
	"time"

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

// cluster is one control plane and project, and the controller that serves them.
type cluster struct {
	*h.Hetzner
	size
	t       h.T
	start   func() *h.CCM
	ccm     *h.CCM
	workers []h.HetznerWorker
}

// cost is what one phase took.
type cost struct {
	calls, writes int
	elapsed       time.Duration
}

// life is what each phase cost one controller.
type life struct {
	create, join, leave, restart cost
	megabytes                    float64
}

func newCluster(ctx context.Context, t h.T, suite *h.Suite, size size) *cluster {
	c := &cluster{Hetzner: suite.NewHetznerEnv(t), size: size, t: t}
	c.Ctx, c.Args = ctx, nil
	delete(c.Vars, "HCLOUD_SERVER_CACHE_MAX_AGE")
	c.Sim.SetLatency(100 * time.Millisecond)
	c.Sim.SetActionTime(300 * time.Millisecond)
	c.Sim.SetRateLimit(hetznertest.RealRateLimit)
	return c
}

func (c *cluster) startOurs() *h.CCM { return c.Start("") }

func (c *cluster) live() (l life) {
	for i := range c.nodes {
		c.workers = append(c.workers, c.Register(fmt.Sprint("worker-", i)))
	}
	c.ccm = c.start()
	for _, worker := range c.workers {
		c.WaitInitialised(worker.Node)
	}
	c.settle()
	l.create = c.measure(func() {
		for i := range c.services {
			c.AddService(fmt.Sprint("web-", i), h.Ports(80, 443), h.Located)
		}
	})
	l.join = c.measure(func() { c.workers = append(c.workers, c.Register("joiner")) })
	l.leave = c.measure(func() {
		c.DeleteNode(c.workers[0].Node)
		c.workers = c.workers[1:]
	})
	l.megabytes = (&fleet.Fleet{Env: c.Env, CCM: c.ccm}).Memory().Peak
	l.restart = c.replaceWith(c.start)
	return l
}

// measure times a change until every Service is served. The calls that trail after that count too.
func (c *cluster) measure(change func()) cost {
	c.Sim.ResetLog()
	began := time.Now()
	change()
	c.await(c.allServed)
	elapsed := time.Since(began)
	c.settle()
	return c.spent(elapsed)
}

// replaceWith stops the controller and starts another. The time runs from its first call to its last.
func (c *cluster) replaceWith(start func() *h.CCM) cost {
	c.ccm.Stop()
	c.Sim.ResetLog()
	c.ccm = start()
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
	c.Sim.ResetLog()
	c.sleep(c.size.idle)
	return c.spent(c.size.idle)
}

func (c *cluster) spent(elapsed time.Duration) cost {
	return cost{c.Sim.Count(simulator.Match{}), c.Sim.Count(simulator.Match{Writes: true}), elapsed}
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
	list, err := c.Kube.CoreV1().Services("").List(c.Ctx, metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"})
	c.Must(err)
	for i := range list.Items {
		if _, err := h.Serving(balancers, &list.Items[i], c.workers); err != nil {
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
