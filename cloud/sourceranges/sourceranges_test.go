package sourceranges_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/sourceranges"
)

func ExampleRead() {
	service := &v1.Service{Spec: v1.ServiceSpec{LoadBalancerSourceRanges: []string{" 192.0.2.9/24", "2001:db8::1"}}}
	ranges, err := sourceranges.Read(service)
	fmt.Println(ranges, ranges.Restrict(), err)
	// Output: [192.0.2.0/24 2001:db8::1/128] true <nil>
}

func TestRead(t *testing.T) {
	for _, c := range []struct {
		field            []string
		annotation, want string
	}{
		{nil, "", "[] false <nil>"},
		{nil, " 192.0.2.0/24,\n198.51.100.7, \n", "[192.0.2.0/24 198.51.100.7/32] true <nil>"},
		{[]string{"192.0.2.0/24"}, "nonsense", "[192.0.2.0/24] true <nil>"},
		{[]string{"192.0.2.0/24", "0.0.0.0/0"}, "", "[192.0.2.0/24 0.0.0.0/0] false <nil>"},
		{[]string{"0.0.0.0/0", "2001:db8:aaaa::/48"}, "", "[0.0.0.0/0 2001:db8:aaaa::/48] true <nil>"},
		{[]string{"0.0.0.0/0", "::/0", "2001:db8:aaaa::/48"}, "", "[0.0.0.0/0 ::/0 2001:db8:aaaa::/48] false <nil>"},
		{[]string{"192.0.2.5/24", "10.1.2.3/8", "128.0.0.0/2"}, "", "[192.0.2.0/24 10.0.0.0/8 128.0.0.0/2] true <nil>"},
		{[]string{"192.0.2.5/2"}, "", `[] false loadBalancerSourceRanges has "192.0.2.5/2", whose mask would admit all of 192.0.0.0/2 (allowed: IP addresses and CIDRs)`},
		{[]string{"2001:db8::1/12"}, "", `[] false loadBalancerSourceRanges has "2001:db8::1/12", whose mask would admit all of 2000::/12 (allowed: IP addresses and CIDRs)`},
		{[]string{"::/0"}, "", "[::/0] true <nil>"},
		{nil, "192.0.2.0/24, fe80::1%eth0", `[192.0.2.0/24] true loadBalancerSourceRanges has "fe80::1%eth0" (allowed: IP addresses and CIDRs)`},
	} {
		service := &v1.Service{Spec: v1.ServiceSpec{LoadBalancerSourceRanges: c.field}}
		service.Annotations = map[string]string{v1.AnnotationLoadBalancerSourceRangesKey: c.annotation}
		ranges, err := sourceranges.Read(service)
		assert.Equal(t, c.want, fmt.Sprint(ranges, ranges.Restrict(), err))
	}
}
