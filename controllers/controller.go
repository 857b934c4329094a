// Package controllers describes a controller to the manager. From one descriptor
// come its switches, its RBAC rules and its start-up.
package controllers

import (
	"context"
	"net/netip"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"k8s.io/cloud-provider/config"

	"github.com/mooring-ccm/mooring/cloud"
)

// Controller describes one control loop. Name and Setup are required.
type Controller struct {
	// Name is used in --controllers and gives the flag --disable-<Name>.
	Name string
	// Aliases are further names that --controllers accepts.
	Aliases []string
	// Summary completes the sentence "The controller that ...".
	Summary string
	// AskedBy makes the controller off by default. It returns the flag that asks for it, or "".
	AskedBy func(settings Settings) string
	// OffBy returns what turns the controller off besides its switches, such as a variable of the provider's, or "".
	OffBy func(settings Settings) string
	// Beside names controllers with which this one runs even if nothing asks for it, unless it is turned off by name.
	// It is then in Settings.Unasked, and must make do with the permissions of those that run.
	Beside []string
	// Supported reports whether the cloud has what the controller needs. If not,
	// it is left out, unless it was asked for by name. Nil means always.
	Supported func(opened *cloud.Cloud) bool
	// AddFlags declares the controller's own flags.
	AddFlags func(flags *pflag.FlagSet)
	// Check validates the controller's flags, before anything is contacted.
	Check func(settings Settings) error
	// Permissions lists what the controller needs of the Kubernetes API.
	// One that asks to write Nodes is covered by --disable-node-manager.
	Permissions func(settings Settings) []cloud.Permission
	// Setup asks for informers and returns the loop. It runs on standbys too, so
	// that their caches are warm, and must write nothing.
	Setup func(env Environment) (Loop, error)
	// Plan says what the loop would change now, and writes nothing. The caches that Setup asked for are synced.
	Plan func(ctx context.Context, env Environment) ([]Planned, error)
	// Services is for the controller that keeps load balancers, and is called like Plan.
	// Its function lists the Services that the controller serves at that moment, by name.
	Services func(ctx context.Context, env Environment) (func() []Served, error)
}

// Served is one Service as its controller sees it.
type Served struct {
	// Request is what the provider would be given.
	Request cloud.Request
	// Owner is set if another installation owns the Service, so that this one skips it.
	Owner string
	// Explain says why a Node is leaving, and why this Service keeps using it.
	Explain func(node string) NodeStanding
	// NoteUnused, if set, takes the candidates that the load balancer does not use, in order. Later lists do not count on them.
	NoteUnused func(nodes []string)
}

// NodeStanding is where one Node stands with one Service.
type NodeStanding struct {
	// Cause says why the Node is leaving, and is empty if it is not, or if draining is off for all Services.
	Cause string
	// Kept says why it gets this Service's connections even so, and is empty if it is to get none.
	Kept string
	// OptedOut is set if that is because the Service has turned draining off.
	OptedOut bool
	// Unsure is set if the running controller may know better, so that the cloud must be asked.
	Unsure bool
}

// Planned is what a controller would do for one object, and what stands in its way.
type Planned struct {
	// Object is its kind and name, such as "Node worker-1".
	Object string
	cloud.Result
	// Outages are faults that no change of the controller's would fix. Doctor reports them, and a plan does not.
	Outages []cloud.Problem
}

// Loop runs with synced caches while this process leads. An error ends the process.
type Loop func(ctx context.Context) error

// Settings holds the flags that all controllers share.
type Settings struct {
	// Upstream holds the flags of k8s.io/cloud-provider.
	Upstream config.CloudControllerManagerConfiguration
	// Provider is the provider's name and the scheme of its providerIDs.
	Provider string
	// Install identifies this installation by its lease's namespace and name.
	Install string
	// Controllers names those that the flags choose, and Unasked those that run only beside one of them.
	Controllers, Unasked []string
	// Namespaces are the only ones to serve. Empty means all but ExcludedNamespaces.
	Namespaces         []string
	ExcludedNamespaces []string
	// PodRanges is --cluster-cidr, and ServiceRanges is --service-cluster-ip-range.
	PodRanges     []netip.Prefix
	ServiceRanges []netip.Prefix
}

// Serves reports whether a namespace is in this installation's scope.
func (s Settings) Serves(namespace string) bool {
	if len(s.Namespaces) > 0 {
		return slices.Contains(s.Namespaces, namespace)
	}
	return !slices.Contains(s.ExcludedNamespaces, namespace)
}

// Environment is what a controller works with.
type Environment struct {
	Settings
	Cloud  *cloud.Cloud
	Client kubernetes.Interface
	// Informers returns the shared factory for a namespace, or for the whole cluster given "".
	// Only the informers that Setup asks for are started.
	Informers func(namespace string) informers.SharedInformerFactory
	Recorder  record.EventRecorder
	Metrics   prometheus.Registerer
	// Denied reports whether the start-up review found an optional permission missing.
	Denied func(resource, namespace string) bool
	// LeaseContested reports whether the last leader lost the lease without releasing it, so
	// that a write of its own may still be under way. It is nil where there is no lease.
	LeaseContested func() bool
	// Query is set only for a command.
	Query Query
}

// Schemes returns the scheme of each kind of providerID that is this provider's.
func (e Environment) Schemes() []string {
	if e.Cloud == nil {
		return []string{e.Provider}
	}
	return append([]string{e.Provider}, e.Cloud.OtherSchemes...)
}

// Query is what a command asks about. The manager narrows the caches of Services to it, and drops
// the plans for other objects, so a controller needs it only to save calls or to show progress.
type Query struct {
	// Node, if set, is the only Node that is asked about.
	Node string
	// Services, if not nil, are planned in place of the cluster's, and Secrets are read before the cluster's.
	Services []*v1.Service
	Secrets  []*v1.Secret
	// ForbiddenSecret, if set, gives the error for a Secret that the command's user, who is not the controller, may not read.
	ForbiddenSecret func(service *v1.Service, name string) error
	// AllServices is set while the caches are narrowed. It lists the Services that they would otherwise hold, once.
	AllServices func() []*v1.Service
	// Progress, if set, shows what the command is doing. It may be called concurrently.
	Progress func(text string)
}
