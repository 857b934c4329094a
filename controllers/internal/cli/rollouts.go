package cli

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
	"github.com/mooring-ccm/mooring/controllers/internal/rollout"
)

// diagnoseRollouts judges the workloads behind each Local Service that has been planned.
func (i *inspection) diagnoseRollouts(
	ctx context.Context, diagnosis *report.Diagnosis, plans []controllers.Planned, services []*v1.Service,
) {
	local := map[string]*v1.Service{}
	for _, service := range services {
		isServed := service.Spec.Type == v1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil
		if isServed && service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
			local[serviceObject(service.Namespace, service.Name)] = service
		}
	}
	finder := rollout.NewFinder(i.lookups)
	for _, planned := range plans {
		service := local[planned.Object]
		if service == nil {
			continue
		}
		workloads, err := finder.Behind(ctx, service)
		problems := rollout.Judge(service, workloads, i.delayOf(planned.Health))
		if len(planned.Health) == 0 {
			for p := range problems {
				problems[p].Fix += ". Slow health checks need more, so look again once the Service is in sync"
			}
		}
		if err != nil {
			problems = append(problems, rollout.Unread(err))
		}
		diagnosis.AddRollouts(planned.Object, problems)
	}
}

// delayOf returns how long a load balancer may take to follow a pod that comes or goes.
func (i *inspection) delayOf(ports []cloud.PortHealth) time.Duration {
	delay := i.env.Cloud.ChangeDelay
	for _, port := range ports {
		delay = max(delay, port.CheckDelay)
	}
	return delay
}
