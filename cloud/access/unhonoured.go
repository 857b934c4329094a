package access

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/words"
)

// NotUnderstood is the reason for an annotation that asks for a restriction, and has no effect.
const NotUnderstood = "RestrictionNotUnderstood"

// Offer is what a provider does with a Service, and what it could do.
type Offer struct {
	// UnknownKeys are the annotations that look like the provider's, and that it does not know.
	UnknownKeys []string
	// Restricted says that the Service admits only some clients, and Private that it gets no public address.
	Restricted, Private bool
	// PrivateFix says how to ask for a private address. It is empty where the provider has none.
	PrivateFix string
}

// wish is what an annotation seems to ask for.
type wish int

const (
	nothing wish = iota
	privateAddress
	someClients
)

// Unhonoured returns a finding for each annotation that reads as a restriction, and that restricts nothing here.
// A new Service must then stay pending. For one that has an address already they are warnings, since to take
// that away for a key that has never had an effect would stop its traffic.
func Unhonoured(service *v1.Service, offer Offer) (findings []cloud.Finding) {
	running := len(service.Status.LoadBalancer.Ingress) > 0
	for _, key := range slices.Sorted(maps.Keys(service.Annotations)) {
		var asksFor, fix string
		switch offer.wishOf(key, service.Annotations[key]) {
		case privateAddress:
			asksFor, fix = "an internal load balancer", cmp.Or(offer.PrivateFix, "limit its clients with spec.loadBalancerSourceRanges")
		case someClients:
			asksFor, fix = "a limit on clients", "list the clients in spec.loadBalancerSourceRanges"
		default:
			continue
		}
		outcome := "the Service gets no address"
		if running {
			outcome = "the Service is served without it"
		}
		findings = append(findings, cloud.Finding{Annotation: key, Warning: running, Problem: cloud.Problem{
			Reason: NotUnderstood,
			Cause:  fmt.Sprintf("The annotation %s asks for %s, but has no effect here, so %s", words.Clip(key, 160), asksFor, outcome),
			Fix:    fix + ", and remove that annotation",
		}})
	}
	return findings
}

func (o Offer) wishOf(key, value string) wish {
	folded, value := strings.ToLower(key), strings.ToLower(strings.TrimSpace(words.Bare(value)))
	if on, isBool := words.Bool(value); value == "" || isBool && !on || key == v1.AnnotationLoadBalancerSourceRangesKey {
		return nothing
	}
	name := folded[strings.LastIndex(folded, "/")+1:]
	asked := wishToAnotherCloud(name, value)
	switch {
	case asked == privateAddress && o.Private, asked == someClients && o.Restricted:
		// The manifest is for several clouds, and asks this one too.
		return nothing
	case asked != nothing:
		return asked
	case value == "0.0.0.0/0":
		return nothing
	case words.Nearest(name, []string{"load-balancer-source-ranges"}) != "":
		return someClients
	case slices.Contains(o.UnknownKeys, key):
		return wishInWords(name, value)
	}
	return nothing
}

// wishToAnotherCloud goes by a key's name, without its domain. The value is not a way of saying "false".
func wishToAnotherCloud(name, value string) wish {
	switch name {
	case "aws-load-balancer-internal", "azure-load-balancer-internal", "openstack-internal-load-balancer",
		"oci-load-balancer-internal", "oci-network-load-balancer-internal", "scw-loadbalancer-private":
		return privateAddress
	case "aws-load-balancer-scheme", "load-balancer-type", "do-loadbalancer-network",
		"alibaba-cloud-loadbalancer-address-type", "ibm-load-balancer-cloud-provider-ip-type":
		if namesPrivateNetwork(value) {
			return privateAddress
		}
	case "azure-allowed-ip-ranges", "azure-allowed-service-tags", "do-loadbalancer-allow-rules", "do-loadbalancer-deny-rules":
		if value != "0.0.0.0/0" {
			return someClients
		}
	}
	return nothing
}

func namesPrivateNetwork(word string) bool {
	return word == "internal" || word == "private" || word == "intranet"
}

func wishInWords(name, value string) wish {
	limitsClients := func(word string) bool {
		return slices.Contains([]string{
			"acl", "allow", "allowed", "allowlist", "blacklist", "blocklist", "cidr", "cidrs", "deny", "denylist",
			"firewall", "ranges", "restrict", "restricted", "sourceranges", "sources", "whitelist",
		}, word)
	}
	parts := strings.FieldsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' })
	switch {
	case slices.ContainsFunc(parts, namesPrivateNetwork), namesPrivateNetwork(value):
		return privateAddress
	case slices.ContainsFunc(parts, limitsClients), strings.Contains(name, "source-range"):
		return someClients
	}
	return nothing
}
