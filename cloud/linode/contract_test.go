package linode_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest"
	"github.com/mooring-ccm/mooring/cloud/linode"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestContract(t *testing.T) {
	cloudtest.Run(t, func(t *testing.T) cloudtest.World { return newSimulated(t).world() })
}

// simulated is the provider's cloud in the contract suite.
type simulated struct {
	*linodetest.Server
	t *testing.T
	// ids maps a Node's name to its Linode, and names maps each address back.
	ids   map[string]int
	names map[string]string
}

func newSimulated(t *testing.T) *simulated {
	s := &simulated{linodetest.New(), t, map[string]int{}, map[string]string{}}
	t.Cleanup(s.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LINODE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("LINODE_URL", s.Start())
	t.Setenv("LINODE_REGION", linodetest.Region)
	t.Setenv("LINODE_API_TOKEN", s.Token())
	t.Setenv("LINODE_API_TOKEN_FILE", filepath.Join(t.TempDir(), "absent"))
	return s
}

func (s *simulated) world() cloudtest.World {
	writes := linodetest.Match{Writes: true}
	return cloudtest.World{
		Open: s.open,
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
		Writes:         func() int { return s.Count(writes) },
		LoseNextReply:  func() { s.InjectN(writes, linodetest.LostReply(), 1) },
	}
}

func (s *simulated) open() (*cloud.Cloud, error) {
	provider, flags := linode.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	provider.AddFlags(flags)
	return provider.Open(cloud.Cluster{Name: "kubernetes", Controllers: []string{"node", "node-lifecycle", "service"}, Metrics: prometheus.NewRegistry()})
}

func (s *simulated) answer(effect linodetest.Effect) func() func() {
	return func() func() { return s.Inject(linodetest.Match{}, effect).Remove }
}

// changeAccount reaches later processes by their token, and those that run by a refusal of theirs.
func (s *simulated) changeAccount() (mend func()) {
	s.t.Setenv("LINODE_API_TOKEN", s.AddAccount().Token())
	refusal := s.Inject(linodetest.Match{Token: s.Token()}, linodetest.APIError(http.StatusUnauthorized, "Invalid Token"))
	return func() {
		refusal.Remove()
		s.t.Setenv("LINODE_API_TOKEN", s.Token())
	}
}

func (s *simulated) addInstance(name string) *v1.Node {
	added := s.AddLinode(linodetest.Linode{Label: name, PrivateIPv4: linodetest.Auto})
	s.ids[name], s.names[added.PrivateIPv4] = added.ID, name
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.NodeSpec{ProviderID: fmt.Sprint("linode://", added.ID)},
		Status: v1.NodeStatus{Addresses: []v1.NodeAddress{
			{Type: v1.NodeExternalIP, Address: added.PublicIPv4}, {Type: v1.NodeInternalIP, Address: added.PrivateIPv4},
		}},
	}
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
