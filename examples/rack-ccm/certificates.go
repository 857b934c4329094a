package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"k8s.io/utils/lru"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
)

// certificate is a chain and its key, and the file that is to hold them.
type certificate struct{ path, pem string }

// checkCertificate is asked about each Secret that the engine has read.
func (d *driver) checkCertificate(ctx context.Context, secret string, pair *tlssecret.Certificate) error {
	switch err := d.certificates.check(ctx, pair.Chain+pair.Key); {
	case isRefusal(err):
		return cloud.Problem{
			Reason: "TLSSecretInvalid", Cause: fmt.Sprintf("HAProxy refuses Secret %s (%v)", secret, err),
			Fix: "put a certificate and a key that OpenSSL accepts in it",
		}
	case err != nil:
		return cloud.Problem{
			Reason: "HAProxyConfigRefused", Cause: fmt.Sprintf("Secret %s could not be checked (%v)", secret, err),
			Fix: "correct --haproxy-binary, and give the controller a directory for temporary files",
		}
	}
	return nil
}

// certificateChecker asks HAProxy whether it takes a certificate, since OpenSSL refuses some that Go accepts.
type certificateChecker struct {
	haproxy haproxy
	// answers holds nil or a refusal, by the SHA-256 of the PEM text.
	answers *lru.Cache
}

func newCertificateChecker(proxy haproxy) certificateChecker {
	const remembered = 10_000
	return certificateChecker{proxy, lru.New(remembered)}
}

func (c certificateChecker) check(ctx context.Context, pem string) error {
	key := sha256.Sum256([]byte(pem))
	if answer, known := c.answers.Get(key); known {
		err, _ := answer.(error)
		return err
	}
	err := c.ask(ctx, pem)
	if err == nil || isRefusal(err) {
		c.answers.Add(key, err)
	}
	return err
}

func (c certificateChecker) ask(ctx context.Context, pem string) error {
	file, err := os.CreateTemp("", "rack-ccm")
	if err != nil {
		return err
	}
	defer file.Close()
	// The file loses its name before it gets the key, so a crash leaves none behind.
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	if _, err := file.WriteAt([]byte(pem), 0); err != nil {
		return err
	}
	// A check binds nothing.
	const trial = "frontend trial\n  timeout client 1s\n  bind 127.0.0.1:443 ssl crt /dev/fd/3\n"
	return c.haproxy.check(ctx, "/dev/stdin", trial, file)
}

// damaged returns the paths of those of a config's certificates that are missing, or that HAProxy refuses.
func (c certificateChecker) damaged(ctx context.Context, stored config, found files) map[string]bool {
	damaged := map[string]bool{}
	for _, p := range stored.Ports {
		if _, checked := damaged[p.Certificate]; p.Certificate != "" && !checked {
			pem := found[p.Certificate]
			damaged[p.Certificate] = pem == "" || isRefusal(c.check(ctx, pem))
		}
	}
	return damaged
}
