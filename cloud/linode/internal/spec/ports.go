package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/linode/linodego/v2"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

const mostPorts = 1000

func (r *reader) readPorts(spec *Spec, service *v1.Service, adopted bool) {
	tooMany := len(service.Spec.Ports) > mostPorts
	numbers := map[int]bool{}
	for _, port := range service.Spec.Ports {
		key := PortKey{Number: int(port.Port), UDP: port.Protocol == v1.ProtocolUDP}
		if numbers[key.Number] = true; port.Protocol != v1.ProtocolSCTP {
			spec.Ports = append(spec.Ports, Port{PortKey: key, NodePort: uint16(port.NodePort), Frozen: tooMany})
		} else if !tooMany {
			spec.Problems = append(spec.Problems, cloud.Problem{
				Reason: "PortUnsupported", Cause: fmt.Sprintf("Port %d uses SCTP, which a NodeBalancer cannot carry", port.Port), Fix: "use TCP or UDP",
			})
		}
	}
	if tooMany {
		r.refuse(PortSettings, "", "the Service has %d ports (allowed: %d)", len(service.Spec.Ports), mostPorts)
		return
	}
	readers := make([]portReader, len(spec.Ports))
	// Every protocol comes first, since a setting may fit one port and not another.
	for i := range spec.Ports {
		readers[i] = portReader{
			reader: r, port: &spec.Ports[i], all: spec.Ports, key: "port-" + strconv.Itoa(spec.Ports[i].Number),
			affinity: service.Spec.SessionAffinity == v1.ServiceAffinityClientIP,
		}
		readers[i].readProtocol()
	}
	for _, p := range readers {
		p.readSecret()
		p.readBalancing()
		p.readCheck(spec, service, adopted)
		p.port.Settings = p.port.Settings.Effective()
	}
	for _, key := range r.own.Names() {
		if number, isPort := portNumber(key); isPort && numbers[number] {
			reportFields(r.own, key, func(source string) bool { return r.used[source] })
		} else if isPort {
			r.own.Ignore(key, "%s has no effect: the Service has no port %d", key, number)
		}
	}
}

func (p portReader) readProtocol() {
	p.take(source{key: p.key, bad: p.own.Bad(p.key)})
	protocol := linodego.ProtocolTCP
	if p.port.UDP {
		protocol = linodego.ProtocolUDP
	}
	p.port.Settings.Protocol = cmp.Or(linodego.ConfigProtocol(p.choose("protocol", !p.port.UDP, func(value string, port Port) bool {
		return (value == "udp") == port.UDP
	}, "udp is for Service ports with protocol: UDP, and they take no other")), protocol)
}

func (p portReader) readSecret() {
	// Only the protocol has been read so far. A port whose protocol is unknown may be https now, and still wants its renewals.
	https, unknown := p.port.Settings.Protocol == linodego.ProtocolHTTPS, p.port.Frozen
	switch name := setting[string](p, "tls-secret-name", https || unknown); {
	case https && name == "" && !p.port.Frozen:
		p.refuse(p.blame("protocol"), `port %d is https, and so needs port-%[1]d: {"tls-secret-name": "NAME"}`, p.port.Number)
	case https || unknown:
		p.port.Secret = name
	case name != "" && p.blame("tls-secret-name") != "" && !slices.ContainsFunc(p.all, func(other Port) bool {
		return other.Number == p.port.Number && other.Settings.Protocol == linodego.ProtocolHTTPS
	}):
		p.own.Ignore(p.key, "tls-secret-name of %s has no effect, since its protocol is not https", p.key)
	}
}

func (p portReader) readBalancing() {
	s := &p.port.Settings
	tcp := s.Protocol == linodego.ProtocolTCP
	s.ProxyProtocol = linodego.ConfigProxyProtocol(p.choose("proxy-protocol", tcp, func(value string, port Port) bool {
		return value == "none" || port.Settings.Protocol == linodego.ProtocolTCP
	}, "PROXY protocol is for tcp ports only"))
	s.Algorithm = cmp.Or(linodego.ConfigAlgorithm(p.choose("algorithm", true, func(value string, port Port) bool {
		return value != "source" && value != "ring_hash" || (value == "ring_hash") == port.UDP
	}, "source is not for UDP, and ring_hash is only for UDP")), linodego.AlgorithmRoundRobin)
	if tcp {
		return
	}
	stickiness := linodego.StickinessTable
	if p.port.UDP {
		stickiness = linodego.StickinessSession
	}
	s.Stickiness = cmp.Or(linodego.ConfigStickiness(p.choose("stickiness", true, func(value string, port Port) bool {
		return value == "none" || (value == "session" || value == "source_ip") == port.UDP
	}, "table and http_cookie are for http and https, and session and source_ip for UDP")), stickiness)
}

// readCheckType returns "" where nothing that fits the port sets one.
func (p portReader) readCheckType() linodego.ConfigCheck {
	// A UDP backend is checked at some other, TCP, port. A default that names none would have every Node fail at port 80.
	if p.port.UDP && p.blame("check-type") == "" && len(p.sources(declared.byField["udp-check-port"])) == 0 {
		return ""
	}
	return linodego.ConfigCheck(setting[string](p, "check-type", true))
}

func (p portReader) readCheck(spec *Spec, service *v1.Service, adopted bool) {
	s := &p.port.Settings
	local, healthPort := service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal, int(service.Spec.HealthCheckNodePort)
	switch s.Check = p.readCheckType(); {
	case s.Check == "" && p.port.UDP && local && !adopted:
		// Only a UDP port can be checked elsewhere than at its nodePort, here at kube-proxy's own answer.
		s.Check, s.CheckPath, s.UDPCheckPort = linodego.CheckHTTP, "/healthz", healthPort
	case s.Check == "" && p.port.UDP:
		s.Check = linodego.CheckNone
		p.readCheckTarget()
	default:
		s.Check = cmp.Or(s.Check, linodego.CheckConnection)
		p.readCheckTarget()
	}
	p.readCheckTiming()
	s.CheckPassive = setting[bool](p, "check-passive", !p.port.UDP)
	if local && s.Check == linodego.CheckNone {
		p.misfit("Local traffic needs a check of " + p.port.String())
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

func (p portReader) readCheckTarget() {
	s := &p.port.Settings
	withBody := s.Check == linodego.CheckHTTPBody
	withPath := withBody || s.Check == linodego.CheckHTTP
	s.CheckPath, s.CheckBody = setting[string](p, "check-path", withPath), setting[string](p, "check-body", withBody)
	s.UDPCheckPort = setting[int](p, "udp-check-port", p.port.UDP && s.Check != linodego.CheckNone)
	if withBody && s.CheckBody == "" {
		p.refuse(p.blame("check-type"), "check-type http_body needs check-body")
	}
}

func (p portReader) readCheckTiming() {
	s := &p.port.Settings
	checked := s.Check != linodego.CheckNone
	s.CheckInterval, s.CheckTimeout = setting[int](p, "check-interval", checked), setting[int](p, "check-timeout", checked)
	s.CheckAttempts = setting[int](p, "check-attempts", checked)
	if s.CheckTimeout < s.CheckInterval {
		return
	}
	key := p.blame("check-timeout", "check-interval")
	fault := fmt.Sprintf("check-timeout is %d, but must be below check-interval, which is %d", s.CheckTimeout, s.CheckInterval)
	if checked {
		p.refuse(key, "%s", fault)
		return
	}
	p.misfit(fault)
	// The API checks the pair even where no check is made.
	s.CheckInterval, s.CheckTimeout = standard[int]("check-interval"), standard[int]("check-timeout")
	p.own.Ignore(key, "%s; %s has no health check, so it is served with the defaults", fault, p.port.PortKey)
}
