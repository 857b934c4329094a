package cloudtest

import (
	"errors"
	"net/netip"
	"sync"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
)

// Memory is a provider with every capability, whose cloud is a few maps.
// World is the way to arrange and inspect it. It is safe for concurrent use.
type Memory struct {
	mu        sync.Mutex
	machines  map[string]*machine // by providerID
	balancers map[types.UID]balancer
	routes    map[netip.Prefix]*machine
	// lastAddress is the public address that was given out last.
	lastAddress netip.Addr

	writes        int
	refusing      bool
	loseNextReply bool
}

// NewMemory returns an empty cloud.
func NewMemory() *Memory {
	return &Memory{
		machines:    map[string]*machine{},
		balancers:   map[types.UID]balancer{},
		routes:      map[netip.Prefix]*machine{},
		lastAddress: netip.MustParseAddr("203.0.113.0"),
	}
}

// Name implements cloud.Provider.
func (*Memory) Name() string { return "memory" }

// AddFlags implements cloud.Provider.
func (*Memory) AddFlags(*pflag.FlagSet) {}

// Open implements cloud.Provider.
func (m *Memory) Open(cloud.Cluster) (*cloud.Cloud, error) {
	return &cloud.Cloud{Instances: memoryInstances{m}, LoadBalancers: memoryBalancers{m}, Routes: memoryNetwork{m}, PodNetwork: memoryNetwork{m}}, nil
}

// World returns the back door. Its one fault is "unauthorised".
func (m *Memory) World() World {
	return World{
		Open: func() (*cloud.Cloud, error) { return m.Open(cloud.Cluster{}) },
		Faults: map[string]func() func(){"unauthorised": func() func() {
			m.set(&m.refusing, true)
			return func() { m.set(&m.refusing, false) }
		}},
		AddInstance:    m.addInstance,
		PowerOff:       m.powerOff,
		DeleteInstance: m.deleteInstance,
		LoadBalancers:  m.listBalancers,
		PodRanges:      []netip.Prefix{netip.MustParsePrefix("10.244.1.0/24"), netip.MustParsePrefix("10.244.2.0/24")},
		Routes:         m.listRoutes,
		Writes: func() int {
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.writes
		},
		LoseNextReply: func() { m.set(&m.loseNextReply, true) },
	}
}

func (m *Memory) set(field *bool, value bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*field = value
}

// call stands for one request to a cloud's API.
func (m *Memory) call(handle func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refusing {
		return cloud.Problem{Reason: "Unauthorised", Cause: "The cloud refuses the credentials", Fix: "end the fault"}
	}
	return handle()
}

// wrote ends a call that has changed the cloud.
func (m *Memory) wrote() error {
	m.writes++
	if m.loseNextReply {
		m.loseNextReply = false
		return errors.New("the reply was lost")
	}
	return nil
}

func (m *Memory) newAddress() string {
	m.lastAddress = m.lastAddress.Next()
	return m.lastAddress.String()
}
