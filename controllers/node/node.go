// Package node wraps upstream's node controller, which initialises Nodes and keeps their addresses current.
package node

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	upstreamnode "k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/names"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

const (
	matchNameOrAddress = "name-or-address"
	matchAddress       = "address"
)

type options struct{ match string }

// Controller returns the descriptor of the node controller.
func Controller() controllers.Controller {
	o := &options{}
	return controllers.Controller{
		Name:      "node",
		Aliases:   []string{names.CloudNodeController, "cloud-node"},
		Summary:   "initialises Nodes and keeps their addresses and labels current",
		Supported: func(opened *cloud.Cloud) bool { return opened.Instances != nil },
		AddFlags: func(flags *pflag.FlagSet) {
			flags.StringVar(&o.match, "node-match", matchNameOrAddress,
				"How a waiting Node with no providerID is matched to an instance: name-or-address, "+
					"or address (by public IP only, for clusters that also run another provider's controller).")
		},
		Check:       o.check,
		Permissions: permissions,
		Setup:       o.setup,
		Plan:        o.plan,
	}
}

func permissions(controllers.Settings) []cloud.Permission {
	return upstream.NodePermissions(
		cloud.Permission{Resource: "nodes", Verbs: []string{"update"}, Reason: "set a new Node's providerID and remove its uninitialized taint"},
		cloud.Permission{Resource: "nodes", Verbs: []string{"get", "patch"}, Reason: "keep a Node's labels and annotations current"},
		cloud.Permission{Resource: "nodes/status", Verbs: []string{"patch"}, Reason: "set a Node's addresses"},
	)
}

func (o *options) check(controllers.Settings) error {
	o.match = strings.ToLower(strings.TrimSpace(o.match))
	if o.match != matchNameOrAddress && o.match != matchAddress {
		return fmt.Errorf("--node-match is %q: use %s or %s", o.match, matchNameOrAddress, matchAddress)
	}
	return nil
}

func (o *options) describer(env controllers.Environment) *describer {
	owned := view.Owned(env.Schemes()...)
	return &describer{
		env:         env,
		matchByName: o.match == matchNameOrAddress,
		board:       notice.NewBoard(env.Recorder),
		nodes: upstream.Nodes(env.Informers("").Core().V1().Nodes(), func(node *v1.Node) bool {
			return owned(node) || node.Spec.ProviderID == "" && view.Waiting(node)
		}),
	}
}

func (o *options) setup(env controllers.Environment) (controllers.Loop, error) {
	d := o.describer(env)
	return func(ctx context.Context) error {
		labeler := newLabeler(d)
		watched := &upstream.Tapped{NodeInformer: d.nodes}
		config := env.Upstream
		controller, err := upstreamnode.NewCloudNodeController(watched, env.Client,
			upstream.Cloud{Name: env.Provider, Nodes: d}, config.NodeStatusUpdateFrequency.Duration,
			config.NodeController.ConcurrentNodeSyncs, config.NodeController.ConcurrentNodeStatusUpdates)
		if err != nil {
			return err
		}
		if err := labeler.start(ctx); err != nil {
			return err
		}
		if err := d.announceArrivals(); err != nil {
			return err
		}
		go retryWaiting(ctx, watched, config.NodeLifecycleController.NodeMonitorPeriod.Duration)
		controller.RunWithContext(ctx, upstream.Metrics())
		return nil
	}, nil
}
