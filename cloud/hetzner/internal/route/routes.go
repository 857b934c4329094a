// Package route routes each Node's pod range to its server's address in the private network.
package route

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/backoff"
	"github.com/mooring-ccm/mooring/internal/times"
)

// tableAge is how long a change that someone else makes to the routes may go unseen.
const tableAge = 2 * time.Minute

const conflictRetries = 3

// Routes implements cloud.Routes.
type Routes struct {
	client  *api.Client
	catalog *server.Catalog
	network *server.Network

	// writing is held for a whole action, since a network runs one at a time.
	writing chan struct{}

	mu        sync.Mutex
	lastWrite time.Time
	// owners remembers whose each route was. A route has no ID or label, and its gateway's address is soon reused.
	owners map[schema.NetworkRoute]string
}

// New returns the routes of a network.
func New(client *api.Client, catalog *server.Catalog, network *server.Network) *Routes {
	return &Routes{
		client: client, catalog: catalog, network: network,
		writing: make(chan struct{}, 1), owners: map[schema.NetworkRoute]string{},
	}
}

// List implements cloud.Routes.
func (r *Routes) List(ctx context.Context, nodes []*v1.Node) (cloud.RouteTable, error) {
	r.mu.Lock()
	moment := times.Latest(r.lastWrite, time.Now().Add(-tableAge))
	r.mu.Unlock()
	network, err := r.network.Since(ctx, moment)
	if err != nil {
		return cloud.RouteTable{}, err
	}
	table := cloud.RouteTable{IPv4Only: true, Unseen: map[string]cloud.Problem{}, Refused: map[netip.Prefix]cloud.Problem{}}
	serving := map[schema.NetworkRoute]string{}
	for _, node := range nodes {
		gateways, err := r.gateways(ctx, node, network.ID)
		if err != nil {
			table.Unseen[node.Name] = cloud.AsProblem(err, "CloudCallFailed")
			continue
		}
		for _, pods := range address.PodRanges(node) {
			for _, gateway := range gateways {
				serving[routeOf(pods, gateway)] = node.Spec.ProviderID
			}
			if problem, refused := refusal(network, node, pods); refused {
				table.Refused[pods] = problem
			}
		}
	}
	table.Routes = r.attribute(network.Routes, serving)
	return table, nil
}

// attribute gives each route the providerID of the Node that it serves, or last served.
func (r *Routes) attribute(listed []schema.NetworkRoute, serving map[schema.NetworkRoute]string) (routes []cloud.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	owners := map[schema.NetworkRoute]string{}
	for _, route := range listed {
		owner, serves := serving[route]
		if !serves {
			owner = r.owners[route]
		}
		owners[route] = owner
		if destination, err := netip.ParsePrefix(route.Destination); err == nil {
			routes = append(routes, cloud.Route{Range: destination, ProviderID: owner, Name: route.Gateway})
		}
	}
	r.owners = owners
	return routes
}

// gateways returns the addresses of a Node's server in the network, the main one first.
func (r *Routes) gateways(ctx context.Context, node *v1.Node, network int64) ([]netip.Addr, error) {
	ref, err := server.RefOf(node)
	if err != nil {
		return nil, err
	}
	if ref.Robot {
		return nil, notInNetwork(node, ref, "a route cannot lead to a vSwitch: let the network plugin carry its pods' traffic")
	}
	attached, err := r.catalog.Attached(ctx, ref.ID, network)
	if err == nil && len(attached) == 0 {
		return nil, notInNetwork(node, ref, "attach the server to that network")
	}
	return attached, err
}

func notInNetwork(node *v1.Node, ref server.Ref, fix string) cloud.Problem {
	return cloud.Problem{
		Reason: "ServerNotInNetwork", Fix: fix,
		Cause: fmt.Sprintf("Node %s is %s, which is not among the servers of HCLOUD_NETWORK", node.Name, ref),
	}
}

func routeOf(pods netip.Prefix, gateway netip.Addr) schema.NetworkRoute {
	return schema.NetworkRoute{Destination: pods.String(), Gateway: gateway.String()}
}

// Create implements cloud.Routes.
func (r *Routes) Create(ctx context.Context, node *v1.Node, pods netip.Prefix) error {
	network, err := r.network.ID(ctx)
	if err != nil {
		return err
	}
	gateways, err := r.gateways(ctx, node, network)
	if err != nil {
		return err
	}
	route := routeOf(pods, gateways[0])
	if err := r.write(ctx, "add_route", route, true); err != nil {
		return cloudapi.Explain(err, "The pod range %s cannot be routed to %s", pods, route.Gateway)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owners[route] = node.Spec.ProviderID
	return nil
}

// Delete implements cloud.Routes. The API takes the gateway too, so a route that has changed meanwhile stays.
func (r *Routes) Delete(ctx context.Context, route cloud.Route) error {
	listed := schema.NetworkRoute{Destination: route.Range.String(), Gateway: route.Name}
	if err := r.write(ctx, "delete_route", listed, false); err != nil {
		return cloudapi.Explain(err, "The route of %s to %s cannot be deleted", route.Range, route.Name)
	}
	return nil
}

// write succeeds also if the API refuses and the route is there, or not there, as wanted.
func (r *Routes) write(ctx context.Context, command string, route schema.NetworkRoute, wanted bool) error {
	network, err := r.network.ID(ctx)
	if err != nil {
		return err
	}
	select {
	case r.writing <- struct{}{}:
		defer func() { <-r.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	action, err := r.client.Actions.Start(ctx, "networks", network, command, route)
	// A server that joins the network makes it busy for a moment, and its Node is waiting for this route.
	for tries := 0; tries < conflictRetries && api.HasCode(err, "conflict") && backoff.Sleep(ctx, time.Second) == nil; tries++ {
		action, err = r.client.Actions.Start(ctx, "networks", network, command, route)
	}
	if err == nil {
		err = r.client.Actions.Await(ctx, action)
	}
	r.mu.Lock()
	r.lastWrite = time.Now()
	r.mu.Unlock()
	if !cloudapi.Is(err, cloudapi.Rejected, cloudapi.NotFound) {
		return err
	}
	if now, readErr := r.network.Since(ctx, time.Now()); readErr == nil && slices.Contains(now.Routes, route) == wanted {
		return nil
	}
	return err
}
