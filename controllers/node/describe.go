package node

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"
	nodehelpers "k8s.io/cloud-provider/node/helpers"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
	"github.com/mooring-ccm/mooring/controllers/internal/view"
	"github.com/mooring-ccm/mooring/internal/address"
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
	d.board.Post(node)
	return &cloudprovider.InstanceMetadata{
		ProviderID:    instance.ProviderID,
		InstanceType:  instance.Type,
		Region:        instance.Region,
		Zone:          instance.Zone,
		NodeAddresses: addressesToSet(node, instance),
	}, nil
}

func (d *describer) instanceOf(ctx context.Context, node *v1.Node) (*cloud.Instance, error) {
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
	expecter, wanted := d.env.Cloud.Instances.(cloud.Expecter)
	if !wanted {
		return nil
	}
	_, err := d.nodes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		if node := object.(*v1.Node); node.Spec.ProviderID == "" {
			expecter.Expect(node)
		}
	}})
	return err
}

// addressesToSet returns the instance's addresses plus any --node-ip that the cloud
// does not list, such as a VLAN address. It returns none if the Node has them all:
// upstream would patch on every pass a Node with two addresses of one type.
func addressesToSet(node *v1.Node, instance *cloud.Instance) []v1.NodeAddress {
	addresses := slices.Clone(instance.Addresses)
	listed := address.In(addresses)
	for _, provided := range address.Provided(node) {
		if !slices.Contains(listed, provided) {
			addresses = append(addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: provided.String()})
		}
	}
	if !view.Waiting(node) && slices.Equal(byType(underNodeIP(node, addresses)), byType(node.Status.Addresses)) {
		return nil
	}
	return addresses
}

// byType keeps only the order within each type, which is all that counts: a strategic merge regroups the list.
func byType(addresses []v1.NodeAddress) []v1.NodeAddress {
	return slices.SortedStableFunc(slices.Values(addresses), func(a, b v1.NodeAddress) int { return cmp.Compare(a.Type, b.Type) })
}

// underNodeIP returns the addresses that upstream writes: --node-ip evicts the others of its type.
func underNodeIP(node *v1.Node, addresses []v1.NodeAddress) []v1.NodeAddress {
	if provided, ok := node.Annotations[cloudproviderapi.AnnotationAlphaProvidedIPAddr]; ok {
		addresses, _ = nodehelpers.GetNodeAddressesFromNodeIP(provided, addresses)
	}
	return addresses
}
