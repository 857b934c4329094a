package service

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/cloud"
)

// classFinalizer replaces upstream's under --load-balancer-class, because any
// other controller built on upstream's would drop that one from a deleted Service.
const classFinalizer = "mooring-ccm.github.io/load-balancer-cleanup"

// duty is what this installation owes a Service.
type duty int

const (
	ignore duty = iota
	serve
	cleanUp
	standBack
)

func (c *controller) duty(service *v1.Service) duty {
	if !c.env.Serves(service.Namespace) {
		return ignore
	}
	holder := conditionMessage(service, claimedCondition)
	isBalancer := service.Spec.Type == v1.ServiceTypeLoadBalancer
	ourClass := ptr.Deref(service.Spec.LoadBalancerClass, "") == c.options.class
	wanted := isBalancer && ourClass && service.DeletionTimestamp == nil
	owed := c.hasFinalizer(service) && (!isBalancer || ourClass || holder == c.env.Install)
	switch {
	case !wanted && !owed:
		return ignore
	case holder != "" && holder != c.env.Install && !slices.Contains(c.options.takeOverFrom, holder):
		return standBack
	case wanted:
		return serve
	default:
		return cleanUp
	}
}

func (c *controller) finalizer() string {
	if c.options.class != "" {
		return classFinalizer
	}
	return servicehelpers.LoadBalancerCleanupFinalizer
}

func (c *controller) hasFinalizer(service *v1.Service) bool {
	return slices.Contains(service.Finalizers, c.finalizer())
}

func (c *controller) heldProblem(service *v1.Service) cloud.Problem {
	holder := conditionMessage(service, claimedCondition)
	return cloud.Problem{
		Reason: "HeldByAnotherInstall",
		Cause:  fmt.Sprintf("The installation %s holds Service %s/%s, so %s leaves it alone", holder, service.Namespace, service.Name, c.env.Install),
		Fix: fmt.Sprintf("keep their scopes apart with --watch-namespaces or --exclude-namespaces; if %s is gone, start %s with --take-over-from=%[1]s",
			holder, c.env.Install),
	}
}

func (c *controller) reportHolder(service *v1.Service) {
	c.tracker.forget(service.UID)
	c.board.Post(service, c.heldProblem(service))
}
