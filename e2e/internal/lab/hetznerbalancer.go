//go:build linux

package lab

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

//go:embed hetzner.cfg.tmpl
var hetznerText string

var hetznerListeners = template.Must(template.New("hetzner").Parse(hetznerText))

// hetznerBalancer is one load balancer of the simulator, with all that it refers to.
type hetznerBalancer struct {
	hetznertest.LoadBalancer
	Backends     []hetznertest.Backend
	certificates map[string]string
}

// readHetznerBalancers returns them by their public address.
func readHetznerBalancers(sim *hetznertest.Simulator) map[string]hetznerBalancer {
	// A certificate is uploaded before a port names it, and deleted after none does, so one of the two lists has it.
	certificates := sim.Certificates()
	listed := sim.LoadBalancers()
	pairs := map[int64]string{}
	for _, certificate := range append(certificates, sim.Certificates()...) {
		pairs[certificate.ID] = certificate.PEM + "\n" + certificate.Key
	}

	balancers := map[string]hetznerBalancer{}
	for _, lb := range listed {
		balancer := hetznerBalancer{lb, sim.Backends(lb.ID), map[string]string{}}
		for _, port := range lb.Services {
			for _, id := range port.HTTP.Certificates {
				balancer.certificates[fmt.Sprint(id, ".pem")] = pairs[id]
			}
		}
		balancers[lb.IPv4] = balancer
	}
	return balancers
}

func (b hetznerBalancer) config() (proxyConfig, error) {
	config := proxyConfig{certificates: b.certificates, backends: map[string]string{}}
	var summary []string
	for _, backend := range b.Backends {
		route := fmt.Sprint(backend.ListenPort, "->", backend.Address)
		config.backends[route] = backend.Address
		summary = append(summary, route)
	}
	var listeners strings.Builder
	err := hetznerListeners.Execute(&listeners, b)
	config.listeners, config.summary = listeners.String(), fmt.Sprint(summary)
	return config, err
}

func hetznerHealth(found backendStatus) hetznertest.Health {
	switch {
	case found.up():
		return hetznertest.Health{Status: hetznertest.Healthy}
	case found.down() && strings.HasPrefix(found.check, "L4"):
		return hetznertest.Health{Status: hetznertest.Unhealthy, Detail: "layer4_no_connection"}
	case found.down():
		return hetznertest.Health{Status: hetznertest.Unhealthy}
	default:
		return hetznertest.Health{Status: hetznertest.Unknown}
	}
}
