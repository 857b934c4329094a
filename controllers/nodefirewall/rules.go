package nodefirewall

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/address"
	"github.com/mooring-ccm/mooring/internal/portspan"
	"github.com/mooring-ccm/mooring/internal/words"
)

// The API server's port.
const defaultControlPlanePorts = "6443"

// etcd's ports have sources of their own, since the API server's are often a whole region or everyone.
const etcdClientPort, etcdPeerPort = 2379, 2380

// ruleFlags are the operator's part of a managed firewall.
type ruleFlags struct {
	controlPlaneSources, etcdSources, sshSources, allow []string
	controlPlanePorts                                   string
}

func (f *ruleFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.controlPlaneSources, "node-firewall-control-plane-sources", nil,
		"The CIDRs that may reach the control plane through a managed firewall, or none. Include kubectl's users and Nodes that have yet to join.")
	flags.StringVar(&f.controlPlanePorts, "node-firewall-control-plane-ports", defaultControlPlanePorts,
		"The control plane's TCP ports. etcd's are left out even if they are listed.")
	flags.StringArrayVar(&f.etcdSources, "node-firewall-etcd-sources", nil,
		"The CIDRs besides the Nodes that may reach etcd's ports 2379 and 2380 through a managed firewall.")
	flags.StringArrayVar(&f.sshSources, "node-firewall-ssh-sources", nil, "The CIDRs that may reach port 22 through a managed firewall, or none.")
	flags.StringArrayVar(&f.allow, "node-firewall-allow", nil,
		`A further rule of a managed firewall, such as "tcp 80,443 from 0.0.0.0/0,::/0" or "esp from 192.0.2.7". Repeat the flag for each rule.`)
}

func (f *ruleFlags) given() bool {
	sources := words.Split(slices.Concat(f.controlPlaneSources, f.etcdSources, f.sshSources)...)
	return len(sources)+len(f.allow) > 0 || f.controlPlanePorts != defaultControlPlanePorts
}

func (f *ruleFlags) parse() (controlPlane cloud.FirewallRule, rules []cloud.FirewallRule, err error) {
	var errs []error
	check := func(flag string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("--node-firewall-%s %w", flag, err))
		}
	}
	controlPlane = cloud.FirewallRule{Name: "control-plane", Protocol: v1.ProtocolTCP}
	controlPlane.Ports, err = parsePorts(f.controlPlanePorts)
	if controlPlane.Ports = withoutEtcd(controlPlane.Ports); err == nil && len(controlPlane.Ports) == 0 {
		err = errors.New("names only etcd's ports: list the API server's, and use --node-firewall-etcd-sources for etcd")
	}
	check("control-plane-ports", err)
	controlPlane.Sources, err = requiredSources(f.controlPlaneSources, "the control plane (kubectl, and Nodes that have yet to join)")
	check("control-plane-sources", err)

	ssh := cloud.FirewallRule{Name: "ssh", Protocol: v1.ProtocolTCP, Ports: []string{"22"}}
	ssh.Sources, err = requiredSources(f.sshSources, "SSH")
	check("ssh-sources", err)
	rules = append(rules, ssh)

	if len(words.Split(f.etcdSources...)) > 0 {
		etcd := cloud.FirewallRule{Name: "etcd", Protocol: v1.ProtocolTCP, Ports: []string{spanText(etcdClientPort, etcdPeerPort)}}
		etcd.Sources, err = requiredSources(f.etcdSources, "etcd")
		check("etcd-sources", err)
		rules = append(rules, etcd)
	}

	for i, text := range f.allow {
		rule, err := parseAllow(text)
		check("allow", err)
		rule.Name = fmt.Sprint("allow", i+1)
		rules = append(rules, rule)
	}
	return controlPlane, rules, errors.Join(errs...)
}

var allowRule = regexp.MustCompile(`(?is)^\s*(\w+)\s+(?:(.+?)\s+)??from\s+(.*\S)\s*$`)

func parseAllow(text string) (rule cloud.FirewallRule, err error) {
	parts := allowRule.FindStringSubmatch(text)
	if parts == nil {
		return rule, fmt.Errorf(`is %q: write it as "tcp 80,443 from 192.0.2.0/24" or "esp from ::/0"`, words.Clip(text, 100))
	}
	protocol, ports, sources := parts[1], parts[2], parts[3]
	if rule.Protocol, err = parseProtocol(protocol); err != nil {
		return rule, err
	}
	switch {
	case rule.Protocol == v1.ProtocolTCP, rule.Protocol == v1.ProtocolUDP, rule.Protocol == v1.ProtocolSCTP:
		rule.Ports, err = parsePorts(ports)
	case ports != "":
		err = fmt.Errorf("has ports for %s, but only tcp, udp and sctp have any", protocol)
	}
	if err == nil {
		rule.Sources, err = parseSources(words.Split(sources))
	}
	return rule, err
}

// parseProtocol gives each protocol one spelling, so that no number opens every port of one that has ports.
func parseProtocol(text string) (v1.Protocol, error) {
	name := strings.ToLower(text)
	number, err := strconv.ParseUint(name, 10, 8)
	if err == nil {
		name = fmt.Sprint(number)
	}
	known := map[string]v1.Protocol{
		"tcp": v1.ProtocolTCP, "6": v1.ProtocolTCP, "udp": v1.ProtocolUDP, "17": v1.ProtocolUDP,
		"sctp": v1.ProtocolSCTP, "132": v1.ProtocolSCTP, "gre": "47", "esp": "50", "ah": "51", "all": cloud.AnyProtocol,
	}
	switch {
	case known[name] != "":
		return known[name], nil
	case err == nil:
		return v1.Protocol(name), nil
	}
	return "", fmt.Errorf("has the protocol %q (allowed: tcp, udp, sctp, gre, esp, ah, all, or a number up to 255)", words.Clip(text, 100))
}

// requiredSources has no default: who must get in cannot be discovered, and a guess would lock someone out.
func requiredSources(values []string, what string) ([]netip.Prefix, error) {
	switch entries := words.Split(values...); {
	case len(entries) == 0:
		return nil, fmt.Errorf("is needed for a managed firewall: list the CIDRs that may reach %s, or say none; or name your own firewall with --node-firewall-id", what)
	case len(entries) == 1 && strings.EqualFold(entries[0], "none"):
		return nil, nil
	default:
		return parseSources(entries)
	}
}

func parseSources(entries []string) (sources []netip.Prefix, err error) {
	for _, entry := range entries {
		source, err := address.ParseRange(entry)
		if err != nil || source.Addr().Is4In6() {
			return nil, fmt.Errorf("has %q, which is not an address or a CIDR such as 192.0.2.0/24", words.Clip(entry, 100))
		}
		sources = append(sources, source)
	}
	if len(sources) == 0 {
		return nil, errors.New("has a rule with no source")
	}
	return sources, nil
}

func parsePorts(text string) (ports []string, err error) {
	for _, entry := range words.Split(text) {
		span, ok := portspan.Parse(entry)
		if !ok {
			return nil, fmt.Errorf("has %q, which is not a port from 1 to 65535 or a range such as 30000-32767", words.Clip(entry, 100))
		}
		ports = append(ports, span.String())
	}
	if len(ports) == 0 {
		return nil, errors.New("names no port")
	}
	return ports, nil
}

func spanText(first, last int) string { return portspan.Span{First: first, Last: last}.String() }

func withoutEtcd(ports []string) (rest []string) {
	spans, _ := portspan.ParseList(ports)
	for _, span := range spans {
		if span.First < etcdClientPort {
			rest = append(rest, spanText(span.First, min(span.Last, etcdClientPort-1)))
		}
		if span.Last > etcdPeerPort {
			rest = append(rest, spanText(max(span.First, etcdPeerPort+1), span.Last))
		}
	}
	return rest
}
