package tlssecret

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func encode(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

// issued is a certificate with its key, parsed and as PEM.
type issued struct {
	*x509.Certificate
	signer   crypto.Signer
	crt, key string
}

// issue makes a key unless it is given one, and signs the certificate itself unless it is given an issuer.
func issue(t testing.TB, name string, days int, signer crypto.Signer, issuer *issued) *issued {
	t.Helper()
	var err error
	if signer == nil {
		signer, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().AddDate(0, 0, days)}
	if issuer == nil {
		issuer = &issued{Certificate: template, signer: signer}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, signer.Public(), issuer.signer)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(signer)
	require.NoError(t, err)
	return &issued{certificate, signer, encode("CERTIFICATE", der), encode("PRIVATE KEY", key)}
}

func threeLevels(t testing.TB) (leaf, intermediate, root *issued) {
	root = issue(t, "root", 900, nil, nil)
	intermediate = issue(t, "intermediate", 300, nil, root)
	return issue(t, "leaf", 90, nil, intermediate), intermediate, root
}

func secretOf(crt, key string) *v1.Secret {
	return &v1.Secret{Data: map[string][]byte{v1.TLSCertKey: []byte(crt), v1.TLSPrivateKeyKey: []byte(key)}}
}

func TestExportedBundlesReadAsTheCleanChain(t *testing.T) {
	leaf, intermediate, root := threeLevels(t)
	l, i, r := leaf.crt, intermediate.crt, root.crt
	clean := l + i + r
	for name, crt := range map[string]string{
		"in order": clean, "root second": l + r + i, "reversed": r + i + l, "leaf second": i + l + r, "leaf last": i + r + l, "root first": r + l + i,
		"repeats":             l + l + i + r + i,
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"byte order marks":    "\ufeff" + l + "\ufeff" + i + r,
		"text between":        "Bag Attributes\n    friendlyName: shop\nsubject=CN=leaf\n" + l + "\n# issuer\n" + i + "---\n" + r + "done",
		"no line between":     strings.TrimSpace(l) + strings.TrimSpace(i) + strings.TrimSpace(r),
		"indented":            "  " + strings.ReplaceAll(clean, "\n", "\n  "),
		"with the key":        leaf.key + clean,
		"with its request":    encode("CERTIFICATE REQUEST", []byte("request")) + clean,
		"an unrelated one":    l + issue(t, "other", 90, nil, nil).crt + i + r,
		"the former leaf":     issue(t, "leaf", -1, leaf.signer, intermediate).crt + clean,
		"OpenSSL's own label": l + encode("X509 CERTIFICATE", intermediate.Raw) + encode("TRUSTED CERTIFICATE", append(root.Raw, 0x30, 0)),
	} {
		got, err := Parse(secretOf(crt, leaf.key))
		require.NoError(t, err, name)
		assert.Equal(t, &Certificate{Chain: clean, Key: leaf.key, Leaf: leaf.Certificate}, got, name)
	}
}

func TestWhatClientsMayNeedIsKept(t *testing.T) {
	leaf, intermediate, root := threeLevels(t)
	crossSigned := issue(t, "intermediate", 300, intermediate.signer, issue(t, "older root", 900, nil, nil))
	unparsed := []byte(string(root.Raw))
	unparsed[strings.Index(string(unparsed), "\xa0\x03\x02\x01\x02")+7] = 0x80 // a negative serial number, after the version
	_, err := x509.ParseCertificate(unparsed)
	require.Error(t, err)
	parameters := encode("DH PARAMETERS", []byte{0x30, 6, 2, 1, 23, 2, 1, 2})

	chain := leaf.crt + intermediate.crt + crossSigned.crt + encode("CERTIFICATE", unparsed)
	got, err := Parse(secretOf(parameters+chain, leaf.key))
	require.NoError(t, err)
	assert.Equal(t, chain+parameters, got.Chain)
}

func TestKeyFormats(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	withRSA, withEC := issue(t, "rsa", 1, rsaKey, nil), issue(t, "ec", 1, nil, nil)
	withEd := issue(t, "ed", 1, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), nil)
	sec1, err := x509.MarshalECPrivateKey(withEC.signer.(*ecdsa.PrivateKey))
	require.NoError(t, err)
	pkcs1 := encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey))
	for name, tc := range map[string]struct{ crt, key, want string }{
		"PKCS #8":     {withRSA.crt, withRSA.key, withRSA.key},
		"PKCS #1":     {withRSA.crt, strings.ReplaceAll(pkcs1, "\n", "\r\n"), pkcs1},
		"mislabelled": {withRSA.crt, strings.ReplaceAll(pkcs1, "RSA PRIVATE", "PRIVATE"), pkcs1},
		"SEC 1":       {withEC.crt, encode("EC PARAMETERS", []byte{6, 0}) + encode("EC PRIVATE KEY", sec1), encode("EC PRIVATE KEY", sec1)},
		"Ed25519":     {withEd.crt, withEd.key, withEd.key},
		"in tls.crt":  {withEC.crt + withEC.key, "", withEC.key},
	} {
		got, err := Parse(secretOf(tc.crt, tc.key))
		require.NoError(t, err, name)
		assert.Equal(t, tc.want, got.Key, name)
		assert.NotContains(t, got.Chain, "PRIVATE", name)
	}
}

func TestDamageThatGoSkipsIsNotPassedOn(t *testing.T) {
	leaf := issue(t, "ec", 1, nil, nil)
	sec1, err := x509.MarshalECPrivateKey(leaf.signer.(*ecdsa.PrivateKey))
	require.NoError(t, err)
	for _, whole := range []string{leaf.key, encode("EC PRIVATE KEY", sec1)} {
		block, _ := pem.Decode([]byte(whole))
		block.Bytes[len(block.Bytes)-1] ^= 1 // The key ends with a copy of its public point.
		got, err := Parse(secretOf(leaf.crt, encode(block.Type, block.Bytes)))
		require.NoError(t, err, block.Type)
		assert.Equal(t, whole, got.Key, block.Type)
	}
}

func TestRefusalsSayWhyAndQuoteNothing(t *testing.T) {
	leaf, intermediate, _ := threeLevels(t)
	for _, tc := range []struct{ says, crt, key string }{
		{"whole PEM certificates", "", leaf.key},
		{"whole PEM certificates", leaf.key, leaf.crt},
		{"whole PEM certificates", leaf.crt + intermediate.crt[:100], leaf.key},
		{"certificate 2 of tls.crt cannot be parsed", leaf.crt + strings.ReplaceAll(leaf.key, "PRIVATE KEY", "CERTIFICATE"), leaf.key},
		{"no PEM private key", leaf.crt, "changeme"},
		{"not the key of any certificate", leaf.crt, intermediate.key},
		{"passphrase", leaf.crt, strings.ReplaceAll(leaf.key, "PRIVATE KEY", "ENCRYPTED PRIVATE KEY")},
		{"passphrase", leaf.crt, strings.Replace(leaf.key, "-----\n", "-----\nProc-Type: 4,ENCRYPTED\n\n", 1)},
		{"PKCS #8", leaf.crt, encode("OPENSSH PRIVATE KEY", []byte("openssh-key-v1"))},
		{"501 certificates (allowed: 500)", strings.Repeat(leaf.crt, 501), leaf.key},
		{"10 KiB", leaf.crt, encode("PRIVATE KEY", make([]byte, longestKey+1))},
		{"1 MiB", leaf.crt + strings.Repeat(" ", 1<<20), leaf.key},
	} {
		_, err := Parse(secretOf(tc.crt, tc.key))
		require.ErrorContains(t, err, tc.says)
		assert.NotContains(t, err.Error(), strings.Fields(leaf.key)[4])
	}
}

func TestAnExpiredCertificateIsAProblemWithItsDate(t *testing.T) {
	expired := issue(t, "leaf", -1, nil, nil)
	request := cloud.Request{Service: &v1.Service{}, Secret: func(context.Context, string) (*v1.Secret, error) { return secretOf(expired.crt, expired.key), nil }}
	request.Service.Namespace = "shop"
	got, err := Load(t.Context(), request, "tls")
	problem := cloud.AsProblem(err, "")
	assert.Equal(t, "TLSSecretInvalid", problem.Reason)
	assert.Contains(t, problem.Cause, "Secret shop/tls is not usable: its certificate expired on")
	assert.Equal(t, expired.NotAfter, got.Leaf.NotAfter)
}

func TestAChainTooLargeToCopyForEachPortIsRefused(t *testing.T) {
	for nameLength, usable := range map[int]bool{1 << 10: true, 300 << 10: false} {
		leaf := issue(t, strings.Repeat("x", nameLength), 30, nil, nil)
		request := cloud.Request{Service: &v1.Service{}, Secret: func(context.Context, string) (*v1.Secret, error) {
			return secretOf(leaf.crt, leaf.key), nil
		}}
		got, err := Load(t.Context(), request, "tls")
		assert.Equal(t, usable, got != nil)
		if !usable {
			assert.ErrorContains(t, err, "the limit is 64 KiB")
		}
	}
}

func FuzzParse(f *testing.F) {
	leaf, intermediate, root := threeLevels(f)
	f.Add(root.crt+leaf.crt+intermediate.crt, leaf.key)
	f.Add(leaf.key+strings.TrimSpace(leaf.crt)+leaf.crt, "")
	f.Add(strings.Repeat("-----BEGIN CERTIFICATE-----\n", 100), "-----END ")
	f.Fuzz(func(t *testing.T, crt, key string) {
		got, err := Parse(secretOf(crt, key))
		if err != nil {
			return
		}
		_, err = tls.X509KeyPair([]byte(got.Chain), []byte(got.Key))
		require.NoError(t, err, "a TLS server takes what is passed on")
		again, err := Parse(secretOf(got.Chain, got.Key))
		require.NoError(t, err)
		require.Equal(t, got, again)
	})
}
