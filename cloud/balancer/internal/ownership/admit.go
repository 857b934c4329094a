package ownership

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Reason returns the reason that begins with the cloud's word for a load balancer, such as NodeBalancerHeld.
func Reason(words balancer.Words, what string) string {
	var reason strings.Builder
	for word := range strings.FieldsSeq(words.Kind) {
		reason.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return reason.String() + what
}

// Held refuses a load balancer that the Service may not have.
func (c Claim) Held(fix, format string, args ...any) error {
	return balancer.Refuse(Reason(c.Words, "Held"), fix, format, args...)
}

// Admit refuses a load balancer that is someone else's, even by its ID: a restored backup copies that annotation.
// A refusal never shows the owner's UID, which is the key to a take-over.
func (c Claim) Admit(b balancer.Balancer) error {
	if b.ManagedBy != "" {
		return c.Held("use another "+c.Words.Kind, "%s belongs to %s", b, b.ManagedBy)
	}
	owned := c.OtherOwner(b) != ""
	if !owned && c.Owns(b) {
		return nil
	}
	name, elsewhere := c.lastOwner(b)
	lacking := c.lackingConsent(b, elsewhere)
	if len(lacking) == 0 {
		return nil
	}
	had := c.Record.ID == b.ID || c.Publishes(b)
	fix := fmt.Sprintf("to move it and its address here, %s; to get a new one, remove %s and %s",
		strings.Join(lacking, ", and "), c.Words.IDKey, c.Words.TakeOverKey)
	if had {
		fix += " and " + balancer.ResetFix(c.Service)
	}
	who := "another Service"
	if name != "" && (had || !elsewhere) {
		who = "the Service " + name
	} else if elsewhere {
		who = "a Service in another namespace"
	}
	if !owned {
		return c.Held(fix, "%s was preserved by %s", b, who)
	}
	return c.Held(fix, "%s is owned by %s, in this cluster or another", b, who)
}

// lackingConsent lists what must be done before the Service may take the load balancer.
func (c Claim) lackingConsent(b balancer.Balancer, fromAnotherNamespace bool) (steps []string) {
	if fromAnotherNamespace && !c.Intent.AnyNamespace && !c.Allowed(b) {
		steps = append(steps, c.AllowFix())
	}
	switch c.OtherOwner(b) {
	case "", c.PendingTakeOver():
	case c.Intent.TakeOverFrom:
		steps = append(steps, "remove "+c.Words.TakeOverKey+" and add it again, since it works once")
	default:
		steps = append(steps, "set "+c.Words.TakeOverKey+" to its owner's UID, which an administrator gets from "+c.Words.OwnerSource)
	}
	return steps
}

// lastOwner names the Service that owns or last owned the load balancer, as far as anything shows, and reports whether it is in another namespace.
func (c Claim) lastOwner(b balancer.Balancer) (name string, elsewhere bool) {
	if name = b.Marks.LastOwner(); name != "" {
		return name, !balancer.StandsFor(b.Marks.Namespace, c.Service.Namespace)
	}
	if other := c.otherPublisher(b); other != nil && c.OtherOwner(b) != "" {
		return other.Namespace + "/" + other.Name, other.Namespace != c.Service.Namespace
	}
	return "", false
}

// Allowed reports whether an administrator lets the Service's namespace take the load balancer.
func (c Claim) Allowed(b balancer.Balancer) bool {
	return slices.ContainsFunc(b.Marks.Allowed, func(mark string) bool { return balancer.StandsFor(mark, c.Service.Namespace) })
}

// AllowFix says how to get that consent.
func (c Claim) AllowFix() string {
	if c.Words.AllowFix == nil {
		return "have an administrator allow it"
	}
	return c.Words.AllowFix(c.Service.Namespace)
}

// NeverAServices reports whether nothing says that the load balancer is, or ever was, a Service's. The name is the one that a create would use.
func (c Claim) NeverAServices(b balancer.Balancer, name string) bool {
	// The namespace alone may have been marked by hand.
	marked := len(b.Marks.Owners) > 0 || b.Marks.Service != ""
	return b.ID != 0 && !marked && b.Name != name && !c.Publishes(b) && c.OtherOwner(b) == ""
}
