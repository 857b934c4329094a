// Package hcloudccm lists the controllers of hcloud-ccm, for the program and for what is generated from it.
package hcloudccm

import (
	"fmt"

	"github.com/mooring-ccm/mooring/cloud/hetzner"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/node"
	"github.com/mooring-ccm/mooring/controllers/nodelifecycle"
	"github.com/mooring-ccm/mooring/controllers/route"
	"github.com/mooring-ccm/mooring/controllers/service"
)

// Controllers returns every one that the program can run. There is no node-ipam: Hetzner's
// chart passes --allocate-node-cidrs, but it is kube-controller-manager that allocates them.
func Controllers() []controllers.Controller {
	services := service.Controller()
	services.OffBy = func(controllers.Settings) string { return hetzner.LoadBalancersOffBy() }

	// A network is what asks for routes here, and not a flag.
	routes := route.Controller()
	routes.AskedBy, routes.AddFlags = nil, nil
	routes.OffBy = func(settings controllers.Settings) string {
		if !settings.Upstream.KubeCloudShared.ConfigureCloudRoutes {
			return "--configure-cloud-routes=false"
		}
		return hetzner.RoutesOffBy()
	}
	check := routes.Check
	routes.Check = func(settings controllers.Settings) error {
		if err := check(settings); err != nil {
			return fmt.Errorf("%w (HCLOUD_NETWORK asks for routes, unless HCLOUD_NETWORK_ROUTES_ENABLED is false)", err)
		}
		return nil
	}
	return []controllers.Controller{node.Controller(), nodelifecycle.Controller(), services, routes}
}
