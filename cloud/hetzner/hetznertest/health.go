package hetznertest

import (
	"cmp"
	"net"
	"strconv"
	"time"
)

// The values of [Health.Status].
const (
	Healthy   = "healthy"
	Unhealthy = "unhealthy"
	Unknown   = "unknown"
)

// Health is what a check finds.
type Health struct {
	Status     string
	Detail     string // why it is unhealthy, such as layer4_no_connection or unexpected_http_status
	HTTPStatus int
}

// SetHealth sets what checks find at an address, for every target that has it now or later. The address is "ip:port"
// with a service's destination port, or an IP address for all of its ports that have no health of their own. Targets
// start as [Healthy], unless their server is off; the zero Health forgets what was set.
func (p *Project) SetHealth(address string, health Health) {
	defer p.sim.lock()()
	p.health[address] = health
}

// Backend is one target as one service uses it.
type Backend struct {
	ListenPort int
	Server     int64  // zero for an IP target
	Address    string // "ip:port", with the service's destination port
	Health     Health
}

// Backends returns where a load balancer sends traffic, with its label selectors resolved. One that is gone has none.
func (p *Project) Backends(loadBalancer int64) []Backend {
	defer p.sim.lock()()
	lb, err := p.balancers.find(loadBalancer)
	if err != nil {
		return nil
	}
	var backends []Backend
	for _, s := range lb.Services {
		for _, t := range p.expandTargets(lb) {
			if ip := p.addressOf(lb, t); ip != "" {
				backends = append(backends, Backend{s.ListenPort, t.Server, s.destination(ip), p.healthOf(lb, t, s)})
			}
		}
	}
	return backends
}

func (s Service) destination(ip string) string {
	return net.JoinHostPort(ip, strconv.Itoa(s.DestinationPort))
}

func (p *Project) healthOf(lb *LoadBalancer, t Target, s Service) Health {
	ip, server := p.addressOf(lb, t), p.servers.items[t.Server]
	switch {
	case time.Since(t.Added) < p.sim.quirks.FirstCheckAfter:
		return Health{Status: Unknown}
	case ip == "", server != nil && server.Status == Off:
		return Health{Status: Unhealthy, Detail: "layer4_timeout"}
	}
	return cmp.Or(p.health[s.destination(ip)], p.health[ip], Health{Status: Healthy})
}

func (p *Project) renderHealth(lb *LoadBalancer, t Target) []object {
	return each(lb.Services, func(s Service) object {
		health := p.healthOf(lb, t, s)
		shown := object{"listen_port": s.ListenPort, "status": health.Status}
		if health.Status == Unhealthy {
			shown["detail"], shown["http_status_code"] = cmp.Or(health.Detail, "unspecified"), orNull(health.HTTPStatus)
		}
		return shown
	})
}
