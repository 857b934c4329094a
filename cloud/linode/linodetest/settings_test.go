package linodetest_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // The API's fingerprints are SHA-1.
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/linode/linodego/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func TestCreateRefusesByFieldAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.SetQuirks(linodetest.Quirks{RefuseUnderscoreInCheckPath: true})
	far := w.AddLinode(linodetest.Linode{Region: "eu-west", PrivateIPv4: linodetest.Auto})
	const config, node = "configs[0].", "configs[0].nodes[0]."
	port := func(protocol string) object {
		return object{"port": 53, "protocol": protocol, "nodes": []any{w.backend(1)}}
	}

	for _, tc := range []struct {
		nb, config, node object
		refused          string
	}{
		{},
		{nb: object{"label": "ab"}, refused: "label"},
		{nb: object{"label": "a.b"}, refused: "label"},
		{nb: object{"region": ""}, refused: "region " + node + "address"},
		{nb: object{"tags": []string{"ok!", "no"}}, refused: "tags[1]"},
		{nb: object{"client_conn_throttle": 21}, refused: "client_conn_throttle"},
		{nb: object{"type": "premium"}, refused: node + "address"},
		{nb: object{"firewall_id": 1}, refused: "firewall_id"},
		{nb: object{"ipv4": "192.0.2.1"}, refused: "ipv4"},
		{nb: object{"configs": []object{port("tcp"), port("udp")}}},
		{nb: object{"configs": []object{port("tcp"), port("http")}}, refused: "configs[1].port"},
		{config: object{"port": 0}, refused: config + "port"},
		{config: object{"nodes": []any{}}, refused: config + "nodes"},
		{config: object{"nodes": slices.Repeat([]any{w.backend(1)}, 1001)}, refused: config + "nodes"},
		{config: object{"check_interval": 5, "check_timeout": 5}, refused: config + "check_timeout"},
		{config: object{"check_attempts": 31}, refused: config + "check_attempts"},
		{config: object{"check": "http"}, refused: config + "check_path"},
		{config: object{"check": "http", "check_path": "/_up"}, refused: config + "check_path"},
		{config: object{"check": "http_body", "check_path": "/"}, refused: config + "check_body"},
		{config: object{"protocol": "http", "proxy_protocol": "v2"}, refused: config + "proxy_protocol"},
		{config: object{"stickiness": "http_cookie"}, refused: config + "stickiness"},
		{config: object{"algorithm": "ring_hash"}, refused: config + "algorithm"},
		{config: object{"protocol": "udp", "check_passive": true}, refused: config + "check_passive"},
		{config: object{"protocol": "udp"}, node: object{"mode": "accept"}, refused: node + "mode"},
		{config: object{"protocol": "https"}, refused: config + "ssl_cert " + config + "ssl_key"},
		{node: object{"label": "a b"}, refused: node + "label"},
		{node: object{"weight": 256}, refused: node + "weight"},
		{node: object{"address": ":80"}, refused: node + "address"},
		{node: object{"address": w.worker.PublicIPv4 + ":80"}, refused: node + "address"},
		{node: object{"address": "192.168.200.1:80"}, refused: node + "address"},
		{node: object{"address": far.PrivateIPv4 + ":80"}, refused: node + "address"},
		{node: object{"subnet_id": 1}, refused: node + "subnet_id"},
		{nb: object{"type": "premium"}, node: object{"address": "[" + w.worker.IPv6 + "]:80"}},
	} {
		over := func(base, changes object) object {
			maps.Copy(base, changes)
			return base
		}
		nodes := []object{over(object{"label": "worker", "address": w.backend(1).Address}, tc.node)}
		configs := []object{over(object{"port": 80, "protocol": "tcp", "nodes": nodes}, tc.config)}
		before := len(w.NodeBalancers())
		_, err := w.Do("POST", "/nodebalancers", over(object{"region": linodetest.Region, "configs": configs}, tc.nb))
		assert.Equal(t, tc.refused, strings.Join(refusedFields(t, err), " "), "%.200v", fmt.Sprint(tc))
		assert.Equal(t, tc.refused != "", len(w.NodeBalancers()) == before)
	}
}

func TestUDPConfigReadsBackAsRecorded(t *testing.T) {
	w := newWorld(t)
	nb, options := w.nodeBalancer(), linodego.NodeBalancerConfigCreateOptions{Port: 80, Protocol: linodego.ProtocolUDP, UDPCheckPort: new(1234)}
	w.SetQuirks(linodetest.Quirks{UDPNeedsPremium: true})
	_, err := w.api.CreateNodeBalancerConfig(t.Context(), nb.ID, options)
	require.ErrorContains(t, err, "premium")

	w.SetQuirks(linodetest.Quirks{})
	config := must(w.api.CreateNodeBalancerConfig(t.Context(), nb.ID, options))
	assert.Equal(t, "session none false 1234", fmt.Sprint(config.Stickiness, " ", config.CipherSuite, " ", config.CheckPassive, config.UDPCheckPort))

	// Linode's controller adds a port this way: it creates it empty, and rebuilds it from the reply.
	rebuild := config.GetRebuildOptions()
	rebuild.Nodes = append(rebuild.Nodes, linodego.NodeBalancerConfigRebuildNodeOptions{NodeBalancerNodeCreateOptions: w.backend(1)})
	must(w.api.RebuildNodeBalancerConfig(t.Context(), nb.ID, config.ID, rebuild))
	assert.EqualValues(t, "none", must(w.api.ListNodeBalancerNodes(t.Context(), nb.ID, config.ID, nil))[0].Mode)
}

func selfSigned() (der []byte, cert, key string) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "example.com"}}
	der = must(x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private))
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return der, encode("CERTIFICATE", der), encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestCertificatesAreCheckedAndRedacted(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	nb := w.nodeBalancer()
	der, cert, key := selfSigned()
	config := must(w.api.CreateNodeBalancerConfig(ctx, nb.ID, linodego.NodeBalancerConfigCreateOptions{
		Port: 443, Protocol: linodego.ProtocolHTTPS, SSLCert: cert, SSLKey: key,
	}))
	sum := sha1.Sum(der) //nolint:gosec // As above.
	assert.Regexp(t, `^([0-9A-F]{2}:){19}[0-9A-F]{2}$`, config.SSLFingerprint)
	assert.Equal(t, sum[:], must(hex.DecodeString(strings.ReplaceAll(config.SSLFingerprint, ":", ""))))
	assert.Equal(t, []string{"<REDACTED>", "<REDACTED>", "example.com"}, []string{config.SSLCert, config.SSLKey, config.SSLCommonName})
	assert.Equal(t, key, w.NodeBalancers()[0].Port(443).SSLKey)

	updated := must(w.api.UpdateNodeBalancerConfig(ctx, nb.ID, config.ID, linodego.NodeBalancerConfigUpdateOptions{Port: 8443}))
	assert.Equal(t, config.SSLFingerprint, updated.SSLFingerprint, "an update keeps the certificate")

	rebuild := func(cert, key string) (*linodego.NodeBalancerConfig, error) {
		options := config.GetRebuildOptions()
		options.SSLCert, options.SSLKey = cert, key
		return w.api.RebuildNodeBalancerConfig(ctx, nb.ID, config.ID, options)
	}
	_, _, otherKey := selfSigned()
	for _, pair := range [][2]string{{"", ""}, {config.SSLCert, config.SSLKey}, {cert, otherKey}} {
		_, err := rebuild(pair[0], pair[1])
		require.ErrorContains(t, err, "[ssl_key]")
	}
	w.SetQuirks(linodetest.Quirks{OpaqueFingerprints: true})
	assert.NotEqual(t, config.SSLFingerprint, must(rebuild(cert, key)).SSLFingerprint)
	w.SetQuirks(linodetest.Quirks{RSAKeysOnly: true})
	_, err := rebuild(cert, key)
	require.ErrorContains(t, err, "RSA")
}
