package nodefirewall

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// warnIfAbandoned takes the place of sync while the full firewall is off. The firewall is not removed, since that
// would open every port of the Nodes.
func (c *controller) warnIfAbandoned(ctx context.Context) (succeeded bool) {
	problems, err := c.abandoned(ctx)
	if err != nil {
		// The token may have lost its scope with the feature, so this waits for the next Node or period.
		klog.ErrorS(err, "Could not learn whether the Nodes' former firewall is still attached")
		return true
	}
	warn(c.env, c.board, problems...)
	for _, node := range view.List(c.nodes.Lister()) {
		if stage, _ := stageOf(node); stage == "" && !c.options.scoped {
			c.board.Post(node, problems...)
		}
	}
	return true
}

// abandoned makes no call in a cluster that never had the full firewall.
func (c *controller) abandoned(ctx context.Context) (problems []cloud.Problem, err error) {
	observer := c.env.Cloud.NodeFirewallObserver
	if observer == nil {
		return nil, nil
	}
	nodes := view.List(c.nodes.Lister())
	for _, firewall := range c.formerFirewalls(nodes) {
		if c.harmless[firewall] {
			continue
		}
		problem, err := observer.Abandoned(ctx, firewall, nodes)
		if err != nil {
			return nil, err
		}
		if c.harmless[firewall] = problem == nil; problem != nil {
			problems = append(problems, *problem)
		}
	}
	return problems, nil
}

// formerFirewalls returns the firewalls that the Nodes are marked with, less those that another installation keeps.
// A mark that names no installation is taken for that of the one which initialises Nodes.
func (c *controller) formerFirewalls(nodes []*v1.Node) []string {
	ours, others := map[string]bool{}, map[string]bool{}
	for _, node := range nodes {
		_, firewall := stageOf(node)
		switch keeper := node.Annotations[keeperAnnotation]; {
		case firewall == "":
		case keeper == c.env.Install, keeper == "" && slices.Contains(c.env.Controllers, nodeController):
			ours[firewall] = true
		case keeper != "":
			others[firewall] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ours)), func(firewall string) bool { return others[firewall] })
}
