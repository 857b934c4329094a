package spec

import (
	"fmt"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/firewall"
)

// The most backends that a port can have.
const (
	MostCommonBackends  = 1000
	MostPremiumBackends = 2000
)

// Reference returns the page docs/reference/annotations.md.
func Reference() string {
	var page strings.Builder
	write := func(format string, args ...any) { fmt.Fprintf(&page, format, args...) }
	write("<!-- Generated from cloud/linode/internal/spec/table.go by `make generate`. -->\n# Service annotations on Linode\n\n")
	write("Every key starts with `%s`.\n", Prefix)
	write("Case, surrounding spaces and a trailing comma do not matter, `yes` and `no` are booleans, and an empty value is an absent one.\n")
	write("[nodebalancers.md](nodebalancers.md#bad-values) says what a bad value does.\n")
	var ownFields annotation.Table
	var exclusive, overrides []string
	for _, section := range table() {
		var keys annotation.Table
		for _, e := range section.entries {
			if e.key != "" {
				keys.Keys = append(keys.Keys, e.declaration())
			}
			if e.exclusive {
				exclusive = append(exclusive, "`"+e.key+"`")
			}
			switch {
			case e.field == "":
			case e.key == "":
				ownFields.Keys = append(ownFields.Keys, annotation.Key{Name: e.field, Kind: e.kind, Help: e.help})
			default:
				overrides = append(overrides, "`"+e.field+"`")
			}
		}
		write("\n## %s\n\n%s", section.title, keys.Reference())
	}
	write(fieldsPage, portKey, strings.Join(overrides, ", "), ownFields.Reference())
	write("%s", frameworkPage)
	write(defaultsPage, strings.Join(exclusive, ", "))
	write("\n## Limits\n\n| what | at most |\n|---|---|\n")
	write("| ports of a Service | %d |\n", mostPorts)
	write("| backends of a port | %d, or %d on a premium NodeBalancer; further Nodes are left out and named |\n", MostCommonBackends, MostPremiumBackends)
	write("| source ranges | %d for up to 15 ports of one protocol; each further protocol or 15 ports takes as many of the %d rules again |\n",
		firewall.MostRules*firewall.MostRuleSources, firewall.MostRules)
	write("| an annotation's value | 4 KiB, or %d KiB for `firewall-acl` |\n", longestACL>>10)
	write("| a JSON value | %d opening brackets, %d fields in an object, and no YAML alias |\n", mostBrackets, mostFields)
	write("| unknown keys on a Service | 100; with more, every value counts as bad |\n")
	write("| a TLS Secret | 1 MiB, 500 certificates, and a key of 10 KiB (RSA of 16,384 bits) |\n")
	return page.String()
}

const fieldsPage = "\n## The fields of `%s`\n\n" +
	"Each of these replaces, for one port, the annotation of the same name or of that name after `default-`:\n" +
	"%s.\nThese exist only for a port:\n\n%s"

const defaultsPage = "\n" +
	"## Cluster-wide defaults\n" +
	"\n" +
	"`--service-default KEY=VALUE`, or the chart's `serviceDefaults`, gives an annotation a value on every Service that does\n" +
	"not set it, running ones included. The chart and the controller refuse a bad default, and more than 200.\n" +
	"\n" +
	"- A Service's own annotations and fields win, and a default wins over the flags in the tables above.\n" +
	"- A default that does not fit a Service is skipped for it, such as a timeout above its own interval; `plan` names it.\n" +
	"  A firewall, a private frontend and a port's TLS are never skipped: the Service is told of the conflict.\n" +
	"- A default `check-type` applies to a UDP port only where `udp-check-port` is set.\n" +
	"- Source ranges, `firewall-acl` or `firewall-id` on a Service win over both `firewall-acl` and `firewall-id` as defaults.\n" +
	"  `enforce-source-ranges` cannot default to false, and ranges that it turns off displace no default.\n" +
	"- When a default firewall is withdrawn, each running Service keeps it until it has ranges or a firewall of its own.\n" +
	"- `paused=true` is the exception: it pauses every Service, whatever that says.\n" +
	"- These name what only one Service can have, and cannot be defaults: %s.\n" +
	"- A default for what is fixed at creation changes no existing NodeBalancer. Each one that differs gets a Warning.\n"

const frameworkPage = "\n## The same for every provider\n\n" +
	"These keys have no other prefix.\n\n" +
	"`mooring-ccm.github.io/new-address: \"true\"` gives a [restored Service](../guides/restoring.md) a new load balancer.\n\n" +
	"`mooring-ccm.github.io/public-ports` lists ports, as in `53/udp, 443/tcp`, that may be served to everyone where their\n" +
	"restriction cannot be enforced. A bare number is TCP. See [Access](nodebalancers.md#access).\n\n" +
	"`mooring-ccm.github.io/disable-drain-on` lists, with commas\n" +
	"between, the causes for which this Service's backends do not drain: `cordon`, `deletion`, `autoscaler`, `exclusion`,\n" +
	"`pods`, `join`, `all` or `none`. Its default is `--disable-drain-on`. See [Draining](../explanation/draining.md).\n"
