package linodetest

import (
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Rules are a firewall's rules in both directions.
type Rules struct {
	Inbound        []Rule `json:"inbound"`
	InboundPolicy  string `json:"inbound_policy"`
	Outbound       []Rule `json:"outbound"`
	OutboundPolicy string `json:"outbound_policy"`
	Version        int    `json:"version"` // one more with each replacement
}

// Rule is one firewall rule.
type Rule struct {
	Action      string    `json:"action"`
	Protocol    string    `json:"protocol"`
	Ports       string    `json:"ports,omitempty"` // empty for all
	Addresses   Addresses `json:"addresses"`
	Label       string    `json:"label,omitempty"`
	Description string    `json:"description,omitempty"`
}

// Addresses are the ranges that a rule applies to.
type Addresses struct {
	IPv4 []string `json:"ipv4,omitzero"`
	IPv6 []string `json:"ipv6,omitzero"`
}

// Admits reports whether the firewall lets a packet in. The protocol is a keyword, such as "TCP", or a number.
// It looks only at the rules; for a NodeBalancer, whose firewall filters only TCP, see [NodeBalancer.Reachable].
func (f Firewall) Admits(protocol, source string, port int) bool {
	if f.Status != "enabled" {
		return true
	}
	address := netip.MustParseAddr(source)
	holdsSource := func(text string) bool { return netip.MustParsePrefix(text).Contains(address) }
	holdsPort := func(r portRange) bool { return r.first <= port && port <= r.last }
	for _, rule := range f.Rules.Inbound {
		ports, _ := parsePorts(rule.Ports)
		sameProtocol := rule.Protocol == anyProtocol || ProtocolNumber(rule.Protocol) == ProtocolNumber(protocol)
		if sameProtocol && (rule.Ports == "" || slices.ContainsFunc(ports, holdsPort)) &&
			slices.ContainsFunc(slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6), holdsSource) {
			return rule.Action == "ACCEPT"
		}
	}
	return f.Rules.InboundPolicy == "ACCEPT"
}

const anyProtocol = "ALL"

func keywordNumber(protocol string) int {
	return map[string]int{"ICMP": 1, "IPENCAP": 4, "TCP": 6, "UDP": 17}[protocol]
}

// ProtocolNumber returns the number that IANA gives a rule's protocol, or -1 for ALL and for what is no protocol.
func ProtocolNumber(protocol string) int {
	if number := keywordNumber(protocol); number != 0 {
		return number
	}
	if number, err := strconv.ParseUint(protocol, 10, 8); err == nil && strconv.FormatUint(number, 10) == protocol {
		return int(number)
	}
	return -1
}

// needCoreRegion reports whether a rule has ALL or a number for its protocol, which distributed regions do not take.
func (r Rules) needCoreRegion() bool {
	return slices.ContainsFunc(slices.Concat(r.Inbound, r.Outbound), func(rule Rule) bool {
		return keywordNumber(rule.Protocol) == 0
	})
}

func (r Rule) clone() Rule {
	r.Addresses = Addresses{IPv4: slices.Clone(r.Addresses.IPv4), IPv6: slices.Clone(r.Addresses.IPv6)}
	return r
}

func (f *Firewall) setRules(rules Rules) {
	rules.Inbound, rules.Outbound, rules.Version = copyOf(rules.Inbound), copyOf(rules.Outbound), f.Rules.Version+1
	f.Rules, f.updated = rules, timestamp()
}

func (r Rules) render() any {
	content := fmt.Append(nil, r.Inbound, r.InboundPolicy, r.Outbound, r.OutboundPolicy)
	return struct {
		Rules
		Fingerprint string `json:"fingerprint"`
	}{r, fmt.Sprintf("%08x", crc32.ChecksumIEEE(content))}
}

func (r Rules) check(v checker) {
	v.oneOf("inbound_policy", r.InboundPolicy, "ACCEPT", "DROP")
	v.oneOf("outbound_policy", r.OutboundPolicy, "ACCEPT", "DROP")
	v.require(len(r.Inbound)+len(r.Outbound) <= 25, "inbound", "Too many rules submitted. Max allowed 25")
	for i, rule := range r.Inbound {
		rule.check(v.at("inbound", i))
	}
	for i, rule := range r.Outbound {
		rule.check(v.at("outbound", i))
	}
}

func (r Rule) check(v checker) {
	v.oneOf("action", r.Action, "ACCEPT", "DROP")
	number := ProtocolNumber(r.Protocol)
	v.require(number >= 0 || r.Protocol == anyProtocol, "protocol", "Must be TCP, UDP, ICMP, IPENCAP, ALL or a number from 0 to 255")
	if r.Label != "" {
		v.length("label", r.Label, 3, 32)
	}
	v.length("description", r.Description, 0, 100)
	if r.Ports != "" {
		ports, ok := parsePorts(r.Ports)
		v.require(ok, "ports", "Must be ports or ranges of ports from 1 to 65535, separated by commas")
		v.require(len(ports)+strings.Count(r.Ports, "-") <= 15, "ports", "At most 15 pieces are allowed; a range counts as two")
		v.require(number == 6 || number == 17 || number == 132, "ports", "Ports are only allowed for TCP, UDP and SCTP")
	}
	count := len(r.Addresses.IPv4) + len(r.Addresses.IPv6)
	v.require(count > 0, "addresses", "At least one address is required")
	v.require(count <= 255, "addresses", "Too many addresses submitted. Max allowed 255")
	v.in("addresses").networks("ipv4", r.Addresses.IPv4, netip.Addr.Is4)
	v.in("addresses").networks("ipv6", r.Addresses.IPv6, netip.Addr.Is6)
}

func (v checker) networks(field string, networks []string, inFamily func(netip.Addr) bool) {
	v.require(networks == nil || len(networks) > 0, field, "Must not be empty")
	for i, text := range networks {
		prefix, err := netip.ParsePrefix(text)
		ok := err == nil && inFamily(prefix.Addr()) && prefix == prefix.Masked()
		v.require(ok, fmt.Sprintf("%s[%d]", field, i), "Must be a valid network in CIDR format")
	}
}

type portRange struct{ first, last int }

func parsePorts(text string) ([]portRange, bool) {
	var ranges []portRange
	for piece := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(piece), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || first < 1 || last > 65535 || isRange && first >= last {
			return nil, false
		}
		ranges = append(ranges, portRange{first, last})
	}
	return ranges, true
}

func getRules(c *call) (any, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return nil, err
	}
	return f.Rules.render(), nil
}

func replaceRules(c *call) (any, error) {
	f, err := find(c, c.firewalls)
	if err != nil {
		return nil, err
	}
	var rules Rules
	if err := c.decode(&rules); err != nil {
		return nil, err
	}
	v := newChecker()
	rules.check(v)
	c.checkLinodesTake(v, rules, f.Devices...)
	if err := v.err(); err != nil {
		return nil, err
	}
	f.setRules(rules)
	return f.Rules.render(), nil
}
