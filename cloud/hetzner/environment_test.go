package hetzner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryBadVariableIsNamedBeforeAnyCall(t *testing.T) {
	w := newWorld(t)
	bad := map[string]string{
		"HCLOUD_TOKEN": "two words", "HCLOUD_ENDPOINT": "https://user:hunter2@cloud.invalid", "HCLOUD_DEBUG": "maybe",
		"HCLOUD_INSTANCES_ADDRESS_FAMILY": "both", "HCLOUD_SERVER_CACHE_MAX_AGE": "10", "HCLOUD_METRICS_ADDRESS": "8233",
		"HCLOUD_LOAD_BALANCERS_NETWORK_ZONE": "eu-central", "HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_INTERVAL": "1s",
		"HCLOUD_LOAD_BALANCERS_DISABLE_IPV6": "2", "ROBOT_ENABLED": "true", "ROBOT_USER": "alone", "ROBOT_CACHE_TIMEOUT": "-1m",
	}
	for name, value := range bad {
		t.Setenv(name, value)
	}
	_, err := w.open("route")
	require.Error(t, err)
	for name := range bad {
		assert.ErrorContains(t, err, name)
	}
	assert.NotContains(t, err.Error(), "hunter2")
	assert.NotContains(t, err.Error(), "two words")
	assert.Zero(t, w.calls())
}

func TestVariableWinsOverItsFile(t *testing.T) {
	inWorld(t, func(w *world) {
		file, other := filepath.Join(w.TempDir(), "token"), w.sim.AddProject()
		require.NoError(w, os.WriteFile(file, []byte(other.Token()+"\n"), 0o600))
		w.addNode("worker")
		w.restart("HCLOUD_TOKEN_FILE", file)
		assert.Contains(w, w.Examiner.Examine(w.Context(), nil).Credentials, "servers: 1")
		w.restart("HCLOUD_TOKEN", "")
		assert.Contains(w, w.Examiner.Examine(w.Context(), nil).Credentials, "servers: 0")
	})
}

func TestVariablesThatTurnControllersOff(t *testing.T) {
	clearEnvironment(t)
	assert.Contains(t, RoutesOffBy(), "HCLOUD_NETWORK")
	assert.Empty(t, LoadBalancersOffBy())
	t.Setenv("HCLOUD_NETWORK", "cluster")
	assert.Empty(t, RoutesOffBy())
	t.Setenv("HCLOUD_NETWORK_ROUTES_ENABLED", "false")
	t.Setenv("HCLOUD_LOAD_BALANCERS_ENABLED", "false")
	assert.Equal(t, "HCLOUD_NETWORK_ROUTES_ENABLED=false", RoutesOffBy())
	assert.Equal(t, "HCLOUD_LOAD_BALANCERS_ENABLED=false", LoadBalancersOffBy())
}

func TestMetricsOfHetznersController(t *testing.T) {
	inWorld(t, func(w *world) {
		assert.Equal(w, ":8233", w.PlainMetrics)
		w.Instances.Presence(w.Context(), newNode("gone", "hcloud://5"), "")
		require.NoError(w, testutil.GatherAndCompare(w.metrics, strings.NewReader(`
# HELP hcloud_api_requests_total Replies from the Hetzner Cloud API.
# TYPE hcloud_api_requests_total counter
hcloud_api_requests_total{api_endpoint="/servers",code="200",method="get"} 1
hcloud_api_requests_total{api_endpoint="/servers/-",code="404",method="get"} 1
hcloud_api_requests_total{api_endpoint="/servers/actions",code="200",method="get"} 1
`), "hcloud_api_requests_total"))
		w.restart("HCLOUD_METRICS_ENABLED", "false")
		assert.Empty(w, w.PlainMetrics)
	})
}

func TestRobotsLoginIsReadAsWindowsSavesIt(t *testing.T) {
	w := newWorld(t)
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("\xff\xfep\x00w\x00\r\x00\n\x00"), 0o600))
	w.restart("ROBOT_ENABLED", "true", "ROBOT_USER", "\ufeffuser\r\n", "ROBOT_PASSWORD_FILE", file)
	env, err := readEnvironment()
	require.NoError(t, err)
	assert.Equal(t, []string{"user", "pw"}, []string{env.robot.User, env.robot.Password})
}
