package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
)

// shared is what the first check that needs it creates for all.
type shared struct{ closedFirewall, vpc, worker value }

func (c *check) once(kept *value, create func() reply) value {
	if kept.JSON == nil {
		*kept = c.Accepted(create()).Value
	}
	return *kept
}

func with(base object, changes ...object) object {
	merged := maps.Clone(base)
	for _, change := range changes {
		maps.Copy(merged, change)
	}
	return merged
}

func closedRules(inbound ...object) object {
	return object{"inbound_policy": "DROP", "outbound_policy": "DROP", "inbound": append([]object{}, inbound...), "outbound": []object{}}
}

func (c *check) newFirewall() reply { return c.tryCreate(firewalls, object{"rules": closedRules()}) }

// closedFirewall keeps what the suite creates closed, and off the account's default firewall.
func (c *check) closedFirewall() any { return c.once(&c.shared.closedFirewall, c.newFirewall).ID() }

func (c *check) vpc() value {
	return c.once(&c.shared.vpc, func() reply {
		return c.tryCreate(vpcs, object{"subnets": []object{{"label": "test", "ipv4": "10.77.0.0/16"}}})
	})
}

func (c *check) subnet() any { return c.vpc().At("subnets.0").ID() }

// newLinode is never booted. It has an image only because that gives it a configuration profile.
func (c *check) newLinode(fields object) reply {
	return c.tryCreate(linodes, with(object{"type": nanode, "booted": false, "image": "linode/debian12", "root_pass": rand.Text() + "-a1"}, fields))
}

// newWorker can be a backend of each kind.
func (c *check) newWorker() reply {
	created := c.newLinode(object{
		"interface_generation": "legacy_config", "private_ip": true, "firewall_id": c.closedFirewall(),
		"interfaces": []object{{"purpose": "public"}, {"purpose": "vpc", "subnet_id": c.subnet()}},
	})
	if blamed(created, "interface_generation") {
		c.Skip("Allow configuration profile interfaces in the account's settings: %s", created)
	}
	return created
}

func (c *check) worker() value { return c.once(&c.shared.worker, c.newWorker) }

func (c *check) backendOn(linode value, port int) object {
	for _, address := range linode.At("ipv4").List() {
		if ip, err := netip.ParseAddr(fmt.Sprint(address.JSON)); err == nil && ip.IsPrivate() {
			return object{"label": "worker", "address": fmt.Sprint(ip, ":", port), "weight": 100}
		}
	}
	c.Fail("Linode %v has no private address", linode.ID())
	return nil
}

func (c *check) backend(port int) object { return c.backendOn(c.worker(), port) }

func (c *check) ipv6Backend() object {
	ip, _, _ := strings.Cut(c.worker().Text("ipv6"), "/")
	return with(c.backend(1), object{"address": "[" + ip + "]:30000"})
}

// vpcRow is the row of the VPC's address list that holds a Linode's own address.
func (c *check) vpcRow(linode value) (row value) {
	c.Until("the VPC lists the Linode's address", func() bool {
		return slices.ContainsFunc(c.list(pathOf(vpcs, c.vpc())+"/ips", nil), func(listed value) bool {
			row = listed
			return row.Text("linode_id") == linode.Text("id") && row.Text("address") != ""
		})
	})
	return row
}

// tcpPort has every setting, as the provider's requests do.
func tcpPort(number int, backends ...object) object {
	port := object{
		"port": number, "protocol": "tcp", "proxy_protocol": "none", "algorithm": "roundrobin", "stickiness": "none",
		"check": "connection", "check_interval": 5, "check_timeout": 3, "check_attempts": 2, "check_passive": true,
	}
	if len(backends) > 0 {
		port["nodes"] = backends
	}
	return port
}

func udpPort(number int) object {
	return object{"port": number, "protocol": "udp", "algorithm": "roundrobin", "check": "none", "udp_check_port": 80}
}

func httpsPort(certificate, key string) object {
	return with(tcpPort(443), object{"protocol": "https", "ssl_cert": certificate, "ssl_key": key})
}

func pathOf(collection string, item value) string { return collection + "/" + item.Text("id") }

// balancer is a NodeBalancer as its create returned it.
type balancer struct {
	acceptance.Value
	path string
}

func (c *check) tryBalancer(fields object) reply {
	if fields["type"] != nil && !c.premium {
		c.Skip("Run it with PREMIUM=1, which costs more.")
	}
	return c.tryCreate(nodeBalancers, with(object{"firewall_id": c.closedFirewall()}, fields))
}

func (c *check) balancer(fields object) balancer {
	created := c.Accepted(c.tryBalancer(fields)).Value
	return balancer{created, pathOf(nodeBalancers, created)}
}

// withPort creates a NodeBalancer with one port, and returns that port's path too.
func (c *check) withPort(port object) (balancer, string) {
	b := c.balancer(object{"configs": []object{port}})
	return b, pathOf(b.path+"/configs", c.listOf(1, b.path+"/configs", nil)[0])
}

func (c *check) addPort(b balancer, port object) (path string) {
	return pathOf(b.path+"/configs", c.post(b.path+"/configs", port).Value)
}

// inVPC asks for the subnet in one spelling, and returns the NodeBalancer's place there, if it has one.
func (c *check) inVPC(field string) (balancer, []value) {
	b := c.balancer(object{field: []object{{"subnet_id": c.subnet()}}})
	return b, c.list(b.path+"/vpcs", nil)
}

// restricted returns the token of a restricted user.
func (c *check) restricted() string {
	const how = "Set LINODE_RESTRICTED_TOKEN to the token of a restricted user of this account who may create NodeBalancers, with only the scopes nodebalancers and events."
	if c.restrictedToken == "" {
		c.Skip(how)
	}
	if c.Accepted(c.getRestricted("/profile")).Text("restricted") != "true" || c.get("/profile").Text("restricted") != "false" {
		c.Skip("LINODE_API_TOKEN must be an unrestricted user's. " + how)
	}
	return c.restrictedToken
}

func (c *check) getRestricted(path string) reply {
	return c.try(request{method: http.MethodGet, path: path, token: c.restrictedToken})
}

// restrictedBalancer is created by the restricted user, and has no port.
func (c *check) restrictedBalancer() balancer {
	token := c.restricted()
	created := c.Accepted(c.Answered(func() (reply, error) { return c.create(c.Ctx, token, nodeBalancers, object{}) })).Value
	return balancer{created, pathOf(nodeBalancers, created)}
}

// needsScope skips the check if the token may not read an area.
func (c *check) needsScope(area string) {
	if !mayRead(c.get("/profile"), area) {
		c.Skip("Give LINODE_API_TOKEN the scope %s:read_only.", area)
	}
}

func mayRead(answer reply, area string) bool {
	return slices.ContainsFunc(scopesOf(answer), func(scope string) bool { return scope == "*" || strings.HasPrefix(scope, area+":") })
}

// deletion waits for the event that records one.
func (c *check) deletion(kind string, id any) (event value, filter object) {
	filter = object{"action": kind + "_delete", "entity.type": kind, "entity.id": id}
	return c.listOf(1, "/account/events", filter)[0], filter
}

// certificate is self-signed, with the kind of key that every source allows.
type certificate struct {
	der      []byte
	pem, key string
}

var rsaCertificate = sync.OnceValues(func() (certificate, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return certificate{}, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "example.com"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return certificate{der, encodePEM("CERTIFICATE", der), encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))}, err
})

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (c *check) certificate() certificate {
	made, err := rsaCertificate()
	c.Expect(err == nil, "%v", err)
	return made
}
