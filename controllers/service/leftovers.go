package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

const (
	// leftoverSpacing lets one look serve a burst of deletions, and leftoverRetry is the wait after one that failed.
	leftoverSpacing, leftoverRetry = 5 * time.Second, time.Minute
	// leftoverPeriod stands in for a drift period that is turned off.
	leftoverPeriod = 15 * time.Minute
)

// seesLeftovers is false for an installation that watches only some namespaces, which cannot tell whether a Service is gone.
func (c *controller) seesLeftovers() bool {
	return c.env.Cloud.Leftovers != nil && len(c.env.Namespaces) == 0
}

// watchLeftovers has the provider disconnect and count the load balancers that have outlived their
// Services: at the start, when a Service that had an address goes, and once in each drift period.
func (c *controller) watchLeftovers(ctx context.Context) {
	if !c.seesLeftovers() {
		return
	}
	log := klog.FromContext(ctx)
	// A vector, so that there is no value until there is a count.
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "mooring_leftover_load_balancers", Help: "Load balancers of this cluster whose Service is gone, and that are still billed.",
	}, nil)
	if err := c.env.Metrics.Register(gauge); err != nil {
		log.Error(err, "Leftover load balancers are not counted")
	}
	serviceWent := make(chan struct{}, 1)
	if follow(ctx, c.informers[0], func(old, current *v1.Service, _ bool) {
		if old != nil && hasAddress(old) && (current == nil || current.UID != old.UID || current.Spec.Type != old.Spec.Type) && len(serviceWent) == 0 {
			serviceWent <- struct{}{}
		}
	}) != nil {
		return
	}
	for since := c.started; ; since = time.Now() {
		wait := c.env.Cloud.DriftPeriod
		if wait <= 0 {
			wait = leftoverPeriod
		}
		count, err := c.disconnectLeftovers(ctx, since)
		// One that could not be disconnected is still counted, but after a failure zero proves nothing.
		if err == nil || count > 0 {
			gauge.WithLabelValues().Set(float64(count))
		}
		if err != nil && ctx.Err() == nil {
			wait = min(wait, leftoverRetry)
			log.Error(err, "Leftover load balancers cannot be looked after")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			continue
		case <-serviceWent:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(leftoverSpacing):
		}
	}
}

func (c *controller) disconnectLeftovers(ctx context.Context, since time.Time) (count int, err error) {
	result, err := c.env.Cloud.Leftovers(ctx, c.leftoverRequest(since))
	if len(result.Changes) > 0 {
		klog.FromContext(ctx).Info("Removed backends that led to former nodePorts", "changes", summarise(result.Changes))
	}
	return result.Count, err
}

// planLeftovers is for a plan of the whole cluster.
func (c *controller) planLeftovers(ctx context.Context) []controllers.Planned {
	if !c.seesLeftovers() || c.env.Query.Services != nil {
		return nil
	}
	request := c.leftoverRequest(c.started)
	request.DryRun = true
	// A list that fails here fails for the Services too, and is reported there.
	result, _ := c.env.Cloud.Leftovers(ctx, request)
	if len(result.Changes) == 0 {
		return nil
	}
	return []controllers.Planned{{Object: "Load balancers that no Service uses", Result: cloud.Result{Changes: result.Changes}}}
}

func (c *controller) leftoverRequest(since time.Time) cloud.LeftoverRequest {
	return cloud.LeftoverRequest{ListedSince: since, Cluster: c.clusterState, ListServices: c.listServices}
}

// clusterState holds every Node and Service, whoever serves it.
func (c *controller) clusterState() cloud.ClusterState {
	state := cloud.ClusterState{AllServices: true, ServiceRanges: c.serviceRanges}
	for _, object := range c.nodes.informer.GetStore().List() {
		state.Nodes = append(state.Nodes, object.(*v1.Node))
	}
	for _, object := range c.informers[0].GetStore().List() {
		state.Services = append(state.Services, object.(*v1.Service))
	}
	return state
}

func (c *controller) listServices(ctx context.Context) (services []*v1.Service, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.env.Client.CoreV1().Services(metav1.NamespaceAll).List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		services = append(services, object.(*v1.Service))
		return nil
	})
	return services, err
}
