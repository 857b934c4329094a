package linode

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/linode/linodego/v2"
	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/nodebalancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
	"github.com/mooring-ccm/mooring/internal/words"
)

type flags struct {
	tagFilter string
	debug     bool

	prefix       string
	resyncPeriod time.Duration

	vpcNames, subnetNames, vpcIDs, subnetIDs []string
}

func (f *flags) add(set *pflag.FlagSet) {
	set.StringVar(&f.tagFilter, "linode-tag-filter", "", "List only the Linodes with this tag.")
	set.BoolVar(&f.debug, "linodego-debug", false, "Log every API request and reply, less tokens, certificates and keys.")

	set.StringVar(&f.prefix, "nodebalancer-prefix", "ccm", "The start of the labels of new NodeBalancers and firewalls, at most 19 characters.")
	set.DurationVar(&f.resyncPeriod, "nodebalancer-resync-period", 15*time.Minute,
		"How often every NodeBalancer is read to find and repair drift. It stretches where the rate limit demands. 0 turns it off.")

	set.StringSliceVar(&f.vpcNames, "vpc-names", nil, "The labels of the cluster's VPCs.")
	set.StringSliceVar(&f.subnetNames, "subnet-names", []string{"default"}, "The labels of the cluster's subnets in those VPCs.")
	set.StringSliceVar(&f.vpcIDs, "vpc-ids", nil, "The IDs of the cluster's VPCs, in place of --vpc-names.")
	set.StringSliceVar(&f.subnetIDs, "subnet-ids", nil, "The IDs of the cluster's subnets, with --vpc-ids.")
}

func (f *flags) tag() string { return strings.TrimSpace(f.tagFilter) }

var validPrefix = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,19}$`)

func (f *flags) nodeBalancerConfig(cluster cloud.Cluster, env environment) (nodebalancer.Config, error) {
	config := nodebalancer.Config{
		Region: env.region, Prefix: strings.TrimSpace(f.prefix), PodRanges: cluster.PodRanges,
		Defaults: spec.Defaults{Tags: words.Split(cluster.Name), Type: linodego.NBTypeCommon},
	}
	var errs []error
	if !validPrefix.MatchString(config.Prefix) {
		errs = append(errs, fmt.Errorf("--nodebalancer-prefix is %q: use 1 to 19 letters, digits, - or _", f.prefix))
	}
	if f.resyncPeriod < 0 {
		errs = append(errs, errors.New("--nodebalancer-resync-period must be 0 or more"))
	}
	return config, errors.Join(errs...)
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
