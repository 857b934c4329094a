package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// NodeCheckPath is where kube-proxy says whether its Node has a pod of the Service.
const NodeCheckPath = "/healthz"

// The protocols of a port and of a health check.
const (
	TCP   = "tcp"
	HTTP  = "http"
	HTTPS = "https"
)

// Port is what one TCP port of a Service asks for.
type Port struct {
	Number, NodePort int
	// Doubtful is set if a value that concerns it cannot be used.
	// An open port then keeps its settings, and a new one stays closed.
	Doubtful bool

	Protocol string
	Proxy    *bool
	Check    Check
	// NodeCheck is kube-proxy's own check, which says whether a Node has pods. It is set where nothing speaks against it.
	NodeCheck *Check

	// The rest applies to HTTP and HTTPS.
	Sticky                      *bool
	CookieName                  *string
	CookieLifetime, IdleTimeout *int

	// The rest applies to HTTPS.
	Redirect     *bool
	Certificates []string
	Secret       string
	Managed      bool
}

// Check is a health check. Its protocol is TCP or HTTP.
type Check struct {
	Protocol                   string
	Port                       int
	Interval, Timeout, Retries *int
	Domain, Path               *string
	StatusCodes                []string
	TLS                        *bool
}

// portReader prefers a port's own keys, and notes which keys any port has used.
type portReader struct {
	reader
	port *Port
	used map[string]bool
}

func (r portReader) ownKey(name string) string { return fmt.Sprint(name, "-", r.port.Number) }

func setting[T any](r portReader, name string) *T {
	r.used[name], r.used[r.ownKey(name)] = true, true
	if own := optional[T](r.reader, r.ownKey(name)); own != nil || r.Bad(r.ownKey(name)) {
		r.port.Doubtful = r.port.Doubtful || own == nil
		return own
	}
	r.port.Doubtful = r.port.Doubtful || r.Bad(name)
	return optional[T](r.reader, name)
}

func (r reader) readPorts(s *Spec) {
	used := map[string]bool{}
	for _, servicePort := range r.service.Spec.Ports {
		if cmp.Or(servicePort.Protocol, v1.ProtocolTCP) != v1.ProtocolTCP {
			continue
		}
		port := Port{Number: int(servicePort.Port), NodePort: int(servicePort.NodePort)}
		portReader{r, &port, used}.read(s.Managed)
		s.Ports = append(s.Ports, port)
	}
	r.checkRedirects(s.Ports)
	r.reportUnused(s.Ports, used)
}

func (r portReader) read(managed ManagedCertificate) {
	port := r.port
	port.Protocol = cmp.Or(orZero(setting[string](r, "protocol")), TCP)
	port.Proxy = setting[bool](r, "uses-proxyprotocol")
	if port.Protocol != TCP {
		port.Sticky, port.CookieName = setting[bool](r, "http-sticky-sessions"), setting[string](r, "http-cookie-name")
		port.CookieLifetime, port.IdleTimeout = setting[int](r, "http-cookie-lifetime"), setting[int](r,
			"http-timeout-idle")
	}
	if port.Protocol == HTTPS {
		port.Redirect = setting[bool](r, "http-redirect-http")
		r.readCertificates(managed)
	}
	r.readCheck()
}

func (r portReader) readCertificates(managed ManagedCertificate) {
	port := r.port
	if port.Managed = orZero(setting[string](r, "certificate-type")) == "managed"; !port.Managed {
		port.Certificates, port.Secret = orZero(setting[[]string](r, "http-certificates")), orZero(setting[string](r,
			"tls-secret"))
		return
	}
	const prefix = "http-managed-certificate-"
	switch {
	case r.Bad(prefix + "domains"), r.Bad(prefix + "name"), r.Bad(prefix + "acme-staging"):
		port.Doubtful = true
	case len(managed.Domains) == 0:
		port.Doubtful = true
		r.Refuse("certificate-type", "certificate-type is managed, which needs %sdomains", prefix)
	}
}

// readCheck keeps the rule of Hetzner's controller: a check is TCP until anything but its HTTP options is set.
func (r portReader) readCheck() {
	protocol, number := setting[string](r, "health-check-protocol"), setting[int](r, "health-check-port")
	check := Check{
		Protocol: TCP, Port: cmp.Or(orZero(number), r.port.NodePort), Interval: setting[int](r, "health-check-interval"),
		Timeout: setting[int](r, "health-check-timeout"), Retries: setting[int](r, "health-check-retries"),
	}
	nodeCheck := check
	customised := cmp.Or(number, check.Interval, check.Timeout, check.Retries) != nil
	if protocol != nil && *protocol != TCP || protocol == nil && customised && r.port.Protocol != TCP {
		check.Protocol, check.StatusCodes = HTTP, orZero(setting[[]string](r, "http-status-codes"))
		check.Domain, check.Path = setting[string](r, "health-check-http-domain"), setting[string](r,
			"health-check-http-path")
		if check.TLS = setting[bool](r, "health-check-http-validate-certificate"); orZero(protocol) == HTTPS {
			check.TLS = new(true)
		}
	}
	r.port.Check = check

	chosen := protocol != nil || number != nil || check.Path != nil || check.Domain != nil || check.StatusCodes != nil
	if nodePort := int(r.service.Spec.HealthCheckNodePort); nodePort != 0 && !chosen {
		nodeCheck.Protocol, nodeCheck.Port = HTTP, nodePort
		nodeCheck.Path, nodeCheck.TLS, nodeCheck.StatusCodes = new(NodeCheckPath), new(false), []string{"2??"}
		r.port.NodeCheck = &nodeCheck
	}
}

// checkRedirects lets only one thing have port 80: a port of the Service, or else one redirect, which 443 has if it asks.
func (r reader) checkRedirects(ports []Port) {
	redirects := func(port Port) bool { return orZero(port.Redirect) }
	holder := slices.IndexFunc(ports, func(port Port) bool { return port.Number == 443 && redirects(port) })
	if holder < 0 {
		holder = slices.IndexFunc(ports, redirects)
	}
	if holder >= 0 && slices.ContainsFunc(ports, func(port Port) bool { return port.Number == 80 }) {
		r.Refuse("http-redirect-http", "http-redirect-http takes port 80, which the Service has too")
		for i := range ports {
			ports[i].Redirect = nil
		}
	}
	for i := range ports {
		if i != holder && redirects(ports[i]) {
			ports[i].Redirect = new(false)
		}
	}
}

// reportUnused warns of each key of a port that is set and changes nothing.
func (r reader) reportUnused(ports []Port, used map[string]bool) {
	if slices.ContainsFunc(ports, func(port Port) bool { return port.Doubtful }) {
		return
	}
	for _, name := range r.Names() {
		stem := strings.TrimSuffix(strings.TrimRight(name, "0123456789"), "-")
		condition, ofPort := conditionOf(stem)
		if !ofPort || used[name] {
			continue
		}
		number, err := strconv.Atoi(strings.TrimPrefix(name, stem+"-"))
		if err == nil && !slices.ContainsFunc(ports, func(port Port) bool { return port.Number == number }) {
			condition = fmt.Sprint("a TCP port ", number)
		}
		if r.Bad(name) {
			r.Unused(name)
		} else if on, isBool := r.isOn(name); on || !isBool {
			r.Ignore(name, "%s has no effect without %s", name, condition)
		}
	}
}

func (r reader) isOn(name string) (on, isBool bool) {
	set := optional[bool](r, name)
	return orZero(set), set != nil
}

// conditionOf says what a key of a port depends on.
func conditionOf(key string) (condition string, ofPort bool) {
	switch key {
	case "protocol", "uses-proxyprotocol", "health-check-protocol", "health-check-port",
		"health-check-interval", "health-check-timeout", "health-check-retries":
		return "a TCP port", true
	case "http-sticky-sessions", "http-cookie-name", "http-cookie-lifetime", "http-timeout-idle":
		return "the protocol http or https", true
	case "certificate-type", "http-redirect-http":
		return "the protocol https", true
	case "http-certificates", "tls-secret":
		return "the protocol https and the certificate-type uploaded", true
	case "health-check-http-domain", "health-check-http-path", "health-check-http-validate-certificate", "http-status-codes":
		return "the health-check-protocol http or https", true
	}
	return "", false
}
