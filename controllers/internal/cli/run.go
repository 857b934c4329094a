package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/events"
	"github.com/mooring-ccm/mooring/controllers/internal/notice"
)

// run is the program's life: check the configuration and the permissions, then operate for as long as they are granted.
func (o *options) run(ctx context.Context) error {
	if err := o.startLogging(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	go paceGarbageCollection(ctx)

	election := newElection(o.upstream.Generic.LeaderElection)
	if election.fence != nil {
		o.leading = election.fence.leading
	}
	env, chosen, err := o.open(legacyregistry.Registerer())
	if err != nil {
		return err
	}
	upstream, err := o.connect()
	if err != nil {
		return err
	}
	klog.InfoS("Starting", "version", o.program.Version, "controllers", strings.Join(chosenNames(chosen), ","),
		"install", env.Install, "namespaces", describeScope(env.Settings))

	if len(env.Namespaces) > 0 && !o.flags.Changed("leader-elect-resource-name") && !o.flags.Changed("leader-elect-resource-namespace") {
		klog.Warningf("The lease %s is the cluster-wide installation's, and only one of its holders runs at a time: "+
			"give this one its own with --leader-elect-resource-namespace and --leader-elect-resource-name", env.Install)
	}

	access, err := newAccess(o.program.Name, upstream.Kubeconfig, o.needs(env.Settings, chosen))
	if err != nil {
		return err
	}
	if err := access.check(ctx); err != nil {
		return err
	}
	upstream.Kubeconfig.Wrap(access.observe)
	ctx, end := context.WithCancel(ctx)
	lost := make(chan error, 1)
	go func() {
		defer end()
		lost <- access.watch(ctx)
	}()
	err = o.operate(ctx, env, chosen, upstream, access, election)
	if ctx.Err() != nil {
		// A loop that was still starting fails when its informers stop, which is no failure of the program.
		err = nil
	}
	end()
	return errors.Join(err, <-lost)
}

// operate serves, fills the caches, then leads until stopped.
func (o *options) operate(ctx context.Context, env controllers.Environment, chosen []choice, upstream *config.Config, access *access, election *election) (err error) {
	fenced := rest.CopyConfig(upstream.Kubeconfig)
	if election.fence != nil {
		fenced.Wrap(election.fence.guard)
		env.LeaseContested = election.fence.wasContested
	}
	if env.Client, err = kubernetes.NewForConfig(fenced); err != nil {
		return err
	}
	caches := newCaches(env.Client)
	if err := o.serve(ctx, upstream, election, caches, access); err != nil {
		return err
	}
	env.Informers, env.Denied = caches.factory, access.denied
	if env.Recorder, err = o.newRecorder(ctx, upstream.Kubeconfig); err != nil {
		return err
	}
	for _, missing := range access.turnedDown {
		warn(env, missing.problem(o.program.Name))
	}
	loops, err := setUp(env, chosen)
	if err != nil {
		return err
	}
	if !caches.fill(ctx) {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("the caches did not sync in %s: the errors above say why", syncTimeout)
	}
	return election.lead(ctx, upstream.Kubeconfig, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		if env.Cloud.Start != nil {
			if err := env.Cloud.Start(ctx, fenced); err != nil {
				return fmt.Errorf("starting the provider: %w", err)
			}
		}
		for _, loop := range loops {
			group.Go(func() error { return loop(ctx) })
		}
		if env.Cloud.Watch != nil {
			go env.Cloud.Watch(ctx, func(problem cloud.Problem) { warn(env, problem) })
		}
		return group.Wait()
	})
}

// open checks the flags and the provider's configuration together, so that one start shows every mistake.
func (o *options) open(metrics prometheus.Registerer) (controllers.Environment, []choice, error) {
	settings, chosen, flagErr := o.resolve()
	opened, providerErr := o.program.Provider.Open(cloud.Cluster{
		Name:          settings.Upstream.KubeCloudShared.ClusterName,
		ConfigFile:    settings.Upstream.KubeCloudShared.CloudProvider.CloudConfigFile,
		AllowUntagged: settings.Upstream.KubeCloudShared.AllowUntaggedCloud,
		PodRanges:     settings.PodRanges,
		Controllers:   chosenNames(chosen),
		Metrics:       metrics,
		Leading:       o.leading,
	})
	err := errors.Join(flagErr, providerErr)
	if err == nil {
		chosen, err = supported(chosen, opened)
	}
	if err != nil {
		return controllers.Environment{}, nil, fmt.Errorf("the configuration is not valid:\n%w", err)
	}
	return controllers.Environment{Settings: settings, Cloud: opened, Metrics: metrics}, chosen, nil
}

// connect builds the clients and the secure server from upstream's flags.
func (o *options) connect() (*config.Config, error) {
	u := o.upstream
	u.Generic.Controllers = nil
	u.KubeCloudShared.CloudProvider.Name = o.program.Provider.Name()
	// No webhook is served, and its certificate would take time to make.
	u.Webhook, u.WebhookServing = nil, nil
	if kubeconfig := u.Generic.ClientConnection.Kubeconfig; kubeconfig != "" {
		if u.Authentication.RemoteKubeConfigFile == "" {
			u.Authentication.RemoteKubeConfigFile = kubeconfig
		}
		if u.Authorization.RemoteKubeConfigFile == "" {
			u.Authorization.RemoteKubeConfigFile = kubeconfig
		}
	}
	return u.Config(nil, nil, nil, nil, nil)
}

func setUp(env controllers.Environment, chosen []choice) ([]controllers.Loop, error) {
	var loops []controllers.Loop
	for _, controller := range chosen {
		loop, err := controller.Setup(env)
		if err != nil {
			return nil, fmt.Errorf("setting up the %s controller: %w", controller.Name, err)
		}
		loops = append(loops, loop)
	}
	return loops, nil
}

func (o *options) newRecorder(ctx context.Context, kubeconfig *rest.Config) (record.EventRecorder, error) {
	// Its own client, so that a flood of Events delays no status write.
	client, err := kubernetes.NewForConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return events.New(ctx, &corev1.EventSinkImpl{Interface: client.CoreV1().Events("")}, o.program.Name), nil
}

// warn raises a Warning about the installation as a whole, on its lease.
func warn(env controllers.Environment, problem cloud.Problem) {
	if lease := notice.Lease(env); lease != nil {
		env.Recorder.Event(lease, v1.EventTypeWarning, problem.Reason, problem.Error())
	} else {
		klog.Warning(problem.Error())
	}
}

func describeScope(settings controllers.Settings) string {
	switch {
	case len(settings.Namespaces) > 0:
		return strings.Join(settings.Namespaces, ",")
	case len(settings.ExcludedNamespaces) > 0:
		return "all but " + strings.Join(settings.ExcludedNamespaces, ",")
	}
	return "all"
}
