package manager

import (
	"context"

	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/cloud-provider/app/config"
	upstreamapp "k8s.io/controller-manager/app"
	controllerhealthz "k8s.io/controller-manager/pkg/healthz"
)

// serve starts the secure port. Liveness leaves out the cloud: a restart does not mend a token.
// A standby is ready too, or a rollout would wait for it for ever.
func serve(ctx context.Context, upstream *config.Config, election *election, caches *caches) error {
	if upstream.SecureServing == nil {
		return nil
	}
	mux := upstreamapp.NewBaseHandler(&upstream.ComponentConfig.Generic.Debugging, controllerhealthz.NewMutableHealthzHandler(election.watchdog))
	healthz.InstallLivezHandler(mux, election.watchdog)
	healthz.InstallReadyzHandler(mux, healthz.NamedCheck("caches", caches.ready))
	_, _, err := upstream.SecureServing.Serve(upstreamapp.BuildHandlerChain(mux, &upstream.Authorization, &upstream.Authentication), 0, ctx.Done())
	return err
}
