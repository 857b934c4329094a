package linode_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest"
	"github.com/mooring-ccm/mooring/cloud/linode"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestContract(t *testing.T) {
	t.Run("without a VPC", func(t *testing.T) {
		cloudtest.Run(t, func(t *testing.T) cloudtest.World { return newSimulated(t).world() })
	})
	for _, generation := range []string{linodetest.LegacyConfig, linodetest.LinodeInterfaces} {
		t.Run("in a VPC, with "+generation+" interfaces", func(t *testing.T) {
			cloudtest.Run(t, func(t *testing.T) cloudtest.World {
				s := newSimulated(t)
				s.generation = generation
				s.subnetID = s.AddVPC(linodetest.VPC{Label: "cluster", Subnets: []linodetest.Subnet{{IPv4: "10.0.0.0/16"}}}).Subnets[0].ID
				return s.world()
			})
		})
	}
}

// simulated is the provider's cloud in the contract suite.
type simulated struct {
	*linodetest.Server
	t *testing.T
	// subnetID is zero outside a VPC.
	subnetID   int
	generation string
	// ids maps a Node's name to its Linode, and names maps each address back.
	ids   map[string]int
	names map[string]string
	// crashed is asked before each write, if it is set.
	crashed atomic.Pointer[func() bool]
}

func newSimulated(t *testing.T) *simulated {
	s := &simulated{Server: linodetest.New(), t: t, ids: map[string]int{}, names: map[string]string{}}
	t.Cleanup(s.Close)
	serveInMemory(t, s.Server)
	return s
}

func (s *simulated) world() cloudtest.World {
	writes := linodetest.Match{Writes: true}
	return cloudtest.World{
		Open:      s.open,
		FakeClock: true,
		Faults: map[string]func() func(){
			"a refused token":         s.answer(linodetest.APIError(http.StatusUnauthorized, "Invalid Token")),
			"a missing grant":         s.answer(linodetest.APIError(http.StatusForbidden, "Unauthorized")),
			"404 on every path":       s.answer(linodetest.APIError(http.StatusNotFound, "Not found")),
			"a proxy's 404":           s.answer(linodetest.HTML(http.StatusNotFound)),
			"another account's token": s.changeAccount,
		},
		AddInstance: s.addInstance,
		PowerOff: func(node *v1.Node) {
			s.UpdateLinode(s.ids[node.Name], func(l *linodetest.Linode) { l.Status = "offline" })
		},
		DeleteInstance: func(node *v1.Node) { s.DeleteLinode(s.ids[node.Name]) },
		LoadBalancers:  s.loadBalancers,
		PodRanges:      []netip.Prefix{netip.MustParsePrefix("10.0.128.0/24"), netip.MustParsePrefix("10.0.129.0/24"), netip.MustParsePrefix("10.0.130.0/24")},
		Routes:         s.routes,
		Writes:         func() int { return s.Count(writes) },
		LoseNextReply:  func() { s.InjectN(writes, linodetest.LostReply(), 1) },

		CrashAfter:    s.crashAfter,
		OpenPorts:     s.openPorts,
		BackendStates: s.backendStates,
		BreakPort:     breakPort,
		Throttle:      s.throttle,

		Preserve:        func(service *v1.Service) { setOption(service, "preserve", "true") },
		AddLoadBalancer: s.addNodeBalancer,
		DelayNextWrite: func() func() {
			return s.InjectN(writes, linodetest.Late(linodetest.HTML(http.StatusGatewayTimeout)), 1).Land
		},
		TakeOver: func(service, from *v1.Service) { setOption(service, "take-over-from", string(from.UID)) },
		Reads:    func() int { return s.Count(linodetest.Match{Method: http.MethodGet}) },
	}
}

func (s *simulated) open() (*cloud.Cloud, error) {
	provider, flags := linode.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	provider.AddFlags(flags)
	cluster := cloud.Cluster{
		Name: "kubernetes", PodRanges: []netip.Prefix{netip.MustParsePrefix("10.0.128.0/17")},
		Controllers: []string{"node", "node-lifecycle", "service"}, Metrics: prometheus.NewRegistry(), Leading: s.leading,
	}
	if s.subnetID != 0 {
		cluster.Controllers = append(cluster.Controllers, "route")
		require.NoError(s.t, flags.Set("vpc-names", "cluster"))
	}
	return provider.Open(cluster)
}

func (s *simulated) answer(effect linodetest.Effect) func() func() {
	return func() func() { return s.Inject(linodetest.Match{}, effect).Remove }
}

// changeAccount reaches later processes by their token, and those that run by a refusal of theirs.
func (s *simulated) changeAccount() (end func()) {
	s.t.Setenv("LINODE_API_TOKEN", s.AddAccount().Token())
	refusal := s.Inject(linodetest.Match{Token: s.Token()}, linodetest.APIError(http.StatusUnauthorized, "Invalid Token"))
	return func() {
		refusal.Remove()
		s.t.Setenv("LINODE_API_TOKEN", s.Token())
	}
}

func (s *simulated) addInstance(name string) *v1.Node {
	added := linodetest.Linode{Label: name, PrivateIPv4: linodetest.Auto}
	if s.subnetID != 0 {
		added = linodetest.Linode{Label: name, InterfaceGeneration: s.generation, VPC: &linodetest.VPCInterface{SubnetID: s.subnetID}}
	}
	added = s.AddLinode(added)
	internal := added.PrivateIPv4
	if added.VPC != nil {
		internal = added.VPC.IPv4
	}
	s.ids[name], s.names[internal] = added.ID, name
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()},
		Spec:       v1.NodeSpec{ProviderID: fmt.Sprint("linode://", added.ID)},
		Status: v1.NodeStatus{Addresses: []v1.NodeAddress{
			{Type: v1.NodeExternalIP, Address: added.PublicIPv4}, {Type: v1.NodeInternalIP, Address: internal},
		}},
	}
}

func (s *simulated) routes() map[netip.Prefix]string {
	routes, ranges := map[netip.Prefix]string{}, s.RoutedRanges()
	for name, id := range s.ids {
		for _, text := range ranges[id] {
			routes[netip.MustParsePrefix(text)] = name
		}
	}
	return routes
}

func (s *simulated) loadBalancers() (list []cloudtest.LoadBalancer) {
	for _, balancer := range s.NodeBalancers() {
		var found cloudtest.LoadBalancer

		ports := map[string]int{}
		for _, config := range balancer.Configs {
			found.Ports = append(found.Ports, int32(config.Port))
			for _, address := range config.Addresses() {
				ports[s.names[netip.MustParseAddrPort(address).Addr().String()]]++
			}
		}
		for name, count := range ports {
			if count != len(found.Ports) {
				name += " on some ports"
			}
			found.Backends = append(found.Backends, name)
		}
		list = append(list, found)
	}
	return list
}
