package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
)

// fewServices is how many are cheaper to read one by one than from a list of the whole account.
const fewServices = 3

// queried returns the Services that a command asks about, by name.
func (c *controller) queried() []state {
	states := c.services.list()
	if proposed := c.env.Query.Services; proposed != nil {
		states = nil
		for _, service := range proposed {
			states = append(states, state{service: service})
		}
	}
	states = slices.DeleteFunc(states, func(s state) bool { return c.role(s) == ignore })
	slices.SortFunc(states, func(a, b state) int {
		return cmp.Or(strings.Compare(a.service.Namespace, b.service.Namespace), strings.Compare(a.service.Name, b.service.Name))
	})
	return states
}

// queryRequest is the controller's own request, for a command that asks about so many Services.
// It leaves its decision in the state.
func (c *controller) queryRequest(s *state, nodes nodeSet, among int) cloud.Request {
	c.updateDrain(s, nodes)
	request := c.newRequest(*s, nodes, cloud.PriorityCheck)
	request.DryRun, request.NotOlderThan = true, time.Now()
	if among > fewServices {
		request.ListedSince = c.started
	}
	if all := c.env.Query.AllServices; all != nil {
		request.Publisher = func(address string) *v1.Service {
			for _, other := range all() {
				if other.UID != s.service.UID && publishes(other, address) {
					return other
				}
			}
			return nil
		}
	}
	return request
}

// served lists the Services for the describe and wait commands.
func (o *options) served(ctx context.Context, env controllers.Environment) (func() []controllers.Served, error) {
	c := newController(env, *o)
	return func() (served []controllers.Served) {
		states, nodes := c.queried(), c.nodes.current()
		for _, s := range states {
			one := controllers.Served{
				Request:    c.queryRequest(&s, nodes, len(states)),
				Explain:    func(node string) controllers.NodeStanding { return c.standing(s, nodes.all, node) },
				NoteUnused: func(unused []string) { c.services.update(s.service.UID, func(s *state) { s.unusedNodes = unused }) },
			}
			if c.role(s) == skip {
				one.Owner = owner(s.service)
			}
			served = append(served, one)
		}
		return served
	}, c.watch(ctx)
}

func (c *controller) standing(s state, nodes []drain.Node, name string) controllers.NodeStanding {
	i, found := slices.BinarySearchFunc(nodes, name, func(node drain.Node, name string) int { return strings.Compare(node.Name, name) })
	if !found {
		// It has been deleted while the command runs, or waits to be initialised.
		return controllers.NodeStanding{Cause: "it is no candidate"}
	}
	standing := controllers.NodeStanding{Cause: nodes[i].Causes.String(), Kept: s.drain.Kept[name]}
	if standing.Kept == drain.KeptCauseOff {
		if standing.OptedOut = c.optsOut(s, name); !standing.OptedOut {
			return controllers.NodeStanding{Kept: "--disable-drain-on turns draining off for its cause, " + standing.Cause}
		}
		return standing
	}
	// A Node that was unused when the cloud was read may be a backend by now.
	standing.Unsure = standing.Kept == drain.KeptPodsUnknown || standing.Kept != "" && len(s.unusedNodes) > 0
	return standing
}
