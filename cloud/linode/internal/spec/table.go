package spec

import (
	"github.com/linode/linodego/v2"

	"github.com/mooring-ccm/mooring/cloud/annotation"
)

// Prefix starts the key of every Service annotation.
const Prefix = "service.beta.kubernetes.io/linode-loadbalancer-"

// Aspect is a part of a NodeBalancer that a bad value freezes, while the rest stays in step.
type Aspect uint

// The aspects.
const (
	PortSettings Aspect = 1 << iota
	Access
	Throttle
	Tags
	Status
	Selection
	BackendPath
	Creation
	Identity
	Removal
	Naming
)

// entry declares one key. The parser, the hints, the reference page and the admission policy all come from these.
type entry struct {
	key string
	// field is its name inside port-<N>, if it can be set there. With no key, it can be set only there.
	field string
	kind  kind
	// standard is the default in its written form. Where it depends on something else, when says how.
	standard, when string
	aspect         Aspect
	// critical marks a key whose misspelling is treated as a bad value, since ignoring it could delete or expose something.
	// For the same reason, its default never yields to a conflict.
	critical bool
	// exclusive marks a key that names what only one Service can have, and so cannot be a default.
	exclusive bool
	// existing marks a key that names a resource which is in the account already.
	existing bool
	help     string
}

type section struct {
	title   string
	entries []entry
}

func table() []section {
	return []section{
		{"Ports", []entry{
			{key: "default-protocol", field: "protocol", kind: oneOf("tcp", "http", "https", "udp"), standard: "tcp", aspect: PortSettings,
				help: "How a port is served. A Service port with `protocol: UDP` is always `udp`."},
			{key: "default-proxy-protocol", field: "proxy-protocol", kind: oneOf("none", "v1", "v2"), standard: "none", aspect: PortSettings,
				help: "PROXY protocol, for `tcp` ports only."},
			{key: "proxy-protocol", kind: oneOf("none", "v1", "v2"), aspect: PortSettings,
				help: "The older name of `default-proxy-protocol`, which wins."},
			{key: "default-algorithm", field: "algorithm", kind: oneOf("roundrobin", "leastconn", "source", "ring_hash"), standard: "roundrobin", aspect: PortSettings,
				help: "`source` is not for UDP, and `ring_hash` only for UDP. It wins over `spec.sessionAffinity`."},
			{key: "default-stickiness", field: "stickiness", kind: oneOf("none", "table", "http_cookie", "session", "source_ip"),
				when: "`table`; `session` for UDP", aspect: PortSettings,
				help: "`table` and `http_cookie` are for HTTP and HTTPS, `session` and `source_ip` for UDP. `tcp` ports ignore it."},
			{key: portKey, kind: portObject(), aspect: PortSettings, help: "Settings for the Service port N, which override the others."},
			{field: "tls-secret-name", kind: secretName(), aspect: PortSettings,
				help: "The TLS Secret of an `https` port, in the Service's namespace."},
		}},
		{"Health checks", []entry{
			{key: "check-type", field: "check-type", kind: oneOf("none", "connection", "http", "http_body"), when: "`connection`; `none` for UDP",
				aspect: PortSettings, help: "How a backend is checked."},
			{key: "check-path", field: "check-path", kind: checkPath(), standard: "/", aspect: PortSettings,
				help: "The path for `http` and `http_body`."},
			{key: "check-body", field: "check-body", kind: text(), aspect: PortSettings, help: "The pattern that `http_body` looks for, and needs."},
			{key: "check-interval", field: "check-interval", kind: between(2, 3600), standard: "5", aspect: PortSettings, help: "Seconds between checks."},
			{key: "check-timeout", field: "check-timeout", kind: between(1, 30), standard: "3", aspect: PortSettings,
				help: "Seconds to wait for a check, fewer than the interval."},
			{key: "check-attempts", field: "check-attempts", kind: between(1, 30), standard: "2", aspect: PortSettings,
				help: "Failed checks before a backend is taken out."},
			{key: "check-passive", field: "check-passive", kind: boolean(), standard: "true", aspect: PortSettings,
				help: "Also take a backend out on errors in real traffic. UDP ignores it."},
			{key: "udp-check-port", field: "udp-check-port", kind: between(1, 65535), standard: "80", aspect: PortSettings,
				help: "The TCP port on which a UDP backend is checked."},
		}},
		{"The NodeBalancer", []entry{
			{key: "throttle", kind: integer(), standard: "0", aspect: Throttle,
				help: "New connections a second from one client: 0 (off) to 20. A number outside is clamped."},
			{key: "tags", kind: tagList(), aspect: Tags, help: "Tags, beside the cluster's name and `--nodebalancer-tags`."},
			{key: "nodebalancer-name", kind: label(), when: "`--nodebalancer-prefix` and 12 hex digits", aspect: Naming, exclusive: true,
				help: "The NodeBalancer's label in Cloud Manager and on the bill. It must be unique in the account."},
			{key: "nodebalancer-type", kind: oneOf(Types()...), when: "`--default-nodebalancer-type`", aspect: Creation,
				help: "The plan. Fixed at creation. All but `common` need VPC or IPv6 backends. `premium_40gb` is the older name of `enterprise`."},
			{key: "reserved-ipv4", kind: ipv4Address(), aspect: Creation, existing: true, exclusive: true, critical: true, help: "An unassigned reserved address to use. It wins over `spec.loadBalancerIP`. Fixed at creation."},
			{key: "retain-reserved-ipv4", kind: boolean(), standard: "true", aspect: Removal, help: "`false` releases the address with the NodeBalancer."},
			{key: "nodebalancer-id", kind: id(), aspect: Identity, existing: true, exclusive: true, critical: true,
				help: "Use this existing NodeBalancer. Changing it deletes the former one, unless that is preserved."},
			{key: "take-over-from", kind: uid(), aspect: Identity, existing: true, exclusive: true, critical: true, help: "Take over the NodeBalancer that the Service with this UID owns. It works once."},
			{key: "preserve", kind: boolean(), when: "false; true for a NodeBalancer that no controller created", aspect: Removal, critical: true,
				help: "Keep the NodeBalancer, with its address and its firewall, when the Service is deleted or moves to another. Its backends are removed."},
			{key: "paused", kind: boolean(), standard: "false", aspect: Removal, critical: true, help: "Write nothing to Linode for this Service, and make its deletion wait. A bad value pauses too."},
		}},
		{"Access", []entry{
			{key: "firewall-id", kind: id(), aspect: Access, existing: true, critical: true,
				help: "Attach your own firewall, which is never edited or deleted. It wins over `firewall-acl`. A port on which it admits more than `loadBalancerSourceRanges` is not served."},
			{key: "firewall-acl", kind: aclObject(), aspect: Access, critical: true, help: "A managed firewall. A client must pass both this and `loadBalancerSourceRanges`."},
			{key: "enforce-source-ranges", kind: boolean(), standard: "true", aspect: Access, critical: true,
				help: "`false` serves the Service as if it had no `loadBalancerSourceRanges`."},
		}},
		{"The Service's status", []entry{
			{key: "hostname-only-ingress", kind: boolean(), when: "`LINODE_HOSTNAME_ONLY_INGRESS`", aspect: Status, help: "Show the host name and no IP."},
			{key: "enable-ipv6-ingress", kind: boolean(), when: "`--enable-ipv6-for-loadbalancers`; true for a new Service that has the IPv6 family", aspect: Status, help: "Show the IPv6 address too."},
			{key: "ip-mode", kind: oneOf("auto", "proxy", "vip"), when: "`auto`; unchanged if adopted", aspect: Status,
				help: "`auto` is `Proxy` where a port uses PROXY protocol or terminates TLS, so that clients in the cluster do not bypass the NodeBalancer."},
		}},
		{"Backends", []entry{
			{key: "node-selector", kind: selector(), when: "every Node", aspect: Selection, help: "Use only the Nodes with these labels."},
			{key: "enable-ipv6-backends", kind: boolean(), when: "`--enable-ipv6-for-nodebalancer-backends`; true if the Service has only the IPv6 family", aspect: BackendPath,
				help: "Reach each Node at its public IPv6 address."},
		}},
		{"VPCs, all fixed at creation", []entry{
			{key: "backend-ipv4-range", kind: cidr(4), aspect: BackendPath, exclusive: true, help: "The free range of the subnet from which backends are reached."},
			{key: "backend-subnet-id", kind: id(), aspect: BackendPath, existing: true, help: "The backends' subnet. It wins over the next two."},
			{key: "backend-vpc-name", kind: text(), when: "the cluster's first", aspect: BackendPath, existing: true, help: "The VPC of the backends' subnet."},
			{key: "backend-subnet-name", kind: text(), when: "the cluster's first", aspect: BackendPath, existing: true, help: "The backends' subnet."},
			{key: "frontend-subnet-id", kind: id(), aspect: Creation, existing: true, critical: true,
				help: "Give a premium NodeBalancer a private address in this subnet, and no public one. It wins over the next two."},
			{key: "frontend-vpc-name", kind: text(), aspect: Creation, existing: true, critical: true, help: "The VPC of the frontend's subnet."},
			{key: "frontend-subnet-name", kind: text(), aspect: Creation, existing: true, critical: true, help: "The frontend's subnet, with `frontend-vpc-name`."},
			{key: "frontend-ipv4-range", kind: cidr(4), aspect: Creation, critical: true, help: "The frontend's range in that subnet."},
			{key: "frontend-ipv6-range", kind: cidr(6), aspect: Creation, critical: true, help: "The frontend's IPv6 range in that subnet."},
		}},
	}
}

const portKey = "port-<N>"

// Types lists the plans that a NodeBalancer can have.
func Types() []string { return []string{"common", "premium", "enterprise", olderEnterprise} }

const olderEnterprise = "premium_40gb"

// SameType reports whether two names are of one plan. The API may show either name of the enterprise plan.
func SameType(a, b linodego.NodeBalancerPlanType) bool {
	enterprise := func(name linodego.NodeBalancerPlanType) bool {
		return name == linodego.NBTypeEnterprise || name == olderEnterprise
	}
	return a == b || enterprise(a) && enterprise(b)
}

// index is the table in the forms that reading needs.
type index struct {
	annotation.Table
	byKey, byField map[string]entry
	fields         []string
}

func newIndex() index {
	x := index{byKey: map[string]entry{}, byField: map[string]entry{}, Table: annotation.Table{
		Prefix: Prefix, Vendor: "linode",
		// Old guides teach these. Obeying one would change live traffic.
		Retired: map[string]string{
			"protocol":   "use default-protocol",
			"algorithm":  "use default-algorithm",
			"stickiness": "use default-stickiness",
			"tls":        `use port-443: {"protocol": "https", "tls-secret-name": "NAME"}`,
			"label":      "use nodebalancer-name, or set --nodebalancer-prefix",
			"region":     "LINODE_REGION sets the region",
		},
	}}
	for _, section := range table() {
		for _, e := range section.entries {
			if e.field != "" {
				x.byField[e.field], x.fields = e, append(x.fields, e.field)
			}
			if e.key == portKey {
				e.kind.Parse = func(text string) (any, bool) { return x.parsePort(text) }
			}
			if e.key != "" {
				x.byKey[e.key], x.Keys = e, append(x.Keys, e.declaration())
			}
		}
	}
	return x
}

// declared is built once, since every sync reads its Service.
var declared = newIndex()

func (e entry) declaration() annotation.Key {
	return annotation.Key{Name: e.key, Kind: e.kind, Default: e.standard, DefaultText: e.when, Help: e.help, Critical: e.critical}
}
