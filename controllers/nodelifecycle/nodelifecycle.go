// Package nodelifecycle wraps upstream's node lifecycle controller, so that it deletes a Node only on proof.
package nodelifecycle

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	upstreamlifecycle "k8s.io/cloud-provider/controllers/nodelifecycle"
	"k8s.io/cloud-provider/names"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/readiness"
)

type options struct {
	budget       int
	unknownRetry time.Duration
}

// Controller returns the descriptor of the node lifecycle controller.
func Controller() controllers.Controller {
	o := &options{}
	return controllers.Controller{
		Name:      "node-lifecycle",
		Aliases:   []string{names.CloudNodeLifecycleController, "cloud-node-lifecycle"},
		Summary:   "deletes a Node whose instance is proven gone, and taints one that is powered off",
		Supported: func(opened *cloud.Cloud) bool { return opened.Instances != nil },
		AddFlags: func(flags *pflag.FlagSet) {
			flags.IntVar(&o.budget, "node-deletion-budget", 10, "The most Nodes to delete in any minute. 0 deletes none.")
			flags.DurationVar(&o.unknownRetry, "node-unknown-retry-period", 30*time.Second,
				"How long to wait before asking again about an instance whose existence is unknown.")
		},
		Check:       o.check,
		Permissions: permissions,
		Setup:       o.setup,
		Plan:        o.plan,
	}
}

func permissions(controllers.Settings) []cloud.Permission {
	return upstream.NodePermissions(
		cloud.Permission{Resource: "nodes", Verbs: []string{"get", "patch"}, Reason: "taint a Node that is powered off, and record which account saw its instance"},
		cloud.Permission{Resource: "nodes", Verbs: []string{"delete"}, Reason: "remove a Node whose instance is proven gone"},
	)
}

func (o *options) check(controllers.Settings) error {
	var errs []error
	if o.budget < 0 {
		errs = append(errs, errors.New("--node-deletion-budget must be 0 or more"))
	}
	if o.unknownRetry <= 0 {
		errs = append(errs, errors.New("--node-unknown-retry-period must be above 0"))
	}
	return errors.Join(errs...)
}

func (o *options) setup(env controllers.Environment) (controllers.Loop, error) {
	nodes := upstream.Nodes(env.Informers("").Core().V1().Nodes(), view.Owned(env.Schemes()...))
	guard := newGuard(env, *o, nodes.Lister())
	if err := env.Metrics.Register(guard); err != nil {
		return nil, err
	}
	config := env.Upstream.NodeLifecycleController
	// Upstream copies every Node in every period, though it has nothing to do for most.
	unsettled := upstream.Nodes(nodes, func(node *v1.Node) bool {
		return !readiness.Ready(node) || view.HasTaint(node, upstreamlifecycle.ShutdownTaint.Key)
	})
	controller, err := upstreamlifecycle.NewCloudNodeLifecycleController(unsettled,
		upstream.WithCore(env.Client, guardedCore{env.Client.CoreV1(), guard}),
		upstream.Cloud{Name: env.Provider, Nodes: guard},
		config.NodeMonitorPeriod.Duration, int(config.ConcurrentNodeLifecycleSyncs))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		if err := newMonitor(env, *o).start(ctx, nodes); err != nil {
			return err
		}
		controller.Run(ctx, upstream.Metrics())
		return nil
	}, nil
}
