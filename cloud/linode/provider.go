// Package linode is the Linode provider: its flags, its configuration and its wiring.
package linode

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/examine"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/instance"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/nodebalancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/nodefirewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/route"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/vpc"
)

type provider struct{ flags flags }

// New returns the Linode provider. It reads its environment variables when it is opened.
func New() cloud.Provider { return &provider{} }

func (*provider) Name() string { return "linode" }

func (p *provider) AddFlags(set *pflag.FlagSet) { p.flags.add(set) }

func (p *provider) Open(cluster cloud.Cluster) (*cloud.Cloud, error) {
	env, envErr := readEnvironment()
	selection, vpcErr := p.flags.vpcSelection()
	balancers, balancerErr := p.flags.nodeBalancerConfig(cluster, env, selection.Configured())
	routed := slices.Contains(cluster.Controllers, "route")
	if routed && !selection.Configured() {
		vpcErr = errors.Join(vpcErr, errors.New("the route controller needs a VPC: set --vpc-names or --vpc-ids, or drop --enable-route-controller"))
	}
	if err := errors.Join(envErr, balancerErr, vpcErr); err != nil {
		return nil, err
	}
	env.api.Debug, env.api.Metrics, env.api.Leading = p.flags.debug, cluster.Metrics, cluster.Leading
	client, err := api.New(env.api)
	if err != nil {
		return nil, err
	}
	catalog := instance.NewCatalog(client, env.instanceTTL, p.flags.tag())
	network := vpc.NewNetwork(client, selection, env.instanceTTL)
	manager := nodebalancer.NewManager(balancers, client, backend.Validator{Catalog: catalog, Network: network})
	firewalls := nodefirewall.New(nodefirewall.Config{PodRanges: cluster.PodRanges, Defaults: balancers.Defaults}, client, catalog, network)
	instances := instance.Instances{Catalog: catalog, Network: network, ExternalSubnet: env.externalSubnet}
	opened := &cloud.Cloud{
		Instances:       instances,
		Expecter:        instances,
		InstanceRefresh: env.metadataTTL,
		LoadBalancers:   manager,
		Describer:       manager.Describer(),
		Pricer:          manager,
		Leftovers:       manager.Leftovers,
		Predecessors:    manager.Predecessors,
		Deserted:        manager.Deserted,
		Restricts:       manager.Restricts,
		Examiner:        examine.Examiner{Cluster: cluster, InVPC: selection.Configured(), Defaults: balancers.Defaults, Client: client, Balancers: manager, Firewalls: firewalls},
		NodeFirewall:    firewalls,
		DriftPeriod:     p.flags.resyncPeriod,
		ChangeDelay:     nodebalancer.ChangeDelay,
	}
	opened.NodePortGuard, opened.NodeFirewallObserver = firewalls, firewalls
	opened.PodNetwork = route.NewPods(route.PodConfig{
		Cluster: cluster.PodRanges, BackendRanges: balancers.Defaults.BackendRanges, Routed: routed, TTL: env.instanceTTL,
	}, catalog, network)
	if selection.Configured() {
		opened.Routes = route.NewRoutes(client, catalog, network, env.routesTTL)
	}
	if p.flags.checkToken {
		opened.Watch = func(ctx context.Context, report func(cloud.Problem)) { watchToken(ctx, client, report) }
	}
	return opened, nil
}

// ValidateService implements cloud.ServiceValidator.
func (p *provider) ValidateService(service *v1.Service) ([]cloud.Finding, error) {
	// A manifest may be meant for a cluster in a VPC, whether or not the flags say so.
	config, err := p.flags.nodeBalancerConfig(cloud.Cluster{}, environment{}, true)
	return spec.Findings(service, config.Defaults), err
}

// watchToken finds an expired token even while nothing else calls the API. Every call also sets the token's metric.
func watchToken(ctx context.Context, client *api.Client, report func(cloud.Problem)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := client.ReadUser(ctx); cloudapi.Is(err, cloudapi.TokenInvalid) {
			report(cloudapi.Explain(err, "The API token is refused"))
		}
	}, 5*time.Minute)
}
