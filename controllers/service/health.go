package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/controllers/internal/kubeproxy"
	"github.com/mooring-ccm/mooring/internal/words"
)

// healthState is what is known of a Service's health, and when to look again.
type healthState struct {
	ports []cloud.PortHealth
	// states are those that the backends had when the ports were read.
	states map[string]cloud.BackendState
	// settled is when the last change will have shown.
	settled time.Time
	// unchecked counts the readings in a row in which a port had no checked backend.
	unchecked int
	// inEveryPlan is set if the last plan from memory told the health.
	inEveryPlan bool
	// isSample is set if the next reading stands for every Service's, and inDoubt if such a reading was bad.
	isSample, inDoubt bool
}

// mostUnchecked bounds the looks at a port that has no health check at all.
const mostUnchecked = 3

// expectHealthChange asks for a reading once health checks have had time to notice a change.
func (c *controller) expectHealthChange(uid types.UID) {
	if c.options.healthPeriod == 0 {
		return
	}
	settled := time.Now().Add(c.options.healthPeriod)
	if _, tracked := c.services.update(uid, func(s *state) { s.health.settled = settled }); tracked {
		c.queues.health.Add(uid, 0, settled)
	}
}

func (c *controller) readHealth(ctx context.Context, uid types.UID, _ int) {
	s, tracked := c.services.get(uid)
	if !tracked || c.role(s) != serve {
		return
	}
	if time.Now().Before(s.health.settled) {
		// A later change has yet to show.
		c.queues.health.Add(uid, 0, s.health.settled)
	}
	request := c.idleRequest(s)
	request.HealthOnly = true
	result, err := c.dryRun(ctx, request)
	switch {
	case ctx.Err() != nil:
	case isDeferred(result):
		c.queues.health.Add(uid, 0, time.Now().Add(result.RetryAfter))
	default:
		c.reportHealth(ctx, s, result.Health, err)
	}
}

// noteHealthInPlan is for a provider whose dry runs tell the health. When they fail, the last answer must not stand.
func (c *controller) noteHealthInPlan(ctx context.Context, s state, plan cloud.Result, err error) {
	if err == nil && s.health.inEveryPlan != (plan.Health != nil) {
		c.services.update(s.service.UID, func(s *state) { s.health.inEveryPlan = plan.Health != nil })
	}
	switch {
	case plan.Health != nil:
		c.reportHealth(ctx, s, plan.Health, nil)
	case err != nil && s.health.inEveryPlan && !isDeferred(plan):
		c.reportHealth(ctx, s, nil, err)
	}
}

// reportHealth turns a reading into the condition, a Warning and the metrics.
// Nil with no error means that there is no health to tell.
func (c *controller) reportHealth(ctx context.Context, s state, ports []cloud.PortHealth, readErr error) {
	if c.options.healthPeriod == 0 {
		return
	}
	uid, states := s.service.UID, s.drain.States
	var problems []cloud.Problem
	for _, port := range ports {
		if port.AllDown() {
			problems = append(problems, c.downProblem(s.service, port))
		}
	}
	condition := healthCondition(ports, problems, readErr)
	writeErr := c.writeHealth(ctx, uid, condition)
	if writeErr != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(writeErr, "The health condition was not written", "service", klog.KObj(s.service))
	}
	s, tracked := c.services.update(uid, func(s *state) {
		s.health.unchecked++
		if condition == nil || condition.Status != metav1.ConditionUnknown {
			s.health.unchecked = 0
		}
		// A failed read must not end an alert.
		if readErr == nil {
			s.health.ports, s.health.states = ports, states
		}
	})
	if tracked && readErr == nil {
		c.healthWarnings.Post(s.service, problems...)
		c.drainByHealth(s)
	}
	mayGetChecked := s.health.unchecked > 0 && s.health.unchecked < mostUnchecked
	if len(problems) > 0 || readErr != nil || writeErr != nil || mayGetChecked {
		c.expectHealthChange(uid)
	}
}

func healthCondition(ports []cloud.PortHealth, problems []cloud.Problem, readErr error) *metav1.Condition {
	is := func(status metav1.ConditionStatus, reason, message string) *metav1.Condition {
		return &metav1.Condition{Type: healthyCondition, Status: status, Reason: reason, Message: words.Clip(message, conditions.LongestMessage)}
	}
	switch {
	case readErr != nil:
		return is(metav1.ConditionUnknown, "HealthUnknown", "The load balancer's health cannot be read: "+readErr.Error())
	case ports == nil:
		return nil
	case len(problems) > 0:
		return is(metav1.ConditionFalse, problems[0].Reason, describe(problems))
	case len(ports) == 0 || slices.ContainsFunc(ports, func(port cloud.PortHealth) bool { return port.Up == 0 }):
		return is(metav1.ConditionUnknown, "HealthUnknown",
			"The load balancer reports no health check for the backends of one or more ports")
	}
	return is(metav1.ConditionTrue, "BackendsUp", "Every port has a backend that passes its health check")
}

// writeHealth goes by the Service as it is now, since a sync may have released it during the reading.
func (c *controller) writeHealth(ctx context.Context, uid types.UID, condition *metav1.Condition) error {
	s, tracked := c.services.get(uid)
	if !tracked || c.role(s) != serve || owner(s.service) != c.env.Install {
		return nil
	}
	_, err := c.patch(ctx, s.service, anyVersion, func(service *v1.Service) {
		if condition == nil {
			meta.RemoveStatusCondition(&service.Status.Conditions, healthyCondition)
		} else {
			meta.SetStatusCondition(&service.Status.Conditions, *condition)
		}
	})
	return err
}

func (c *controller) downProblem(service *v1.Service, port cloud.PortHealth) cloud.Problem {
	cause := fmt.Sprintf("Every backend of %s fails its health check, so it serves nothing", port.Port)
	pods := c.pods(cache.MetaObjectToName(service))
	if nodes := c.excludedHosts(pods); isLocal(service) && len(nodes) > 0 {
		return cloud.Problem{
			Reason: "AllBackendsDown",
			Cause: fmt.Sprintf("%s. The Service is Local, and has ready pods only on Node %s, which is labelled %s",
				cause, words.Some(nodes), v1.LabelNodeExcludeBalancers),
			Fix: "run a pod on another Node, remove that label, or set externalTrafficPolicy to Cluster",
		}
	}
	var fixes []string
	switch {
	case pods == nil:
		command := fmt.Sprintf("kubectl -n %s describe service %s", service.Namespace, service.Name)
		fixes = append(fixes, "if the Service has no ready pod, start one ("+command+" lists its endpoints)")
	case !anyReady(pods):
		cause += ". The Service has no ready pod"
		fixes = append(fixes, "start one, or correct the selector")
	default:
		fixes = append(fixes, "if the pods do not answer on the targetPort, correct it")
	}
	for _, advice := range []string{kubeproxy.Advice(c.nodes.current().candidates, port.ReachedAt), port.Advice} {
		if advice != "" {
			fixes = append(fixes, advice)
		}
	}
	return cloud.Problem{Reason: "AllBackendsDown", Cause: cause, Fix: strings.Join(fixes, "; ")}
}

// excludedHosts names the Nodes that have ready pods, if every one of them has always had the exclusion label.
func (c *controller) excludedHosts(pods map[string]drain.PodState) (names []string) {
	for _, node := range c.nodes.current().all {
		if pods[node.Name] != drain.Ready {
			continue
		}
		if !node.AlwaysExcluded {
			return nil
		}
		names = append(names, node.Name)
	}
	return names
}
