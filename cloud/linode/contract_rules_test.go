package linode_test

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// These methods let the contract suite look at the cloud, and tamper with it.

// crashAfter stops the writes where a lost lease would: just before each is sent.
func (s *simulated) crashAfter(writes int) (end func()) {
	var sent atomic.Int64
	s.crashed.Store(new(func() bool { return sent.Add(1) > int64(writes) }))
	return func() { s.crashed.Store(nil) }
}

func (s *simulated) leading() error {
	if crashed := s.crashed.Load(); crashed != nil && (*crashed)() {
		return errors.New("the process has crashed")
	}
	return nil
}

func (s *simulated) openPorts() (open []int32) {
	for _, balancer := range s.NodeBalancers() {
		for _, config := range balancer.Configs {
			protocol := "TCP"
			if config.Protocol == "udp" {
				protocol = "UDP"
			}
			if balancer.Reachable(protocol, "198.51.100.1", config.Port) {
				open = append(open, int32(config.Port))
			}
		}
	}
	return open
}

func (s *simulated) backendStates() map[string]cloud.BackendState {
	modes := map[string]cloud.BackendState{"accept": cloud.Serving, "backup": cloud.Standby, "reject": cloud.Leaving, "drain": cloud.Leaving}
	states := map[string]cloud.BackendState{}
	for _, config := range s.NodeBalancers()[0].Configs {
		for _, backend := range config.Backends {
			name := s.names[netip.MustParseAddrPort(backend.Address).Addr().String()]
			require.Contains(s.t, modes, backend.Mode)
			if state, seen := states[name]; seen {
				require.Equal(s.t, state, modes[backend.Mode], "every port treats %s alike", name)
			}
			states[name] = modes[backend.Mode]
		}
	}
	return states
}

func breakPort(service *v1.Service, port int32) (fix func()) {
	service.Annotations = map[string]string{
		fmt.Sprint("service.beta.kubernetes.io/linode-loadbalancer-port-", port): `{"protocol": "https", "tls-secret-name": "absent"}`,
	}
	return func() { service.Annotations = nil }
}

func (s *simulated) throttle() (delay time.Duration, end func()) {
	// The longest window of Linode's rate limits. The client believes no Retry-After much longer than that.
	const seconds = 60
	return seconds * time.Second, s.Inject(linodetest.Match{Operation: "POST /nodebalancers"}, linodetest.Throttle(seconds)).Remove
}

func setOption(service *v1.Service, key, value string) {
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, "service.beta.kubernetes.io/linode-loadbalancer-"+key, value)
}

func (s *simulated) addNodeBalancer() (use func(*v1.Service)) {
	body := map[string]any{"region": linodetest.Region, "label": "by-hand"}
	if s.subnetID != 0 {
		body["vpcs"] = []map[string]any{{"subnet_id": s.subnetID}}
	}
	id := s.MustDo("POST", "/nodebalancers", body).ID()
	return func(service *v1.Service) { setOption(service, "nodebalancer-id", fmt.Sprint(id)) }
}
