package loadbalancer

import (
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

func set[T any](setting *T, asked *T) {
	if asked != nil {
		*setting = *asked
	}
}

// wantedPort lays what a Service asks for over a port as it is, or over the defaults. A new port is not ready
// while its settings or its certificates are missing. An existing one then keeps those that it has.
func (f differ) wantedPort(desired balancer.DesiredPort, existing *port) (wanted port, ready bool) {
	asked := f.job.Spec.Ports[desired.Index]
	certificates, hasCertificates := f.certificateIDs(desired, existing)
	if desired.Frozen || asked.Protocol == spec.HTTPS && !hasCertificates {
		if existing == nil {
			return wanted, false
		}
		return redirected(*existing, asked.NodePort), asked.NodePort != 0
	}
	if existing != nil {
		wanted = *existing
	}
	wanted.ListenPort, wanted.DestinationPort, wanted.Protocol = asked.Number, asked.NodePort, asked.Protocol
	set(&wanted.Proxyprotocol, asked.Proxy)
	wanted.HTTP = wantedHTTP(asked, wanted.HTTP, certificates)
	if wanted.HTTP != nil && f.desires(redirectPort) {
		wanted.HTTP.RedirectHTTP = false
	}
	check := asked.Check
	// Nothing says whether a check sends the PROXY header, which kube-proxy would not understand.
	if asked.NodeCheck != nil && !wanted.Proxyprotocol && (f.lb == nil || f.lb.Labels[originLabel] == originCreated) {
		check = *asked.NodeCheck
	}
	wanted.HealthCheck = wantedCheck(check, existing)
	return wanted, asked.NodePort != 0
}

func (f differ) desires(number int) bool {
	return slices.ContainsFunc(f.desired.Ports, func(p balancer.DesiredPort) bool { return p.Number == number })
}

// redirected returns a port that leads to another nodePort, and is otherwise the same.
func redirected(existing port, nodePort int) port {
	check := checkOf(existing)
	if check.Port == existing.DestinationPort {
		check.Port = nodePort
	}
	existing.DestinationPort, existing.HealthCheck = nodePort, &check
	return existing
}

func wantedHTTP(
	asked spec.Port, existing *schema.LoadBalancerServiceHTTP, certificates []int64,
) *schema.LoadBalancerServiceHTTP {
	if asked.Protocol == spec.TCP {
		return nil
	}
	options := schema.LoadBalancerServiceHTTP{CookieName: "HCLBSTICKY", CookieLifetime: 300, TimeoutIdle: 50}
	if existing != nil && existing.CookieName != "" {
		options = *existing
	}
	set(&options.StickySessions, asked.Sticky)
	set(&options.CookieName, asked.CookieName)
	set(&options.CookieLifetime, asked.CookieLifetime)
	set(&options.TimeoutIdle, asked.IdleTimeout)
	set(&options.RedirectHTTP, asked.Redirect)
	options.Certificates, options.RedirectHTTP = certificates, options.RedirectHTTP && asked.Protocol == spec.HTTPS
	return &options
}

func wantedCheck(asked spec.Check, existing *port) *schema.LoadBalancerServiceHealthCheck {
	check := schema.LoadBalancerServiceHealthCheck{Interval: 15, Timeout: 10, Retries: 3}
	if existing != nil && existing.HealthCheck != nil {
		check = checkOf(*existing)
	}
	options := schema.LoadBalancerServiceHealthCheckHTTP{Path: "/", StatusCodes: []string{"2??", "3??"}}
	if check.HTTP != nil {
		// The options of kube-proxy's check were not the user's choice.
		wasNodeCheck := check.HTTP.Path == spec.NodeCheckPath && check.Port != asked.Port &&
			check.Port != existing.DestinationPort
		if !wasNodeCheck {
			options = *check.HTTP
		}
	}
	check.Protocol, check.Port, check.HTTP = asked.Protocol, asked.Port, nil
	set(&check.Interval, asked.Interval)
	set(&check.Timeout, asked.Timeout)
	set(&check.Retries, asked.Retries)
	if asked.Protocol == spec.HTTP {
		set(&options.Domain, asked.Domain)
		set(&options.Path, asked.Path)
		set(&options.TLS, asked.TLS)
		if check.HTTP = &options; asked.StatusCodes != nil {
			options.StatusCodes = asked.StatusCodes
		}
	}
	return &check
}

// checkOf returns a port's check in the form that is sent: TCP with no options, or HTTP with or without TLS.
func checkOf(p port) (check schema.LoadBalancerServiceHealthCheck) {
	set(&check, p.HealthCheck)
	var options schema.LoadBalancerServiceHealthCheckHTTP
	set(&options, check.HTTP)
	switch check.HTTP = &options; check.Protocol {
	case spec.HTTPS:
		check.Protocol, options.TLS = spec.HTTP, true
	case spec.HTTP:
	default:
		check.HTTP = nil
	}
	return check
}

// portRequest sends every field, since nothing says what becomes of one that is left out.
func portRequest(p port) schema.LoadBalancerActionAddServiceRequest {
	check := checkOf(p)
	request := schema.LoadBalancerActionAddServiceRequest{
		Protocol: p.Protocol, ListenPort: &p.ListenPort, DestinationPort: &p.DestinationPort,
		Proxyprotocol: &p.Proxyprotocol,
		HealthCheck: &schema.LoadBalancerActionAddServiceRequestHealthCheck{
			Protocol: check.Protocol, Port: &check.Port, Interval: &check.Interval, Timeout: &check.Timeout,
			Retries: &check.Retries,
		},
	}
	if h := check.HTTP; h != nil {
		request.HealthCheck.HTTP = &schema.LoadBalancerActionAddServiceRequestHealthCheckHTTP{
			Domain: unlessEmpty(h.Domain), Path: &h.Path, Response: unlessEmpty(h.Response),
			StatusCodes: &h.StatusCodes, TLS: &h.TLS,
		}
	}
	if h := p.HTTP; h != nil && p.Protocol != spec.TCP {
		request.HTTP = &schema.LoadBalancerActionAddServiceRequestHTTP{
			CookieName: &h.CookieName, CookieLifetime: &h.CookieLifetime, StickySessions: &h.StickySessions,
			Certificates: new(append([]int64{}, h.Certificates...)), RedirectHTTP: &h.RedirectHTTP,
		}
		if h.TimeoutIdle != 0 {
			request.HTTP.TimeoutIdle = &h.TimeoutIdle
		}
	}
	return request
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// differences has a line for each setting in which two ports differ.
func differences(from, to port) (lines []string) {
	compare := func(setting string, a, b any) {
		if a != b {
			lines = append(lines, arrow(setting, a, b))
		}
	}
	compare("protocol", from.Protocol, to.Protocol)
	compare("nodePort", from.DestinationPort, to.DestinationPort)
	compare("PROXY protocol", from.Proxyprotocol, to.Proxyprotocol)
	if a, b := from.HTTP, to.HTTP; a != nil && b != nil && to.Protocol != spec.TCP {
		compare("certificates", listed(a.Certificates), listed(b.Certificates))
		compare("redirect from port 80", a.RedirectHTTP, b.RedirectHTTP)
		compare("sticky sessions", a.StickySessions, b.StickySessions)
		compare("cookie", a.CookieName, b.CookieName)
		compare("cookie lifetime", a.CookieLifetime, b.CookieLifetime)
		compare("idle timeout", a.TimeoutIdle, b.TimeoutIdle)
	}
	a, b := checkOf(from), checkOf(to)
	compare("check protocol", a.Protocol, b.Protocol)
	compare("check port", a.Port, b.Port)
	compare("check interval", a.Interval, b.Interval)
	compare("check timeout", a.Timeout, b.Timeout)
	compare("check retries", a.Retries, b.Retries)
	if a.HTTP != nil && b.HTTP != nil {
		compare("check domain", a.HTTP.Domain, b.HTTP.Domain)
		compare("check path", a.HTTP.Path, b.HTTP.Path)
		compare("check TLS", a.HTTP.TLS, b.HTTP.TLS)
		compare("check status codes", listed(a.HTTP.StatusCodes), listed(b.HTTP.StatusCodes))
	}
	return lines
}

// listed words a list whose order does not count.
func listed[T int64 | string](items []T) string {
	if len(items) == 0 {
		return "none"
	}
	return fmt.Sprint(slices.Sorted(slices.Values(items)))
}

// summary says in a few words what a port does.
func summary(p port) string {
	text := fmt.Sprintf("%s to nodePort %d", p.Protocol, p.DestinationPort)
	if p.Proxyprotocol {
		text += " with PROXY protocol"
	}
	check := checkOf(p)
	text += fmt.Sprintf(", %s check of port %d", check.Protocol, check.Port)
	if check.HTTP != nil {
		text += " at " + check.HTTP.Path
	}
	return text
}
