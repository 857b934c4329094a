//go:build linux

package lab

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

//go:embed nodebalancer.cfg.tmpl
var haproxyText string

var haproxyConfig = template.Must(template.New("haproxy").Parse(haproxyText))

// nodeBalancer is a host whose HAProxy follows one NodeBalancer of the simulator.
type nodeBalancer struct {
	lab      *Lab
	host     *host
	dir      string
	firewall firewall
	udpPorts map[int]*udpPort

	haproxy *daemon
	config  string
	// summary is what the timeline last said of it.
	summary string
	// modes holds each mode that each backend was given, oldest first, by the backend's ID.
	modes map[int][]modeChange
	// addresses holds the backends that HAProxy was last given, by ID.
	addresses map[int]string
	health    map[string]backendStatus
}

type modeChange struct {
	mode string
	at   time.Time
}

func newNodeBalancer(l *Lab, publicIP, privateIP string) (*nodeBalancer, error) {
	b := &nodeBalancer{lab: l, modes: map[int][]modeChange{}, udpPorts: map[int]*udpPort{}}
	var err error
	if b.dir, err = os.MkdirTemp("", "nodebalancer-"); err != nil {
		return nil, err
	}
	// The first address is the one that it connects from.
	b.host, err = l.router.addHost([]string{privateIP, publicIP})
	return b, err
}

// follow applies a NodeBalancer's state. A change of mode takes effect after the delay, and all else at once.
func (b *nodeBalancer) follow(nb linodetest.NodeBalancer, modeDelay time.Duration) error {
	if err := b.firewall.load(b.host, nodeBalancerRules(nb)); err != nil {
		return err
	}
	if err := b.followUDP(nb.IPv4, nb.Configs); err != nil {
		return err
	}
	addresses := map[int]string{}
	var summary []string
	for _, port := range nb.Configs {
		summary = append(summary, fmt.Sprintf("port %d:", port.Port))
		for i := range port.Backends {
			backend := &port.Backends[i]
			backend.Mode = b.modeInEffect(*backend, modeDelay)
			if port.Protocol != "udp" {
				addresses[backend.ID] = backend.Address
			}
			summary = append(summary, backend.Address+"="+backend.Mode)
		}
	}
	var config strings.Builder
	if err := haproxyConfig.Execute(&config, map[string]any{"Dir": b.dir, "IPv4": nb.IPv4, "Configs": nb.Configs}); err != nil {
		return err
	}
	if config.String() != b.config {
		b.config = config.String()
		if err := b.reload(nb.Configs); err != nil {
			return err
		}
	}
	if text := strings.Join(summary, " "); text != b.summary {
		b.summary = text
		b.lab.Note("%s has %s", nb.IPv4, text)
	}
	for id, address := range b.addresses {
		if addresses[id] != address && b.lab.Sim.Quirks().DeleteCutsConnections {
			b.lab.Note("%s cuts its connections to the deleted backend %s", nb.IPv4, address)
			if _, err := b.host.run("", "ss", "--tcp", "--kill", "dst", address); err != nil {
				return err
			}
		}
	}
	b.addresses = addresses
	return b.reportHealth(nb.IPv4)
}

func (b *nodeBalancer) modeInEffect(backend linodetest.Backend, delay time.Duration) string {
	changes := b.modes[backend.ID]
	if len(changes) == 0 || changes[len(changes)-1].mode != backend.Mode {
		changes = append(changes, modeChange{backend.Mode, time.Now()})
		b.modes[backend.ID] = changes
	}
	for _, change := range slices.Backward(changes) {
		if time.Since(change.at) >= delay {
			return change.mode
		}
	}
	return changes[0].mode
}

// reload starts a new HAProxy, which takes over the listeners and the backends' health. The old one serves its connections to their end.
func (b *nodeBalancer) reload(ports []linodetest.Config) (err error) {
	files := map[string]string{"haproxy.cfg": b.config, "state": "1\n"}
	for _, port := range ports {
		if port.SSLCert != "" {
			files[fmt.Sprint(port.Port, ".pem")] = port.SSLCert + "\n" + port.SSLKey
		}
	}
	args := []string{"-db", "-f", filepath.Join(b.dir, "haproxy.cfg")}
	if b.haproxy != nil {
		args = append(args, "-x", b.socket(), "-sf", strconv.Itoa(b.haproxy.Pid))
		if files["state"], err = ask(b.socket(), "show servers state"); err != nil {
			return b.haproxy.explain(err)
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	if b.haproxy, err = b.host.start("haproxy", args...); err != nil {
		return err
	}
	for !b.haproxy.exited.Load() {
		// Until the new process is up, the socket is missing or the old one answers.
		if info, _ := ask(b.socket(), "show info"); strings.Contains(info, fmt.Sprintf("\nPid: %d\n", b.haproxy.Pid)) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return b.haproxy.explain(fmt.Errorf("HAProxy refused this configuration:\n%s", b.config))
}

func (b *nodeBalancer) socket() string { return filepath.Join(b.dir, "admin.sock") }

// reportHealth gives the simulator what HAProxy's checks have found.
func (b *nodeBalancer) reportHealth(name string) error {
	health, err := readBackends(b.socket(), "show stat")
	if err != nil && b.haproxy.exited.Load() {
		return b.haproxy.explain(err)
	}
	if err != nil {
		return nil // The old process may drop a last connection as it stops. The next round asks again.
	}
	for _, address := range b.addresses {
		now, before := health[address], b.health[address]
		switch {
		case now.up():
			b.lab.Sim.SetBackendStatus(address, linodetest.Up)
		case strings.HasPrefix(now.status, "DOWN"):
			b.lab.Sim.SetBackendStatus(address, linodetest.Down)
		default:
			b.lab.Sim.SetBackendStatus(address, linodetest.Unknown)
		}
		if now.up() != before.up() && now.status != "" && before.status != "" {
			b.lab.Note("%s finds %s %s", name, address, now)
		}
	}
	b.health = health
	return nil
}
