package cli

import (
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// need is a permission and the part of the program that needs it.
type need struct {
	cloud.Permission
	// By completes the sentence "It is needed by ...".
	By string
}

const byMetrics = "authenticated metrics"

// needs gathers every permission that the program uses with these flags.
func (o *options) needs(settings controllers.Settings, chosen []choice) []need {
	var needs []need
	for _, controller := range chosen {
		if controller.Permissions != nil {
			needs = append(needs, neededBy("the "+controller.Name+" controller", controller.Permissions(settings)...)...)
		}
	}
	if user, ok := o.program.Provider.(cloud.PermissionUser); ok {
		needs = append(needs, neededBy("the "+settings.Provider+" provider", user.Permissions()...)...)
	}
	lease := settings.Upstream.Generic.LeaderElection
	home := []string{lease.ResourceNamespace}
	if lease.LeaderElect {
		needs = append(needs, neededBy("leader election", cloud.Permission{
			Group: coordinationv1.GroupName, Resource: "leases", Verbs: []string{"create"}, Namespaces: home,
			Reason: "make the lease at the first start (Kubernetes cannot limit a create by name)",
		}, cloud.Permission{
			Group: coordinationv1.GroupName, Resource: "leases", Verbs: []string{"get", "update"}, Namespaces: home, Name: lease.ResourceName,
			Reason: "take, renew and release the lease",
		})...)
	}
	needs = append(needs, neededBy("the manager", cloud.Permission{
		Resource: "events", Verbs: []string{"create", "patch"}, Namespaces: home, Optional: true,
		Reason: "report a refused token or a missing permission on the lease",
	})...)
	// A namespace-scoped installation asks for nothing cluster-wide that it can do without.
	if o.guardsMetrics() && len(settings.Namespaces) == 0 {
		needs = append(needs, metricsNeeds()...)
	}
	return needs
}

func neededBy(by string, permissions ...cloud.Permission) []need {
	needs := make([]need, len(permissions))
	for i, permission := range permissions {
		needs[i] = need{permission, by}
	}
	return needs
}

func metricsNeeds() []need {
	return neededBy(byMetrics, cloud.Permission{
		Group: authenticationv1.GroupName, Resource: "tokenreviews", Verbs: []string{"create"}, Optional: true,
		Reason: "learn who asks for /metrics",
	}, cloud.Permission{
		Group: authorizationv1.GroupName, Resource: "subjectaccessreviews", Verbs: []string{"create"}, Optional: true,
		Reason: "learn whether they may read /metrics",
	})
}

// guardsMetrics reports whether /metrics is served, and only to those who may read it.
func (o *options) guardsMetrics() bool {
	return o.upstream.SecureServing.BindPort > 0 && !slices.ContainsFunc(o.upstream.Authorization.AlwaysAllowPaths, func(path string) bool {
		prefix, wildcard := strings.CutSuffix(strings.TrimPrefix(path, "/"), "*")
		return prefix == "metrics" || wildcard && strings.HasPrefix("metrics", prefix)
	})
}

// scopes returns the namespaces in which the need applies, where "" is the whole cluster.
func (n need) scopes() []string {
	if len(n.Namespaces) == 0 {
		return []string{""}
	}
	return n.Namespaces
}
