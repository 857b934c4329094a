//go:build linux

package lab

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// Linode is linode-ccm, under the chart's roles, with the simulator's NodeBalancers and firewalls made real.
type Linode struct {
	lab *Lab

	mu        sync.Mutex
	machines  map[*Node]*machine
	balancers map[int]*nodeBalancer
	lag       lag[[]linodetest.NodeBalancer]
	lastHost  int
}

type machine struct {
	linodeID int
	firewall firewall
}

// HTTPS implements Provider.
func (*Linode) HTTPS(port int32, secret string) harness.ServiceOption {
	return harness.Annotated(fmt.Sprint("port-", port), fmt.Sprintf(`{"protocol": "https", "tls-secret-name": %q}`, secret))
}

// ProxyProtocols implements Provider.
func (*Linode) ProxyProtocols() map[string]harness.ServiceOption {
	const key = "default-proxy-protocol"
	return map[string]harness.ServiceOption{"v1": harness.Annotated(key, "v1"), "v2": harness.Annotated(key, "v2")}
}

// delayChanges lets the API show each change at once, and nothing tells when traffic follows.
func (p *Linode) delayChanges(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lag.delay = delay
}

func (*Linode) quickChecks() harness.ServiceOption {
	return func(service *corev1.Service) {
		harness.Annotated("check-interval", "2")(service)
		harness.Annotated("check-timeout", "1")(service)
	}
}

func (*Linode) newEnv(suite *harness.Suite, t harness.T) *harness.Env { return suite.NewEnv(t) }

func (p *Linode) start(l *Lab) *harness.CCM {
	p.startCloud(l)
	return l.InstallValues(l.Setup.chartValues()).Start()
}

func (p *Linode) startCloud(l *Lab) {
	p.lab, p.machines, p.balancers = l, map[*Node]*machine{}, map[int]*nodeBalancer{}
	l.Sim.SetQuirks(linodetest.Quirks{DeleteCutsConnections: true})
	l.every(followPeriod, p.catchUp)
	l.Sim.AfterWrite(l.exposeWrite)
}

// Worker returns a Node with its Linode.
func (p *Linode) Worker(node *Node) harness.Worker {
	linode, _ := p.lab.Sim.Linode(p.machines[node].linodeID)
	return harness.Worker{Linode: linode, Node: node.Node}
}

func (p *Linode) addMachine(node *Node) {
	linode := p.lab.AddLinode(node.Name)
	node.PrivateIP, node.PublicIP, node.BackendIP = linode.PrivateIPv4, linode.PublicIPv4, linode.PrivateIPv4
	node.providerID = harness.Worker{Linode: linode}.ProviderID()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.machines[node] = &machine{linodeID: linode.ID}
}

func (p *Linode) setPower(node *Node, on bool) {
	status := "offline"
	if on {
		status = "running"
	}
	p.lab.SetStatus(p.machines[node].linodeID, status)
}

func (p *Linode) deleteMachine(node *Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lab.Sim.DeleteLinode(p.machines[node].linodeID)
	delete(p.machines, node)
}

func (p *Linode) backends() (map[string]backendStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	backends := map[string]backendStatus{}
	for _, balancer := range p.balancers {
		maps.Copy(backends, balancer.health)
	}
	return backends, nil
}

// catchUp brings the hosts in line with the simulator.
func (p *Linode) catchUp() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.followFirewalls(), p.followNodeBalancers())
}

func (p *Linode) followFirewalls() error {
	for node, machine := range p.machines {
		if running := node.host.Load(); running != nil {
			attached, _ := p.lab.Sim.LinodeFirewall(machine.linodeID)
			if err := machine.firewall.load(running, linodeRules(attached)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Linode) followNodeBalancers() (err error) {
	existing := p.lag.inEffect(p.lab.Sim.NodeBalancers())
	for id, balancer := range p.balancers {
		if !slices.ContainsFunc(existing, func(nb linodetest.NodeBalancer) bool { return nb.ID == id }) {
			delete(p.balancers, id)
			if err := balancer.remove(); err != nil {
				return err
			}
		}
	}
	for _, nb := range existing {
		if p.balancers[nb.ID] == nil {
			p.lastHost++
			if p.balancers[nb.ID], err = newNodeBalancer(p.lab, nb.IPv4, fmt.Sprint("192.168.255.", p.lastHost)); err != nil {
				return err
			}
		}
	}
	var group errgroup.Group
	for _, nb := range existing {
		group.Go(func() error { return p.balancers[nb.ID].follow(nb) })
	}
	return group.Wait()
}
