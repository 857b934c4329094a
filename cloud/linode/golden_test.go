package linode_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

const (
	office, branch = "192.0.2.0/24", "198.51.100.0/24"
	terminatesTLS  = `{"protocol": "https", "tls-secret-name": "tls"}`
)

// TestGolden compares the API calls and the stored state of the main flows with testdata/golden. A refactoring must
// leave them as they are. After a new rule, run this test with MOORING_GENERATE=1 and read the difference.
func TestGolden(t *testing.T) {
	for _, flow := range []struct {
		name  string
		inVPC bool
		run   func(*cluster)
	}{
		{name: "lifecycle", run: lifecycleFlow},
		{name: "vpc", run: lifecycleFlow, inVPC: true},
		{name: "ports", run: portsFlow},
		{name: "udp", run: udpFlow},
		{name: "https", run: httpsFlow},
		{name: "source-ranges", run: sourceRangesFlow},
		{name: "firewall-id", run: firewallIDFlow},
		{name: "adoption", run: adoptionFlow},
		{name: "move", run: moveFlow},
		{name: "take-over", run: takeOverFlow},
		{name: "preserve", run: preserveFlow},
	} {
		t.Run(flow.name, func(t *testing.T) {
			inCluster(t, flow.inVPC, func(c *cluster) {
				flow.run(c)
				file := filepath.Join("testdata", "golden", flow.name+".txt")
				if os.Getenv("MOORING_GENERATE") != "" {
					require.NoError(c.t, os.WriteFile(file, []byte(c.transcript.String()), 0o600))
				}
				recorded, err := os.ReadFile(file)
				require.NoError(c.t, err)
				require.Equal(c.t, string(recorded), c.transcript.String())
			})
		})
	}
}

func lifecycleFlow(c *cluster) {
	web := c.add("web", 80, 443)
	c.step("create", edited, web)
	c.step("recheck", rechecked, web)
	c.step("restart", started, web)

	c.join("three")
	c.step("a Node joins", nodesChanged, web)
	c.drain = cloud.Drain{States: map[string]cloud.BackendState{"one": cloud.Standby}}
	c.step("a Node is cordoned", nodesChanged, web)
	c.drain = cloud.Drain{States: map[string]cloud.BackendState{"one": cloud.Leaving}, Departing: c.nodes[:1]}
	c.leave("one")
	c.step("it is deleted, and drains", nodesChanged, web)
	c.drain = cloud.Drain{}
	c.step("it has drained", nodesChanged, web)

	c.remove("delete", web)
}

func portsFlow(c *cluster) {
	web := c.add("web", 80)
	c.step("create", edited, web)
	c.step("add a port", edited, web.serve(v1.ProtocolTCP, 443))
	c.step("change a port's settings", edited, web.set("port-80", `{"protocol": "http", "algorithm": "leastconn"}`))
	web.Spec.Ports[1].NodePort = 31443
	c.step("change a nodePort", edited, web)
	web.Spec.Ports[1].Port = 8443
	c.step("renumber a port", edited, web)
	web.Spec.Ports = web.Spec.Ports[:1]
	c.step("remove a port", edited, web)
	web.Spec.ExternalTrafficPolicy, web.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, 32000
	c.step("keep traffic on the Node", edited, web)
	c.step("set the throttle, tags and name", edited, web.set("throttle", 5).set("tags", "blue").set("nodebalancer-name", "shop-web"))
}

func udpFlow(c *cluster) {
	dns := c.add("dns", 80).serve(v1.ProtocolUDP, 53)
	c.step("create", edited, dns)
	c.drain = cloud.Drain{States: map[string]cloud.BackendState{"one": cloud.Standby}}
	c.step("a Node is cordoned", nodesChanged, dns)
	c.drain = cloud.Drain{}
	c.step("it is uncordoned", nodesChanged, dns)
	c.step("add source ranges", edited, dns.allow(office))
	dns.Annotations["mooring-ccm.github.io/public-ports"] = "53/udp"
	c.step("let the UDP port be public", edited, dns)
}

func httpsFlow(c *cluster) {
	web := c.add("web", 443).set("port-443", terminatesTLS)
	c.step("create", edited, web)
	c.step("restart", started, web)
	c.issue("second")
	c.step("renew the certificate", rechecked, web)
	c.step("pass TLS through", edited, web.set("port-443", ""))
}

func sourceRangesFlow(c *cluster) {
	web := c.add("web", 80)
	c.step("create without ranges", edited, web)
	c.step("add ranges", edited, web.allow(office))
	c.step("change them", edited, web.allow(branch, "2001:db8::/32"))
	web.Spec.Ports = slices.Delete(web.serve(v1.ProtocolTCP, 443).Spec.Ports, 0, 1)
	c.step("replace a port", edited, web)
	c.step("remove the ranges", edited, web.allow())

	admin := c.add("admin", 80).allow(office)
	c.step("create with ranges", edited, admin)
	c.step("recheck", rechecked, admin)
	c.step("restart", started, admin)
	c.step("replace them with an ACL", edited, admin.allow().set("firewall-acl", `{"denyList": {"ipv4": ["`+branch+`"]}}`))
	c.remove("delete", admin)
}

func firewallIDFlow(c *cluster) {
	first, second := c.addFirewall("first"), c.addFirewall("second")
	web := c.add("web", 80).set("firewall-id", first)
	c.step("create", edited, web)
	c.step("restart", started, web)
	c.step("name another firewall", edited, web.set("firewall-id", second))
	c.step("replace it with ranges", edited, web.set("firewall-id", "").allow(office))
	c.step("name the first again", edited, web.set("firewall-id", first).allow())
	c.remove("delete", web)
}

func adoptionFlow(c *cluster) {
	plain := c.add("plain", 80).show(c.addBalancer("ccm-0123456789ab", 0))
	c.step("adopt", started, plain)

	ranged := c.add("ranged", 80).allow(office).show(c.addBalancer("ccm-123456789abc", 0))
	c.step("adopt one with source ranges", started, ranged)

	guarded := c.addBalancer("ccm-23456789abcd", c.addFirewall("ccm-23456789abcd"))
	web := c.add("web", 80).set("firewall-acl", `{"allowList": {"ipv4": ["`+office+`"]}}`).show(guarded)
	c.step("adopt one with an ACL", started, web)

	c.step("restart", started, plain, ranged, web)
	c.remove("delete the one with an ACL", web)
}

func moveFlow(c *cluster) {
	web := c.add("web", 80).allow(office)
	c.step("create", edited, web)
	c.step("move to a NodeBalancer that was made by hand", edited, web.set("nodebalancer-id", c.addBalancer("by-hand", 0).ID))
	c.remove("delete", web)
}

func takeOverFlow(c *cluster) {
	blue := c.add("blue", 80)
	c.step("create", edited, blue)
	green := c.add("green", 80).set("take-over-from", blue.UID)
	green.Spec.Ports[0].NodePort = 31080
	c.step("take over", edited, green)
	c.step("the former owner syncs", edited, blue)
	c.remove("delete the former owner", blue)
	c.remove("delete the new owner", green)
}

func preserveFlow(c *cluster) {
	web := c.add("web", 80).allow(office).set("preserve", true)
	c.step("create", edited, web)
	c.remove("delete", web)
	next := c.add("next", 80).allow(office).set("nodebalancer-id", c.sim.NodeBalancers()[0].ID)
	c.step("use it for another Service", edited, next)
	c.remove("delete that", next)
}
