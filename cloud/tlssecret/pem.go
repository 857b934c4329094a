package tlssecret

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
)

const longestKey = 10 << 10

// decode returns the PEM blocks, and whether a certificate that begins is not whole.
func decode(data []byte) (blocks []*pem.Block, damaged bool) {
	// A marker must start its line, which it does not where files were joined or indented.
	text := strings.NewReplacer("-----BEGIN ", "\n-----BEGIN ", "-----END ", "\n-----END ", "\r\n", "\n", "\r", "\n").Replace(string(data))
	begun := 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "-----BEGIN ") && strings.Contains(line, "CERTIFICATE-") {
			begun++
		}
	}
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
		if isCertificate(block) {
			begun--
		}
	}
	return blocks, begun > 0
}

func isCertificate(block *pem.Block) bool { return strings.HasSuffix(block.Type, "CERTIFICATE") }

// parseKey reads the first private key.
func parseKey(blocks []*pem.Block) (*pem.Block, crypto.PublicKey, error) {
	i := slices.IndexFunc(blocks, func(block *pem.Block) bool { return strings.HasSuffix(block.Type, "PRIVATE KEY") })
	if i < 0 {
		return nil, nil, errors.New("tls.key holds no PEM private key")
	}
	der := blocks[i].Bytes
	if strings.Contains(blocks[i].Type+blocks[i].Headers["Proc-Type"], "ENCRYPTED") {
		return nil, nil, errors.New("tls.key is encrypted with a passphrase (openssl pkey removes it)")
	}
	if len(der) > longestKey {
		return nil, nil, errors.New("the key in tls.key is larger than the limit of 10 KiB")
	}
	key, block, err := rewriteKey(der)
	signer, signs := key.(crypto.Signer)
	if err != nil || !signs {
		return nil, nil, errors.New("tls.key is not an RSA, ECDSA or Ed25519 key in PKCS #8, PKCS #1 or SEC 1 format")
	}
	return block, signer.Public(), nil
}

// rewriteKey encodes a key anew, in the format that it came in, so that only what was checked is passed on.
// Go skips parts that OpenSSL reads, such as the copy of the public key inside an EC key, and those may be damaged.
func rewriteKey(der []byte) (any, *pem.Block, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		der, err = x509.MarshalPKCS8PrivateKey(key)
		return key, &pem.Block{Type: "PRIVATE KEY", Bytes: der}, err
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}, nil
	}
	key, err := x509.ParseECPrivateKey(der)
	if err != nil {
		return nil, nil, err
	}
	der, err = x509.MarshalECPrivateKey(key)
	return key, &pem.Block{Type: "EC PRIVATE KEY", Bytes: der}, err
}
