package process

import (
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	componentconfig "k8s.io/component-base/config"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// Need is a permission and the part of the program that needs it.
type Need struct {
	cloud.Permission
	// By completes the sentence "It is needed by ...".
	By string
}

// Scopes returns the namespaces in which the need applies, where "" is the whole cluster.
func (n Need) Scopes() []string {
	if len(n.Namespaces) == 0 {
		return []string{""}
	}
	return n.Namespaces
}

// Needs gathers every permission that the program uses with these flags.
func (o *Options) Needs(settings controllers.Settings, chosen []controllers.Controller) []Need {
	var needs []Need
	for _, controller := range chosen {
		if controller.Permissions != nil {
			needs = append(needs, neededBy("the "+controller.Name+" controller", controller.Permissions(settings)...)...)
		}
	}
	if provider := o.Program.Abilities().Permissions; provider != nil {
		needs = append(needs, neededBy("the "+settings.Provider+" provider", provider.Permissions()...)...)
	}
	lease := settings.Upstream.Generic.LeaderElection
	if lease.LeaderElect {
		needs = append(needs, electionNeeds(lease)...)
	}
	needs = append(needs, neededBy("the manager", cloud.Permission{
		Resource: "events", Verbs: []string{"create", "patch"}, Namespaces: []string{lease.ResourceNamespace},
		Optional: true, Reason: "report a refused token or a missing permission on the lease",
	})...)
	// A namespace-scoped installation asks for nothing cluster-wide that it can do without.
	if o.guardsMetrics() && len(settings.Namespaces) == 0 {
		needs = append(needs, metricsNeeds()...)
	}
	return needs
}

func electionNeeds(lease componentconfig.LeaderElectionConfiguration) []Need {
	home := []string{lease.ResourceNamespace}
	return neededBy("leader election", cloud.Permission{
		Group: coordinationv1.GroupName, Resource: "leases", Verbs: []string{"create"}, Namespaces: home,
		Reason: "make the lease at the first start (Kubernetes cannot limit a create by name)",
	}, cloud.Permission{
		Group: coordinationv1.GroupName, Resource: "leases", Verbs: []string{"get", "update"}, Namespaces: home,
		Name: lease.ResourceName, Reason: "take, renew and release the lease",
	})
}

func metricsNeeds() []Need {
	return neededBy("authenticated metrics", cloud.Permission{
		Group: authenticationv1.GroupName, Resource: "tokenreviews", Verbs: []string{"create"}, Optional: true,
		Reason: "learn who asks for /metrics",
	}, cloud.Permission{
		Group: authorizationv1.GroupName, Resource: "subjectaccessreviews", Verbs: []string{"create"}, Optional: true,
		Reason: "learn whether they may read /metrics",
	})
}

func neededBy(by string, permissions ...cloud.Permission) []Need {
	needs := make([]Need, len(permissions))
	for i, permission := range permissions {
		needs[i] = Need{permission, by}
	}
	return needs
}

// guardsMetrics reports whether /metrics is served, and only to those who may read it.
func (o *Options) guardsMetrics() bool {
	served := o.Upstream.SecureServing.BindPort > 0
	openToAll := slices.ContainsFunc(o.Upstream.Authorization.AlwaysAllowPaths, func(path string) bool {
		prefix, wildcard := strings.CutSuffix(strings.TrimPrefix(path, "/"), "*")
		return prefix == "metrics" || wildcard && strings.HasPrefix("metrics", prefix)
	})
	return served && !openToAll
}
