package adapter_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/fake"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/adapter"
)

type withClient struct {
	*fake.Cloud
	client kubernetes.Interface
}

func (w *withClient) Initialize(builder cloudprovider.ControllerClientBuilder, _ <-chan struct{}) {
	w.client = builder.ClientOrDie("fake")
}

func TestInspectionAsksAndWritesNothing(t *testing.T) {
	assert.Nil(t, start(t, &fake.Cloud{}).Inspect, "the author has not said that it is safe")

	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "{}")
	}))
	defer apiServer.Close()
	upstream := &withClient{Cloud: &fake.Cloud{ExistsByProviderID: true, ExternalIP: net.ParseIP("203.0.113.9")}}
	opened, err := adapter.New(adapter.Upstream{
		Name: "fake", Inspectable: true, Factory: func(io.Reader) (cloudprovider.Interface, error) { return upstream, nil },
	}).Open(cloud.Cluster{})
	require.NoError(t, err)
	require.NoError(t, opened.Inspect(t.Context(), &rest.Config{Host: apiServer.URL}))

	_, err = upstream.client.CoreV1().Nodes().Get(t.Context(), "one", metav1.GetOptions{})
	assert.NoError(t, err)
	assert.ErrorContains(t, upstream.client.CoreV1().Nodes().Delete(t.Context(), "one", metav1.DeleteOptions{}), "write nothing")
	assert.Equal(t, cloud.Present, opened.Instances.Presence(t.Context(), node("one", "fake://1"), "").Existence)

	upstream.ClearCalls()
	web := request("web", node("one", "fake://1"))
	plan := func(exists, leaving bool) cloud.Result {
		upstream.Exists, web.Leaving = exists, leaving
		result, err := opened.LoadBalancers.Reconcile(t.Context(), dryRun(web))
		require.NoError(t, err)
		return result
	}
	assert.Equal(t, cloud.Create, plan(false, false).Changes[0].Action)
	assert.Equal(t, cloud.Delete, plan(true, true).Changes[0].Action)
	assert.Empty(t, plan(false, true).Changes)
	served := plan(true, false)
	assert.Empty(t, served.Changes)
	assert.Equal(t, "203.0.113.9", served.Status.Ingress[0].IP)
	assert.Equal(t, "SettingsNotCompared", served.Warnings[0].Reason)
	assert.Empty(t, upstream.Calls)

	upstream.Err = errRefused
	_, err = opened.LoadBalancers.Reconcile(t.Context(), dryRun(web))
	assert.ErrorIs(t, err, errRefused)
}
