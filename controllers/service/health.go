package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/words"
)

// healthState is what is known of a Service's health, and when to look again.
type healthState struct {
	ports []cloud.PortHealth
	// due is zero if the next drift check is soon enough. settled is when the last change will have shown.
	due, settled time.Time
	// unchecked counts the readings in a row in which a port had no checked backend.
	unchecked int
	// inEveryPlan is set if the last plan from memory told the health.
	inEveryPlan bool
}

// mostUnchecked bounds the looks at a port that has no health check at all.
const mostUnchecked = 3

func allDown(port cloud.PortHealth) bool { return port.Up == 0 && port.Down > 0 }

// expectHealthChange asks for a look once health checks have had time to notice a change.
func (c *controller) expectHealthChange(uid types.UID) {
	if c.options.healthPeriod == 0 {
		return
	}
	s, tracked := c.services.update(uid, func(s *state) {
		if s.health.settled = time.Now().Add(c.options.healthPeriod); s.health.due.IsZero() {
			s.health.due = s.health.settled
		}
	})
	if tracked {
		c.scheduler.Add(uid, healthLane, s.health.due)
	}
}

func (c *controller) checkHealth(ctx context.Context, s state) {
	request := c.request(s, healthLane)
	request.DryRun, request.HealthOnly, request.Priority = true, true, cloud.PriorityIdle
	result, err := c.env.Cloud.LoadBalancers.Reconcile(ctx, request)
	switch {
	case ctx.Err() != nil:
	case err == nil && result.Health == nil && conditionMessage(s.service, healthyCondition) == "":
		c.services.update(s.service.UID, func(s *state) { s.health.due = time.Time{} })
	default:
		c.reportHealth(ctx, s, result.Health, err)
	}
}

// loseHealth is for a provider whose plans tell the health. A Service whose syncs fail gets no plan, so the last answer would stand for ever.
func (c *controller) loseHealth(ctx context.Context, s state, syncErr error) {
	if s.health.inEveryPlan && conditionMessage(s.service, healthyCondition) != "" {
		c.reportHealth(ctx, s, nil, syncErr)
	}
}

// reportHealth turns a reading into the condition, a Warning and the metrics.
func (c *controller) reportHealth(ctx context.Context, s state, ports []cloud.PortHealth, readErr error) {
	if c.options.healthPeriod == 0 {
		return
	}
	var problems []cloud.Problem
	for _, port := range ports {
		if allDown(port) {
			problems = append(problems, c.downProblem(s.service, port))
		}
	}
	status, reason, message := metav1.ConditionTrue, "BackendsUp", "Every port has a backend that passes its health check"
	switch {
	case readErr != nil:
		status, reason, message = metav1.ConditionUnknown, "HealthUnknown", "The load balancer's health cannot be read: "+readErr.Error()
	case len(problems) > 0:
		status, reason, message = metav1.ConditionFalse, problems[0].Reason, describe(problems)
	case len(ports) == 0 || slices.ContainsFunc(ports, func(port cloud.PortHealth) bool { return port.Up == 0 }):
		status, reason, message = metav1.ConditionUnknown, "HealthUnknown", "The load balancer reports no health check for the backends of one or more ports"
	}
	var writeErr error
	if owner(s.service) == c.env.Install {
		_, writeErr = c.patch(ctx, s.service, false, func(service *v1.Service) {
			setCondition(service, healthyCondition, status, reason, words.Clip(message, longestMessage))
		})
	}
	if writeErr != nil && ctx.Err() == nil {
		klog.ErrorS(writeErr, "The health condition was not written", "service", klog.KObj(s.service))
	}
	settled := s.health.settled
	s, tracked := c.services.update(s.service.UID, func(s *state) {
		if s.health.due = (time.Time{}); time.Now().Before(s.health.settled) || !s.health.settled.Equal(settled) {
			s.health.due = s.health.settled
		}
		if s.health.unchecked++; status != metav1.ConditionUnknown {
			s.health.unchecked = 0
		}
		// A failed read must not end an alert.
		if readErr == nil {
			s.health.ports = ports
		}
	})
	if !tracked {
		return
	}
	if readErr == nil {
		c.healthBoard.Post(s.service, problems...)
	}
	if len(problems) > 0 || readErr != nil || writeErr != nil || s.health.unchecked > 0 && s.health.unchecked < mostUnchecked {
		c.expectHealthChange(s.service.UID)
	}
}

func (c *controller) downProblem(service *v1.Service, port cloud.PortHealth) cloud.Problem {
	cause := fmt.Sprintf("Every backend of %s fails its health check, so it serves nothing", port.Port)
	var fixes []string
	switch pods := c.pods(cache.MetaObjectToName(service)); {
	case pods == nil:
		fixes = append(fixes, fmt.Sprintf("if the Service has no ready pod, start one (kubectl -n %s describe service %s lists its endpoints)", service.Namespace, service.Name))
	case !anyReady(pods):
		cause += ". The Service has no ready pod"
		fixes = append(fixes, "start one, or correct the selector")
	default:
		fixes = append(fixes, "if the pods do not answer on the targetPort, correct it")
	}
	if port.Advice != "" {
		fixes = append(fixes, port.Advice)
	}
	return cloud.Problem{Reason: "AllBackendsDown", Cause: cause, Fix: strings.Join(fixes, "; ")}
}
