package cloudtest

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer/engine"
	"github.com/mooring-ccm/mooring/cloud/internal/memorydriver"
)

// Memory is a provider with every capability, whose cloud is a few maps.
// World is the way to arrange and inspect it. It is safe for concurrent use.
type Memory struct {
	mu        sync.Mutex
	machines  map[string]*machine // by providerID
	balancers memorydriver.Cloud
	routes    map[netip.Prefix]*machine
	// lastAddress is the public address that was given out last.
	lastAddress netip.Addr

	reads, writes int
	refusing      bool
	loseNextReply bool
	throttling    bool
	// crashing makes writes fail once there have been lastWrite of them.
	crashing   bool
	lastWrite  int
	brokenPort int32
	// delayed is the write that delayNextWrite has kept from taking effect.
	delayNextWrite bool
	delayed        func() error
}

// NewMemory returns an empty cloud.
func NewMemory() *Memory {
	return &Memory{
		machines:    map[string]*machine{},
		routes:      map[netip.Prefix]*machine{},
		lastAddress: netip.MustParseAddr("203.0.113.0"),
	}
}

// Name implements cloud.Provider.
func (*Memory) Name() string { return "memory" }

// AddFlags implements cloud.Provider.
func (*Memory) AddFlags(*pflag.FlagSet) {}

// Open implements cloud.Provider.
func (m *Memory) Open(cluster cloud.Cluster) (*cloud.Cloud, error) {
	return m.openWith(m.newDriver(), cluster), nil
}

func (m *Memory) openWith(driver memorydriver.Interface, cluster cloud.Cluster) *cloud.Cloud {
	balancers := engine.New(driver, cluster.Leading)
	return &cloud.Cloud{
		Instances: memoryInstances{m}, LoadBalancers: balancers, Leftovers: balancers.Leftovers,
		Routes: memoryNetwork{m}, PodNetwork: memoryNetwork{m},
	}
}

// World gives a test direct access to the cloud. Its one fault is "unauthorised".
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
		Writes:         func() int { return m.count(&m.writes) },
		FakeClock:      true,
		LoseNextReply:  func() { m.set(&m.loseNextReply, true) },
		CrashAfter:     m.crashAfter,
		OpenPorts:      m.openPorts,
		BackendStates:  m.backendStates,
		BreakPort: func(_ *v1.Service, port int32) func() {
			m.breakPort(port)
			return func() { m.breakPort(0) }
		},
		Throttle: func() (time.Duration, func()) {
			m.set(&m.throttling, true)
			return throttleDelay, func() { m.set(&m.throttling, false) }
		},
		Preserve: func(service *v1.Service) {
			metav1.SetMetaDataAnnotation(&service.ObjectMeta, memorydriver.PreserveKey, "true")
		},
		AddLoadBalancer: m.addBalancer,
		DelayNextWrite:  m.delayWrite,
		TakeOver: func(service, from *v1.Service) {
			metav1.SetMetaDataAnnotation(&service.ObjectMeta, memorydriver.TakeOverKey, string(from.UID))
		},
		Reads: func() int { return m.count(&m.reads) },
	}
}

func (m *Memory) count(field *int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return *field
}

func (m *Memory) set(field *bool, value bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*field = value
}

func (m *Memory) crashAfter(writes int) (end func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crashing, m.lastWrite = true, m.writes+writes
	return func() { m.set(&m.crashing, false) }
}

func (m *Memory) breakPort(port int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.brokenPort = port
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
