//go:build linux

package lab

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

//go:embed nodebalancer.cfg.tmpl
var nodeBalancerText string

var nodeBalancerListeners = template.Must(template.New("nodebalancer").Parse(nodeBalancerText))

// nodeBalancer follows one NodeBalancer of the simulator.
type nodeBalancer struct {
	*proxy
	firewall firewall
	udpPorts map[int]*udpPort
}

func newNodeBalancer(l *Lab, publicIP, privateIP string) (*nodeBalancer, error) {
	proxy, err := newProxy(l, privateIP, publicIP)
	return &nodeBalancer{proxy: proxy, udpPorts: map[int]*udpPort{}}, err
}

func (b *nodeBalancer) follow(nb linodetest.NodeBalancer) error {
	if err := b.firewall.load(b.host, nodeBalancerRules(nb)); err != nil {
		return err
	}
	if err := b.followUDP(nb.IPv4, nb.Configs); err != nil {
		return err
	}
	config, err := nodeBalancerConfig(nb)
	if err != nil {
		return err
	}
	config.removalCuts = b.lab.Sim.Quirks().DeleteCutsConnections
	err = b.apply(config)
	b.reportHealth()
	return err
}

func nodeBalancerConfig(nb linodetest.NodeBalancer) (proxyConfig, error) {
	config := proxyConfig{certificates: map[string]string{}, backends: map[string]string{}}
	var summary []string
	for _, port := range nb.Configs {
		summary = append(summary, fmt.Sprintf("port %d:", port.Port))
		if port.SSLCert != "" {
			config.certificates[fmt.Sprint(port.Port, ".pem")] = port.SSLCert + "\n" + port.SSLKey
		}
		for _, backend := range port.Backends {
			summary = append(summary, backend.Address+"="+backend.Mode)
			if port.Protocol != "udp" {
				config.backends[fmt.Sprint(backend.ID)] = backend.Address
			}
		}
	}
	var listeners strings.Builder
	err := nodeBalancerListeners.Execute(&listeners, nb)
	config.listeners, config.summary = listeners.String(), strings.Join(summary, " ")
	return config, err
}

// reportHealth gives the simulator what HAProxy's checks have found.
func (b *nodeBalancer) reportHealth() {
	for _, address := range b.running.backends {
		switch found := b.health[address]; {
		case found.up():
			b.lab.Sim.SetBackendStatus(address, linodetest.Up)
		case found.down():
			b.lab.Sim.SetBackendStatus(address, linodetest.Down)
		default:
			b.lab.Sim.SetBackendStatus(address, linodetest.Unknown)
		}
	}
}
