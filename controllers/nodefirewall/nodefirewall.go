// Package nodefirewall keeps the firewall of the Nodes' instances.
//
// By default that is a guard, which drops only the nodePorts of restricted Services. On request it is a full firewall,
// which starts with one Node so that a mistake cannot lock them all out.
package nodefirewall

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/upstream"
)

const (
	name = "node-firewall"
	// The controllers beside which this one runs. It uses their permissions, so it needs none of its own for the guard.
	serviceController, nodeController = "service", "node"
)

type options struct {
	enabled, guardNodePorts   bool
	id                        string
	rules                     ruleFlags
	trialPeriod, resyncPeriod time.Duration
	flags                     *pflag.FlagSet

	// full and scoped are set by check. A command may narrow the namespaces later.
	full, scoped bool
}

// Controller returns the descriptor of the Node firewall controller.
func Controller() controllers.Controller {
	o := &options{}
	return controllers.Controller{
		Name:    name,
		Summary: "guards the nodePorts of restricted Services, or puts the Nodes behind a full firewall",
		AskedBy: func(controllers.Settings) string {
			if o.enabled {
				return "--enable-node-firewall"
			}
			return ""
		},
		Beside:      []string{serviceController, nodeController},
		Supported:   o.supported,
		AddFlags:    o.addFlags,
		Check:       o.check,
		Permissions: o.permissions,
		Setup:       o.setup,
		Plan:        o.plan,
	}
}

// supported accepts a provider that restricts Services and has no guard, so that their conditions say so.
func (o *options) supported(opened *cloud.Cloud) bool {
	return opened.NodeFirewall != nil || !o.full && opened.Restricts != nil
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	o.flags = flags
	flags.BoolVar(&o.guardNodePorts, "guard-node-ports", true,
		"While a restricted Service exists, give each Node that has no firewall one that drops its nodePorts for outsiders.")
	flags.BoolVar(&o.enabled, "enable-node-firewall", false,
		"Attach a full firewall to each Node's instance: the one that --node-firewall-id names, or else a managed one.")
	flags.StringVar(&o.id, "node-firewall-id", "", "The ID of your own firewall for the Nodes. Its rules are never changed.")
	o.rules.add(flags)
	flags.DurationVar(&o.trialPeriod, "node-firewall-trial-period", time.Minute,
		"How long the first Node, and each control-plane Node, must stay Ready behind the firewall before the next is attached.")
	flags.DurationVar(&o.resyncPeriod, "node-firewall-resync-period", guardPeriod,
		"How often the Nodes' firewall is read to find and repair drift.")
}

func (o *options) check(settings controllers.Settings) error {
	o.full, o.scoped = !slices.Contains(settings.Unasked, name), len(settings.Namespaces) > 0
	if !o.full {
		return nil
	}
	_, err := o.request()
	if o.trialPeriod <= 0 || o.resyncPeriod <= 0 {
		err = errors.Join(err, errors.New("--node-firewall-trial-period and --node-firewall-resync-period must be above 0"))
	}
	return err
}

// request is what the flags ask for.
func (o *options) request() (request cloud.NodeFirewallRequest, err error) {
	if request.ID = strings.TrimSpace(o.id); request.ID == "" {
		request.ControlPlane, request.Rules, err = o.rules.parse()
	} else if o.rules.given() {
		err = errors.New("--node-firewall-id leaves the firewall's rules alone, so the other --node-firewall flags cannot set sources, ports or rules: drop one")
	}
	return request, err
}

func (o *options) permissions(settings controllers.Settings) []cloud.Permission {
	if slices.Contains(settings.Unasked, name) {
		return nil
	}
	permissions := upstream.NodePermissions(
		cloud.Permission{Resource: "nodes", Verbs: []string{"patch"}, Reason: "record on a Node how its trial of the firewall stands"},
		cloud.Permission{
			Group: coordinationv1.GroupName, Resource: "leases", Verbs: []string{"get"}, Namespaces: []string{v1.NamespaceNodeLease}, Optional: true,
			Reason: "see a kubelet's heartbeat within seconds, where its Node's status shows one every five minutes",
		},
	)
	if strings.TrimSpace(o.id) == "" {
		permissions = append(permissions, apiServerPermission(), cloud.Permission{
			Resource: "namespaces", Verbs: []string{"get"}, Name: metav1.NamespaceSystem, Reason: "identify the cluster's managed firewall by that namespace's UID",
		})
	}
	return permissions
}

func (o *options) setup(env controllers.Environment) (controllers.Loop, error) {
	c, err := newController(env, o)
	if err != nil {
		return nil, err
	}
	if !o.full {
		return c.run, nil
	}
	return c.run, env.Metrics.Register(c.unprotected)
}
