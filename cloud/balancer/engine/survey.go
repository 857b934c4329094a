package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Survey picks the leftovers from a list, for a provider's cloud.Examiner. It leaves out those of other clusters,
// unless a Service of this one could take them. The cluster is empty where there is none to look at.
func (e *Engine[Spec, State, Notes]) Survey(
	ctx context.Context, all []balancer.Balancer, cluster cloud.ClusterState, monthlyCost func(balancer.Balancer) *float64,
) (leftovers []cloud.Leftover, _ error) {
	h := hereIn(cluster)
	unused := slices.DeleteFunc(e.Unused(all, cluster.Services), func(b balancer.Balancer) bool {
		return e.isAskedFor(b, cluster.Services) || h.anotherMade(b) && heirTo(b, cluster.Services) == nil
	})
	// All are read first, since a later one may show that an earlier one's cluster runs.
	for _, b := range unused {
		if _, err := e.useOf(ctx, b, h); unlessMissing(err) != nil {
			return nil, err
		}
	}
	for _, b := range unused {
		use, err := e.useOf(ctx, b, h)
		if err != nil || use == cloud.InUse || use == cloud.MaybeInUse && h.anotherMade(b) {
			continue
		}
		leftovers = append(leftovers, cloud.Leftover{
			Name: b.Title, Label: b.Name, MonthlyCost: monthlyCost(b), Note: leftoverNote(b, use),
			Keep: e.reasonToKeep(b, use, heirTo(b, cluster.Services)),
		})
	}
	return leftovers, nil
}

// heirTo returns the Service that has the namespace and name of the load balancer's last owner, unless it wants a new address.
func heirTo(b balancer.Balancer, services []*v1.Service) *v1.Service {
	for _, service := range services {
		if service.Spec.Type == v1.ServiceTypeLoadBalancer && hadNameOf(service, b) && !wantsNewAddress(service) {
			return service
		}
	}
	return nil
}

func (e *Engine[Spec, State, Notes]) reasonToKeep(b balancer.Balancer, use cloud.Use, heir *v1.Service) *cloud.Problem {
	switch {
	case use == cloud.MaybeInUse:
		return &cloud.Problem{
			Reason: "LeftoverUnproven", Cause: whyMaybeInUse,
			Fix: "keep it until you know whose it is: run doctor in each cluster of the account",
		}
	case heir == nil:
		return nil
	}
	how := "run the take-over command"
	if len(b.Marks.Owners) == 0 {
		how = "name it in the Service's " + e.can.Words.IDKey
	}
	return &cloud.Problem{
		Reason: "TakeOverPossible",
		Cause:  fmt.Sprintf("The Service %s/%s has the name of its last owner, and could take it", heir.Namespace, heir.Name),
		Fix:    "to give the Service this address, " + how + "; if it does not need it, " + newAddressFix,
	}
}

// leftoverNote shows the owner's UID, and so is for administrators alone.
func leftoverNote(b balancer.Balancer, use cloud.Use) string {
	parts := []string{firstAddress(b), string(use)}
	if b.Marks.Preserve || len(b.Marks.Owners) == 0 && b.Marks.LastOwner() != "" {
		parts[1] = "preserved"
	}
	if owner := b.Marks.DescribeOwner(); owner != "" {
		parts = append(parts, "last owned by "+owner)
	}
	return strings.Join(parts, ", ")
}
