package process

import (
	"context"
	"errors"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	componentconfig "k8s.io/component-base/config"
	"k8s.io/klog/v2"
)

// election decides which replica writes.
type election struct {
	config   componentconfig.LeaderElectionConfiguration
	watchdog *leaderelection.HealthzAdaptor
	// fence is nil without an election.
	fence *fence
}

func newElection(config componentconfig.LeaderElectionConfiguration) *election {
	e := &election{config: config, watchdog: leaderelection.NewLeaderHealthzAdaptor(20 * time.Second)}
	if config.LeaderElect {
		e.fence = &fence{validity: config.RenewDeadline.Duration}
	}
	return e
}

// leading returns the check that each write to the cloud must pass, or nil without an election.
func (e *election) leading() func() error {
	if e.fence == nil {
		return nil
	}
	return e.fence.leading
}

// contested returns the check of whether the last leader failed to release the lease, or nil without an election.
func (e *election) contested() func() bool {
	if e.fence == nil {
		return nil
	}
	return e.fence.wasContested
}

// fenced returns a copy of the kubeconfig whose clients write only while this process leads.
func (e *election) fenced(kubeconfig *rest.Config) *rest.Config {
	fenced := rest.CopyConfig(kubeconfig)
	if e.fence != nil {
		fenced.Wrap(e.fence.guard)
	}
	return fenced
}

// lead runs work while this process holds the lease. When ctx ends, the work stops
// first and the lease is released after, so that a standby takes over at once but never overlaps.
func (e *election) lead(ctx context.Context, kubeconfig *rest.Config, work func(context.Context) error) error {
	if !e.config.LeaderElect {
		return work(ctx)
	}
	terms := make(chan context.Context, 1)
	elector, err := e.elector(ctx, kubeconfig, terms)
	if err != nil {
		return err
	}
	electionCtx, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(electionCtx)
	}()
	defer func() {
		resign()
		<-resigned
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-terms:
		workCtx, stop := context.WithCancel(term)
		defer stop()
		context.AfterFunc(ctx, stop)
		if err := work(workCtx); err != nil || term.Err() == nil {
			return err
		}
		return errors.New("lost the lease, and so stopped")
	}
}

func (e *election) elector(
	ctx context.Context, kubeconfig *rest.Config, terms chan<- context.Context,
) (*leaderelection.LeaderElector, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	holder := resourcelock.ResourceLockConfig{Identity: hostname + "_" + string(uuid.NewUUID())}
	lock, err := resourcelock.NewFromKubeconfig(e.config.ResourceLock, e.config.ResourceNamespace, e.config.ResourceName,
		holder, kubeconfig, e.config.RenewDeadline.Duration)
	if err != nil {
		return nil, err
	}
	e.fence.Interface = lock
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:            e.fence,
		Name:            e.config.ResourceName,
		LeaseDuration:   e.config.LeaseDuration.Duration,
		RenewDeadline:   e.config.RenewDeadline.Duration,
		RetryPeriod:     e.config.RetryPeriod.Duration,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { terms <- term },
			OnStoppedLeading: func() {},
			OnNewLeader: func(holder string) {
				if holder != "" && holder != lock.Identity() {
					klog.FromContext(ctx).Info("Standing by", "lease", lock.Describe(), "holder", holder)
				}
			},
		},
	})
	if err == nil {
		e.watchdog.SetLeaderElection(elector)
	}
	return elector, err
}
