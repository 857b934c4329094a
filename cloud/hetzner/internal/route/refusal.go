package route

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// mostRoutes is the limit for one network.
const mostRoutes = 100

// refusal says why the API would not take a route for a pod range, so that no call is spent on it.
func refusal(network *schema.Network, node *v1.Node, pods netip.Prefix) (cloud.Problem, bool) {
	refuse := func(why, fix string) (cloud.Problem, bool) {
		cause := fmt.Sprintf("The pod range %s of Node %s is not routed, because %s", pods, node.Name, why)
		return cloud.Problem{Reason: "RouteRefused", Cause: cause, Fix: fix}, true
	}
	const moveRange = "give the cluster a pod range that the network does not use, and register the Node again"
	isOwn := func(route schema.NetworkRoute) bool { return route.Destination == pods.String() }
	if slices.ContainsFunc(network.Routes, isOwn) {
		return cloud.Problem{}, false
	}
	for _, subnet := range network.Subnets {
		if overlaps(subnet.IPRange, pods) {
			return refuse("it overlaps the network's subnet "+subnet.IPRange, moveRange)
		}
	}
	for _, route := range network.Routes {
		// A default route, as to a NAT gateway, lies over every other.
		if route.Destination != "0.0.0.0/0" && overlaps(route.Destination, pods) {
			return refuse(fmt.Sprintf("it overlaps the route of %s to %s", route.Destination, route.Gateway),
				"delete that route if it is stale; otherwise "+moveRange)
		}
	}
	if len(network.Routes) >= mostRoutes {
		return refuse(fmt.Sprintf("the network has its %d routes", mostRoutes),
			"delete the stale routes that hcloud-ccm doctor lists, or let the network plugin carry pods' traffic in a tunnel")
	}
	return cloud.Problem{}, false
}

func overlaps(text string, pods netip.Prefix) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix.Overlaps(pods)
}
