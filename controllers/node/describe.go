package node

import (
	"context"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
)

const lookupFailed = "InstanceLookupFailed"

// describer answers upstream's one question: which instance is this Node?
type describer struct {
	cloudprovider.InstancesV2
	env         controllers.Environment
	nodes       coreinformers.NodeInformer
	board       *notice.Board
	matchByName bool
}

func (d *describer) InstanceMetadata(ctx context.Context, node *v1.Node) (*cloudprovider.InstanceMetadata, error) {
	instance, err := d.instanceOf(ctx, node)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		d.board.Post(node, cloud.AsProblem(err, lookupFailed))
		if view.Waiting(node) {
			// Upstream skips a waiting Node on nil, and retryWaiting brings it back.
			return nil, nil
		}
		return nil, err
	}
	d.board.Post(node, labelProblems(instance, instance.Labels)...)
	return &cloudprovider.InstanceMetadata{
		ProviderID:    instance.ProviderID,
		InstanceType:  instance.Type,
		Region:        instance.Region,
		Zone:          instance.Zone,
		NodeAddresses: addressesToSet(node, instance),
	}, nil
}

// instanceOf refuses an instance whose labels would make the API server refuse the write that initialises the Node.
func (d *describer) instanceOf(ctx context.Context, node *v1.Node) (*cloud.Instance, error) {
	instance, err := d.find(ctx, node)
	if err == nil && view.Waiting(node) {
		if problems := labelProblems(instance, nil); len(problems) > 0 {
			return nil, problems[0]
		}
	}
	return instance, err
}

func (d *describer) find(ctx context.Context, node *v1.Node) (*cloud.Instance, error) {
	if node.Spec.ProviderID != "" {
		return d.env.Cloud.Instances.Lookup(ctx, node)
	}
	matches, err := d.env.Cloud.Instances.Search(ctx, node)
	if err != nil {
		return nil, err
	}
	return choose(node, matches, d.matchByName, view.List(d.nodes.Lister()))
}

// announceArrivals tells a provider that wants to know of each Node that will be searched for.
func (d *describer) announceArrivals() error {
	expecter := d.env.Cloud.Expecter
	if expecter == nil {
		return nil
	}
	_, err := d.nodes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		if node := object.(*v1.Node); node.Spec.ProviderID == "" {
			expecter.Expect(node)
		}
	}})
	return err
}
