// Package hetzner is the Hetzner provider: its flags, its configuration and its wiring.
package hetzner

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/examine"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/loadbalancer"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/robot"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/route"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

type provider struct {
	missingIsDeleted, renamedIsGone bool
	resyncPeriod                    time.Duration
	// network carries the calls. Nil is HTTP.
	network http.RoundTripper
}

// New returns the Hetzner provider. It reads its environment variables when it is opened.
func New() cloud.Provider { return &provider{} }

func (*provider) Name() string { return server.CloudScheme }

func (p *provider) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&p.missingIsDeleted, "missing-is-deleted", false,
		"Take a server or load balancer that has left the project for deleted. Set it only if none is ever moved to another.")
	flags.BoolVar(&p.renamedIsGone, "robot-renamed-is-gone", false,
		"Delete a NotReady Node whose Robot server has another name, as Cluster API needs when it reuses servers.")
	flags.DurationVar(&p.resyncPeriod, "load-balancer-resync-period", time.Minute,
		"How often the load balancers are listed, to repair drift and to read their health. 0 turns it off.")
}

func (p *provider) Open(cluster cloud.Cluster) (*cloud.Cloud, error) {
	env, err := readEnvironment()
	if err := errors.Join(err, p.check(cluster, env)); err != nil {
		return nil, err
	}
	env.api.Metrics, env.api.Leading, env.api.Network = cluster.Metrics, cluster.Leading, p.network
	env.api.MissingIsDeleted = p.missingIsDeleted
	client, err := api.New(env.api)
	if err != nil {
		return nil, err
	}
	servers, err := p.openServers(cluster, env, client)
	if err != nil {
		return nil, err
	}
	balancers := loadbalancer.NewManager(loadbalancer.Config{
		Parser: env.parser, RobotEnabled: env.robotEnabled, ResyncPeriod: p.resyncPeriod, Leading: cluster.Leading,
	}, client, servers)
	// There is no DriftPeriod: each recheck compares a Service with the one shared list, which shows everything.
	opened := &cloud.Cloud{
		Instances: servers, Expecter: servers, PlainMetrics: env.metrics,
		LoadBalancers: balancers, Restricts: loadbalancer.Restricts, Leftovers: balancers.Leftovers,
		Predecessors: balancers.Predecessors, Deserted: balancers.Deserted,
		Describer: balancers, Pricer: balancers, Currency: balancers.Currency, ChangeDelay: loadbalancer.ChangeDelay,
		Examiner: examine.Examiner{Cluster: cluster, Servers: servers, Balancers: balancers},
	}
	if servers.Robot != nil {
		opened.OtherSchemes = []string{server.RobotScheme}
	}
	if servers.Network != nil {
		opened.Routes = route.New(client, servers.Catalog, servers.Network)
		opened.Watch = watchNetwork(servers, env.checkAttached)
	}
	return opened, nil
}

func (p *provider) check(cluster cloud.Cluster, env environment) error {
	var errs []error
	if env.robotEnabled && slices.Contains(cluster.Controllers, "route") {
		errs = append(errs, errors.New("ROBOT_ENABLED contradicts routes, which cannot lead to a Robot server: "+
			"set HCLOUD_NETWORK_ROUTES_ENABLED=false, and let the network plugin carry pods' traffic"))
	}
	if p.resyncPeriod < 0 {
		errs = append(errs, errors.New("--load-balancer-resync-period must be 0 or more"))
	}
	return errors.Join(errs...)
}

func (p *provider) openServers(cluster cloud.Cluster, env environment, client *api.Client) (server.Instances, error) {
	servers := server.Instances{
		Options: env.servers, Catalog: server.NewCatalog(client, env.serverMaxAge),
		Network: server.NewNetwork(client, env.network),
	}
	servers.RenamedIsGone = p.renamedIsGone
	var err error
	if env.robot != nil {
		env.robot.Metrics, env.robot.Network = cluster.Metrics, p.network
		servers.Robot, err = robot.New(*env.robot)
	}
	return servers, err
}

// ValidateService implements cloud.ServiceValidator.
func (*provider) ValidateService(service *v1.Service) ([]cloud.Finding, error) {
	parser, err := spec.NewParser(getenv)
	return loadbalancer.Validate(parser, service), err
}
