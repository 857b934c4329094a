package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const (
	publicPortsKey = "mooring-ccm.github.io/public-ports"
	anyoneACL      = `{"allowList": {"ipv4": ["0.0.0.0/0"]}}`
)

// accessAnnotations returns the keys that the reference lists under Access, so that a new one needs a rule.
func accessAnnotations(t *testing.T) (keys []string) {
	page, err := os.ReadFile(suite.Path("docs/reference/annotations.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Access\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` ").FindAllStringSubmatch(section, -1) {
		keys = append(keys, row[1])
	}
	require.Contains(t, keys, "firewall-acl")
	return keys
}

func TestOnlyNamedNamespacesMayWidenAccess(t *testing.T) {
	e := newEnv(t)
	user := newApplicant(t, e)
	e.AddNamespace("edge")
	office, anyone := h.SourceRanges("192.0.2.0/24"), h.SourceRanges("0.0.0.0/0")
	nodePort := func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort }
	plain := e.AddService("plain")
	old := e.AddService("old", office, h.Annotated("firewall-acl", anyoneACL), withKey(publicPortsKey, "53/udp"),
		h.Annotated("enforce-source-ranges", "no"), func(s *corev1.Service) { s.Finalizers = []string{"example.com/held"} })
	masked := e.AddService("masked", office, withKey(corev1.AnnotationLoadBalancerSourceRangesKey, "0.0.0.0/0"))
	both := e.AddService("both", anyone, h.Annotated("Firewall-ID", "7"))
	sleeper := e.AddService("sleeper", nodePort, h.Annotated("firewall-acl", anyoneACL))
	e.Install("admissionPolicy.enabled=true", "admissionPolicy.accessOverrideNamespaces={Edge}")
	e.Until("the policy is in force", func() bool { return user.try(draft("default", anyone)) != "" })
	refused := func(service *corev1.Service, names string) {
		t.Helper()
		assert.Regexp(t, "^refused: .*"+regexp.QuoteMeta(names)+".*accessOverrideNamespaces", user.try(service))
	}

	type way struct {
		names  string
		option h.ServiceOption
	}
	ways := []way{
		{"setting spec.loadBalancerSourceRanges", anyone},
		{"load-balancer-source-ranges", withKey(corev1.AnnotationLoadBalancerSourceRangesKey, "0.0.0.0/0")},
		{"load-balancer-source-ranges", withKey(strings.ToUpper(corev1.AnnotationLoadBalancerSourceRangesKey), "0.0.0.0/0")},
		{publicPortsKey, withKey(publicPortsKey, "53/udp")},
		{publicPortsKey, withKey("Mooring-CCM.github.io/Publ\u0130c-Ports", "53/udp")},
		{"firewall-acl", withKey("service.beta.\u212aubernetes.io/linode-loadbalancer-firewall-acl", anyoneACL)},
	}
	for _, key := range accessAnnotations(t) {
		// Even a firewall-id of 0 displaces the default.
		ways = append(ways, way{key, h.Annotated(key, "0")}, way{key, h.Annotated(strings.ToUpper(key), "0")})
	}
	for _, way := range ways {
		refused(draft("default", way.option), way.names)
		refused(edited(plain, way.option), way.names)
		assert.NotContains(t, user.try(draft("edge", way.option)), "refused", way.names)
	}

	refused(edited(old, anyone), "setting spec.loadBalancerSourceRanges")
	refused(edited(old, withKey(publicPortsKey, "53/udp,54/udp")), publicPortsKey)
	refused(edited(old, h.SourceRanges()), "removing only spec.loadBalancerSourceRanges")
	refused(edited(masked, h.SourceRanges()), "removing only spec.loadBalancerSourceRanges")
	refused(edited(both, h.Annotated("Firewall-ID", " ")), "Firewall-ID")
	refused(edited(both, func(s *corev1.Service) { s.Annotations = nil }), "Firewall-ID")
	refused(edited(sleeper, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeLoadBalancer }), "firewall-acl")

	for why, service := range map[string]*corev1.Service{
		"no setting":                 draft("default", h.Annotated("throttle", "5")),
		"empty values":               draft("default", h.Annotated("firewall-acl", " "), withKey(publicPortsKey, "")),
		"another class":              draft("default", anyone, func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("example.com/other") }),
		"an edit of other things":    edited(old, h.Annotated("throttle", "5"), h.Ports(80, 443)),
		"closing a public port":      edited(old, func(s *corev1.Service) { delete(s.Annotations, publicPortsKey) }),
		"enforcing its ranges":       edited(old, h.Annotated("enforce-source-ranges", "True")),
		"going back to a default":    edited(old, h.SourceRanges(), h.Annotated("firewall-acl", "")),
		"giving up its NodeBalancer": edited(old, h.SourceRanges(), nodePort),
	} {
		assert.Empty(t, user.try(service), why)
	}
	e.DeleteService(old)
	e.UpdateService(old, func(s *corev1.Service) { s.Finalizers = nil })
	e.WaitServiceGone(old)
}
