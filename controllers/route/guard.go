package route

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

// guard stands between the provider and upstream, which deletes every listed route that no Node
// claims and marks every Node that lacks one. Upstream is shown only what was decided.
// Each of its syncs lists the routes, then the Nodes, then writes concurrently.
type guard struct {
	env   controllers.Environment
	nodes corelisters.NodeLister
	board *notice.Board

	shown map[types.NodeName]nodeRoutes
	stale map[string]staleRoute

	// mu covers the history during the writes.
	mu sync.Mutex
	history
}

func newGuard(env controllers.Environment) *guard {
	return &guard{
		env: env, nodes: env.Informers("").Core().V1().Nodes().Lister(), board: notice.NewBoard(env.Recorder),
		history: history{created: map[cloud.Route]time.Time{}, displaced: map[cloud.Route]bool{}},
	}
}

// observe reads the routes and decides. It reports each routed Node's problem, or the lack of one.
func (g *guard) observe(ctx context.Context, report func(*v1.Node, ...cloud.Problem)) (decision, error) {
	all, owned := view.List(g.nodes), view.Owned(g.env.Schemes()...)
	ours := slices.DeleteFunc(slices.Clone(all), func(node *v1.Node) bool { return !owned(node) || len(node.Spec.PodCIDRs) == 0 })
	table, err := g.env.Cloud.Routes.List(ctx, ours)
	if ctx.Err() != nil {
		return decision{}, ctx.Err()
	}
	for _, node := range ours {
		if err != nil {
			report(node, unknown(cloud.AsProblem(err, "")))
		} else if problem, unseen := table.Unseen[node.Name]; unseen {
			report(node, unknown(problem))
		} else {
			report(node)
		}
	}
	if err != nil {
		return decision{}, err
	}
	return g.decide(table, all, owned, g.env.PodRanges), nil
}

func unknown(why cloud.Problem) cloud.Problem {
	return cloud.Problem{Reason: "RoutesUnknown", Cause: "The Node's routes and its NetworkUnavailable condition are left as they are. " + why.Cause, Fix: why.Fix}
}

func (g *guard) ListRoutes(ctx context.Context, _ string) ([]*cloudprovider.Route, error) {
	d, err := g.observe(ctx, func(node *v1.Node, problems ...cloud.Problem) { g.board.Post(node, problems...) })
	if err != nil {
		return nil, err
	}
	g.shown, g.stale = map[types.NodeName]nodeRoutes{}, map[string]staleRoute{}
	// EnableNodeAddresses makes upstream finish its deletes before it creates.
	var routes []*cloudprovider.Route
	for i, route := range d.stale {
		name := strconv.Itoa(i)
		g.stale[name] = route
		routes = append(routes, &cloudprovider.Route{Name: name, DestinationCIDR: route.Range.String(), Blackhole: true, EnableNodeAddresses: true})
	}
	for _, n := range d.nodes {
		// Upstream logs a line for each Node on each sync.
		if _, due := n.unavailable(); !due && len(n.missing) == 0 {
			continue
		}
		name := types.NodeName(n.node.Name)
		g.shown[name] = n
		for _, pods := range n.routed {
			routes = append(routes, &cloudprovider.Route{TargetNode: name, DestinationCIDR: pods.String()})
		}
	}
	return routes, nil
}

// CreateRoute leaves it to upstream to raise an error as the Event FailedToCreateRoute.
func (g *guard) CreateRoute(ctx context.Context, _, _ string, route *cloudprovider.Route) error {
	n, pods := g.shown[route.TargetNode], netip.MustParsePrefix(route.DestinationCIDR)
	if problem, refused := n.refused[pods]; refused {
		return problem
	}
	g.mu.Lock()
	g.created[cloud.Route{Range: pods, ProviderID: n.node.Spec.ProviderID}] = time.Now()
	g.mu.Unlock()
	return g.env.Cloud.Routes.Create(ctx, n.node, pods)
}

func (g *guard) DeleteRoute(ctx context.Context, _ string, route *cloudprovider.Route) error {
	stale := g.stale[route.Name]
	err := g.env.Cloud.Routes.Delete(ctx, stale.Route)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		// If it comes back, someone else made it.
		delete(g.created, cloud.Route{Range: stale.Range, ProviderID: stale.ProviderID})
	}
	switch {
	case stale.newOwner == nil || ctx.Err() != nil:
	case err != nil:
		g.env.Recorder.Event(stale.newOwner, v1.EventTypeWarning, "FailedToDeleteRoute", err.Error())
	default:
		g.env.Recorder.Eventf(stale.newOwner, v1.EventTypeNormal, "StaleRouteDeleted", "The Node's pod range %s was removed from %s", stale.Range, target(stale.Route))
		g.displaced[stale.Route] = true
	}
	return err
}

// shownNodes lists the Nodes of the current sync, each with only the ranges that need a route.
type shownNodes struct {
	upstream.Tapped
	guard *guard
}

func (s *shownNodes) Lister() corelisters.NodeLister { return shownLister{s.guard.nodes, s.guard} }

type shownLister struct {
	corelisters.NodeLister
	guard *guard
}

func (l shownLister) List(labels.Selector) ([]*v1.Node, error) {
	var nodes []*v1.Node
	for _, n := range l.guard.shown {
		node := *n.node
		node.Spec.PodCIDRs = nil
		for _, pods := range slices.Concat(n.routed, n.missing) {
			node.Spec.PodCIDRs = append(node.Spec.PodCIDRs, pods.String())
		}
		nodes = append(nodes, &node)
	}
	return nodes, nil
}
