// Package ownership decides whether a Service may use a load balancer, and whether it may delete one. It makes no call.
package ownership

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Claim is what one Service says about the load balancer that it wants.
type Claim struct {
	Service *v1.Service
	Leaving bool
	// Publisher is the Request's.
	Publisher func(address string) *v1.Service
	Intent    *balancer.Intent
	Record    *balancer.Record
	Words     balancer.Words
	// Abandoned is an owner that the engine has found to be gone, and whose load balancer leads nowhere else.
	Abandoned types.UID

	cluster       types.UID
	freeHostnames bool
	// existence is the Request's ServiceExistence. It is nil unless marks may be stale.
	existence func(types.UID) cloud.Existence
}

// New returns a request's claim. Where Services may share an address, another's status says nothing of who owns what.
func New(request cloud.Request, intent *balancer.Intent, record *balancer.Record, c balancer.Capabilities) Claim {
	claim := Claim{Service: request.Service, Leaving: request.Leaving, Intent: intent, Record: record, Words: c.Words}
	if c.AdoptsByAddress {
		claim.Publisher = request.Publisher
	}
	if c.StaleMarks {
		claim.existence = func(types.UID) cloud.Existence { return cloud.Unknown }
		if request.ServiceExistence != nil {
			claim.existence = request.ServiceExistence
		}
	}
	claim.cluster, claim.freeHostnames = request.ClusterUID, c.FreeHostnames
	return claim
}

// Owns reports whether the load balancer has the Service's mark.
func (c Claim) Owns(b balancer.Balancer) bool { return b.Marks.OwnedBy(c.Service.UID) }

// Publishes reports whether the Service's status shows the load balancer, or has a host name in its place.
func (c Claim) Publishes(b balancer.Balancer) bool {
	switch {
	case !c.StatusHidesAddress():
		return b.ShownBy(c.Service)
	case c.Record.ID == 0:
		return c.Owns(b)
	}
	return c.Record.ID == b.ID && !slices.Contains(c.Record.Unclaimed, b.ID)
}

// StatusHidesAddress reports whether the status has only a host name of the user's choice.
func (c Claim) StatusHidesAddress() bool {
	ingress := c.Service.Status.LoadBalancer.Ingress
	return c.freeHostnames && len(ingress) == 1 && ingress[0].IP == ""
}

// Published returns the first address of a status, or "".
func Published(status v1.LoadBalancerStatus) string {
	if len(status.Ingress) == 0 {
		return ""
	}
	return cmp.Or(status.Ingress[0].IP, status.Ingress[0].Hostname)
}

// OtherOwner returns the UID of another Service that owns the load balancer, or "".
func (c Claim) OtherOwner(b balancer.Balancer) types.UID {
	for _, owner := range b.Marks.Owners {
		if owner != c.Service.UID && !c.isStale(b, owner) {
			return owner
		}
	}
	if c.Owns(b) || c.Publishes(b) && !c.Leaving {
		return ""
	}
	// A Service of this cluster that has not been adopted yet has no mark on it.
	if other := c.otherPublisher(b); other != nil {
		return other.UID
	}
	return ""
}

// isStale reports whether an owner's mark counts for nothing. One that this controller wrote is never overruled by a
// status, which the loser of a take-over still has.
func (c Claim) isStale(b balancer.Balancer, owner types.UID) bool {
	switch {
	case c.existence == nil:
		return false
	case owner == c.Abandoned:
		return true
	case b.Marks.LastOwner() != "", !b.ShownBy(c.Service):
		return false
	}
	existence := c.existence(owner)
	return existence == cloud.Gone || existence == cloud.Unknown && c.otherPublisher(b) == nil
}

// MayBeAbandoned returns the owner of a load balancer that the Service has never had, if no Service of this cluster is that owner.
func (c Claim) MayBeAbandoned(b balancer.Balancer) types.UID {
	owner := c.OtherOwner(b)
	if c.existence == nil || owner == "" || c.Record.ID != 0 || c.Publishes(b) || c.otherPublisher(b) != nil || c.existence(owner) != cloud.Gone {
		return ""
	}
	return owner
}

func (c Claim) otherPublisher(b balancer.Balancer) *v1.Service {
	if c.Publisher == nil {
		return nil
	}
	for _, address := range b.Addresses {
		if other := c.Publisher(address); other != nil {
			return other
		}
	}
	return nil
}

// IsAnothers reports whether another Service owns the load balancer, or has released it.
func (c Claim) IsAnothers(b balancer.Balancer) bool {
	switch {
	case c.OtherOwner(b) != "":
		return true
	case c.Owns(b), b.Marks.LastOwner() == "":
		return false
	}
	return !balancer.StandsFor(b.Marks.Namespace, c.Service.Namespace) || !balancer.StandsFor(b.Marks.Service, c.Service.Name)
}

// NeedsNoMark reports whether the load balancer is plainly the Service's even if its marks cannot be written.
func (c Claim) NeedsNoMark(b balancer.Balancer) bool {
	return c.OtherOwner(b) == "" && (c.Owns(b) || c.Publishes(b) && c.otherPublisher(b) == nil)
}

// PendingTakeOver returns the Service to take from. That works once, or two Services that name each other would take turns.
func (c Claim) PendingTakeOver() types.UID {
	if from := c.Intent.TakeOverFrom; from != c.Record.TookOverFrom && from != c.Service.UID {
		return from
	}
	return ""
}

// MayRetire reports whether the load balancer is the Service's to delete or release.
// It pays no heed to a take-over: a claim that was never made is no ground.
func (c Claim) MayRetire(b balancer.Balancer) bool {
	switch {
	case b.ManagedBy != "", c.IsAnothers(b):
		return false
	case c.Owns(b):
		return true
	}
	return !slices.Contains(c.Record.Unclaimed, b.ID)
}

// Unmanaged reports whether the Service has the load balancer by naming it, and nothing shows that a controller created it.
func (c Claim) Unmanaged(b balancer.Balancer) bool {
	switch {
	case b.Marks.Origin != balancer.OriginUnmarked:
		return b.Marks.Origin == balancer.OriginUnmanaged
	case !b.Created.IsZero():
		return !c.Owns(b) || b.Created.Before(c.Service.CreationTimestamp.Time)
	case b.ID == 0, b.GeneratedName:
		return false
	}
	return b.ID == c.Intent.Named || c.Intent.TakeOverFrom != "" || slices.Contains(c.Record.Former, b.ID)
}

// Marks returns those that the load balancer is to have while it is the Service's.
func (c Claim) Marks(b balancer.Balancer) balancer.Marks {
	marks := b.Marks
	marks.Owners, marks.Namespace, marks.Service = []types.UID{c.Service.UID}, c.Service.Namespace, c.Service.Name
	if !c.Owns(b) || b.Marks.LastOwner() == "" {
		// Only along with those marks, so that an upgrade writes nothing for it.
		marks.Cluster = balancer.ClusterMark(c.cluster)
	}
	switch {
	case c.Unmanaged(b):
		marks.Origin = balancer.OriginUnmanaged
	case c.Intent.Renames && (b.ID == 0 || b.GeneratedName):
		marks.Origin = balancer.OriginController
	}
	return marks
}

// ReleasedMarks returns those that it is left with, which keep it for the Service's namespace.
func (c Claim) ReleasedMarks(b balancer.Balancer) balancer.Marks {
	marks := c.Marks(b)
	if marks.Owners = nil; marks.Origin == balancer.OriginUnmarked && !b.GeneratedName {
		marks.Origin = balancer.OriginController
	}
	return marks
}
