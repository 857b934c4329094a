package main

import (
	"slices"
	"strings"
)

// dhParameters is the group ffdhe2048 of RFC 7919.
const dhParameters = `-----BEGIN DH PARAMETERS-----
MIIBCAKCAQEA//////////+t+FRYortKmq/cViAnPTzx2LnFg84tNpWp4TZBFGQz
+8yTnc4kmz75fS/jY2MMddj2gbICrsRhetPfHtXV/WVhJDP1H18GbtCFY2VVPe0a
87VXE15/V8k1mE8McODmi3fipona8+/och3xWKE2rec1MKzKT0g6eXq8CrGCsyT7
YdEIqUuyyOP7uWrat2DX9GgdT0Kj3jlN9K5W7edjcrsZCwenyO4KbXCeAvzhzffi
7MA0BM0oNC9hkXL+nOmFg/+OTxIy7vKBg8P+OxtMb61zO7X8vC7CIAXFjvGDfRaD
ssbzSibBsu/6iGtCOGEoXJf//////////wIBAg==
-----END DH PARAMETERS-----
`

func portRules() []rule {
	return []rule{
		{"A port that is added to a NodeBalancer ignores the backends in its request.", func(c *check) {
			port := c.addPort(c.balancer(nil), tcpPort(80, c.backend(1)))
			// A list that shows this later backend has caught up with the port's create.
			later := c.post(port+"/nodes", c.backend(2)).Text("id")
			var listed []string
			c.Until("the later backend is listed", func() bool {
				listed = texts(c.list(port+"/nodes", nil), "id")
				return slices.Contains(listed, later)
			})
			c.Expect(len(listed) == 1, "the port has %d backends", len(listed))
		}},
		{"A rebuild keeps a backend that has an ID, creates one that has none, and deletes the rest.", func(c *check) {
			_, port := c.withPort(tcpPort(80, c.backend(1), c.backend(2)))
			before := c.listOf(2, port+"/nodes", nil)
			kept := with(c.backend(1), object{"id": before[0].ID(), "address": before[0].Text("address")})
			c.post(port+"/rebuild", tcpPort(80, kept, c.backend(3), c.backend(4)))
			after := texts(c.listOf(3, port+"/nodes", nil), "id")
			c.Expect(slices.Contains(after, before[0].Text("id")) && !slices.Contains(after, before[1].Text("id")), "the IDs went from %v to %v", texts(before, "id"), after)
			c.blames(c.tryPost(port+"/rebuild", tcpPort(80, kept, with(c.backend(1), object{"address": "192.0.2.1:80"}))), "nodes[1].address")
		}},
		{"An update of a port sets each field that it names, and leaves the backends alone.", func(c *check) {
			_, port := c.withPort(with(tcpPort(80, c.backend(1)), object{"protocol": "http", "stickiness": "http_cookie"}))
			before := c.listOf(1, port+"/nodes", nil)[0]
			settings := with(tcpPort(80), object{"algorithm": "leastconn", "proxy_protocol": "v2", "check_passive": false})
			updated := c.put(port, settings).Value
			for field, sent := range settings {
				c.Has(updated, field, sent)
			}
			c.get(pathOf(port+"/nodes", before))
		}},
		{"A port's number is unique, and its settings must suit its protocol and stay within their ranges.", func(c *check) {
			b := c.balancer(nil)
			c.addPort(b, with(tcpPort(80), object{"check_interval": 3600, "check_timeout": 30, "check_attempts": 30}))
			for _, bad := range []object{
				{"port": 80, "protocol": "http"}, {"protocol": "http", "proxy_protocol": "v1"}, {"stickiness": "http_cookie"},
				{"check_interval": 3601}, {"check_interval": 3, "check_timeout": 3}, {"check_interval": 60, "check_timeout": 31}, {"check_attempts": 31},
				{"check": "http"}, {"check": "http_body", "check_path": "/"},
			} {
				c.rejected(c.tryPost(b.path+"/configs", with(tcpPort(81), bad)), bad)
			}
		}},
		{"A UDP port may reuse a TCP port's number, and has no passive check, cipher suite or modes.", func(c *check) {
			b, backend := c.balancer(nil), c.backend(1)
			if c.refusedOver(c.tryPost(b.path+"/configs", udpPort(54)), "udp", "protocol") {
				b, backend = c.balancer(object{"type": "premium"}), c.ipv6Backend()
			}
			c.addPort(b, tcpPort(53))
			port := c.addPort(b, udpPort(53))
			read := c.get(port).Value
			c.Has(read, "check_passive", false)
			c.Has(read, "cipher_suite", "none")
			c.Has(c.post(port+"/nodes", backend).Value, "mode", "none")
		}},
		{"A backend has a label of 3 to 32 characters, a weight of 1 to 255, and one of four modes.", func(c *check) {
			port := c.addPort(c.balancer(nil), tcpPort(80))
			created := c.post(port+"/nodes", with(c.backend(1), object{"label": "a-b_c.d", "weight": 255})).Value
			c.Has(created, "mode", "accept")
			for _, mode := range []string{"backup", "drain", "reject", "accept"} {
				updated := c.put(pathOf(port+"/nodes", created), object{"mode": mode}).Value
				c.Has(updated, "mode", mode)
				c.Has(updated, "weight", 255)
			}
			for _, bad := range []object{{"label": "ab"}, {"label": strings.Repeat("x", 33)}, {"weight": 256}, {"mode": "off"}} {
				c.rejected(c.tryPost(port+"/nodes", with(c.backend(2), bad)), bad)
			}
			c.blames(c.tryPost(port+"/nodes", with(c.backend(2), object{"address": "192.0.2.1:80"})), "address")
			c.delete(pathOf(port+"/nodes", created))
			c.listOf(0, port+"/nodes", nil)
		}},
		{"A backend comes to be up or down, and its port's nodes_status counts it.", func(c *check) {
			b, port := c.withPort(tcpPort(80, c.backend(1)))
			status := strings.ToLower(c.checkedStatus(port))
			c.Until("nodes_status counts the backend as "+status, func() bool {
				return c.listOf(1, b.path+"/configs", nil)[0].Text("nodes_status."+status) == "1"
			})
		}},
		{"A certificate and its key read back redacted, and a rebuild needs them again.", func(c *check) {
			certificate := c.certificate()
			https := httpsPort(certificate.pem, certificate.key)
			port, backends := c.addPort(c.balancer(nil), https), object{"nodes": []object{c.backend(1)}}
			read := c.get(port).Value
			c.Expect(read.Text("ssl_cert") == "<REDACTED>" && read.Text("ssl_key") == "<REDACTED>", "they are not redacted")
			c.Expect(read.Text("ssl_fingerprint") != "", "there is no fingerprint")
			c.rejected(c.tryPost(port+"/rebuild", with(httpsPort("<REDACTED>", "<REDACTED>"), backends)), "the placeholders")
			c.Has(c.post(port+"/rebuild", with(https, backends)).Value, "ssl_fingerprint", read.Text("ssl_fingerprint"))
		}},
		{"A certificate may be followed by DH PARAMETERS.", func(c *check) {
			certificate := c.certificate()
			c.addPort(c.balancer(nil), httpsPort(certificate.pem+dhParameters, certificate.key))
		}},
	}
}

// checkedStatus waits until the health check of a port's only backend has come to a result.
func (c *check) checkedStatus(port string) (status string) {
	c.Until("the backend is up or down", func() bool {
		status = c.listOf(1, port+"/nodes", nil)[0].Text("status")
		return strings.EqualFold(status, "up") || strings.EqualFold(status, "down")
	})
	return status
}
