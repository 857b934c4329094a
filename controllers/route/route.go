// Package route wraps upstream's route controller, so that it touches only the routes of this cluster's Nodes.
package route

import (
	"context"
	"errors"
	"net"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/wait"
	upstreamroute "k8s.io/cloud-provider/controllers/route"
	"k8s.io/cloud-provider/names"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
)

type options struct{ enabled bool }

// Controller returns the descriptor of the route controller.
func Controller() controllers.Controller {
	o := &options{}
	return controllers.Controller{
		Name:      "route",
		Aliases:   []string{names.NodeRouteController},
		Summary:   "routes each Node's pod range to its instance",
		AskedBy:   o.askedBy,
		Supported: func(opened *cloud.Cloud) bool { return opened.Routes != nil },
		AddFlags: func(flags *pflag.FlagSet) {
			flags.BoolVar(&o.enabled, "enable-route-controller", false,
				"Route each Node's pod range to its instance, unless --configure-cloud-routes=false. Needs --cluster-cidr.")
		},
		Check:       check,
		Permissions: permissions,
		Setup:       setup,
		Plan:        plan,
	}
}

func (o *options) askedBy(settings controllers.Settings) string {
	if o.enabled && settings.Upstream.KubeCloudShared.ConfigureCloudRoutes {
		return "--enable-route-controller"
	}
	return ""
}

func permissions(controllers.Settings) []cloud.Permission {
	return upstream.NodePermissions(
		cloud.Permission{Resource: "nodes/status", Verbs: []string{"patch"}, Reason: "set a Node's NetworkUnavailable condition"},
	)
}

func check(settings controllers.Settings) error {
	var errs []error
	shared := settings.Upstream.KubeCloudShared
	if len(settings.PodRanges) == 0 {
		errs = append(errs, errors.New("the route controller needs --cluster-cidr, the range that contains every Node's pod range"))
	}
	if !shared.ConfigureCloudRoutes {
		errs = append(errs, errors.New("--controllers asks for the route controller, but --configure-cloud-routes=false turns it off: drop one"))
	}
	if shared.RouteReconciliationPeriod.Duration <= 0 {
		errs = append(errs, errors.New("--route-reconciliation-period must be above 0"))
	}
	return errors.Join(errs...)
}

func setup(env controllers.Environment) (controllers.Loop, error) {
	guard := newGuard(env)
	nodes := &shownNodes{Tapped: upstream.Tapped{NodeInformer: env.Informers("").Core().V1().Nodes()}, guard: guard}
	var cluster []*net.IPNet
	for _, prefix := range env.PodRanges {
		cluster = append(cluster, &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())})
	}
	shared := env.Upstream.KubeCloudShared
	controller, err := upstreamroute.New(guard, env.Client, nodes, shared.ClusterName, cluster)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		period := shared.RouteReconciliationPeriod.Duration
		if nodes.Handler != nil {
			// Under its watch-based feature gate, upstream counts on an informer resync for retries.
			go wait.UntilWithContext(ctx, func(context.Context) { nodes.Handler.OnAdd(nil, false) }, period)
		}
		controller.Run(ctx, period, upstream.Metrics())
		return nil
	}, nil
}
