package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
)

var reservedLabel = regexp.MustCompile(`(^|\.)(kubernetes|k8s)\.io/`)

type instances struct{ *adapted }

// upstream prefers InstancesV2, as upstream's controllers do.
func (i instances) upstream() (cloudprovider.InstancesV2, error) {
	if err := i.ready(); err != nil {
		return nil, err
	}
	if current, ok := i.InstancesV2(); ok {
		return current, nil
	}
	older, _ := i.Instances()
	return olderInstances{older, i.adapted}, nil
}

func (i instances) Lookup(ctx context.Context, node *v1.Node) (*cloud.Instance, error) {
	upstream, err := i.upstream()
	if err != nil {
		return nil, err
	}
	return describe(ctx, upstream, node)
}

// Search cannot learn how the provider matched, so a match is by name unless a public address bears it out.
func (i instances) Search(ctx context.Context, node *v1.Node) (cloud.Matches, error) {
	upstream, err := i.upstream()
	if err != nil {
		return cloud.Matches{}, err
	}
	instance, err := describe(ctx, upstream, node)
	if err != nil {
		return cloud.Matches{}, unless(err, cloudprovider.InstanceNotFound)
	}
	if !strings.HasPrefix(instance.ProviderID, i.scheme) {
		return cloud.Matches{}, cloud.Problem{
			Reason: "InstanceNotMatched",
			Cause:  fmt.Sprintf("Node %s is not initialised: the provider gives it the providerID %q, and only those that start with %s are managed", node.Name, instance.ProviderID, i.scheme),
			Fix:    "give its kubelet --provider-id, or set adapter.Upstream.Name to the provider's scheme",
		}
	}
	matched := node.DeepCopy()
	matched.Spec.ProviderID = instance.ProviderID
	if instance.Addresses, err = ownAddresses(ctx, upstream, matched, instance); err != nil {
		return cloud.Matches{}, err
	}
	for _, reported := range address.OfNode(node) {
		if address.IsPublic(reported) && slices.Contains(address.In(instance.Addresses), reported) {
			return cloud.Matches{ByAddress: instance}, nil
		}
	}
	if instance.PoweredOff, err = upstream.InstanceShutdown(ctx, matched); unless(err, cloudprovider.NotImplemented) != nil {
		return cloud.Matches{}, err
	}
	return cloud.Matches{ByName: instance}, nil
}

// ownAddresses asks again without the Node's addresses. Some providers repeat those, which would bear out any match.
func ownAddresses(ctx context.Context, upstream cloudprovider.InstancesV2, matched *v1.Node, found *cloud.Instance) ([]v1.NodeAddress, error) {
	if len(address.OfNode(matched)) == 0 {
		return found.Addresses, nil
	}
	silent := matched.DeepCopy()
	silent.Status.Addresses = nil
	delete(silent.Annotations, cloudproviderapi.AnnotationAlphaProvidedIPAddr)
	instance, err := describe(ctx, upstream, silent)
	if err != nil {
		return nil, err
	}
	return instance.Addresses, nil
}

func (i instances) Presence(ctx context.Context, node *v1.Node, _ string) cloud.Presence {
	exists := false
	upstream, err := i.upstream()
	if err == nil {
		exists, err = upstream.InstanceExists(ctx, node)
	}
	switch {
	case err != nil:
		return cloud.Presence{Problem: cloud.AsProblem(err, "CloudCallFailed")}
	case !exists:
		return cloud.Presence{Existence: cloud.Gone, Proof: "the provider says that it does not exist"}
	}
	poweredOff, err := upstream.InstanceShutdown(ctx, node)
	return cloud.Presence{Existence: cloud.Present, PoweredOff: poweredOff && err == nil}
}

func describe(ctx context.Context, upstream cloudprovider.InstancesV2, node *v1.Node) (*cloud.Instance, error) {
	metadata, err := upstream.InstanceMetadata(ctx, node)
	if err != nil {
		return nil, err
	}
	if metadata == nil {
		return nil, cloudprovider.InstanceNotFound
	}
	// Such providers count on upstream never to overwrite a label, nor to set one of Kubernetes' own.
	labels := maps.Clone(metadata.AdditionalLabels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		_, set := node.Labels[key]
		return set || reservedLabel.MatchString(key)
	})
	return &cloud.Instance{
		ProviderID: cmp.Or(node.Spec.ProviderID, metadata.ProviderID),
		Type:       metadata.InstanceType, Region: metadata.Region, Zone: metadata.Zone,
		Addresses: metadata.NodeAddresses, Labels: labels,
	}, nil
}

// olderInstances presents Instances and Zones as InstancesV2.
type olderInstances struct {
	older cloudprovider.Instances
	*adapted
}

func (o olderInstances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	return o.older.InstanceExistsByProviderID(ctx, node.Spec.ProviderID)
}

func (o olderInstances) InstanceShutdown(ctx context.Context, node *v1.Node) (bool, error) {
	return o.older.InstanceShutdownByProviderID(ctx, node.Spec.ProviderID)
}

func (o olderInstances) InstanceMetadata(ctx context.Context, node *v1.Node) (*cloudprovider.InstanceMetadata, error) {
	id, name := node.Spec.ProviderID, types.NodeName(node.Name)
	if id == "" {
		bare, err := o.older.InstanceID(ctx, name)
		if unless(err, cloudprovider.NotImplemented) != nil {
			return nil, err
		}
		if bare == "" {
			return &cloudprovider.InstanceMetadata{}, nil
		}
		id = o.ProviderName() + "://" + bare
	}
	addresses, err := ask(ctx, id, o.older.NodeAddressesByProviderID, name, o.older.NodeAddresses)
	if err != nil {
		return nil, err
	}
	instanceType, err := ask(ctx, id, o.older.InstanceTypeByProviderID, name, o.older.InstanceType)
	if err != nil {
		return nil, err
	}
	var zone cloudprovider.Zone
	if zones, ok := o.Zones(); ok {
		if zone, err = ask(ctx, id, zones.GetZoneByProviderID, name, zones.GetZoneByNodeName); err != nil {
			return nil, err
		}
	}
	return &cloudprovider.InstanceMetadata{
		ProviderID: id, InstanceType: instanceType, NodeAddresses: addresses, Region: zone.Region, Zone: zone.FailureDomain,
	}, nil
}

// ask goes by name only where the provider cannot go by ID. After any other failure, the name might be another machine's.
func ask[T any](ctx context.Context, id string, byID func(context.Context, string) (T, error),
	name types.NodeName, byName func(context.Context, types.NodeName) (T, error),
) (T, error) {
	answer, err := byID(ctx, id)
	if errors.Is(err, cloudprovider.NotImplemented) {
		return byName(ctx, name)
	}
	return answer, err
}
