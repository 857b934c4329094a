package access

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/words"
)

const (
	// PublicPortsAnnotation lists the ports that may be served to everyone where their restriction cannot be enforced.
	PublicPortsAnnotation = "mooring-ccm.github.io/public-ports"
	// NotServed is the reason for a port that is closed because its restriction cannot be enforced.
	NotServed = "PortNotServed"
)

// Port is a port of a Service. UDP may reuse a number.
type Port struct {
	Number int
	UDP    bool
}

// String is the port as the annotation lists it, such as "53/udp".
func (p Port) String() string {
	if p.UDP {
		return fmt.Sprint(p.Number, "/udp")
	}
	return fmt.Sprint(p.Number, "/tcp")
}

// PublicPorts are the ports that a Service's annotation lists.
type PublicPorts map[Port]bool

// ReadPublicPorts reads a list such as "53/udp, 443/tcp", in which a bare number is TCP. Case and spaces do not matter.
// An entry that cannot be read makes nothing public. The error names each, and comes with the rest.
func ReadPublicPorts(service *v1.Service) (PublicPorts, error) {
	text := service.Annotations[PublicPortsAnnotation]
	if text == "" {
		return nil, nil
	}
	public := PublicPorts{}
	var bad []string
	for _, entry := range words.Split(text) {
		if port, ok := parsePort(entry); ok {
			public[port] = true
		} else {
			bad = append(bad, strconv.Quote(words.Clip(entry, 80)))
		}
	}
	if len(bad) > 0 {
		return public, fmt.Errorf("%s has %s (allowed: ports such as 53/udp and 443/tcp, with commas between)",
			PublicPortsAnnotation, words.Some(bad))
	}
	return public, nil
}

func parsePort(entry string) (Port, bool) {
	digits, protocol, hasProtocol := strings.Cut(strings.ToLower(entry), "/")
	number, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 16)
	protocol = strings.TrimSpace(protocol)
	known := !hasProtocol || protocol == "tcp" || protocol == "udp"
	return Port{Number: int(number), UDP: protocol == "udp"}, err == nil && number > 0 && known
}

// NotServedProblem says that ports are closed, why, and which annotation would keep them open.
// Why completes "They are not served because ...". The other fix, which may be empty, is offered first.
func (p PublicPorts) NotServedProblem(ports []Port, why, otherFix string) cloud.Problem {
	var closed, listed []string
	for _, port := range ports {
		closed = append(closed, port.String())
	}
	for port := range p {
		listed = append(listed, port.String())
	}
	slices.Sort(listed)
	subject, object := "Port "+closed[0]+" is", "it"
	if len(closed) > 1 {
		subject, object = "Ports "+words.Some(closed)+" are", "them"
	}
	fix := fmt.Sprintf("to serve %s without that restriction, annotate the Service with %s=%s",
		object, PublicPortsAnnotation, strings.Join(append(listed, closed...), ","))
	if otherFix != "" {
		fix = otherFix + "; or, " + fix
	}
	return cloud.Problem{Reason: NotServed, Cause: subject + " not served because " + why, Fix: fix}
}
