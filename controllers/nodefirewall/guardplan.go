package nodefirewall

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/internal/words"
)

// plan shows the guard's changes, and where nodePorts are open. For some Services alone it cannot know the whole
// of the rules, so it says only which of their ports will close.
func (g *guard) plan(ctx context.Context, onlyServices bool) []controllers.Planned {
	planned := controllers.Planned{Object: "the guard of the nodePorts"}
	if g.blind() {
		planned.Warnings = g.abandoned(ctx)
		return unlessEmpty(planned)
	}
	services := g.services.list()
	if g.env.Query.Services != nil {
		services = g.env.Query.Services
	}
	if !onlyServices && !g.options.scoped {
		// A user who may not read the lease gets a plan that finds the guard by its attachments.
		_ = g.mark.load(ctx)
	}
	var state cloud.GuardState
	var err error
	if request := g.request(services); g.provider != nil && (len(request.Services) > 0 || g.mark.stored != "") {
		request.OnlyOpen = request.OnlyOpen || onlyServices
		state, err = g.provider.PlanGuard(ctx, request)
	}
	if !onlyServices && !g.options.scoped {
		planned.Changes = state.Changes
	}
	for _, finding := range g.findings(services, state, err) {
		problem := describeOpen(finding.OpenNodes)
		problem.Cause = "For Service " + words.Some(finding.services) + ": " + problem.Cause
		switch {
		case finding.Reason == turnedOff:
		case !finding.Pending || g.options.scoped:
			planned.Warnings = append(planned.Warnings, problem)
		default:
			planned.Outages = append(planned.Outages, problem)
			if onlyServices {
				planned.Changes = append(planned.Changes, finding.closing())
			}
		}
	}
	return unlessEmpty(planned)
}

func unlessEmpty(planned controllers.Planned) []controllers.Planned {
	if len(planned.Changes)+len(planned.Warnings)+len(planned.Outages) == 0 {
		return nil
	}
	return []controllers.Planned{planned}
}

// finding is the Services that are open on the same Nodes for the same cause.
type finding struct {
	cloud.OpenNodes
	services []string
}

func (f finding) closing() cloud.Change {
	return cloud.Change{Action: cloud.Update, Target: "the guard", Details: []string{
		fmt.Sprintf("drop the nodePorts of Service %s for outsiders, on Node %s", words.Some(f.services), words.Some(f.Nodes)),
	}}
}

func (g *guard) findings(services []*v1.Service, state cloud.GuardState, err error) (found []finding) {
	for _, service := range services {
		if !g.owns(service) || !g.restricted(service) {
			continue
		}
		for _, open := range g.openNodes(service, state, err) {
			i := slices.IndexFunc(found, func(f finding) bool {
				return f.Problem == open.Problem && slices.Equal(f.Nodes, open.Nodes)
			})
			if i < 0 {
				i, found = len(found), append(found, finding{OpenNodes: open})
			}
			found[i].services = append(found[i].services, nameOf(service))
		}
	}
	return found
}
