package spec

import (
	"slices"

	"github.com/mooring-ccm/mooring/cloud/annotation"
)

// Prefix starts every key.
const Prefix = "load-balancer.hetzner.cloud/"

// asItIs is the default of a setting that is left to the Hetzner Console or to Terraform.
func asItIs(atFirst string) string { return "as it is; at first " + atFirst }

// balancerKeys concern the load balancer as a whole.
func balancerKeys() []annotation.Key {
	return []annotation.Key{
		{Name: "name", Kind: line(128), DefaultText: "`a` and the Service's UID", Critical: true,
			Help: "Adopts the load balancer of this name, or gives the name to the Service's own."},
		{Name: "take-over-from", Kind: uid(), Critical: true,
			Help: "Takes the load balancer of the Service with this UID, in this cluster or another. It works once."},
		{Name: "preserve", Kind: annotation.Bool(), Default: "false", Critical: true,
			Help: "Keeps the load balancer and its addresses when the Service is deleted."},
		{Name: "location", Kind: slug("fsn1"), Help: "Where a new one is created. It wins over `network-zone`."},
		{Name: "network-zone", Kind: slug("eu-central"), Help: "Lets Hetzner choose a location in this zone."},
		{Name: "type", Kind: slug("lb11"), DefaultText: asItIs("`lb11`"),
			Help: "Its size, which limits its ports, targets and certificates."},
		{Name: "algorithm-type", Kind: annotation.OneOf("round_robin", "least_connections"),
			DefaultText: asItIs("`round_robin`"), Help: "How a target is chosen for each connection."},
		{Name: "primary-ipv4", Kind: line(255), Critical: true,
			Help: "The ID, name or address of a Primary IP that a new one gets as its IPv4 address."},
		{Name: "primary-ipv6", Kind: line(255), Critical: true, Help: "The same for IPv6."},
		{Name: "disable-public-network", Kind: annotation.Bool(), DefaultText: asItIs("`false`"), Critical: true,
			Help: "Makes it reachable only in the private network. It needs `use-private-ip`."},
		{Name: "use-private-ip", Kind: annotation.Bool(), Default: "false",
			Help: "Reaches Nodes at their addresses in `HCLOUD_NETWORK`."},
		{Name: "private-ipv4", Kind: privateIPv4(),
			Help: "Its address in that network. A change interrupts private traffic."},
		{Name: "private-subnet-ip-range", Kind: privateRange(),
			Help: "The subnet that it gets an address in when it joins."},
		{Name: "node-selector", Kind: labelSelector(), DefaultText: "every Node", Help: "Which Nodes are targets."},
		{Name: "hostname", Kind: domain(), Help: "Takes the place of every address in the Service's status."},
		{Name: "ipv6-disabled", Kind: annotation.Bool(), Default: "false",
			Help: "Leaves the IPv6 address out of the status. It stays reachable."},
		{Name: "disable-private-ingress", Kind: annotation.Bool(), Default: "false",
			Help: "Leaves the private address out of the status. It stays reachable."},
		{Name: "ipv4-rdns", Kind: domain(), Help: "The reverse DNS name of its IPv4 address."},
		{Name: "ipv6-rdns", Kind: domain(), Help: "The same for IPv6."},
		{Name: "http-managed-certificate-domains", Kind: domains(),
			Help: "The names in a managed certificate. Their zones must be in Hetzner's DNS."},
		{Name: "http-managed-certificate-name", Kind: line(200), DefaultText: "`ccm-managed-certificate-` and the UID",
			Help: "The name of that certificate."},
		{Name: "http-managed-certificate-acme-staging", Kind: annotation.Bool(), Default: "false",
			Help: "Has it issued by Let's Encrypt's staging service, which no browser trusts."},
	}
}

// portKeys apply to every port. With a dash and a number at the end they apply to one.
func portKeys() []annotation.Key {
	protocols := annotation.OneOf(TCP, HTTP, HTTPS)
	return []annotation.Key{
		{Name: "protocol", Kind: protocols, Default: TCP,
			Help: "With `https` the load balancer ends TLS, and speaks HTTP to Nodes."},
		{Name: "uses-proxyprotocol", Kind: annotation.Bool(), DefaultText: asItIs("`false`"),
			Help: "Sends the PROXY header, and makes the status's `ipMode` `Proxy`."},
		{Name: "certificate-type", Kind: annotation.OneOf("uploaded", "managed"), Default: "uploaded",
			Help: "With `managed`, Hetzner issues and renews the certificate."},
		{Name: "http-certificates", Kind: certificates(), Help: "Certificates that are in the project already."},
		{Name: "tls-secret", Kind: annotation.SecretName(),
			Help: "A TLS Secret in the Service's namespace, which is uploaded again whenever it is renewed."},
		{Name: "http-redirect-http", Kind: annotation.Bool(), DefaultText: asItIs("`false`"),
			Help: "Redirects port 80 to this HTTPS port."},
		{Name: "http-sticky-sessions", Kind: annotation.Bool(), DefaultText: asItIs("`false`"),
			Help: "Keeps a client on one target, with a cookie."},
		{Name: "http-cookie-name", Kind: cookieName(), DefaultText: asItIs("`HCLBSTICKY`"), Help: "That cookie's name."},
		{Name: "http-cookie-lifetime", Kind: seconds(30, 86400), DefaultText: asItIs("`300s`"), Help: "How long it lasts."},
		{Name: "http-timeout-idle", Kind: seconds(30, 300), DefaultText: asItIs("`50s`"),
			Help: "How long an idle HTTP connection stays open."},
		{Name: "health-check-protocol", Kind: protocols, DefaultText: "see [health checks](#health-checks)",
			Help: "How targets are checked."},
		{Name: "health-check-port", Kind: annotation.Int(1, 65535), DefaultText: "see [health checks](#health-checks)",
			Help: "The port of the Node that is checked."},
		{Name: "health-check-interval", Kind: seconds(3, 60), DefaultText: asItIs("`15s`"),
			Help: "The time between checks."},
		{Name: "health-check-timeout", Kind: seconds(1, 60), DefaultText: asItIs("`10s`"), Help: "How long one may take."},
		{Name: "health-check-retries", Kind: annotation.Int(1, 5), DefaultText: asItIs("`3`"),
			Help: "How many must fail before a target is unhealthy."},
		{Name: "health-check-http-domain", Kind: hostHeader(), DefaultText: "as it is",
			Help: "The Host header of an HTTP check."},
		{Name: "health-check-http-path", Kind: urlPath(), DefaultText: asItIs("`/`"), Help: "Its path."},
		{Name: "health-check-http-validate-certificate", Kind: annotation.Bool(), DefaultText: asItIs("`false`"),
			Help: "In spite of its name, it makes an HTTP check use TLS."},
		{Name: "http-status-codes", Kind: statusCodes(), DefaultText: asItIs("`2??,3??`"), Help: "The codes that pass it."},
	}
}

func newTable() annotation.Table {
	const inStatus = "the addresses are in the Service's status; to choose one, use primary-ipv4 or primary-ipv6"
	keys := slices.Concat(balancerKeys(), portKeys())
	for _, key := range portKeys() {
		keys = append(keys, annotation.Key{Name: key.Name + "-<N>", Kind: key.Kind})
	}
	return annotation.Table{Prefix: Prefix, Vendor: "hetzner", Keys: keys, Retired: map[string]string{
		"id": "to adopt a load balancer, give its name in the key name", "ipv4": inStatus, "ipv6": inStatus,
	}}
}

// Reference returns the tables of keys for the reference page: those of the load balancer, and those of its ports.
func Reference() (balancer, ports string) {
	table := func(keys []annotation.Key) string {
		for i, key := range keys {
			if variable := variableOf(key.Name); variable != "" {
				keys[i].Help += " `" + variable + "` sets its default."
			}
		}
		return annotation.Table{Keys: keys}.Reference()
	}
	return table(balancerKeys()), table(portKeys())
}
