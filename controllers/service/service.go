// Package service gives each Service of type LoadBalancer its load balancer.
//
// To follow a Service from an event to a write, read these files in order:
//
//	controller.go  starts the loops
//	events.go      turns a change to a Service, a Node or a pod into a request for work
//	schedule.go    decides whether that work is a check or a sync, and what comes next
//	check.go       makes a dry run from memory, and asks for a sync if something differs
//	sync.go        claims the Service, lets the provider write, and decides on a retry
//	request.go     builds what the provider is given
//	status.go      writes the outcome to the Service
//
// Beside that path, read.go and health.go read load balancers afresh, and plan.go and query.go serve the commands.
// nodeuse.go learns which leaving Nodes still serve, drained.go says so on each Node, and hold.go holds its evictions.
// The other files hold what is known of Services (state.go, role.go), Nodes, pods and Secrets.
package service

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cloud-provider/names"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/drain"
	"github.com/mooring-ccm/mooring/controllers/internal/evictions"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/internal/words"
)

type options struct {
	class         string
	takeOverFrom  []string
	recheckPeriod time.Duration
	disableTLS    bool
	tlsNamespaces []string

	drainPeriod, healthPeriod time.Duration
	drainOffNames             []string
	drainOff                  drain.Causes
	disableEndpointSlices     bool
	// drainDelay is nil if it is left to the provider.
	drainDelay *time.Duration
	hold       holdOptions
}

// Controller returns the descriptor of the service controller.
func Controller() controllers.Controller {
	o := &options{}
	return controllers.Controller{
		Name:        "service",
		Aliases:     []string{names.ServiceLBController},
		Summary:     "gives each Service of type LoadBalancer its load balancer",
		Supported:   func(opened *cloud.Cloud) bool { return opened.LoadBalancers != nil },
		AddFlags:    o.addFlags,
		Check:       o.check,
		Permissions: o.permissions,
		Plan:        o.plan,
		Services:    o.served,
		Setup: func(env controllers.Environment) (controllers.Loop, error) {
			c := newController(env, *o)
			return c.run, env.Metrics.Register(newCollector(c))
		},
	}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.class, "load-balancer-class", "",
		"Serve only Services with this spec.loadBalancerClass. By default, only those with none.")
	flags.StringSliceVar(&o.takeOverFrom, "take-over-from", nil,
		"Claim the Services that these installations own, each given as its lease's namespace/name.")
	flags.DurationVar(&o.recheckPeriod, "service-recheck-period", 10*time.Second,
		"How often to look for changed instances and for TLS Secrets that are awaited. It reads no load balancer.")
	flags.DurationVar(&o.drainPeriod, "backend-drain-period", 5*time.Minute,
		"How long an excluded or deleted Node stays a backend, with no new connections. 0 removes it at once.")
	flags.Func("drain-delay", "How long after its load balancers stopped using a Node it counts as drained, as a `duration`. "+
		"By default, as long as the cloud may take to apply a change, and 15s for open connections.", o.setDrainDelay)
	o.hold.addFlags(flags)
	flags.StringSliceVar(&o.drainOffNames, "disable-drain-on", nil,
		"Do not drain a backend for these causes: "+drain.Allowed()+". The annotation "+drain.Annotation+" replaces this for one Service.")
	flags.BoolVar(&o.disableEndpointSlices, "disable-endpoint-slices", false,
		"Watch no EndpointSlices. A Service with externalTrafficPolicy: Local then drains no Node that is only cordoned.")
	flags.DurationVar(&o.healthPeriod, "service-health-period", time.Minute,
		"How long after a change to read a load balancer's health, and how often while it is down. 0 reports no health.")
	flags.BoolVar(&o.disableTLS, "disable-tls-secrets", false, "Read no Secrets, and so terminate TLS on no load balancer.")
	flags.StringSliceVar(&o.tlsNamespaces, "tls-secret-namespaces", nil, "Read TLS Secrets only in these namespaces.")
}

func (o *options) setDrainDelay(text string) error {
	delay, err := time.ParseDuration(text)
	if err == nil && delay < 0 {
		err = errors.New("it must not be below 0")
	}
	o.drainDelay = &delay
	return err
}

func (o *options) check(settings controllers.Settings) error {
	o.class = strings.TrimSpace(o.class)
	o.takeOverFrom = words.Split(o.takeOverFrom...)
	o.tlsNamespaces = words.Split(strings.ToLower(strings.Join(o.tlsNamespaces, ",")))
	errs := []error{o.hold.check(settings, o.drainDelay)}
	if faults := validation.IsQualifiedName(o.class); o.class != "" && len(faults) > 0 {
		errs = append(errs, fmt.Errorf("--load-balancer-class %q: %s", o.class, faults[0]))
	}
	for _, install := range o.takeOverFrom {
		if strings.Count(install, "/") != 1 {
			errs = append(errs, fmt.Errorf("--take-over-from %q: give a lease as namespace/name", install))
		}
	}
	if o.recheckPeriod <= 0 {
		errs = append(errs, errors.New("--service-recheck-period must be above 0"))
	}
	if o.drainPeriod < 0 || o.healthPeriod < 0 {
		errs = append(errs, errors.New("--backend-drain-period and --service-health-period must not be below 0"))
	}
	var err error
	if o.drainOff, err = drain.Parse(strings.Join(o.drainOffNames, ",")); err != nil {
		errs = append(errs, fmt.Errorf("--disable-drain-on: %w", err))
	}
	if o.disableTLS && len(o.tlsNamespaces) > 0 {
		errs = append(errs, errors.New("--disable-tls-secrets contradicts --tls-secret-namespaces: drop one"))
	}
	for _, namespace := range o.tlsNamespaces {
		if !settings.Serves(namespace) || len(validation.IsDNS1123Label(namespace)) > 0 {
			errs = append(errs, fmt.Errorf("--tls-secret-namespaces has %q, which is not a namespace that this installation serves", namespace))
		}
	}
	return errors.Join(errs...)
}

func (o *options) permissions(settings controllers.Settings) []cloud.Permission {
	scope := settings.Namespaces
	permissions := []cloud.Permission{
		{Resource: "nodes", Verbs: []string{"list", "watch"}, Reason: "choose each load balancer's backends"},
		{Resource: "services", Verbs: []string{"list", "watch"}, Namespaces: scope, Reason: "see which Services want a load balancer"},
		{Resource: "services/status", Verbs: []string{"patch"}, Namespaces: scope, Reason: "set a Service's address, conditions and finalizer"},
		{Resource: "events", Verbs: []string{"create", "patch"}, Namespaces: scope, Reason: "report on a Service in its own namespace"},
	}
	if !o.disableEndpointSlices {
		permissions = append(permissions, cloud.Permission{
			Group: "discovery.k8s.io", Resource: "endpointslices", Verbs: []string{"list", "watch"}, Namespaces: scope, Optional: true,
			Reason: "drain Nodes by where a Service's pods are",
		})
	}
	if !o.disableTLS {
		if len(o.tlsNamespaces) > 0 {
			scope = o.tlsNamespaces
		}
		permissions = append(permissions, cloud.Permission{
			Resource: "secrets", Verbs: []string{"get"}, Namespaces: scope, Optional: true,
			Reason: "read the TLS Secrets that Services name",
		})
	}
	if o.hold.enabled {
		permissions = append(permissions, evictions.Permissions(webhookName(settings))...)
	}
	return slices.Concat(permissions, ranges.Permissions(settings, "warn when the Service range overlaps the cloud's own network"))
}
