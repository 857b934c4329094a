package process

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Open opens the provider for a command, which serves no metrics and holds no lease.
// It returns the controllers that would run.
func (o *Options) Open() (controllers.Environment, []controllers.Controller, error) {
	return o.open(prometheus.NewRegistry(), nil)
}

// open checks the flags and the provider's configuration together, so that one start shows every mistake.
func (o *Options) open(
	metrics prometheus.Registerer, leading func() error,
) (controllers.Environment, []controllers.Controller, error) {
	settings, chosen, flagErr := o.resolve()
	shared := settings.Upstream.KubeCloudShared
	opened, providerErr := o.Program.Provider.Open(cloud.Cluster{
		Name:          shared.ClusterName,
		ConfigFile:    shared.CloudProvider.CloudConfigFile,
		AllowUntagged: shared.AllowUntaggedCloud,
		PodRanges:     settings.PodRanges,
		Controllers:   settings.Controllers,
		Metrics:       metrics,
		Leading:       leading,
	})
	err := errors.Join(flagErr, providerErr)
	if err == nil {
		chosen, err = chosen.supportedBy(opened)
	}
	if err != nil {
		return controllers.Environment{}, nil, fmt.Errorf("the configuration is not valid:\n%w", err)
	}
	return controllers.Environment{Settings: settings, Cloud: opened, Metrics: metrics}, chosen.controllers(), nil
}

// Resolve checks the flags, without contacting anything, and returns what they ask to run.
func (o *Options) Resolve() (controllers.Settings, []controllers.Controller, error) {
	settings, chosen, err := o.resolve()
	return settings, chosen.controllers(), err
}

func (o *Options) resolve() (controllers.Settings, choices, error) {
	settings, settingsErr := o.settings()
	chosen, choiceErr := o.switches.choose(o.Program.Controllers, o.Upstream.Generic.Controllers, settings)
	unasked := o.switches.beside(o.Program.Controllers, o.Upstream.Generic.Controllers, Names(chosen.controllers()))
	settings.Controllers, settings.Unasked = Names(chosen.controllers()), Names(unasked.controllers())
	chosen = append(chosen, unasked...)
	errs := []error{settingsErr, o.checkUpstream(), choiceErr}
	for _, controller := range chosen {
		if controller.Check != nil {
			errs = append(errs, controller.Check(settings))
		}
	}
	return settings, chosen, errors.Join(errs...)
}

func (o *Options) settings() (controllers.Settings, error) {
	u, lease := o.Upstream, o.Upstream.Generic.LeaderElection
	settings := controllers.Settings{
		Provider: o.Program.Provider.Name(),
		Install:  lease.ResourceNamespace + "/" + lease.ResourceName,
	}
	config := &settings.Upstream
	config.Generic = *u.Generic.GenericControllerManagerConfiguration
	config.NodeStatusUpdateFrequency = u.NodeStatusUpdateFrequency
	read := listReader{errs: []error{
		u.KubeCloudShared.ApplyTo(&config.KubeCloudShared),
		u.ServiceController.ApplyTo(&config.ServiceController),
		u.NodeController.ApplyTo(&config.NodeController),
		u.NodeLifecycleController.ApplyTo(&config.NodeLifecycleController),
	}}
	settings.Namespaces = read.namespaces("watch-namespaces", o.Namespaces)
	settings.ExcludedNamespaces = read.namespaces("exclude-namespaces", o.excludedNamespaces)
	settings.PodRanges = read.prefixes("cluster-cidr", u.KubeCloudShared.ClusterCIDR)
	settings.ServiceRanges = read.prefixes("service-cluster-ip-range", o.serviceRanges)
	return settings, errors.Join(append(read.errs, o.checkScope(settings))...)
}

// listReader reads flags that hold lists, and gathers what is wrong with them.
type listReader struct{ errs []error }

func (r *listReader) namespaces(flag string, values []string) []string {
	names := words.Split(strings.ToLower(strings.Join(values, ",")))
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			r.errs = append(r.errs, fmt.Errorf("--%s has %q, which cannot be a namespace", flag, name))
		}
	}
	return names
}

func (r *listReader) prefixes(flag, value string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range words.Split(value) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			r.errs = append(r.errs, fmt.Errorf("--%s has %q, which is not a CIDR such as 10.244.0.0/16", flag, text))
			continue
		}
		prefixes = append(prefixes, prefix.Masked())
	}
	return prefixes
}

func (o *Options) checkScope(settings controllers.Settings) error {
	switch {
	case o.Flags.Changed("watch-namespaces") && len(settings.Namespaces) == 0:
		return errors.New("--watch-namespaces is empty: name a namespace, or drop the flag to serve the whole cluster")
	case len(settings.Namespaces) > 0 && len(settings.ExcludedNamespaces) > 0:
		return errors.New("--watch-namespaces contradicts --exclude-namespaces: drop one")
	}
	return nil
}

// checkUpstream refuses the values of upstream's flags that this program cannot honour.
func (o *Options) checkUpstream() error {
	u, provider := o.Upstream, o.Program.Provider.Name()
	errs := u.NodeController.Validate()
	refuse := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }

	named := strings.TrimSpace(u.KubeCloudShared.CloudProvider.Name)
	if named != "" && !strings.EqualFold(named, provider) {
		refuse("--cloud-provider is %q, but this binary serves only %s", named, provider)
	}
	if u.KubeCloudShared.UseServiceAccountCredentials {
		refuse("--use-service-account-credentials is not supported, since it needs the right to create tokens: drop it")
	}
	if lease := u.Generic.LeaderElection; lease.LeaderElect && isRemovedLock(lease.ResourceLock) {
		refuse("--leader-elect-resource-lock=%s was removed upstream: "+
			"use leases, and stop the old controller first unless its lock ends in leases", lease.ResourceLock)
	}
	if u.Generic.LeaderMigration.Enabled {
		refuse("--enable-leader-migration is not supported: drop it")
	}
	if u.ServiceController.ConcurrentServiceSyncs < 1 {
		refuse("--concurrent-service-syncs must be at least 1")
	}
	if u.NodeLifecycleController.NodeMonitorPeriod.Duration <= 0 || u.NodeStatusUpdateFrequency.Duration <= 0 {
		refuse("--node-monitor-period and --node-status-update-frequency must be above 0")
	}
	return errors.Join(errs...)
}

// isRemovedLock knows the locks that client-go would refuse only when the caches are full.
func isRemovedLock(lock string) bool {
	return slices.Contains([]string{"endpoints", "configmaps", "endpointsleases", "configmapsleases"}, lock)
}

// DescribeScope says in a few words which namespaces are served.
func DescribeScope(settings controllers.Settings) string {
	switch {
	case len(settings.Namespaces) > 0:
		return strings.Join(settings.Namespaces, ",")
	case len(settings.ExcludedNamespaces) > 0:
		return "all but " + strings.Join(settings.ExcludedNamespaces, ",")
	}
	return "all"
}
