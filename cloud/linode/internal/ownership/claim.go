package ownership

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/linode/internal/api"
)

// Held is the reason for a NodeBalancer that the Service may not have.
const Held = "NodeBalancerHeld"

// Refusal is a Problem that only the user can fix, as opposed to a call that failed.
type Refusal struct{ cloud.Problem }

// Refuse returns a Refusal.
func Refuse(reason, fix, format string, args ...any) error {
	return Refusal{cloud.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...), Fix: fix}}
}

// Claim is what one Service says about the NodeBalancer that it wants. Its methods make no call.
type Claim struct {
	Service *v1.Service
	Leaving bool
	// Publisher is the Request's.
	Publisher func(address string) *v1.Service
	// Label is the one that a create uses, and begins with Prefix.
	Prefix, Label string
	// ID and TakeOverFrom are the annotations. With any Invalid one, the Service stays on the NodeBalancer that it has.
	ID           int
	TakeOverFrom types.UID
	Invalid      bool
	// AnyNamespace is --allow-any-take-over.
	AnyNamespace bool
}

// Owns reports whether the NodeBalancer has the Service's tag.
func (c Claim) Owns(nb api.Summary) bool { return Owns(c.Service.UID, nb.Tags) }

// Shows reports whether the Service's status shows the NodeBalancer.
func (c Claim) Shows(nb api.Summary) bool {
	return slices.ContainsFunc(c.Service.Status.LoadBalancer.Ingress, func(ingress v1.LoadBalancerIngress) bool {
		if ingress.IP == "" {
			return ingress.Hostname != "" && ingress.Hostname == nb.Hostname
		}
		return ingress.IP == nb.IPv4 || ingress.IP == nb.IPv6
	})
}

// Shown returns the first address of a status, or "".
func Shown(status v1.LoadBalancerStatus) string {
	if len(status.Ingress) == 0 {
		return ""
	}
	return cmp.Or(status.Ingress[0].IP, status.Ingress[0].Hostname)
}

// OtherOwner returns the UID of another Service that owns the NodeBalancer, or "".
func (c Claim) OtherOwner(nb api.Summary) types.UID {
	for _, owner := range Owners(nb.Tags) {
		if owner != c.Service.UID {
			return owner
		}
	}
	if c.Owns(nb) || c.Shows(nb) && !c.Leaving {
		return ""
	}
	// A Service of this cluster that has not been adopted yet has no tag on it.
	return cmp.Or(c.otherPublisher(nb), &v1.Service{}).UID
}

func (c Claim) otherPublisher(nb api.Summary) *v1.Service {
	return cmp.Or(c.Publisher(nb.IPv4), c.Publisher(nb.Hostname))
}

// lastOwner names the Service that owns or last owned the NodeBalancer, as far as anything shows, and reports whether it is in another namespace.
func (c Claim) lastOwner(nb api.Summary) (name string, elsewhere bool) {
	if name = Name(nb.Tags); name != "" {
		return name, !HasTag(nb.Tags, nameTags(c.Service)[0])
	}
	if c.OtherOwner(nb) == "" {
		return "", false
	}
	if other := c.otherPublisher(nb); other != nil {
		return other.Namespace + "/" + other.Name, other.Namespace != c.Service.Namespace
	}
	return "", false
}

// Tags returns the tags that the NodeBalancer is to have. One that took traffic before tags named Services gains no such tags.
func (c Claim) Tags(nb api.Summary, asked []string, r Record) []string {
	tags := MergeTags(nb.Tags, r.Tags, asked, c.Service.UID)
	if r.Named || Name(nb.Tags) != "" || !c.Owns(nb) && !c.Shows(nb) {
		tags = append(slices.DeleteFunc(tags, isNameTag), nameTags(c.Service)...)
	}
	if c.Unmanaged(nb, r) {
		tags = WithTag(tags, UnmanagedTag)
	}
	return tags
}

// Unmanaged reports whether the Service has the NodeBalancer by naming it, and nothing shows that a controller created it.
func (c Claim) Unmanaged(nb api.Summary, r Record) bool {
	switch {
	case HasTag(nb.Tags, UnmanagedTag):
		return true
	case nb.ID == 0, HasTag(nb.Tags, CreatedTag), c.HasGeneratedLabel(nb):
		return false
	}
	return nb.ID == c.ID || c.TakeOverFrom != "" || slices.Contains(r.Former, nb.ID)
}

// HasGeneratedLabel reports whether the NodeBalancer has a label as this controller and Linode's make them.
func (c Claim) HasGeneratedLabel(nb api.Summary) bool {
	parts := generatedLabel.FindStringSubmatch(nb.Label)
	return parts != nil && (parts[1] == c.Prefix || parts[1] == "ccm")
}

// Preserved returns the tags that the NodeBalancer is left with, which keep it for the Service's namespace.
func (c Claim) Preserved(nb api.Summary, r Record) []string {
	tags := append(slices.DeleteFunc(WithoutOwners(nb.Tags), isNameTag), nameTags(c.Service)...)
	switch {
	case c.Unmanaged(nb, r):
		return WithTag(tags, UnmanagedTag)
	case !c.HasGeneratedLabel(nb):
		return WithTag(tags, CreatedTag)
	}
	return tags
}

// isAnothers reports whether another Service owns the NodeBalancer, or has preserved it.
func (c Claim) isAnothers(nb api.Summary) bool {
	name := Name(nb.Tags)
	return c.OtherOwner(nb) != "" || !c.Owns(nb) && name != "" && name != Name(nameTags(c.Service))
}

// NeedsNoTag reports whether the NodeBalancer is plainly the Service's even if its tags cannot be written.
func (c Claim) NeedsNoTag(nb api.Summary) bool {
	return c.OtherOwner(nb) == "" && (c.Owns(nb) || c.Shows(nb) && c.otherPublisher(nb) == nil)
}

// MayRetire pays no heed to take-over-from: a claim that was never made is no ground to delete.
func (c Claim) MayRetire(nb api.Summary, r Record) bool {
	switch {
	case nb.LKECluster != nil, c.isAnothers(nb):
		return false
	case c.Owns(nb):
		return true
	}
	// One that was named but never claimed is not the Service's.
	return !slices.Contains(r.Unclaimed, nb.ID)
}

// PendingTakeOver returns the Service to claim from. A claim works once, or two Services that name each other would take turns.
func (c Claim) PendingTakeOver(r Record) types.UID {
	if c.TakeOverFrom == r.TookOverFrom || c.TakeOverFrom == c.Service.UID {
		return ""
	}
	return c.TakeOverFrom
}

// Admit refuses a NodeBalancer that is someone else's, even by its ID: a restored backup copies that annotation.
// A refusal never shows the owner's UID, which is the key to take-over-from.
func (c Claim) Admit(nb api.Summary, r Record) error {
	if nb.LKECluster != nil {
		return Refuse(Held, "use another NodeBalancer", "%s belongs to an LKE cluster", nb)
	}
	owner := c.OtherOwner(nb)
	if owner == "" && c.Owns(nb) {
		return nil
	}
	name, elsewhere := c.lastOwner(nb)
	var steps []string
	if elsewhere && !c.AnyNamespace && !c.allowed(nb) {
		steps = append(steps, c.allowFix())
	}
	switch {
	case owner == "" || owner == c.PendingTakeOver(r):
	case owner == c.TakeOverFrom:
		steps = append(steps, "remove take-over-from and add it again, since it works once")
	default:
		steps = append(steps, "set take-over-from to its owner's UID, which an administrator gets from linode-ccm doctor or its tags in Cloud Manager")
	}
	if len(steps) == 0 {
		return nil
	}
	had := r.NodeBalancer == nb.ID || c.Shows(nb)
	who, fix := "another Service", "to move it and its address here, "+strings.Join(steps, ", and ")+"; to get a new one, remove nodebalancer-id and take-over-from"
	if name != "" && (had || !elsewhere) {
		who = "the Service " + name
	} else if elsewhere {
		who = "a Service in another namespace"
	}
	if had {
		fix += " and " + ResetFix(c.Service)
	}
	if owner == "" {
		return Refuse(Held, fix, "%s was preserved by %s", nb, who)
	}
	return Refuse(Held, fix, "%s is owned by %s, in this cluster or another", nb, who)
}

func (c Claim) allowed(nb api.Summary) bool { return HasTag(nb.Tags, AllowTag(c.Service.Namespace)) }

func (c Claim) allowFix() string {
	return fmt.Sprintf("have an administrator give it the tag %s in Cloud Manager", AllowTag(c.Service.Namespace))
}

// isStranger reports whether nothing says that the NodeBalancer is, or ever was, a Service's.
func (c Claim) isStranger(nb api.Summary) bool {
	// The namespace's tag alone may have been set by hand.
	_, service, _ := strings.Cut(Name(nb.Tags), "/")
	return nb.ID != 0 && !c.Shows(nb) && nb.Label != c.Label && len(Owners(nb.Tags)) == 0 && service == "" && c.OtherOwner(nb) == ""
}

// admitNamed also refuses a NodeBalancer that is in use for something else, which nothing but its backends shows.
func (f Finder) admitNamed(ctx context.Context, nb api.Summary, r Record) error {
	if err := f.Admit(nb, r); err != nil || f.Invalid || f.allowed(nb) || !f.isStranger(nb) {
		return err
	}
	outside, err := f.ServesOutside(ctx, nb)
	if outside {
		return Refuse(Held, "to replace its ports with this Service's, "+f.allowFix()+"; to get a new one, remove nodebalancer-id",
			"%s serves something other than the Services of this cluster", nb)
	}
	return err
}

// findNamed returns the NodeBalancer that nodebalancer-id or take-over-from names, if any, even with Admit's refusal.
func (f Finder) findNamed(ctx context.Context, r Record) (named api.Summary, err error) {
	from := f.PendingTakeOver(r)
	var all []api.Summary
	switch {
	case f.ID == 0 && from == "":
		return named, nil
	case f.ID != 0 && (f.Urgent || f.ID == r.NodeBalancer):
		f.Ungranted.Forget(f.ID)
		if named, err = f.Read(ctx, f.ID); cloudapi.Is(err, cloudapi.Forbidden) {
			_ = f.Ungranted.Use(f.ID, func() error { return err })
		}
		if cloudapi.Is(err, cloudapi.NotFound, cloudapi.Forbidden) {
			err = nil
		}
	default:
		// However many Services name a wrong one, looking again costs one shared list.
		all, err = f.List.Since(ctx, f.ListedSince)
		named = first(all, func(nb api.Summary) bool { return nb.ID == f.ID || f.ID == 0 && f.OtherOwner(nb) == from })
	}
	switch {
	case err != nil:
		return named, cloudapi.Explain(err, "The NodeBalancer that the Service names cannot be read")
	case named.ID != 0:
		return named, f.admitNamed(ctx, named, r)
	case f.ID != 0:
		if err := f.Ungranted.Use(f.ID, func() error { return nil }); err != nil {
			return named, Refusal{cloudapi.Explain(err, "nodebalancer-id names NodeBalancer %d, which cannot be read, so nothing is created", f.ID)}
		}
		return named, Refuse("NodeBalancerNotFound",
			"correct the ID or give the token's user a grant on it, or remove the annotation to get a new NodeBalancer; "+
				"to keep an IP across Services, set preserve before deleting one, or use reserved-ipv4",
			"nodebalancer-id names NodeBalancer %d, which must exist already, but the token sees none, so nothing is created", f.ID)
	case !slices.ContainsFunc(all, f.Owns):
		return named, Refuse("NodeBalancerNotFound", "correct the UID, or name the NodeBalancer with nodebalancer-id, or remove the annotation to get a new one",
			"take-over-from names the Service %s, but the token sees no NodeBalancer that it owns, so nothing is created", from)
	}
	return named, nil
}
