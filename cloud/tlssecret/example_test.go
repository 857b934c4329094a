package tlssecret_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
	"github.com/mooring-ccm/mooring/internal/testcert"
)

func ExampleLoad() {
	// The controller gives a provider its Request. This one's Secret has the issuer before the leaf.
	pair := testcert.New("shop.example.com", 90)
	request := cloud.Request{Service: &v1.Service{}, Secret: func(context.Context, string) (*v1.Secret, error) {
		return &v1.Secret{Data: map[string][]byte{"tls.crt": slices.Concat(pair.Issuer, pair.Leaf), "tls.key": pair.Key}}, nil
	}}

	certificate, err := tlssecret.Load(context.Background(), request, "shop-tls")
	if err != nil {
		fmt.Println(cloud.AsProblem(err, "TLSSecretUnavailable"))
		return
	}
	fmt.Println(certificate.Leaf.Subject.CommonName)
	fmt.Println("leaf first:", strings.HasPrefix(certificate.Chain, string(pair.Leaf)))
	// Output:
	// shop.example.com
	// leaf first: true
}

func ExampleLoader() {
	request := cloud.Request{Service: &v1.Service{}, Secret: func(_ context.Context, name string) (*v1.Secret, error) {
		fmt.Println("reading", name)
		if pair := testcert.New("shop.example.com", 90); name == "shop-tls" {
			return &v1.Secret{Data: map[string][]byte{"tls.crt": pair.Chain(), "tls.key": pair.Key}}, nil
		}
		return nil, cloud.Problem{Reason: "TLSSecretUnavailable", Cause: "Secret " + name + " does not exist", Fix: "create it"}
	}}

	var result cloud.Result
	secrets := tlssecret.NewLoader(request, &result)
	for i, secret := range []string{"shop-tls", "shop-tls", "admin-tls", "admin-tls"} {
		port := fmt.Sprint("port ", 8441+i)
		fmt.Println(port, "has a certificate:", secrets.Load(context.Background(), secret, port) != nil)
	}
	fmt.Println(len(result.CertificateExpiry), result.Problems)
	// Output:
	// reading shop-tls
	// port 8441 has a certificate: true
	// port 8442 has a certificate: true
	// reading admin-tls
	// port 8443 has a certificate: false
	// port 8444 has a certificate: false
	// 1 [Secret admin-tls does not exist, so port 8443 keeps the certificate that it has, or stays closed. Fix: create it]
}
