package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

func (o *options) plan(ctx context.Context, env controllers.Environment) ([]controllers.Planned, error) {
	c := newController(env, *o)
	if err := c.watch(ctx); err != nil {
		return nil, err
	}
	states := c.queried()
	plans := make([]controllers.Planned, len(states))
	var done atomic.Int32
	workqueue.ParallelizeUntil(ctx, checkWorkers, len(states), func(i int) {
		service := states[i].service
		plans[i] = controllers.Planned{
			Object: "Service " + service.Namespace + "/" + service.Name, Result: c.planForCommand(ctx, states[i], len(states)),
		}
		for _, port := range plans[i].Health {
			if port.AllDown() {
				plans[i].Outages = append(plans[i].Outages, c.downProblem(service, port))
			}
		}
		if env.Query.Progress != nil {
			env.Query.Progress(fmt.Sprintf("Read %d of %d Services", done.Add(1), len(states)))
		}
	})
	return append(plans, c.planLeftovers(ctx)...), ctx.Err()
}

// planForCommand adds what would change on the Service itself to the provider's plan. It is one among so many.
func (c *controller) planForCommand(ctx context.Context, s state, among int) cloud.Result {
	service := s.service
	if c.role(s) == skip {
		return cloud.Result{Problems: []cloud.Problem{c.ownedProblem(service)}}
	}
	request := c.queryRequest(&s, c.nodes.current(), among)
	result, err := c.plan(ctx, &s, request)
	result.Problems = append(result.Problems, problemsIn(err)...)
	own := cloud.Change{Action: cloud.Update, Target: "the Service"}
	if owner(service) != c.env.Install {
		own.Details = append(own.Details, "claim it for "+c.env.Install)
	}
	published, becomes := service.Status.LoadBalancer, result.Status
	if !request.Leaving {
		result.Warnings = append(result.Warnings, c.drainWarnings(service, s.drain)...)
	} else if len(result.Problems) == 0 {
		own.Details = append(own.Details, "remove the finalizer")
		becomes = &v1.LoadBalancerStatus{}
	}
	if becomes != nil && !sameStatus(published, *becomes) {
		own.Details = append(own.Details, fmt.Sprintf("status %s -> %s", describeStatus(published), describeStatus(*becomes)))
		if lost := lostAddress(published, *becomes); lost != "" {
			own.Disruption = "the Service loses its address " + lost
		}
	}
	if len(own.Details) > 0 {
		result.Changes = append(result.Changes, own)
	}
	return result
}

// lostAddress returns an address that is published now, and that neither its IP nor its host name would stand for.
func lostAddress(published, becomes v1.LoadBalancerStatus) string {
	for _, old := range published.Ingress {
		if !slices.ContainsFunc(becomes.Ingress, func(ingress v1.LoadBalancerIngress) bool {
			return old.IP != "" && old.IP == ingress.IP || old.Hostname != "" && old.Hostname == ingress.Hostname
		}) {
			return cmp.Or(old.IP, old.Hostname)
		}
	}
	return ""
}

func describeStatus(status v1.LoadBalancerStatus) string {
	var parts []string
	for _, ingress := range status.Ingress {
		parts = append(parts, ingress.IP, ingress.Hostname)
		if ingress.IPMode != nil {
			parts = append(parts, "ipMode="+string(*ingress.IPMode))
		}
	}
	return fmt.Sprint(strings.Fields(strings.Join(parts, " ")))
}
