package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	upstreamoptions "k8s.io/cloud-provider/options"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/metrics/features"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
	"github.com/mooring-ccm/mooring/internal/words"
)

// ownSection names the flags of the manager and the controllers.
const ownSection = "controller"

// options holds every flag of the program.
type options struct {
	program  Program
	upstream *upstreamoptions.CloudControllerManagerOptions
	logging  *logs.Options
	switches switches
	version  bool
	helpAll  string
	// plugin is set when kubectl runs the binary, and progress shows what a command is doing.
	plugin   bool
	progress *report.Progress
	// leading is nil unless this process takes part in an election.
	leading func() error

	namespaces, excludedNamespaces []string
	serviceRanges                  string

	// sections groups the flags for help; flags holds them all.
	sections cliflag.NamedFlagSets
	flags    *pflag.FlagSet
}

func newOptions(program Program) (*options, error) {
	upstream, err := upstreamoptions.NewCloudControllerManagerOptions()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(features.AddFeatureGates(utilfeature.DefaultMutableFeatureGate),
		logsapi.AddFeatureGates(utilfeature.DefaultMutableFeatureGate)); err != nil {
		return nil, err
	}
	o := &options{program: program, upstream: upstream, logging: logs.NewOptions(), progress: &report.Progress{}, flags: pflag.NewFlagSet(program.Name, pflag.ContinueOnError)}
	o.improveDefaults()
	o.addFlags()
	return o, nil
}

func (o *options) improveDefaults() {
	const workers = 16
	u := o.upstream
	u.KubeCloudShared.CloudProvider.Name = o.program.Provider.Name()
	u.Generic.ClientConnection.QPS, u.Generic.ClientConnection.Burst = 100, 200
	u.ServiceController.ConcurrentServiceSyncs = workers
	u.NodeController.ConcurrentNodeSyncs = workers
	u.NodeLifecycleController.ConcurrentNodeLifecycleSyncs = workers
	// A standby tries for a released lease after up to 2.2 of these.
	u.Generic.LeaderElection.RetryPeriod.Duration = time.Second
	// The lookup needs a ConfigMap in kube-system, and only serves client certificates.
	u.Authentication.SkipInClusterLookup = true
}

func (o *options) addFlags() {
	var all, offByDefault []string
	for _, controller := range o.program.Controllers {
		all = append(all, controller.Name)
		if controller.AskedBy != nil {
			offByDefault = append(offByDefault, controller.Name)
		}
	}
	o.program.Provider.AddFlags(o.sections.FlagSet(o.program.Provider.Name()))
	own := o.sections.FlagSet(ownSection)
	o.switches.addFlags(own, o.program.Controllers)
	own.StringSliceVar(&o.namespaces, "watch-namespaces", nil,
		"Serve only the Services of these namespaces. Controllers that write Nodes are then off.")
	own.StringSliceVar(&o.excludedNamespaces, "exclude-namespaces", nil, "Serve the Services of every namespace but these.")
	own.StringVar(&o.serviceRanges, "service-cluster-ip-range", "",
		"The cluster's ranges for ClusterIPs. By default they are read from its ServiceCIDRs.")
	for _, controller := range o.program.Controllers {
		if controller.AddFlags != nil {
			controller.AddFlags(own)
		}
	}
	inherited := o.upstream.Flags(all, offByDefault, nil, nil, nil)
	for _, name := range inherited.Order {
		o.sections.FlagSet(name).AddFlagSet(inherited.FlagSets[name])
	}
	global := o.sections.FlagSet("global")
	global.BoolVar(&o.version, "version", false, "Print the version and exit.")
	global.StringVar(&o.helpAll, "help-all", "", "Print every flag, as text or markdown, and exit.")
	global.Lookup("help-all").NoOptDefVal = "text"
	logsapi.AddFlags(o.logging, global)
	globalflag.AddGlobalFlags(global, o.program.Name, logs.SkipLoggingConfigurationFlags())
	for _, name := range o.sections.Order {
		o.flags.AddFlagSet(o.sections.FlagSets[name])
	}
}

// startLogging stops short of the level at which client-go logs bodies, which hold keys and scrapers' tokens.
func (o *options) startLogging() error {
	const mostVerbose = 7
	o.logging.Verbosity = min(o.logging.Verbosity, mostVerbose)
	for i := range o.logging.VModule {
		o.logging.VModule[i].Verbosity = min(o.logging.VModule[i].Verbosity, mostVerbose)
	}
	return logsapi.ValidateAndApply(o.logging, utilfeature.DefaultFeatureGate)
}

// resolve checks the flags, without contacting anything, and returns what they ask to run.
func (o *options) resolve() (controllers.Settings, []choice, error) {
	settings, err := o.settings()
	errs := []error{err, o.checkUpstream()}
	chosen, err := o.switches.choose(o.program.Controllers, o.upstream.Generic.Controllers, settings)
	errs = append(errs, err)
	for _, controller := range chosen {
		if controller.Check != nil {
			errs = append(errs, controller.Check(settings))
		}
	}
	return settings, chosen, errors.Join(errs...)
}

func (o *options) settings() (controllers.Settings, error) {
	u := o.upstream
	lease := u.Generic.LeaderElection
	settings := controllers.Settings{Provider: o.program.Provider.Name(), Install: lease.ResourceNamespace + "/" + lease.ResourceName}
	config := &settings.Upstream
	config.Generic = *u.Generic.GenericControllerManagerConfiguration
	config.NodeStatusUpdateFrequency = u.NodeStatusUpdateFrequency
	errs := []error{
		u.KubeCloudShared.ApplyTo(&config.KubeCloudShared),
		u.ServiceController.ApplyTo(&config.ServiceController),
		u.NodeController.ApplyTo(&config.NodeController),
		u.NodeLifecycleController.ApplyTo(&config.NodeLifecycleController),
	}
	namespaces := func(flag string, values []string) []string {
		names := words.Split(strings.ToLower(strings.Join(values, ",")))
		for _, name := range names {
			if len(validation.IsDNS1123Label(name)) > 0 {
				errs = append(errs, fmt.Errorf("--%s has %q, which cannot be a namespace", flag, name))
			}
		}
		return names
	}
	prefixes := func(flag, value string) (parsed []netip.Prefix) {
		for _, text := range words.Split(value) {
			prefix, err := netip.ParsePrefix(text)
			if err != nil {
				errs = append(errs, fmt.Errorf("--%s has %q, which is not a CIDR such as 10.244.0.0/16", flag, text))
				continue
			}
			parsed = append(parsed, prefix.Masked())
		}
		return parsed
	}
	settings.Namespaces = namespaces("watch-namespaces", o.namespaces)
	settings.ExcludedNamespaces = namespaces("exclude-namespaces", o.excludedNamespaces)
	settings.PodRanges = prefixes("cluster-cidr", u.KubeCloudShared.ClusterCIDR)
	settings.ServiceRanges = prefixes("service-cluster-ip-range", o.serviceRanges)
	if o.flags.Changed("watch-namespaces") && len(settings.Namespaces) == 0 {
		errs = append(errs, errors.New("--watch-namespaces is empty: name a namespace, or drop the flag to serve the whole cluster"))
	}
	if len(settings.Namespaces) > 0 && len(settings.ExcludedNamespaces) > 0 {
		errs = append(errs, errors.New("--watch-namespaces contradicts --exclude-namespaces: drop one"))
	}
	return settings, errors.Join(errs...)
}

func (o *options) checkUpstream() error {
	u, provider := o.upstream, o.program.Provider.Name()
	errs := u.NodeController.Validate()
	if name := strings.TrimSpace(u.KubeCloudShared.CloudProvider.Name); name != "" && !strings.EqualFold(name, provider) {
		errs = append(errs, fmt.Errorf("--cloud-provider is %q, but this binary serves only %s", name, provider))
	}
	if u.KubeCloudShared.UseServiceAccountCredentials {
		errs = append(errs, errors.New("--use-service-account-credentials is not supported, since it needs the right to create tokens: drop it"))
	}
	if u.Generic.LeaderElection.LeaderElect {
		errs = append(errs, checkLock(u.Generic.LeaderElection.ResourceLock))
	}
	if u.Generic.LeaderMigration.Enabled {
		errs = append(errs, errors.New("--enable-leader-migration is not supported: drop it"))
	}
	if u.ServiceController.ConcurrentServiceSyncs < 1 {
		errs = append(errs, errors.New("--concurrent-service-syncs must be at least 1"))
	}
	if u.NodeLifecycleController.NodeMonitorPeriod.Duration <= 0 || u.NodeStatusUpdateFrequency.Duration <= 0 {
		errs = append(errs, errors.New("--node-monitor-period and --node-status-update-frequency must be above 0"))
	}
	return errors.Join(errs...)
}
