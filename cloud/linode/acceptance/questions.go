package main

import (
	"crypto/sha1" //nolint:gosec // The API's fingerprints may be SHA-1.
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/internal/testcert"
)

// questions are those that a reply settles. The comment above each says why the controller is safe under either answer.
func questions() []question {
	return []question{
		// A 404 alone is never proof of a deletion.
		{"Does a restricted user get 404, not 403, for what it has no grant on?", "NotFoundWithoutGrant", func(c *check) bool {
			c.restricted()
			answer := c.getRestricted(c.balancer(nil).path)
			if answer.OK() {
				c.Skip("Use a restricted user who has no grant on other users' NodeBalancers.")
			}
			c.Expect(answer.Status == http.StatusNotFound || answer.Status == http.StatusForbidden, "%s", answer)
			return answer.Status == http.StatusNotFound
		}},
		// Without the event the answer is unknown. Nothing is deleted, and an Event says which proof is lacking.
		{"Is the event of a deletion hidden from a restricted user who had a grant?", "HideDeleteEvents", func(c *check) bool {
			c.needsScope("events")
			b := c.restrictedBalancer()
			c.delete(b.path)
			_, filter := c.deletion("nodebalancer", b.ID())
			return c.Accepted(c.try(request{method: http.MethodGet, path: "/account/events", filter: filter, token: c.restrictedToken})).Text("results") == "0"
		}},
		// A NodeBalancer that the Service already shows, and that no other Service has tagged, is served without the
		// tag. A Warning says so.
		{"Is a restricted user refused when it changes a NodeBalancer's tags?", "RestrictedCannotTag", func(c *check) bool {
			b := c.restrictedBalancer()
			c.Accepted(c.try(request{method: http.MethodPut, path: b.path, body: object{"client_conn_throttle": 1}, token: c.restrictedToken}))
			answer := c.try(request{method: http.MethodPut, path: b.path, body: object{"tags": []string{c.Tag, c.Tag + "-more"}}, token: c.restrictedToken})
			c.Expect(answer.OK() || answer.Status == http.StatusForbidden, "%s", answer)
			return !answer.OK()
		}},
		// Every match is checked again by the controller.
		{"Do filters ignore case?", "CaseInsensitiveFilters", func(c *check) bool {
			return len(c.list(nodeBalancers, object{"label": strings.ToUpper(c.listedLabel())})) > 0
		}},
		// Each request has one simple filter.
		{"Does a filter with tags inside +or match?", "TagsWorkInCompoundFilters", func(c *check) bool {
			label := c.listedLabel()
			return slices.Contains(texts(c.list(nodeBalancers, object{"+or": []object{{"label": c.NextName()}, {"tags": c.Tag}}}), "label"), label)
		}},
		// A unique label stops a second create, and a list alone is never proof that something is gone. For 5 seconds
		// after a write, no firewall is removed on the word of a list.
		{"Did a list lag behind a create or a delete, in six tries?", "ListLag=5s", func(c *check) bool {
			listed := func(collection string, item value) bool {
				return slices.Contains(texts(c.list(collection, nil), "id"), item.Text("id"))
			}
			lags := func(collection string, item value) bool {
				late := !listed(collection, item)
				c.delete(pathOf(collection, item))
				return late || listed(collection, item)
			}
			return lags(nodeBalancers, c.balancer(nil).Value) ||
				lags(firewalls, c.Accepted(c.newFirewall()).Value) || lags(firewalls, c.Accepted(c.newFirewall()).Value)
		}},
		// Every write of a port names every setting.
		{"Does a rebuild give the settings that it omits their defaults?", "RebuildResetsOmitted", func(c *check) bool {
			port := c.addPort(c.balancer(nil), with(tcpPort(80), object{"protocol": "http", "algorithm": "leastconn"}))
			return c.post(port+"/rebuild", object{"port": 80, "protocol": "http", "nodes": []object{c.backend(1)}}).Text("algorithm") != "leastconn"
		}},
		{"Does a port that turns from http to tcp lose an http_cookie stickiness that the update omits?", "RebuildResetsOmitted", func(c *check) bool {
			port := c.addPort(c.balancer(nil), with(tcpPort(80), object{"protocol": "http", "stickiness": "http_cookie"}))
			return c.put(port, object{"protocol": "tcp"}).Text("stickiness") != "http_cookie"
		}},
		// If a rebuild is refused, the backends are changed one at a time.
		{"May a rebuild keep a backend whose Linode is gone?", "TrustKeptBackends", func(c *check) bool {
			linode := c.Accepted(c.newWorker()).Value
			backend, path := c.backendOn(linode, 1), pathOf(linodes, linode)
			_, port := c.withPort(tcpPort(80, backend))
			backend["id"] = c.listOf(1, port+"/nodes", nil)[0].ID()
			c.delete(path)
			c.Until("the Linode is gone", func() bool { return c.tryGet(path).Status == http.StatusNotFound })
			return !c.refusedOver(c.tryPost(port+"/rebuild", tcpPort(80, backend, c.backend(1))), "nodes[0]")
		}},
		// The path is sent, and a refusal is shown on the Service. Its other ports are served.
		{"Is an underscore in a health check's path refused?", "RefuseUnderscoreInCheckPath", func(c *check) bool {
			return c.refusesPort(with(tcpPort(80), object{"check": "http", "check_path": "/_healthz"}), "check_path")
		}},
		// Linode says that UDP needs premium, and recordings show otherwise. The port is sent, and a refusal names the fix.
		{"Does a common NodeBalancer refuse UDP?", "UDPNeedsPremium", func(c *check) bool {
			return c.refusesPort(udpPort(53), "udp", "protocol")
		}},
		// The key is sent, and a refusal is shown. A port keeps the certificate that it has.
		{"Is an ECDSA key refused?", "RSAKeysOnly", func(c *check) bool {
			pair := testcert.New("example.com", 7)
			return c.refusesPort(httpsPort(string(pair.Chain()), string(pair.Key)), "ssl_")
		}},
		// The fingerprint that the API shows after an upload is recorded, and later ones are compared with it.
		{"Is ssl_fingerprint something other than the SHA-1 of the leaf?", "OpaqueFingerprints", func(c *check) bool {
			certificate := c.certificate()
			shown := c.post(c.balancer(nil).path+"/configs", httpsPort(certificate.pem, certificate.key)).Text("ssl_fingerprint")
			return !strings.EqualFold(strings.ReplaceAll(shown, ":", " "), fmt.Sprintf("% X", sha1.Sum(certificate.der))) //nolint:gosec // As above.
		}},
		// Health comes from each port's counts.
		{"Is a backend's status in lower case?", "LowerCaseStatus", func(c *check) bool {
			_, port := c.withPort(tcpPort(80, c.backend(1)))
			status := c.checkedStatus(port)
			return status == strings.ToLower(status)
		}},
		// A port is unhealthy only when none of its backends is up.
		{"Does nodes_status count a backend in reject mode as down?", "RejectedCountAsDown", func(c *check) bool {
			b, rejecting := c.withPort(tcpPort(80, with(c.backend(1), object{"mode": "reject"})))
			// Once a later backend has been checked, the first has had its time too.
			later := c.addPort(b, tcpPort(81))
			c.post(later+"/nodes", c.backend(2))
			c.checkedStatus(later)
			return c.get(rejecting).Text("nodes_status.down") == "1"
		}},
		// The refusal is shown, and no other type is created.
		{"Is the type enterprise refused?", "NoEnterpriseType", func(c *check) bool {
			return c.refusedOver(c.tryBalancer(object{"type": "enterprise"}), "type")
		}},
		// The two names compare as equal.
		{"Does the type premium_40gb read back as enterprise?", "RenamePremium40GB", func(c *check) bool {
			answer := c.tryBalancer(object{"type": "premium_40gb"})
			return !c.refusedOver(answer, "type") && answer.Text("type") == "enterprise"
		}},
		// These fields' absence proves nothing. A lock is known by its refusal, and connectivity by the backends.
		{"Does v4 show locks and backend_connectivity?", "V4ShowsBetaFields", func(c *check) bool {
			return c.showsBetaFields()
		}},
		{"Does v4beta lack locks or backend_connectivity?", "V4BetaLacksFields", func(c *check) bool {
			c.version = beta
			return !c.showsBetaFields()
		}},
		// Both fields are sent. If the API refuses one, the create is repeated without it.
		{"Does a create ignore backend_vpcs?", "OnlyVPCField=vpcs", func(c *check) bool {
			_, places := c.inVPC("backend_vpcs")
			return len(places) == 0
		}},
		{"Does a create ignore vpcs?", "OnlyVPCField=backend_vpcs", func(c *check) bool {
			_, places := c.inVPC("vpcs")
			return len(places) == 0
		}},
		// No port is opened until the frontend has been read back, and a public NodeBalancer is deleted.
		{"Does a create ignore frontend_vpcs?", "IgnoreFrontendVPCs", func(c *check) bool {
			return c.privateFrontend().Text("frontend_address_type") != "vpc"
		}},
		// The list is read only for a subnet that has IPv6.
		{"Does the list of a VPC's IPv6 addresses fail?", "NoVPCIPv6", func(c *check) bool {
			c.needsScope("ips")
			return !c.tryGet(pathOf(vpcs, c.vpc()) + "/ipv6s").OK()
		}},
		// None is attached beside a disabled one. Where there are both, the enabled one is examined.
		{"Does a Linode take a firewall beside a disabled one?", "DisabledFirewallLeavesRoom", func(c *check) bool {
			path, disabled := pathOf(linodes, c.worker())+"/firewalls", c.Accepted(c.newFirewall()).Value
			c.put(path, object{"firewall_ids": []any{disabled.ID()}})
			c.put(pathOf(firewalls, disabled), object{"status": "disabled"})
			second := c.Accepted(c.newFirewall()).Value
			answer := c.tryPost(pathOf(firewalls, second)+"/devices", object{"type": "linode", "id": c.worker().ID()})
			c.put(path, object{"firewall_ids": []any{c.closedFirewall()}})
			return answer.OK()
		}},
		// The routes stay, and the refusal of a new one names the firewall.
		{"Does a Linode interface with a disabled firewall refuse new routes?", "DisabledFirewallFreezesInterface", func(c *check) bool {
			c.needsScope("ips")
			firewall := c.Accepted(c.newFirewall()).Value
			_, path := c.vpcInterface(firewall.ID())
			c.put(path, routing([]string{"10.77.104.0/24"}))
			c.put(pathOf(firewalls, firewall), object{"status": "disabled"})
			return !c.tryPut(path, routing(nil)).OK()
		}},
		// A second attachment is refused, and the first stays.
		{"Did a firewall lack a device that had just been attached?", "AttachLag=5s", func(c *check) bool {
			b, firewall := c.balancer(nil), c.Accepted(c.newFirewall()).Value
			c.put(b.path+"/firewalls", object{"firewall_ids": []any{firewall.ID()}})
			return len(c.get(pathOf(firewalls, firewall)).At("entities").List()) == 0
		}},
		// The guard then drops only IPv4 and says so, and the full firewall's rollout stops.
		{"Is backend_ipv6_prefix null on a NodeBalancer with IPv6 backends?", "NoBackendIPv6Prefix", func(c *check) bool {
			b := c.balancer(nil)
			c.post(c.addPort(b, tcpPort(80))+"/nodes", c.ipv6Backend())
			prefix := c.get(b.path).Text("backend_ipv6_prefix")
			c.Expect(prefix == "" || strings.HasSuffix(prefix, "/96"), "the prefix %s is no /96", prefix)
			return prefix == ""
		}},
		// Only the presence of lke_cluster is read.
		{"Is lke_cluster.id a string?", "LKEClusterIDAsString", func(c *check) bool {
			for _, listed := range c.list(nodeBalancers, nil) {
				if id := listed.At("lke_cluster").ID(); id != nil {
					_, isString := id.(string)
					return isString
				}
			}
			c.Skip("Use an account in which an LKE cluster has a NodeBalancer. The suite only reads it.")
			return false
		}},
	}
}

func manualQuestions() []manualQuestion {
	const hold = "Hold a connection open through a NodeBalancer, "
	return []manualQuestion{
		// A backend is drained before it is deleted.
		{"Does deleting a backend cut its open connections?", "DeleteCutsConnections", hold + "delete its backend, and wait 60 seconds."},
		{"Does the mode reject cut open connections?", "", hold + "set its backend to reject, and wait 60 seconds."},
		{"Do other changes than a mode take up to 60 seconds to apply?", "", "Add a port, then a backend, and time the first connection to each."},
		{"Is only one of several backup backends used?", "", "Give a port two, and no other backend, and see which of them answer."},
		{"Does a firewall filter only some time after it is attached?", "", "Attach a closed one to a Linode that you ping, and time the first loss."},
		// The change is retried, and a Node keeps the guard meanwhile.
		{
			"Does one Linode's live migration keep a firewall from all other devices?", "MigrationFreezesEveryDevice",
			"When Linode announces a live migration, attach that Linode's firewall to another during it.",
		},
		// The parameters are passed on, and nothing depends on their being used.
		{
			"Are a certificate's DH PARAMETERS dropped?", "DropDHParameters",
			"Give a port 4,096-bit parameters, and read the size of the key in openssl s_client -tls1_2 -cipher DHE.",
		},
	}
}

func (c *check) showsBetaFields() bool {
	read := c.get(c.balancer(nil).path)
	return read.Text("locks") != "" && read.Text("backend_connectivity") != ""
}

// listedLabel creates a NodeBalancer, and returns its label once a filter finds it.
func (c *check) listedLabel() string {
	label := c.balancer(nil).Text("label")
	c.listOf(1, nodeBalancers, object{"label": label})
	return label
}

func (c *check) refusesPort(port object, over ...string) bool {
	return c.refusedOver(c.tryPost(c.balancer(nil).path+"/configs", port), over...)
}
