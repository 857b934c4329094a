package hetznertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
)

const (
	protocolTCP   = "tcp"
	protocolHTTP  = "http"
	protocolHTTPS = "https"

	httpPort, httpsPort, lastPort = 80, 443, 65535
)

// Service is one port of a load balancer. Times are in seconds.
type Service struct {
	Protocol        string      `json:"protocol"`
	ListenPort      int         `json:"listen_port"`
	DestinationPort int         `json:"destination_port"`
	ProxyProtocol   bool        `json:"proxyprotocol"`
	HTTP            HTTPOptions `json:"http"` // zero for tcp
	Check           Check       `json:"health_check"`
}

// HTTPOptions are the settings of an http or https service.
type HTTPOptions struct {
	CookieName     string  `json:"cookie_name"`
	CookieLifetime int     `json:"cookie_lifetime"`
	TimeoutIdle    int     `json:"timeout_idle"`
	StickySessions bool    `json:"sticky_sessions"`
	RedirectHTTP   bool    `json:"redirect_http"`
	Certificates   []int64 `json:"certificates"`
}

// Check is a service's health check.
type Check struct {
	Protocol string    `json:"protocol"`
	Port     int       `json:"port"`
	Interval int       `json:"interval"`
	Timeout  int       `json:"timeout"`
	Retries  int       `json:"retries"`
	HTTP     HTTPCheck `json:"http"` // zero for tcp
}

// HTTPCheck holds the settings of an http check.
type HTTPCheck struct {
	Domain      string   `json:"domain"`
	Path        string   `json:"path"`
	Response    string   `json:"response"`
	StatusCodes []string `json:"status_codes"`
	TLS         bool     `json:"tls"`
}

func (s Service) clone() Service {
	s.HTTP.Certificates, s.Check.HTTP.StatusCodes = slices.Clone(s.HTTP.Certificates), slices.Clone(s.Check.HTTP.StatusCodes)
	return s
}

func (s Service) render() object {
	check := object{"protocol": s.Check.Protocol, "port": s.Check.Port, "interval": s.Check.Interval,
		"timeout": s.Check.Timeout, "retries": s.Check.Retries}
	if h := s.Check.HTTP; s.Check.Protocol == protocolHTTP {
		check["http"] = object{"domain": orNull(h.Domain), "path": h.Path, "response": h.Response,
			"status_codes": orEmpty(h.StatusCodes), "tls": h.TLS}
	}
	shown := object{"protocol": s.Protocol, "listen_port": s.ListenPort, "destination_port": s.DestinationPort,
		"proxyprotocol": s.ProxyProtocol, "health_check": check}
	if s.Protocol != protocolTCP {
		s.HTTP.Certificates = orEmpty(s.HTTP.Certificates)
		shown["http"] = s.HTTP
	}
	return shown
}

// withHTTPDefaults fills in the HTTP settings that a service lacks, in case a request is about to need them.
func (s Service) withHTTPDefaults() Service {
	if s.HTTP.CookieName == "" {
		s.HTTP = HTTPOptions{CookieName: "HCLBSTICKY", CookieLifetime: 300, TimeoutIdle: 50}
	}
	if s.Check.HTTP.Path == "" {
		s.Check.HTTP = HTTPCheck{Path: "/", StatusCodes: []string{"2??", "3??"}}
	}
	return s
}

// defaultService is what a new service has where its request is silent.
func defaultService(asked Service, quirks Quirks) Service {
	s := Service{Check: Check{Protocol: protocolHTTP, Interval: 15, Timeout: 10, Retries: 3}}
	if quirks.OtherCheckDefaults {
		s.Check.Interval, s.Check.Timeout, s.Check.Retries = 10, 5, 2
	}
	switch asked.Protocol {
	case protocolHTTP:
		s.ListenPort, s.DestinationPort = httpPort, httpPort
	case protocolHTTPS:
		s.ListenPort, s.DestinationPort = httpsPort, httpPort
	default:
		s.Check.Protocol = protocolTCP
	}
	s.Check.Port = cmp.Or(asked.DestinationPort, s.DestinationPort)
	return s
}

// putService lays a request over a service, and adds the result to a load balancer that does not have it.
func (p *Project) putService(lb *LoadBalancer, at int, s Service, body json.RawMessage) error {
	s = s.withHTTPDefaults()
	if err := decode(body, &s); err != nil {
		return err
	}
	if s.Check.Protocol == protocolHTTPS && p.sim.quirks.AcceptHTTPSChecks {
		s.Check.Protocol, s.Check.HTTP.TLS = protocolHTTP, true
	}
	if s.Protocol == protocolTCP {
		s.HTTP = HTTPOptions{}
	}
	if s.Check.Protocol == protocolTCP {
		s.Check.HTTP = HTTPCheck{}
	}
	if err := cmp.Or(p.checkService(s), s.Check.check(), lb.checkPortsFree(s)); err != nil {
		return err
	}
	lb.Services = slices.Insert(lb.Services, at, s)
	return p.checkFits(lb)
}

func (p *Project) checkService(s Service) error {
	protocols := []string{protocolTCP, protocolHTTP, protocolHTTPS}
	err := cmp.Or(
		require(slices.Contains(protocols, s.Protocol), "protocol", "is not a protocol"),
		within("listen_port", s.ListenPort, 1, lastPort),
		within("destination_port", s.DestinationPort, 1, lastPort),
	)
	if err != nil || s.Protocol == protocolTCP {
		return err
	}
	missing := slices.ContainsFunc(s.HTTP.Certificates, func(id int64) bool { return !p.certificates.has(id) })
	return cmp.Or(
		within("http.cookie_name", len(s.HTTP.CookieName), 1, 100),
		within("http.cookie_lifetime", s.HTTP.CookieLifetime, 30, 86400),
		within("http.timeout_idle", s.HTTP.TimeoutIdle, 30, 300),
		require(s.Protocol == protocolHTTPS || !s.HTTP.RedirectHTTP, "http.redirect_http", "is only for https"),
		require(s.Protocol == protocolHTTPS || len(s.HTTP.Certificates) == 0, "http.certificates", "are only for https"),
		require(!missing, "http.certificates", "names a certificate that does not exist"),
	)
}

func (c Check) check() error {
	err := cmp.Or(
		require(c.Protocol == protocolTCP || c.Protocol == protocolHTTP, "health_check.protocol", "must be tcp or http"),
		within("health_check.port", c.Port, 1, lastPort),
		within("health_check.interval", c.Interval, 3, 60),
		within("health_check.timeout", c.Timeout, 1, 60),
		within("health_check.retries", c.Retries, 1, 5),
	)
	if err != nil || c.Protocol == protocolTCP {
		return err
	}
	return cmp.Or(
		within("health_check.http.domain", len(c.HTTP.Domain), 0, 128),
		require(!strings.ContainsAny(c.HTTP.Domain, ` %\`), "health_check.http.domain", "has a forbidden character"),
		within("health_check.http.path", len(c.HTTP.Path), 1, 256),
		require(!strings.Contains(c.HTTP.Path, " "), "health_check.http.path", "has a space"),
		within("health_check.http.response", len(c.HTTP.Response), 0, 256),
		within("health_check.http.status_codes", len(c.HTTP.StatusCodes), 0, 20),
	)
}

// ports returns those on which a service listens.
func (s Service) ports() []int {
	if s.HTTP.RedirectHTTP {
		return []int{s.ListenPort, httpPort}
	}
	return []int{s.ListenPort}
}

func (lb *LoadBalancer) checkPortsFree(s Service) error {
	var used []int
	for _, other := range lb.Services {
		used = append(used, other.ports()...)
	}
	for _, port := range s.ports() {
		if slices.Contains(used, port) {
			return refusal(http.StatusPreconditionFailed, "source_port_already_used", "the port is in use")
		}
		used = append(used, port)
	}
	return nil
}

func (p *Project) addService(lb *LoadBalancer, body json.RawMessage) error {
	var asked Service
	if err := decode(body, &asked); err != nil {
		return err
	}
	return p.putService(lb, len(lb.Services), defaultService(asked, p.sim.quirks), body)
}

// takeService removes the service on a port, and says where it was.
func (lb *LoadBalancer) takeService(listenPort int) (s Service, at int, err error) {
	at = slices.IndexFunc(lb.Services, func(s Service) bool { return s.ListenPort == listenPort })
	if at < 0 {
		return s, at, notFound("service")
	}
	s = lb.Services[at]
	lb.Services = slices.Delete(lb.Services, at, at+1)
	return s, at, nil
}

func addService(c *call) (any, error) { return changeBalancer(c, c.command(), c.addService) }

func updateService(c *call) (any, error) {
	type request struct {
		ListenPort int `json:"listen_port"`
		Protocol   string
		HTTP       object
	}
	return changeBalancer(c, c.command(), func(lb *LoadBalancer, asked request) error {
		s, at, err := lb.takeService(asked.ListenPort)
		if err != nil {
			return err
		}
		if asked.Protocol == protocolHTTP {
			s.HTTP.Certificates, s.HTTP.RedirectHTTP = nil, false
		}
		if asked.HTTP != nil && c.sim.quirks.UpdateResetsSwitches {
			s.HTTP.RedirectHTTP, s.HTTP.StickySessions = false, false
		}
		err = c.putService(lb, at, s, json.RawMessage(c.request.Body))
		if refused, ok := errors.AsType[*Error](err); ok && refused.Status == http.StatusPreconditionFailed {
			refused.Status = http.StatusUnprocessableEntity // This operation alone reports a port in use so.
		}
		return err
	})
}

func deleteService(c *call) (any, error) {
	return changeBalancer(c, c.command(), func(lb *LoadBalancer, asked Service) error {
		_, _, err := lb.takeService(asked.ListenPort)
		return err
	})
}
