// Package memorydriver is a cloud whose load balancers are one map, and the engine's driver for it. It is for tests.
//
// A load balancer has one list of clients, which covers its TCP ports alone. Each write changes one thing.
package memorydriver

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// LoadBalancer is a value: a write stores a changed copy.
type LoadBalancer struct {
	ID      balancer.ID
	Name    string
	Marks   balancer.Marks
	Clients access.Clients
	Ports   map[balancer.PortKey][]balancer.Backend
}

// Admits reports whether a client can reach a backend through a port.
func (b LoadBalancer) Admits(client netip.Addr, port balancer.PortKey) bool {
	allowed := access.Only(netip.PrefixFrom(client, client.BitLen())).Within(b.Clients)
	return len(b.Ports[port]) > 0 && (allowed || port.UDP)
}

func (b LoadBalancer) address() string {
	return netip.AddrFrom4([4]byte{198, 18, byte(b.ID >> 8), byte(b.ID)}).String()
}

func (b LoadBalancer) summary() balancer.Balancer {
	if b.ID == 0 {
		return balancer.Balancer{}
	}
	return balancer.Balancer{
		ID: b.ID, Name: b.Name, Title: fmt.Sprint("load balancer ", b.ID), Addresses: []string{b.address()},
		Marks: b.Marks, GeneratedName: strings.HasPrefix(b.Name, namePrefix), OfCluster: b.Marks.Service != "",
	}
}

// Cloud holds the load balancers. Its zero value has none, and it is safe for concurrent use.
type Cloud struct {
	mu        sync.Mutex
	balancers map[balancer.ID]LoadBalancer
	lastID    balancer.ID
}

// All returns the load balancers, the oldest first.
func (c *Cloud) All() []LoadBalancer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.balancers), func(a, b LoadBalancer) int { return cmp.Compare(a.ID, b.ID) })
}

// Create gives a load balancer its ID, unless its name is taken.
func (c *Cloud) Create(b LoadBalancer) (LoadBalancer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.balancers {
		if other.Name == b.Name {
			return LoadBalancer{}, failure(balancer.NameTaken, "NameTaken", "The name %s is taken", b.Name)
		}
	}
	if c.balancers == nil {
		c.balancers = map[balancer.ID]LoadBalancer{}
	}
	c.lastID++
	b.ID = c.lastID
	c.balancers[b.ID] = b
	return b, nil
}

// Update changes a load balancer, and returns it as it then is.
func (c *Cloud) Update(id balancer.ID, change func(*LoadBalancer)) (LoadBalancer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, exists := c.balancers[id]
	if !exists {
		return b, missing(id)
	}
	ports := map[balancer.PortKey][]balancer.Backend{}
	maps.Copy(ports, b.Ports)
	b.Ports = ports
	change(&b)
	c.balancers[id] = b
	return b, nil
}

// Delete removes a load balancer, if it exists.
func (c *Cloud) Delete(id balancer.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.balancers, id)
}

func (c *Cloud) get(id balancer.ID) (LoadBalancer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, exists := c.balancers[id]
	if !exists {
		return b, missing(id)
	}
	return b, nil
}

func missing(id balancer.ID) error {
	return failure(balancer.Missing, "NotFound", "There is no load balancer %d", id)
}

func failure(kind balancer.FailureKind, reason, format string, args ...any) error {
	return balancer.Failure{Kind: kind, Problem: cloud.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...)}}
}
