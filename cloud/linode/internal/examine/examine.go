// Package examine is the Linode side of the doctor command.
package examine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/backend"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/nodebalancer"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/nodefirewall"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/spec"
)

// Examiner implements cloud.Examiner.
type Examiner struct {
	Cluster   cloud.Cluster
	InVPC     bool
	Defaults  spec.Defaults
	Client    *api.Client
	Balancers *nodebalancer.Manager
	Firewalls *nodefirewall.Manager
}

// Examine implements cloud.Examiner.
func (e Examiner) Examine(ctx context.Context, cluster *cloud.ClusterState) (found cloud.Examination) {
	user, err := e.Client.ReadUser(ctx)
	var scopes []string
	if err == nil {
		scopes, err = e.Client.Scopes(ctx)
	}
	if err != nil {
		found.Credentials, found.Problems = "could not be verified", []cloud.Problem{cloudapi.Explain(err, "The token cannot be used")}
		return found
	}
	kind := "unrestricted"
	if user.Restricted {
		kind = "restricted"
	}
	found.Credentials = fmt.Sprintf("a token of the %s user %s, with the scopes %s", kind, user.UID, strings.Join(scopes, " "))
	if cluster == nil {
		e.findLeftovers(ctx, cloud.ClusterState{}, &found)
		return found
	}
	usesFirewalls := slices.ContainsFunc(cluster.Services, func(service *v1.Service) bool {
		asked := spec.Read(service, e.Defaults, false)
		return asked.ACL != nil || asked.FirewallID != 0
	})
	found.Problems, found.Notes = checkScopes(scopes, needs(e.Cluster.Controllers, e.InVPC, usesFirewalls, user.Restricted))
	e.checkNodeFirewalls(ctx, cluster.Nodes, &found)
	if slices.Contains(e.Cluster.Controllers, "service") {
		if len(cluster.Nodes) > 0 || cluster.AllServices {
			e.checkBackends(ctx, cluster, &found)
		}
		// This lists the whole account, which a few Services that are in sync do not need.
		if cluster.AllServices || slices.ContainsFunc(cluster.Services, func(service *v1.Service) bool {
			return !meta.IsStatusConditionTrue(service.Status.Conditions, "LoadBalancerInSync")
		}) {
			// A list that fails here fails for the Services too, and is reported there.
			owners, _ := e.Balancers.Owners(ctx, cluster.Services)
			found.Notes = append(found.Notes, owners...)
		}
		if cluster.AllServices {
			e.findLeftovers(ctx, *cluster, &found)
		}
	}
	return found
}

func (e Examiner) checkBackends(ctx context.Context, cluster *cloud.ClusterState, found *cloud.Examination) {
	if err := e.Balancers.CheckRegion(ctx); err != nil {
		found.Problems = append(found.Problems, cloud.AsProblem(err, ""))
	}
	candidates, path := e.Balancers.Candidates(ctx, cluster.Nodes)
	found.Backends, found.ReachedAt = map[string]string{}, balancer.ReachedAt(cluster.Nodes, candidates)
	for i, node := range cluster.Nodes {
		found.Backends[node.Name] = "no: " + candidates[i].Fault.Cause
		if addr := candidates[i].Addr; addr.IsValid() {
			found.Backends[node.Name] = "yes, at " + addr.String()
		}
	}
	if path.Subnet == nil && !path.IPv6 {
		found.Warnings = append(found.Warnings, backend.Overlaps(e.Cluster.PodRanges, cluster.ServiceRanges, backend.OverlappingRanges(cluster.Nodes), nil)...)
	}
}

func (e Examiner) findLeftovers(ctx context.Context, cluster cloud.ClusterState, found *cloud.Examination) {
	balancers, err := e.Balancers.LeftoverBalancers(ctx, cluster)
	var firewalls []cloud.Leftover
	if err == nil {
		firewalls, err = e.Balancers.LeftoverFirewalls(ctx, cluster, balancers)
		// A token with no scope for firewalls has made none.
		if err != nil && cloud.AsProblem(err, "").Reason == string(cloudapi.ScopeMissing) {
			err = nil
		}
	}
	if err != nil {
		found.Warnings = append(found.Warnings, cloudapi.Explain(err, "Leftovers cannot be looked for"))
	}
	found.Leftovers = slices.Concat(balancers, firewalls)
}
