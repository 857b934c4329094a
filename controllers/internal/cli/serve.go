package cli

import (
	"context"
	"net/http"
	"runtime"

	"k8s.io/apiserver/pkg/authorization/path"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/cloud-provider/app/config"
	componentconfig "k8s.io/component-base/config"
	"k8s.io/component-base/metrics/legacyregistry"
	upstreamapp "k8s.io/controller-manager/app"
	"k8s.io/klog/v2"
)

// serve starts the secure port. Liveness leaves out the cloud: a restart does not fix a token.
// A standby is ready too, or a rollout would wait for it for ever.
func (o *options) serve(ctx context.Context, upstream *config.Config, election *election, caches *caches, access *access) error {
	if upstream.SecureServing == nil {
		return nil
	}
	mux := newMux(upstream.ComponentConfig.Generic.Debugging)
	healthz.InstallHandler(mux, election.watchdog)
	healthz.InstallLivezHandler(mux, election.watchdog)
	healthz.InstallReadyzHandler(mux, healthz.NamedCheck("caches", caches.ready), healthz.NamedCheck("permissions", access.ready))
	handler, err := o.guard(ctx, mux, upstream, access)
	if err != nil {
		return err
	}
	_, _, err = upstream.SecureServing.Serve(handler, 0, ctx.Done())
	return err
}

// guard has the API server vet each caller. Where that is not granted, it serves only the
// paths that are open to all, since every scrape would otherwise end in a Forbidden call.
func (o *options) guard(ctx context.Context, mux http.Handler, upstream *config.Config, access *access) (http.Handler, error) {
	if gaps, _ := review(ctx, access.client, metricsNeeds()); len(gaps) == 0 {
		return upstreamapp.BuildHandlerChain(mux, &upstream.Authorization, &upstream.Authentication), nil
	}
	if o.guardsMetrics() {
		klog.InfoS("/metrics is closed: bind the ClusterRole system:auth-delegator, or add it to --authorization-always-allow-paths")
	}
	var err error
	if upstream.Authorization.Authorizer, err = path.NewAuthorizer(o.upstream.Authorization.AlwaysAllowPaths); err != nil {
		return nil, err
	}
	chain := upstreamapp.BuildHandlerChain(mux, &upstream.Authorization, &upstream.Authentication)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		request.Header.Del("Authorization")
		chain.ServeHTTP(w, request)
	}), nil
}

// newMux leaves out upstream's /debug/flags. Its HTML template would make the linker keep
// every exported method in the program, which makes the binary, and so its resident pages, two thirds larger.
func newMux(debugging componentconfig.DebuggingConfiguration) *mux.PathRecorderMux {
	paths := mux.NewPathRecorderMux("controller-manager")
	paths.Handle("/metrics", legacyregistry.Handler())
	if debugging.EnableProfiling {
		routes.Profiling{}.Install(paths)
		if debugging.EnableContentionProfiling {
			runtime.SetBlockProfileRate(1)
		}
	}
	return paths
}
