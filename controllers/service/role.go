package service

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
)

// classFinalizer replaces upstream's under --load-balancer-class, because any
// other controller built on upstream's would drop that one from a deleted Service.
const classFinalizer = "mooring-ccm.github.io/load-balancer-cleanup"

// role is what this installation owes a Service.
type role int

const (
	ignore role = iota
	serve
	cleanUp
	// skip is for a Service that another installation owns.
	skip
)

func (c *controller) role(s state) role {
	service, owner := s.service, owner(s.service)
	isBalancer := service.Spec.Type == v1.ServiceTypeLoadBalancer
	ourClass := ptr.Deref(service.Spec.LoadBalancerClass, "") == c.options.class
	wanted := isBalancer && ourClass && service.DeletionTimestamp == nil && s.goneAt.IsZero()
	owed := s.unfinalized || c.hasFinalizer(service) && (!isBalancer || ourClass || owner == c.env.Install)
	switch {
	case !c.env.Serves(service.Namespace), !wanted && !owed:
		return ignore
	case owner != "" && !c.isOurs(service):
		return skip
	case wanted:
		return serve
	default:
		return cleanUp
	}
}

// lostFinalizer reports whether a Service is owed a clean-up that no finalizer ensures, as after kubectl replace.
// A finalizer that goes once the clean-up has begun is different: that is how an operator says "leave it".
func (c *controller) lostFinalizer(before state, service *v1.Service, atStart bool) bool {
	switch {
	case c.hasFinalizer(service), !c.isOurs(service):
		return false
	case before.unfinalized:
		return true
	case service.DeletionTimestamp != nil:
		return false
	case c.role(state{service: service}) == serve:
		return true
	case atStart:
		// It was replaced while nobody led, and only its status still tells of its load balancer.
		return service.Spec.Type != v1.ServiceTypeLoadBalancer && !cleanUpBegan(service)
	}
	return before.service != nil && c.hasFinalizer(before.service) && c.role(before) == serve
}

// isOurs reports whether this installation has claimed the Service, or is to take over from the one that has.
func (c *controller) isOurs(service *v1.Service) bool {
	claimant := owner(service)
	return claimant != "" && (claimant == c.env.Install || slices.Contains(c.options.takeOverFrom, claimant))
}

// owner returns the installation that has claimed the Service, or "".
func owner(service *v1.Service) string { return conditions.Message(service, conditions.Claimed) }

func (c *controller) finalizer() string {
	if c.options.class != "" {
		return classFinalizer
	}
	return servicehelpers.LoadBalancerCleanupFinalizer
}

func (c *controller) hasFinalizer(service *v1.Service) bool {
	return slices.Contains(service.Finalizers, c.finalizer())
}

func (c *controller) ownedProblem(service *v1.Service) cloud.Problem {
	return cloud.Problem{
		Reason: "HeldByAnotherInstall",
		Cause: fmt.Sprintf("The installation %s owns Service %s/%s, so %s leaves it alone",
			owner(service), service.Namespace, service.Name, c.env.Install),
		Fix: fmt.Sprintf("keep their scopes apart with --watch-namespaces or --exclude-namespaces; "+
			"if %s is gone, start %s with --take-over-from=%[1]s", owner(service), c.env.Install),
	}
}
