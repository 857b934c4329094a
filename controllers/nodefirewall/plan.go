package nodefirewall

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

const fullObject = "the Nodes' firewall"

func (o *options) plan(ctx context.Context, env controllers.Environment) (plans []controllers.Planned, err error) {
	c, err := newController(env, o)
	if err != nil {
		return nil, err
	}
	onlyServices := env.Query.AllServices != nil || env.Query.Services != nil
	switch {
	case onlyServices:
	case o.full:
		plans, err = c.planRollout(ctx)
	default:
		var abandoned []cloud.Problem
		if abandoned, err = c.abandoned(ctx); len(abandoned) > 0 {
			plans = []controllers.Planned{{Object: fullObject, Result: cloud.Result{Warnings: abandoned}}}
		}
	}
	if c.guard != nil {
		plans = append(plans, c.guard.plan(ctx, onlyServices)...)
	}
	return plans, err
}

// planRollout shows the whole rollout, not only its next step.
func (c *controller) planRollout(ctx context.Context) ([]controllers.Planned, error) {
	s, err := c.observe(ctx, c.env.Cloud.NodeFirewall.Plan)
	if err != nil {
		return nil, err
	}
	plans := []controllers.Planned{{Object: fullObject, Result: cloud.Result{Changes: s.Changes, Problems: s.Problems, Warnings: s.Warnings}}}
	r := decide(s.nodes, s.NodeFirewallState, nil)
	for _, node := range s.nodes {
		attachment, ours := s.Nodes[node.Name]
		if !ours {
			continue
		}
		planned := controllers.Planned{Object: "Node " + node.Name, Result: cloud.Result{Problems: attachment.Problems}}
		if slices.Contains(r.failed, node) {
			planned.Problems = append(planned.Problems, trialFailed(node, s.NodeFirewallState))
		} else if attachment.Attach != nil && len(s.Problems) == 0 {
			planned.Changes = []cloud.Change{{Action: cloud.Create, Target: "the attachment of " + s.Name, Details: r.when(node, c.options)}}
		}
		plans = append(plans, planned)
	}
	return plans, nil
}

func (r rollout) when(node *v1.Node, o *options) []string {
	switch {
	case node == r.trial:
		return []string{fmt.Sprintf("now, on trial: it is detached again unless it stays Ready for %s", o.trialPeriod)}
	case !slices.Contains(r.waiting, node):
		return nil
	case len(r.failed) > 0:
		return []string{"not while Node " + r.failed[0].Name + " is marked as failed"}
	case isControlPlane(node):
		return []string{"in a trial of its own, once it is Ready and no other is under way"}
	}
	return []string{"once another Node has passed its trial"}
}
