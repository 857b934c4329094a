//go:build linux

package lab

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// proxyDefaults begins each configuration. A connection that fails is not tried on another backend.
const proxyDefaults = `
global
  stats socket %[1]s/admin.sock level admin expose-fd listeners
  server-state-file %[1]s/state
  crt-base %[1]s
  nbthread 1
  maxconn 2000

defaults
  load-server-state-from-file global
  retries 0
  option allbackups
  timeout connect 3s
  timeout client 1m
  timeout server 1m
`

// proxy is a host whose HAProxy plays one load balancer of a simulator.
type proxy struct {
	lab  *Lab
	name string // its public address
	host *host
	dir  string

	haproxy *daemon
	running proxyConfig
	health  map[string]backendStatus
	// cut counts the connections that it has closed because their backend was removed.
	cut atomic.Int64
}

type proxyConfig struct {
	// listeners is HAProxy's configuration after the defaults.
	listeners string
	// certificates holds each file that the listeners name.
	certificates map[string]string
	// backends holds each "ip:port", by whatever tells a backend from a later one at the same address.
	backends map[string]string
	// removalCuts closes the connections to each backend that this configuration no longer has.
	removalCuts bool
	// summary is for the timeline.
	summary string
}

// newProxy makes a host that connects from the first of its addresses, and listens on the last.
func newProxy(l *Lab, addresses ...string) (p *proxy, err error) {
	p = &proxy{lab: l, name: addresses[len(addresses)-1]}
	if p.dir, err = os.MkdirTemp("", "balancer-"); err != nil {
		return nil, err
	}
	p.host, err = l.router.addHost(addresses)
	return p, err
}

// apply makes HAProxy follow a configuration, and reads what its checks have found.
func (p *proxy) apply(config proxyConfig) error {
	before := p.running
	p.running = config
	if p.haproxy == nil || config.listeners != before.listeners || !maps.Equal(config.certificates, before.certificates) {
		if err := p.reload(); err != nil {
			return err
		}
	}
	if config.summary != before.summary {
		p.lab.Note("%s has %s", p.name, config.summary)
	}
	for id, address := range before.backends {
		if config.removalCuts && config.backends[id] != address {
			if err := p.cutConnections(address); err != nil {
				return err
			}
		}
	}
	return p.readHealth()
}

// reload starts a new HAProxy, which takes over the listeners and the backends' health.
// The old one serves its connections to their end.
func (p *proxy) reload() (err error) {
	files := map[string]string{"haproxy.cfg": fmt.Sprintf(proxyDefaults, p.dir) + p.running.listeners, "state": "1\n"}
	maps.Copy(files, p.running.certificates)
	args := []string{"-db", "-f", filepath.Join(p.dir, "haproxy.cfg")}
	if p.haproxy != nil {
		args = append(args, "-x", p.socket(), "-sf", strconv.Itoa(p.haproxy.Pid))
		if files["state"], err = ask(p.socket(), "show servers state"); err != nil {
			return p.haproxy.explain(err)
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	if p.haproxy, err = p.host.start("haproxy", args...); err != nil {
		return err
	}
	for !p.haproxy.exited.Load() {
		// Until the new process is up, the socket is missing or the old one answers.
		if info, _ := ask(p.socket(), "show info"); strings.Contains(info, fmt.Sprintf("\nPid: %d\n", p.haproxy.Pid)) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return p.haproxy.explain(fmt.Errorf("HAProxy refused this configuration:\n%s", p.running.listeners))
}

func (p *proxy) socket() string { return filepath.Join(p.dir, "admin.sock") }

func (p *proxy) cutConnections(backend string) error {
	closed, err := p.host.run("", "ss", "--tcp", "--numeric", "--kill", "dst", backend)
	count := strings.Count(closed, backend)
	p.cut.Add(int64(count))
	p.lab.Note("%s cuts %d connections to the removed backend %s", p.name, count, backend)
	return err
}

func (p *proxy) readHealth() error {
	health, err := readBackends(p.socket(), "show stat")
	if err != nil && p.haproxy.exited.Load() {
		return p.haproxy.explain(err)
	}
	if err != nil {
		return nil // The old process may drop a last connection as it stops. The next round asks again.
	}
	for _, address := range slices.Sorted(maps.Keys(health)) {
		if before, known := p.health[address]; known && before.up() != health[address].up() {
			p.lab.Note("%s finds %s %s", p.name, address, health[address])
		}
	}
	p.health = health
	return nil
}

// remove takes a deleted load balancer off the network.
func (p *proxy) remove() error {
	p.lab.Note("%s is deleted", p.name)
	return p.host.unplug()
}

// lag makes the states of a simulator take effect late, each in its turn.
type lag[State any] struct {
	delay   time.Duration
	history []dated[State]
}

type dated[State any] struct {
	state State
	seen  time.Time
}

// inEffect takes the latest state, and returns the one from a delay ago.
func (g *lag[State]) inEffect(latest State) State {
	g.history = append(g.history, dated[State]{latest, time.Now()})
	for len(g.history) > 1 && time.Since(g.history[1].seen) >= g.delay {
		g.history = g.history[1:]
	}
	return g.history[0].state
}
