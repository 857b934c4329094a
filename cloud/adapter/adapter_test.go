package adapter_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/fake"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/adapter"
)

var errRefused = errors.New("401 Unauthorized")

func adapt(upstream cloudprovider.Interface) cloud.Provider {
	return adapter.New(adapter.Upstream{Name: "fake", Factory: func(io.Reader) (cloudprovider.Interface, error) { return upstream, nil }})
}

func start(t *testing.T, upstream cloudprovider.Interface) *cloud.Cloud {
	opened, err := adapt(upstream).Open(cloud.Cluster{Name: "shop"})
	require.NoError(t, err)
	require.NoError(t, opened.Start(t.Context(), &rest.Config{}))
	return opened
}

func node(name, providerID string, addresses ...v1.NodeAddress) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.NodeSpec{ProviderID: providerID}, Status: v1.NodeStatus{Addresses: addresses}}
}

func TestCapabilitiesFollowTheProvider(t *testing.T) {
	opened := start(t, &fake.Cloud{DisableInstances: true, DisableLoadBalancers: true, DisableRoutes: true})
	assert.Nil(t, opened.Instances)
	assert.Nil(t, opened.LoadBalancers)
	assert.Nil(t, opened.Routes)
	assert.NotNil(t, start(t, &fake.Cloud{DisableInstances: true, EnableInstancesV2: true}).Instances)
}

func TestRegisteredProviderGetsItsConfigFile(t *testing.T) {
	// Upstream's registry lasts as long as the process, so the name must be new.
	name, file := t.TempDir(), filepath.Join(t.TempDir(), "cloud.conf")
	provider := adapter.New(adapter.Upstream{Name: name})
	_, err := provider.Open(cloud.Cluster{})
	assert.ErrorContains(t, err, "import its package")

	var read []byte
	cloudprovider.RegisterCloudProvider(name, func(config io.Reader) (_ cloudprovider.Interface, err error) {
		if config != nil {
			read, err = io.ReadAll(config)
		}
		return &fake.Cloud{}, err
	})
	_, err = provider.Open(cloud.Cluster{})
	assert.NoError(t, err)
	_, err = provider.Open(cloud.Cluster{ConfigFile: file})
	assert.ErrorContains(t, err, "--cloud-config")

	require.NoError(t, os.WriteFile(file, []byte("zone = a"), 0o600))
	_, err = provider.Open(cloud.Cluster{ConfigFile: file})
	assert.NoError(t, err)
	assert.Equal(t, "zone = a", string(read))
}

type untagged struct{ *fake.Cloud }

func (untagged) HasClusterID() bool { return false }

func TestProviderWithoutClusterIDNeedsConsent(t *testing.T) {
	provider := adapt(untagged{&fake.Cloud{}})
	_, err := provider.Open(cloud.Cluster{})
	assert.ErrorContains(t, err, "--allow-untagged-cloud")
	_, err = provider.Open(cloud.Cluster{AllowUntagged: true})
	assert.NoError(t, err)
}

func TestNothingIsAskedBeforeInitialize(t *testing.T) {
	upstream := &fake.Cloud{}
	opened, err := adapt(upstream).Open(cloud.Cluster{})
	require.NoError(t, err)

	presence := opened.Instances.Presence(t.Context(), node("one", "fake://1"), "")
	assert.Equal(t, cloud.Unknown, presence.Existence)
	assert.Equal(t, "ProviderNotStarted", presence.Problem.Reason)
	_, err = opened.LoadBalancers.Reconcile(t.Context(), request("web"))
	assert.Error(t, err)
	assert.Empty(t, upstream.Calls)
}
