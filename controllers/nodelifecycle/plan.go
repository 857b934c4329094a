package nodelifecycle

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

func (o *options) plan(ctx context.Context, env controllers.Environment) ([]controllers.Planned, error) {
	nodes := upstream.Nodes(env.Informers("").Core().V1().Nodes(), view.Owned(env.Schemes()...)).Lister()
	g := newGuard(env, *o, nodes)
	var plans []controllers.Planned
	for _, node := range view.List(nodes) {
		if env.Query.Node != "" && env.Query.Node != node.Name {
			continue
		}
		plans = append(plans, controllers.Planned{Object: "Node " + node.Name, Result: g.plan(ctx, node)})
	}
	return plans, nil
}

// plan asks the guard what upstream would ask it.
func (g *guard) plan(ctx context.Context, node *v1.Node) (result cloud.Result) {
	var details []string
	tainted := slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == cloudproviderapi.TaintNodeShutdown })
	if readiness.Ready(node) {
		if tainted {
			details = append(details, "remove the taint "+cloudproviderapi.TaintNodeShutdown)
		}
	} else if exists, err := g.InstanceExists(ctx, node); err != nil {
		result.Problems = []cloud.Problem{cloud.AsProblem(err, "InstanceExistenceUnknown")}
	} else if answer := g.answers[node.Name]; !exists {
		result.Changes = []cloud.Change{{Action: cloud.Delete, Target: "the Node", Details: []string{node.Spec.ProviderID + " is gone: " + answer.Proof}}}
		return result
	} else if answer.PoweredOff && !tainted {
		details = append(details, "taint "+cloudproviderapi.TaintNodeShutdown)
	}
	if witness, err := newWitness(ctx, g.env, node); witness != "" {
		details = append(details, "annotation "+view.WitnessAnnotation+"="+witness)
	} else if err != nil && readiness.Ready(node) {
		if presence := g.presence(ctx, node); presence.Existence == cloud.Gone {
			result.Warnings = []cloud.Problem{goneButReady(node, presence.Proof)}
		}
	}
	if len(details) > 0 {
		result.Changes = []cloud.Change{{Action: cloud.Update, Target: "the Node", Details: details}}
	}
	return result
}
