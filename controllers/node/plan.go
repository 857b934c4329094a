package node

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/address"
)

func (o *options) plan(ctx context.Context, env controllers.Environment) ([]controllers.Planned, error) {
	d := o.describer(env)
	var plans []controllers.Planned
	for _, node := range view.List(d.nodes.Lister()) {
		if env.Query.Node != "" && env.Query.Node != node.Name {
			continue
		}
		planned := controllers.Planned{Object: "Node " + node.Name}
		if instance, err := d.instanceOf(ctx, node); err != nil {
			planned.Problems = []cloud.Problem{cloud.AsProblem(err, lookupFailed)}
		} else {
			planned.Warnings = labelProblems(instance, instance.Labels)
			if details := differences(node, instance); len(details) > 0 {
				planned.Changes = []cloud.Change{{Action: cloud.Update, Target: "the Node", Details: details}}
			}
		}
		plans = append(plans, planned)
	}
	return plans, nil
}

func differences(node *v1.Node, instance *cloud.Instance) (details []string) {
	if view.Waiting(node) {
		text := "initialise it as " + instance.ProviderID
		if instance.Type != "" {
			text += ", a " + instance.Type
		}
		if instance.Region != "" {
			text += " in " + instance.Region
		}
		details = append(details, text)
	}
	if addresses := addressesToSet(node, instance); addresses != nil {
		details = append(details, addressDifferences(node.Status.Addresses, underNodeIP(node, addresses))...)
	}
	add := func(kind string, lacking map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(lacking)) {
			details = append(details, fmt.Sprintf("%s %s=%s", kind, key, lacking[key]))
		}
	}
	add("label", labelsToSet(node, instance))
	add("annotation", missing(node.Annotations, instance.Annotations))
	return details
}

func addressDifferences(observed, desired []v1.NodeAddress) (details []string) {
	only := func(verb string, these, others []v1.NodeAddress) {
		for _, entry := range these {
			if !slices.Contains(others, entry) {
				details = append(details, fmt.Sprintf("%s %s %s", verb, entry.Type, entry.Address))
			}
		}
	}
	only("add", desired, observed)
	only("remove", observed, desired)
	if len(details) == 0 && !slices.Equal(byType(observed), byType(desired)) {
		return []string{fmt.Sprintf("reorder its addresses to %v", address.In(desired))}
	}
	return details
}
