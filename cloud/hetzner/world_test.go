package hetzner

import (
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

// world is a simulated account, and the provider as one process has opened it.
type world struct {
	*testing.T
	*cloud.Cloud
	sim      *hetznertest.Simulator
	network  hetznertest.Network
	flags    []string
	uid      types.UID
	metrics  *prometheus.Registry
	nodes    []*v1.Node
	services []*service
	// mu guards the Services' status.
	mu sync.Mutex
}

// readings are the two sides of every question that the API's specification leaves open.
func readings() map[string]hetznertest.Quirks {
	return map[string]hetznertest.Quirks{
		"usual": {},
		"other": {
			ReadOnlyIsForbidden: true, UnknownTotals: true, IDsPerProject: true, AttachingLocksNetwork: true,
			ChangesShowLate: true, HideDeleteActions: true, CreateNeedsEveryField: true, FailedCreateLeavesBalancer: true,
			DeleteHasNoAction: true, UpdateResetsSwitches: true, OtherCheckDefaults: true, AcceptHTTPSChecks: true,
			OlderTargetErrors: true, HideAllocatedPrimaryIPs: true, UniqueCertificates: true, RoutesStayInRange: true,
		},
	}
}

// inWorld runs a test on a false clock, under each reading, with calls and actions that take time.
func inWorld(t *testing.T, test func(w *world)) {
	for name, quirks := range readings() {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				w.sim.SetQuirks(quirks)
				w.sim.SetLatency(100 * time.Millisecond)
				w.sim.SetActionTime(300 * time.Millisecond)
				w.sim.SetRateLimit(3600)
				w.restart()
				test(w)
				// A shared read outlives a caller that has given up on it.
				w.sim.ClearFaults()
				time.Sleep(time.Hour)
			})
		})
	}
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, sim: hetznertest.New(), uid: uuid.NewUUID()}
	t.Cleanup(w.sim.Close)
	w.network = w.sim.AddNetwork(hetznertest.Network{
		Name: "cluster", Range: "10.0.0.0/8",
		Subnets: []hetznertest.Subnet{{Range: "10.0.0.0/24"}, {Range: "10.0.1.0/24"}, {Range: "10.0.2.0/24", Type: "vswitch", VSwitch: 1}},
	})
	clearEnvironment(t)
	t.Setenv("HCLOUD_TOKEN", w.sim.Token())
	t.Setenv("HCLOUD_ENDPOINT", "http://cloud.invalid/v1")
	t.Setenv("ROBOT_ENDPOINT", "http://robot.invalid")
	t.Setenv("HCLOUD_NETWORK", "cluster")
	t.Setenv("HCLOUD_LOAD_BALANCERS_LOCATION", hetznertest.Location)
	return w
}

func clearEnvironment(t *testing.T) {
	variables := (&provider{}).Variables()
	for _, credential := range variables.Credentials {
		variables.Settings = append(variables.Settings, credential.Variable, credential.FileVariable)
	}
	for _, name := range append(variables.Settings, variables.Endpoints...) {
		t.Setenv(name, "")
	}
}

func (w *world) open(controllers ...string) (*cloud.Cloud, error) {
	p := &provider{network: promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		if request.URL.Host == "robot.invalid" {
			return w.sim.Robot.RoundTrip(request)
		}
		return w.sim.RoundTrip(request)
	})}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	p.AddFlags(flags)
	require.NoError(w, flags.Parse(w.flags))
	w.metrics = prometheus.NewRegistry()
	return p.Open(cloud.Cluster{
		Metrics: w.metrics, Controllers: controllers, PodRanges: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")},
	})
}

// restart opens the provider as a new process would, with these variables changed: name, value, name, value.
func (w *world) restart(variables ...string) {
	for i := 0; i < len(variables); i += 2 {
		w.Setenv(variables[i], variables[i+1])
	}
	var err error
	w.Cloud, err = w.open("service")
	require.NoError(w, err)
}

// proveDeletions gives the next process the operator's word, where the API keeps no record of a deletion.
func (w *world) proveDeletions() {
	if w.sim.Quirks().HideDeleteActions {
		w.flags = append(w.flags, "--missing-is-deleted")
	}
}

func (w *world) withRobot() {
	user, password := w.sim.Robot.Credentials()
	w.sim.Robot.SetLimits(hetznertest.RealRobotLimits())
	w.restart("ROBOT_ENABLED", "true", "ROBOT_USER", user, "ROBOT_PASSWORD", password)
}

// addNode adds a server in the network, and its initialised Node.
func (w *world) addNode(name string) *v1.Node {
	return w.addNodeOf(hetznertest.Server{Name: name, Networks: hetznertest.In(w.network.ID)})
}

func (w *world) addNodeOf(server hetznertest.Server) *v1.Node {
	server = w.sim.AddServer(server)
	node := newNode(server.Name, fmt.Sprint("hcloud://", server.ID), server.PublicIPv4)
	w.nodes = append(w.nodes, node)
	return node
}

func newNode(name, providerID string, addresses ...string) *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()}, Spec: v1.NodeSpec{ProviderID: providerID}}
	for _, text := range addresses {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			continue
		}
		entry := v1.NodeAddress{Type: v1.NodeExternalIP, Address: text}
		if addr.IsPrivate() {
			entry.Type = v1.NodeInternalIP
		}
		node.Status.Addresses = append(node.Status.Addresses, entry)
	}
	return node
}

func serverID(node *v1.Node) (id int64) {
	_, _ = fmt.Sscanf(node.Spec.ProviderID, "hcloud://%d", &id)
	return id
}

func (w *world) server(node *v1.Node) hetznertest.Server {
	server, found := w.sim.Server(serverID(node))
	require.True(w, found)
	return server
}

func (w *world) calls() int { return w.sim.Count(simulator.Match{}) }

// writes names each write since the log was reset. An action of a load balancer is named by its command alone.
func (w *world) writes() (commands []string) {
	for _, request := range w.sim.Requests(simulator.Match{Writes: true}) {
		command := request.Operation
		_, _ = fmt.Sscanf(command, "POST /load_balancers/{id}/actions/%s", &command)
		commands = append(commands, command)
	}
	return commands
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return cloud.AsProblem(err, "").Reason
}
