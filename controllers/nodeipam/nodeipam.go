// Package nodeipam gives each Node its pod ranges. Upstream has no such controller outside Kubernetes itself.
package nodeipam

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
)

const (
	defaultIPv4Bits = 24
	defaultIPv6Bits = 112
)

type options struct {
	ipv4Bits, ipv6Bits int
	noIPv6             bool
}

// Controller returns the descriptor of the node IPAM controller.
func Controller() controllers.Controller {
	o := &options{}
	return controllers.Controller{
		Name:    "node-ipam",
		Aliases: []string{"node-ipam-controller", "nodeipam"},
		Summary: "gives each Node its pod ranges",
		AskedBy: func(settings controllers.Settings) string {
			if settings.Upstream.KubeCloudShared.AllocateNodeCIDRs {
				return "--allocate-node-cidrs"
			}
			return ""
		},
		AddFlags: func(flags *pflag.FlagSet) {
			flags.IntVar(&o.ipv4Bits, "node-cidr-mask-size-ipv4", defaultIPv4Bits, "The prefix length of a Node's IPv4 pod range. 0 means the default.")
			flags.IntVar(&o.ipv6Bits, "node-cidr-mask-size-ipv6", defaultIPv6Bits, "The prefix length of a Node's IPv6 pod range. 0 means the default.")
			flags.BoolVar(&o.noIPv6, "disable-ipv6-node-cidr-allocation", false, "Give Nodes IPv4 pod ranges only.")
		},
		Check:       o.check,
		Permissions: permissions,
		Setup:       func(env controllers.Environment) (controllers.Loop, error) { return newAllocator(env, *o).run, nil },
		Plan:        o.plan,
	}
}

func permissions(settings controllers.Settings) []cloud.Permission {
	return append(
		upstream.NodePermissions(cloud.Permission{Resource: "nodes", Verbs: []string{"patch"}, Reason: "set a Node's pod ranges"}),
		ranges.Permissions(settings, "keep pod ranges out of the Service range")...)
}

func (o *options) check(settings controllers.Settings) error {
	o.ipv4Bits, o.ipv6Bits = cmp.Or(o.ipv4Bits, defaultIPv4Bits), cmp.Or(o.ipv6Bits, defaultIPv6Bits)
	var errs []error
	if !slices.ContainsFunc(settings.PodRanges, func(pool netip.Prefix) bool { return pool.Addr().Is4() }) {
		errs = append(errs, errors.New("the node-ipam controller needs an IPv4 range in --cluster-cidr, such as 10.192.0.0/10"))
	}
	checkSize := func(family string, bits, length int) {
		if bits < 0 || bits > length {
			errs = append(errs, fmt.Errorf("--node-cidr-mask-size-%s is %d: use 1 to %d", family, bits, length))
			return
		}
		for _, pool := range settings.PodRanges {
			if pool.Addr().BitLen() == length && bits < pool.Bits() {
				errs = append(errs, fmt.Errorf("--node-cidr-mask-size-%s is %d, and no /%[2]d fits in --cluster-cidr %s: raise it, or widen the range", family, bits, pool))
			}
		}
	}
	checkSize("ipv4", o.ipv4Bits, 32)
	if !o.noIPv6 {
		checkSize("ipv6", o.ipv6Bits, 128)
	}
	return errors.Join(errs...)
}
