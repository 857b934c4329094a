package backend

import (
	"net/url"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestNodeOfAnotherControllerMayReportAnUnlistedAddress(t *testing.T) {
	t.Parallel()
	sim := linodetest.New()
	defer sim.Close()
	other := sim.AddLinode(linodetest.Linode{PrivateIPv4: linodetest.Auto})
	linode := sim.AddLinode(linodetest.Linode{PrivateIPv4: linodetest.Auto, SharedIPv4: []string{other.PublicIPv4}, IPv6Ranges: []string{"2600:3c06:e001:5::/64"}})
	base, err := url.Parse(sim.Start())
	require.NoError(t, err)
	token, err := cloudapi.FixedToken(sim.Token())
	require.NoError(t, err)
	client, err := api.New(api.Config{URL: base, Version: "v4", Timeout: time.Minute, Token: token, Metrics: prometheus.NewRegistry()})
	require.NoError(t, err)
	validator := Validator{Catalog: instance.NewCatalog(client, time.Hour, "")}

	for public, want := range map[string]string{"2600:3c06:e001:5::1": linode.PrivateIPv4, other.PublicIPv4: linode.PrivateIPv4, "203.0.113.9": "invalid IP"} {
		node := &v1.Node{Spec: v1.NodeSpec{ProviderID: "k3s://worker"}}
		node.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeExternalIP, Address: public}, {Type: v1.NodeInternalIP, Address: linode.PrivateIPv4}}
		require.Equal(t, want, validator.Candidates(t.Context(), []*v1.Node{node}, Path{Region: linodetest.Region})[0].Addr.String(), public)
	}
}
