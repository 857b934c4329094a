package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

func (s *testService) certificatePath() string {
	paths, err := filepath.Glob(s.r.path("services/" + nameOf(s.Service) + ".*.pem"))
	require.NoError(s.r.t, err)
	require.Len(s.r.t, paths, 1)
	return paths[0]
}

// servedName returns the name in the certificate of port 443.
func (s *testService) servedName() string {
	s.r.settle()
	plain, err := s.r.dial("1", s.at(443))
	require.NoError(s.r.t, err)
	conn := tls.Client(plain, &tls.Config{InsecureSkipVerify: true})
	c, err := greet(conn, nil)
	require.NoError(s.r.t, err)
	defer c.Close()
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestADamagedKeyStopsNoReload(t *testing.T) {
	r := parallelRack(t)
	one := r.addMachine("one")
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	web, secret := r.newService("web", one), secretWithKey(t, "site", key)
	web.serveTLS(secret)
	web.ensure()

	block, _ := pem.Decode(secret.Data[v1.TLSPrivateKeyKey])
	block.Bytes[len(block.Bytes)-1] ^= 1 // The key ends with a copy of its public point, which Go skips.
	secret.Data[v1.TLSPrivateKeyKey] = pem.EncodeToMemory(block)
	web.ensure()
	r.newService("other", one).ensure()
	assert.Equal(t, "2", r.reloads())
	assert.Equal(t, "site", web.servedName())
}

func TestASecretThatOnlyHAProxyRefusesStopsNothingElse(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.serveTLS(newSecret(t, "first"))
	web.ensure()

	// This has the outline of a certificate, so it is passed on as an issuer that Go cannot read.
	issuer := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte{0x30, 7, 0x30, 0, 0x30, 0, 3, 1, 0}})
	secret := newSecret(t, "second")
	secret.Data[v1.TLSCertKey] = append(secret.Data[v1.TLSCertKey], issuer...)
	web.secrets["site"], web.Nodes = secret, []*v1.Node{r.addMachine("two")}
	assert.Contains(t, web.ensure("TLSSecretInvalid").Problems[0].Cause, "HAProxy refuses Secret shop/site")
	assert.Equal(t, "first", web.servedName())
	assert.Equal(t, "two", web.answering())
}

func TestOneServicesFilesStopNoOthersReload(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		damage func(*testService) error
		left   []int
	}{
		"a damaged certificate": {func(s *testService) error { return replaceFile(s.certificatePath(), "damaged") }, []int{30080}},
		"a lost certificate":    {func(s *testService) error { return os.Remove(s.certificatePath()) }, []int{30080}},
		"an edit by hand":       {func(s *testService) error { return replaceFile(s.path(), s.r.read(s.path())+"typo\n") }, []int{30080, 30443}},
		"a lost list of ranges": {func(s *testService) error {
			path, _ := parseConfig(s.r.read(s.path())).ranges(directory(s.r.path("services")))
			return os.Remove(path)
		}, []int{30080, 30443}},
		"a port that was taken before its reload": {func(s *testService) error {
			s.addPort(81)
			defer s.r.crashAfter(1)()
			s.ensure("CloudCallFailed")
			s.r.occupy(portOffset + 81)
			s.Service.Spec.Ports = s.Service.Spec.Ports[:2]
			return nil
		}, []int{30080, 30443}},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRack(t)
			one := r.addMachine("one")
			web, other := r.newService("web", one), r.newService("other", one)
			web.Service.Spec.LoadBalancerSourceRanges = []string{r.network + "0/24"}
			web.serveTLS(newSecret(t, "site"))
			web.ensure()
			require.NoError(t, tc.damage(web))
			other.ensure()
			assert.Equal(t, "one", other.answering())
			assert.Equal(t, tc.left, web.nodePorts())
			web.ensure()
			assert.Equal(t, "site", web.servedName(), "its own sync puts the rest right")
		})
	}
}

func TestADamagedCertificateWithNoSecretClosesOnlyItsPort(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.serveTLS(newSecret(t, "site"))
	web.ensure()
	require.NoError(t, replaceFile(web.certificatePath(), "damaged"))
	clear(web.secrets)
	web.ensure("TLSSecretUnavailable")
	assert.Equal(t, []int{30080}, web.nodePorts())
}

func TestAConfigurationThatCannotBeCheckedIsNotLoaded(t *testing.T) {
	r := parallelRack(t)
	web := r.newService("web", r.addMachine("one"))
	web.serveTLS(newSecret(t, "site"))
	web.ensure()
	before := r.read(web.path())
	r.binary = r.path("absent")
	web.addPort(81)
	web.ensure("HAProxyConfigRefused", "HAProxyConfigRefused")
	assert.Equal(t, before, r.read(web.path()))
	assert.Equal(t, "1", r.reloads())
	assert.Equal(t, "site", web.servedName())
}
