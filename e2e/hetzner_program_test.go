package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// The driver's behaviour is tested in process. This checks how the program wires it to the controllers.
func TestHetznerProgramWithTheFlagsOfHetznersChart(t *testing.T) {
	z := newHetznerEnv(t)
	e, sim := z.Env, z.Sim
	network := sim.AddNetwork(hetznertest.Network{Name: "cluster", Range: "10.0.0.0/8", Subnets: []hetznertest.Subnet{{Range: "10.0.0.0/24"}}})
	server := sim.AddServer(hetznertest.Server{Name: "worker", Networks: hetznertest.In(network.ID)})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e.Must(err)
	e.Must(listener.Close())
	e.Vars = map[string]string{
		"HCLOUD_TOKEN": sim.Token(), "HCLOUD_ENDPOINT": sim.Endpoint(), "HCLOUD_NETWORK": "cluster", "HCLOUD_SERVER_CACHE_MAX_AGE": "1s",
		"HCLOUD_LOAD_BALANCERS_LOCATION": hetznertest.Location, "HCLOUD_METRICS_ADDRESS": listener.Addr().String(),
	}
	args := []string{
		"--cloud-provider=hcloud", "--allow-untagged-cloud", "--route-reconciliation-period=1s", "--webhook-secure-port=0",
		"--feature-gates=CloudControllerManagerWatchBasedRoutesReconciliation=true", "--allocate-node-cidrs=true",
		"--cluster-cidr=10.244.0.0/16", "--leader-elect=false", "--load-balancer-resync-period=1s", "--service-health-period=1s",
	}
	worker := e.AddNode("worker", h.Waiting, h.ProviderID(fmt.Sprint("hcloud://", server.ID)), func(node *corev1.Node) {
		node.Spec.PodCIDRs = []string{"10.244.1.0/24"}
	})
	install, _ := e.InstallWithoutChart("hcloud-cloud-controller-manager", args...)
	ccm := install.Start(args...)
	assert.Contains(t, ccm.WaitLog("Starting"), `"node,node-lifecycle,service,route"`)

	assert.Equal(t, []string{server.PrivateIP(network.ID)}, h.Addresses(e.WaitInitialised(worker), corev1.NodeInternalIP))
	web := e.AddService("web")
	assert.Equal(t, e.WaitIngress(web).IP, sim.LoadBalancers()[0].IPv4)
	e.WaitCondition(web, "LoadBalancerInSync", true)
	e.WaitCondition(web, "LoadBalancerHealthy", true)
	assert.Equal(t, 1, sim.Count(simulator.Match{Path: "/load_balancers", Writes: true}))

	sim.UpdateLoadBalancer(sim.LoadBalancers()[0].ID, func(lb *hetznertest.LoadBalancer) { lb.Targets = nil })
	e.WaitWarning(web, "DriftDetected", "target worker")
	e.WaitEvent(web, "LoadBalancerChanged", "target worker")
	for command, says := range map[string]string{
		"doctor": "No findings", "plan": "Nothing to change", "describe service web": "serving, up",
	} {
		report, _ := e.Exec(append(strings.Fields(command), "--kubeconfig="+e.Kubeconfig())...)
		assert.Contains(t, report, says)
	}
	response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	e.Must(err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	e.Must(err)
	assert.Contains(t, string(metrics), `hcloud_api_requests_total{api_endpoint="/networks/-/actions/add_route",code="201",method="post"} 1`)
	ccm.Stop()

	// Robot's Nodes are this provider's too, and variables turn controllers off.
	e.Vars["ROBOT_ENABLED"], e.Vars["ROBOT_ENDPOINT"] = "true", sim.Robot.Start()
	e.Vars["ROBOT_USER"], e.Vars["ROBOT_PASSWORD"] = sim.Robot.Credentials()
	e.Vars["HCLOUD_NETWORK_ROUTES_ENABLED"] = "false"
	metal := sim.Robot.AddServer(hetznertest.RobotServer{Name: "metal"})
	assert.Contains(t, install.Start(args...).WaitLog("Starting"), `"node,node-lifecycle,service"`)
	foreign := e.AddNode("foreign", h.ProviderID("aws:///i-1"), h.NotReady)
	e.WaitInitialised(e.AddNode("metal", h.Waiting, h.ProviderID(fmt.Sprint("hrobot://", metal.Number))))
	e.WaitEvent(web, "LoadBalancerChanged", "target metal")

	sim.DeleteServer(server.ID)
	e.UpdateNodeStatus(worker, h.NotReady)
	e.WaitNodeGone(worker)
	require.True(t, e.NodeExists(foreign))
	e.DeleteService(web)
	e.WaitServiceGone(web)
	assert.Empty(t, sim.LoadBalancers())
	assert.EqualValues(t, 1, e.WaitEvent(web, "DeletedLoadBalancer").Count)
	assert.Empty(t, e.Events(web, "Waiting", "SyncLoadBalancerFailed"), "to await an action is no trouble")
}
