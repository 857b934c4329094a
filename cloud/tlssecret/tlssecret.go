// Package tlssecret reads and checks the certificate in a TLS Secret, as tools export it: in any order,
// with its root, with repeats, with Windows line ends, or with text between the blocks.
package tlssecret

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/mooring-ccm/mooring/cloud"
)

// longestChain bounds what a provider copies for each port. It is also near the most that TLS clients accept.
const longestChain = 64 << 10

// Certificate is a checked pair. Chain and Key are PEM with nothing between the blocks, and each ends in a newline.
type Certificate struct {
	// Chain holds the leaf, then each issuer in order, then any DH parameters. It lacks certificates that issued none of it.
	Chain string
	Key   string
	Leaf  *x509.Certificate
	// StandIn is set on one that is made up for a plan, whose user may not read the Secret.
	// A port that has a certificate should then be planned as keeping it.
	StandIn bool
}

// Load reads a Secret in the Service's namespace, and parses it. The error holds a cloud.Problem that names the Secret,
// unless request.Secret gave another. A chain above 64 KiB is refused.
// An expired certificate is returned with its error, for Result.CertificateExpiry.
func Load(ctx context.Context, request cloud.Request, name string) (*Certificate, error) {
	secret, err := request.Secret(ctx, name)
	if errors.Is(err, cloud.ErrSecretHidden) && request.DryRun {
		return standIn()
	}
	if err != nil {
		return nil, err
	}
	certificate, err := Parse(secret)
	switch {
	case err != nil:
	case len(certificate.Chain) > longestChain:
		certificate, err = nil, fmt.Errorf("its certificate and issuers take %d KiB, and the limit is %d KiB",
			len(certificate.Chain)>>10, longestChain>>10)
	case !time.Now().Before(certificate.Leaf.NotAfter):
		err = fmt.Errorf("its certificate expired on %s", certificate.Leaf.NotAfter.Format(time.DateOnly))
	}
	if err != nil {
		return certificate, cloud.Problem{
			Reason: "TLSSecretInvalid", Cause: fmt.Sprintf("Secret %s/%s is not usable: %v", request.Service.Namespace, name, err),
			Fix: "put a current certificate and its issuers in tls.crt, and its unencrypted key in tls.key, both as PEM",
		}
	}
	return certificate, nil
}

// standIn makes its key once, since that is slow.
var standIn = sync.OnceValues(func() (*Certificate, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("stand-in.invalid", nil, nil)
	if err != nil {
		return nil, err
	}
	certificate, err := Parse(&v1.Secret{Data: map[string][]byte{v1.TLSCertKey: chain, v1.TLSPrivateKeyKey: key}})
	if err != nil {
		return nil, err
	}
	certificate.StandIn = true
	return certificate, nil
})

// Parse checks that a Secret holds a certificate and its key. Its errors never quote the Secret's content.
// It refuses more than 1 MiB, more than 500 certificates, and a key above 10 KiB, which is RSA of 16,384 bits.
func Parse(secret *v1.Secret) (*Certificate, error) {
	crt, key := secret.Data[v1.TLSCertKey], secret.Data[v1.TLSPrivateKeyKey]
	if len(crt)+len(key) > v1.MaxSecretSize {
		return nil, errors.New("tls.crt and tls.key are larger than the limit of 1 MiB")
	}
	blocks, damaged := decode(crt)
	bundle, err := parseCertificates(blocks, damaged)
	if err != nil {
		return nil, err
	}
	// Some tools write one file with both.
	keyBlocks, _ := decode(key)
	keyBlock, public, err := parseKey(slices.Concat(keyBlocks, blocks))
	if err != nil {
		return nil, err
	}
	leaf := bundle.leafFor(public)
	if leaf == nil {
		return nil, cmp.Or(bundle.parseErr, errors.New("tls.key is not the key of any certificate in tls.crt"))
	}
	var chain []byte
	for _, der := range bundle.chainFrom(leaf) {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	if i := slices.IndexFunc(blocks, func(block *pem.Block) bool { return block.Type == "DH PARAMETERS" }); i >= 0 {
		chain = append(chain, pem.EncodeToMemory(blocks[i])...)
	}
	return &Certificate{Chain: string(chain), Key: string(pem.EncodeToMemory(keyBlock)), Leaf: leaf}, nil
}
