package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

func (o *options) plan(ctx context.Context, env controllers.Environment) ([]controllers.Planned, error) {
	c := newController(env, *o)
	c.readServiceRanges(ctx)
	services, from, batch := c.services(), c.candidates(), time.Now()
	plans := make([]controllers.Planned, len(services))
	workqueue.ParallelizeUntil(ctx, planWorkers, len(services), func(i int) {
		plans[i] = controllers.Planned{
			Object: "Service " + services[i].Namespace + "/" + services[i].Name,
			Result: c.plan(ctx, services[i], from, batch),
		}
	})
	slices.SortFunc(plans, func(a, b controllers.Planned) int { return strings.Compare(a.Object, b.Object) })
	return plans, ctx.Err()
}

// plan adds what would change on the Service itself to the provider's plan.
func (c *controller) plan(ctx context.Context, service *v1.Service, from candidates, batch time.Time) cloud.Result {
	duty := c.duty(service)
	if duty == standBack {
		return cloud.Result{Problems: []cloud.Problem{c.heldProblem(service)}}
	}
	request := c.request(service, from)
	request.Leaving, request.Reading, request.Batch = duty == cleanUp, cloud.ReadPromptly, batch
	result, err := c.env.Cloud.LoadBalancers.Plan(ctx, request)
	if err != nil {
		result.Problems = append(result.Problems, problemsIn(err)...)
	}
	var details []string
	if conditionMessage(service, claimedCondition) != c.env.Install {
		details = append(details, "claim it for "+c.env.Install)
	}
	if shown := service.Status.LoadBalancer; result.Status != nil && !sameStatus(shown, *result.Status) {
		details = append(details, fmt.Sprintf("status %s -> %s", describeStatus(shown), describeStatus(*result.Status)))
	}
	if request.Leaving && len(result.Problems) == 0 {
		details = append(details, "remove the finalizer")
	}
	if len(details) > 0 {
		result.Changes = append(result.Changes, cloud.Change{Action: cloud.Update, Target: "the Service", Details: details})
	}
	return result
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
