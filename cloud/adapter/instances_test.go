package adapter_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/fake"

	"github.com/mooring-ccm/mooring/cloud"
)

var (
	public  = v1.NodeAddress{Type: v1.NodeExternalIP, Address: "203.0.113.7"}
	private = v1.NodeAddress{Type: v1.NodeInternalIP, Address: "10.0.0.7"}
)

// inBothVersions runs a test on a provider with Instances and Zones, and on one with InstancesV2.
func inBothVersions(t *testing.T, test func(*testing.T, *fake.Cloud, cloud.Instances)) {
	for _, v2 := range []bool{false, true} {
		t.Run(fmt.Sprint("v2=", v2), func(t *testing.T) {
			upstream := withInstance()
			upstream.EnableInstancesV2, upstream.DisableInstances, upstream.DisableZones = v2, v2, v2
			test(t, upstream, start(t, upstream).Instances)
		})
	}
}

func withInstance() *fake.Cloud {
	return &fake.Cloud{
		ExtID:         map[types.NodeName]string{"one": "1"},
		ProviderID:    map[types.NodeName]string{"one": "fake://1"},
		InstanceTypes: map[types.NodeName]string{"fake://1": "large"},
		Addresses:     []v1.NodeAddress{public, private},
		Zone:          cloudprovider.Zone{Region: "north", FailureDomain: "north-a"},
	}
}

func TestLookupAndSearch(t *testing.T) {
	inBothVersions(t, func(t *testing.T, upstream *fake.Cloud, instances cloud.Instances) {
		instance, err := instances.Lookup(t.Context(), node("renamed", "fake://1"))
		require.NoError(t, err)
		assert.Equal(t, &cloud.Instance{ProviderID: "fake://1", Type: "large", Region: "north", Zone: "north-a", Addresses: upstream.Addresses}, instance)

		matches, err := instances.Search(t.Context(), node("one", "", public))
		require.NoError(t, err)
		assert.Equal(t, "fake://1", matches.ByAddress.ProviderID)

		upstream.NodeShutdown = true
		matches, err = instances.Search(t.Context(), node("one", "", private))
		require.NoError(t, err)
		assert.Nil(t, matches.ByAddress, "other networks have the same private address")
		assert.True(t, matches.ByName.PoweredOff)

		_, err = instances.Search(t.Context(), node("nameless", ""))
		assert.ErrorContains(t, err, "only those that start with fake://")

		for failure, want := range map[error]error{cloudprovider.InstanceNotFound: nil, errRefused: errRefused} {
			upstream.MetadataErr, upstream.ExtIDErr = failure, map[types.NodeName]error{"one": failure}
			matches, err = instances.Search(t.Context(), node("one", ""))
			assert.Equal(t, want, err)
			assert.Zero(t, matches)
		}
	})
}

func TestPresence(t *testing.T) {
	inBothVersions(t, func(t *testing.T, upstream *fake.Cloud, instances cloud.Instances) {
		presence := func() cloud.Presence { return instances.Presence(t.Context(), node("one", "fake://1"), "") }
		assert.Equal(t, cloud.Gone, presence().Existence)

		upstream.ErrByProviderID = errRefused
		assert.Equal(t, cloud.Presence{Problem: cloud.Problem{Reason: "CloudCallFailed", Cause: errRefused.Error()}}, presence())

		upstream.ErrByProviderID, upstream.ExistsByProviderID, upstream.NodeShutdown = nil, true, true
		assert.Equal(t, cloud.Presence{Existence: cloud.Present, PoweredOff: true}, presence())

		upstream.ErrShutdownByProviderID = cloudprovider.NotImplemented
		assert.Equal(t, cloud.Presence{Existence: cloud.Present}, presence())
	})
}

func TestAdditionalLabelsKeepUpstreamsRules(t *testing.T) {
	labelled := node("one", "fake://1")
	labelled.Labels = map[string]string{"example.com/rack": "by hand"}
	instance, err := start(t, &fake.Cloud{EnableInstancesV2: true, AdditionalLabels: map[string]string{
		"example.com/rack": "7", "example.com/row": "2", "node-role.kubernetes.io/control-plane": "",
	}}).Instances.Lookup(t.Context(), labelled)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"example.com/row": "2"}, instance.Labels)
}

func TestNilMetadataIsNoInstance(t *testing.T) {
	_, err := start(t, &fake.Cloud{
		EnableInstancesV2:        true,
		OverrideInstanceMetadata: func(context.Context, *v1.Node) (*cloudprovider.InstanceMetadata, error) { return nil, nil },
	}).Instances.Lookup(t.Context(), node("one", "fake://1"))
	assert.ErrorIs(t, err, cloudprovider.InstanceNotFound)
}

type failingByID struct {
	*fake.Cloud
	err error
}

func (f failingByID) Instances() (cloudprovider.Instances, bool) { return f, true }

func (f failingByID) NodeAddressesByProviderID(context.Context, string) ([]v1.NodeAddress, error) {
	return nil, f.err
}

func TestNameIsUsedOnlyWhereIDIsNotImplemented(t *testing.T) {
	instance, err := start(t, failingByID{withInstance(), cloudprovider.NotImplemented}).Instances.Lookup(t.Context(), node("one", "fake://1"))
	require.NoError(t, err)
	assert.Contains(t, instance.Addresses, public)

	_, err = start(t, failingByID{withInstance(), errRefused}).Instances.Lookup(t.Context(), node("one", "fake://1"))
	assert.ErrorIs(t, err, errRefused)
}
