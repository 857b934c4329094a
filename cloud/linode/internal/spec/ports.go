package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// portReader resolves the settings of one port: its port-<N> field, then the Service's annotation, then the default.
type portReader struct {
	*reader
	port *Port
	all  []Port
}

func (r *reader) readPorts(spec *Spec, service *v1.Service, adopted bool) {
	if len(service.Spec.Ports) > mostPorts {
		r.refuse(PortSettings, "the Service has %d ports (allowed: %d)", len(service.Spec.Ports), mostPorts)
	}
	for _, port := range service.Spec.Ports {
		key := PortKey{Number: int(port.Port), UDP: port.Protocol == v1.ProtocolUDP}
		if port.Protocol == v1.ProtocolSCTP {
			spec.Problems = append(spec.Problems, cloud.Problem{
				Reason: "PortUnsupported", Cause: fmt.Sprintf("Port %d uses SCTP, which a NodeBalancer cannot carry", port.Port), Fix: "use TCP or UDP",
			})
			continue
		}
		spec.Ports = append(spec.Ports, Port{PortKey: key, NodePort: uint16(port.NodePort)})
	}
	if older, set := r.given["proxy-protocol"]; set {
		r.given["default-proxy-protocol"] = valueOr(r, "default-proxy-protocol", older)
	}
	// Every protocol comes first, since a setting may fit one port and not another.
	for i := range spec.Ports {
		portReader{r, &spec.Ports[i], spec.Ports}.readProtocol()
	}
	for i := range spec.Ports {
		p := portReader{r, &spec.Ports[i], spec.Ports}
		p.readBalancing()
		p.readCheck()
		p.readSecret()
		if service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
			p.checkLocal(spec, int(service.Spec.HealthCheckNodePort), adopted)
		}
		p.port.Settings = p.port.Settings.Effective()
	}
}

func (p portReader) refuse(format string, args ...any) {
	p.port.Frozen = true
	p.reader.refuse(0, format, args...)
}

// choose returns the most specific value that fits this port, or "". A value that is meant
// for another port is passed over; one that fits none of the ports it covers is refused.
func (p portReader) choose(key string, fits func(value string, port Port) bool, rule string) string {
	field := p.find(key).field
	own, _ := p.ports[p.port.Number][field].(string)
	shared, _ := p.given[key].(string)
	for i, value := range []string{own, shared} {
		if value == "" {
			continue
		}
		if fits(value, *p.port) {
			return value
		}
		if !slices.ContainsFunc(p.all, func(other Port) bool { return fits(value, other) && (i > 0 || other.Number == p.port.Number) }) {
			p.refuse("%s is %q, but %s", []string{fmt.Sprintf("%s of port-%d", field, p.port.Number), key}[i], value, rule)
			break
		}
	}
	return ""
}

func (p portReader) readProtocol() {
	protocol := linodego.ProtocolTCP
	if p.port.UDP {
		protocol = linodego.ProtocolUDP
	}
	p.port.Settings.Protocol = cmp.Or(linodego.ConfigProtocol(p.choose("default-protocol", func(value string, port Port) bool {
		return (value == "udp") == port.UDP
	}, "udp is for Service ports with protocol: UDP, and they take no other")), protocol)
}

func (p portReader) readBalancing() {
	s := &p.port.Settings
	s.ProxyProtocol = linodego.ConfigProxyProtocol(p.choose("default-proxy-protocol", func(value string, port Port) bool {
		return value == "none" || port.Settings.Protocol == linodego.ProtocolTCP
	}, "PROXY protocol is for tcp ports only"))
	s.Algorithm = cmp.Or(linodego.ConfigAlgorithm(p.choose("default-algorithm", func(value string, port Port) bool {
		return value != "source" && value != "ring_hash" || (value == "ring_hash") == port.UDP
	}, "source is not for UDP, and ring_hash is only for UDP")), linodego.AlgorithmRoundRobin)
	if s.Protocol == linodego.ProtocolTCP {
		return
	}
	stickiness := linodego.StickinessTable
	if p.port.UDP {
		stickiness = linodego.StickinessSession
	}
	s.Stickiness = cmp.Or(linodego.ConfigStickiness(p.choose("default-stickiness", func(value string, port Port) bool {
		return value == "none" || (value == "session" || value == "source_ip") == port.UDP
	}, "table and http_cookie are for http and https, and session and source_ip for UDP")), stickiness)
}

// setting is for the keys whose field has the same name.
func setting[T any](p portReader, key string) T {
	if own, set := p.ports[p.port.Number][key].(T); set {
		return own
	}
	return value[T](p.reader, key)
}

// The specification's alphabet lacks the underscore, but it is not known to be refused.
var validCheckPath = regexp.MustCompile(`^[a-zA-Z0-9/_%?&=.-]+$`)

func (p portReader) readCheck() {
	s, check := &p.port.Settings, linodego.CheckConnection
	if p.port.UDP {
		check = linodego.CheckNone
	}
	s.Check = cmp.Or(linodego.ConfigCheck(setting[string](p, "check-type")), check)
	s.CheckPath, s.CheckBody = setting[string](p, "check-path"), setting[string](p, "check-body")
	s.CheckInterval, s.CheckTimeout = setting[int](p, "check-interval"), setting[int](p, "check-timeout")
	s.CheckAttempts, s.CheckPassive = setting[int](p, "check-attempts"), setting[bool](p, "check-passive")
	s.UDPCheckPort = setting[int](p, "udp-check-port")
	if s.CheckTimeout >= s.CheckInterval {
		p.refuse("check-timeout is %d, but must be below check-interval, which is %d", s.CheckTimeout, s.CheckInterval)
	}
	if s.Check == linodego.CheckHTTPBody && s.CheckBody == "" {
		p.refuse("check-type http_body needs check-body")
	}
	if path := s.Effective().CheckPath; path != "" && !validCheckPath.MatchString(path) {
		p.refuse("%s", badValue("check-path", path, kind{allowed: "letters, digits and /-_%?&=."}))
	}
}

func (p portReader) readSecret() {
	name, _ := p.ports[p.port.Number]["tls-secret-name"].(string)
	switch https := p.port.Settings.Protocol == linodego.ProtocolHTTPS; {
	case p.unreadablePorts[p.port.Number] || p.unreadable&PortSettings != 0:
		// The protocol may be what is unreadable, and a port that is https now still wants its renewals.
		p.port.Frozen, p.port.Secret = true, name
	case https && name == "":
		p.refuse(`port %d is https, and so needs port-%[1]d: {"tls-secret-name": "NAME"}`, p.port.Number)
	case https:
		p.port.Secret = name
	case name != "" && !slices.ContainsFunc(p.all, func(other Port) bool {
		return other.Number == p.port.Number && other.Settings.Protocol == linodego.ProtocolHTTPS
	}):
		p.ignore("tls-secret-name of port-%d has no effect, since its protocol is not https", p.port.Number)
	}
}

// checkLocal makes sure that Nodes with no pod of the Service, which drop its traffic, are found out.
func (p portReader) checkLocal(spec *Spec, healthPort int, adopted bool) {
	s := &p.port.Settings
	if p.port.UDP && !adopted && setting[string](p, "check-type") == "" {
		// Only a UDP port can be checked elsewhere than at its nodePort, here at kube-proxy's own answer.
		s.Check, s.CheckPath, s.UDPCheckPort = linodego.CheckHTTP, "/healthz", healthPort
	}
	if s.Check == linodego.CheckNone {
		fix := "set check-type to connection"
		if p.port.UDP {
			fix = fmt.Sprintf("set check-type to http, check-path to /healthz and udp-check-port to %d", healthPort)
		}
		spec.Warnings = append(spec.Warnings, cloud.Problem{
			Reason: "LocalTrafficUnchecked", Fix: fix,
			Cause: fmt.Sprintf("externalTrafficPolicy is Local and %s has no health check, so traffic also goes to Nodes that drop it", p.port.PortKey),
		})
	}
}
