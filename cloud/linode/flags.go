package linode

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linode/linodego/v2"
	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/nodebalancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/placement"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/words"
)

type flags struct {
	tagFilter  string
	debug      bool
	checkToken bool

	prefix, balancerType, implementation string
	tags, serviceDefaults                []string
	addressNamespaces                    []string
	ipv6Ingress, ipv6Backends            bool
	allowAnyTakeOver                     bool
	resyncPeriod                         time.Duration

	vpcNames, subnetNames, vpcIDs, subnetIDs []string
	disableVPCBackends                       bool
	backendRanges, backendSubnetName         string
	backendSubnetID                          int
}

func (f *flags) add(set *pflag.FlagSet) {
	set.StringVar(&f.tagFilter, "linode-tag-filter", "", "List only the Linodes with this tag.")
	set.BoolVar(&f.debug, "linodego-debug", false, "Log every API request and reply, less tokens, certificates and keys.")
	set.BoolVar(&f.checkToken, "enable-token-health-checker", false, "Check the token every five minutes, and raise an Event while it is refused.")

	set.StringSliceVar(&f.tags, "nodebalancer-tags", nil, "Tags for every NodeBalancer.")
	set.StringArrayVar(&f.serviceDefaults, "service-default", nil,
		"KEY=VALUE: an annotation's value for every Service that does not set it, as in throttle=10. Repeat the flag for each key.")
	set.StringVar(&f.balancerType, "default-nodebalancer-type", "common", "The plan of a new NodeBalancer: "+strings.Join(spec.Types(), ", ")+".")
	set.BoolVar(&f.ipv6Ingress, "enable-ipv6-for-loadbalancers", false, "Show a NodeBalancer's IPv6 address in the Service's status too.")
	set.BoolVar(&f.ipv6Backends, "enable-ipv6-for-nodebalancer-backends", false, "Reach each Node at its public IPv6 address.")
	set.StringVar(&f.prefix, "nodebalancer-prefix", "ccm", "The start of the labels of new NodeBalancers and firewalls, at most 19 characters.")
	set.BoolVar(&f.allowAnyTakeOver, "allow-any-take-over", false,
		"Let a Service take a NodeBalancer from another namespace without the tag mooring-allow:NAMESPACE. Only for clusters with one tenant.")
	set.StringSliceVar(&f.addressNamespaces, "load-balancer-ip-namespaces", nil,
		"Obey spec.loadBalancerIP only in these namespaces. By default, in all.")
	set.DurationVar(&f.resyncPeriod, "nodebalancer-resync-period", 15*time.Minute,
		"How often every NodeBalancer is read to find and repair drift. It stretches where the rate limit demands. 0 turns it off.")

	set.StringSliceVar(&f.vpcNames, "vpc-names", nil, "The labels of the cluster's VPCs.")
	set.StringSliceVar(&f.subnetNames, "subnet-names", []string{"default"}, "The labels of the cluster's subnets in those VPCs.")
	set.StringSliceVar(&f.vpcIDs, "vpc-ids", nil, "The IDs of the cluster's VPCs, in place of --vpc-names.")
	set.StringSliceVar(&f.subnetIDs, "subnet-ids", nil, "The IDs of the cluster's subnets, with --vpc-ids.")
	set.BoolVar(&f.disableVPCBackends, "disable-nodebalancer-vpc-backends", false, "Reach Nodes at their private IPv4 addresses, even in a VPC.")
	set.StringVar(&f.backendRanges, "nodebalancer-backend-ipv4-subnet", "", "The CIDR that NodeBalancers' backend ranges must lie in, and are taken from.")
	set.IntVar(&f.backendSubnetID, "nodebalancer-backend-ipv4-subnet-id", 0, "The ID of the subnet for backend ranges.")
	set.StringVar(&f.backendSubnetName, "nodebalancer-backend-ipv4-subnet-name", "", "The label of the subnet for backend ranges, in the cluster's first VPC.")

	set.StringVar(&f.implementation, "load-balancer-type", "nodebalancer", "Only nodebalancer is supported.")
	set.String("bgp-node-selector", "", "No effect.")
	set.String("ip-holder-suffix", "", "No effect.")
}

func (f *flags) tag() string { return strings.TrimSpace(f.tagFilter) }

var validPrefix = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,19}$`)

func (f *flags) nodeBalancerConfig(cluster cloud.Cluster, env environment, inVPC bool) (nodebalancer.Config, error) {
	config := nodebalancer.Config{
		Region: env.region, Prefix: strings.TrimSpace(f.prefix), PodRanges: cluster.PodRanges, AllowAnyTakeOver: f.allowAnyTakeOver,
		Type:     linodego.NodeBalancerPlanType(cmp.Or(folded(f.balancerType), "common")),
		Defaults: spec.Defaults{Tags: words.Split(f.tags...), HostnameOnly: env.hostnameOnly, IPv6Ingress: f.ipv6Ingress, IPv6Backends: f.ipv6Backends},
		VPC: placement.VPCBackends{
			Enabled:   inVPC && !f.disableVPCBackends,
			Automatic: !inVPC && !f.disableVPCBackends,
			Subnet:    vpc.Reference{ID: f.backendSubnetID, Label: strings.TrimSpace(f.backendSubnetName)},
		},
	}
	defaults, err := spec.ParseServiceDefaults(f.serviceDefaults)
	config.Defaults.Service, config.Defaults.NoVPCBackends = defaults, !config.VPC.Enabled
	config.Defaults.AddressNamespaces = words.Split(strings.ToLower(strings.Join(f.addressNamespaces, ",")))
	errs := []error{err, f.checkImplementation()}
	for _, tag := range config.Defaults.Tags {
		if !spec.ValidTag(tag) {
			errs = append(errs, fmt.Errorf("--nodebalancer-tags has %q: a tag has 3 to 50 characters", tag))
		}
	}
	if name := strings.TrimSpace(cluster.Name); spec.ValidTag(name) {
		config.Defaults.Tags = append([]string{name}, config.Defaults.Tags...)
	}
	if !slices.Contains(spec.Types(), string(config.Type)) {
		errs = append(errs, fmt.Errorf("--default-nodebalancer-type is %q: use %s", f.balancerType, strings.Join(spec.Types(), ", ")))
	}
	if text := strings.TrimSpace(f.backendRanges); text != "" {
		prefix, err := netip.ParsePrefix(text)
		if err != nil || !prefix.Addr().Is4() {
			errs = append(errs, fmt.Errorf("--nodebalancer-backend-ipv4-subnet is %q, which is not an IPv4 CIDR", text))
		}
		config.Defaults.BackendRanges = prefix.Masked()
	}
	if config.VPC.Subnet.ID != 0 && config.VPC.Subnet.Label != "" {
		errs = append(errs, errors.New("--nodebalancer-backend-ipv4-subnet-id contradicts --nodebalancer-backend-ipv4-subnet-name: drop one"))
	}
	if !validPrefix.MatchString(config.Prefix) {
		errs = append(errs, fmt.Errorf("--nodebalancer-prefix is %q: use 1 to 19 letters, digits, - or _", f.prefix))
	}
	if f.resyncPeriod < 0 {
		errs = append(errs, errors.New("--nodebalancer-resync-period must be 0 or more"))
	}
	return config, errors.Join(errs...)
}

func folded(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func (f *flags) checkImplementation() error {
	switch folded(f.implementation) {
	case "", "nodebalancer":
		return nil
	case "cilium-bgp":
		return errors.New("--load-balancer-type=cilium-bgp is not supported, and going on would create a NodeBalancer for every Service: " +
			"drop the flag if that is what you want, or replace it with --disable-service and let Cilium serve them")
	}
	return fmt.Errorf("--load-balancer-type is %q: use nodebalancer", f.implementation)
}

func (f *flags) vpcSelection() (vpc.Selection, error) {
	var errs []error
	ids := func(flag string, values []string) (parsed []int) {
		for _, text := range words.Split(values...) {
			id, err := strconv.Atoi(text)
			if err != nil || id <= 0 {
				errs = append(errs, fmt.Errorf("--%s has %q, which is not an ID", flag, text))
			}
			parsed = append(parsed, id)
		}
		return parsed
	}
	selection := vpc.Selection{
		VPCNames: words.Split(f.vpcNames...), SubnetNames: words.Split(f.subnetNames...),
		VPCIDs: ids("vpc-ids", f.vpcIDs), SubnetIDs: ids("subnet-ids", f.subnetIDs),
	}
	if len(selection.SubnetNames) == 0 {
		selection.SubnetNames = []string{"default"}
	}
	if len(selection.VPCNames) > 0 && len(selection.VPCIDs) > 0 {
		errs = append(errs, errors.New("--vpc-names contradicts --vpc-ids: drop one"))
	}
	if len(selection.SubnetIDs) > 0 && !selection.Configured() {
		errs = append(errs, errors.New("--subnet-ids needs --vpc-ids"))
	}
	return selection, errors.Join(errs...)
}
