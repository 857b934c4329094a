package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func (o *options) describeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "describe service NAME",
		Short: "Show one Service's load balancer, and why it does not work",
		Long: "Show one Service's address, load balancer, ports, certificates, firewall and backends, " +
			"the Nodes that are left out, and what is wrong. " +
			"Without credentials, or the right to list Nodes, it shows what the cluster knows.",
		Example: `  # Why does this Service not work?
  %[1]s describe service web -n shop`,
		Args: cobra.MaximumNArgs(2),
	}
	flags := addClusterFlags(command, "The Service's namespace. By default, the context's.")
	return o.reporting(command, func(ctx context.Context, args []string) (report.Report, error) {
		if len(args) == 0 {
			return nil, errors.New("write describe service NAME")
		}
		c, err := o.connectTo(flags)
		if err != nil {
			return nil, err
		}
		t, err := c.targetOf(ctx, args, serviceKind)
		if err != nil {
			return nil, err
		}
		i, err := o.inspect(ctx, c, t)
		if lack, isLack := errors.AsType[accessError](err); isLack {
			return c.describeFromCluster(ctx, t.service, lack), nil
		} else if err != nil {
			return nil, err
		}
		return o.describe(ctx, i)
	})
}

func (o *options) describe(ctx context.Context, i *inspection) (report.Report, error) {
	plans, err := i.plans(ctx)
	if err != nil {
		return nil, err
	}
	served, err := i.served(ctx)
	if err != nil {
		return nil, err
	}
	// Which Nodes drain depends on which the Service can use, so it is listed again once that is known.
	noteUnusedNodes(served(), plans)
	description := report.NewDescription(i.used, i.service, plans)
	for _, service := range served() {
		if service.Owner != "" {
			continue // It is another installation's.
		}
		description.AddNodes(service)
		if describer := i.env.Cloud.Describer; describer != nil {
			o.progress.Show("Reading the load balancer")
			description.AddBalancer(describer.Describe(ctx, service.Request))
		}
		i.addEndpoints(ctx, description, i.service)
	}
	return description, nil
}

// describeFromCluster is for a tenant, and needs no right but to list the Service.
func (c *cluster) describeFromCluster(ctx context.Context, service *v1.Service, lack accessError) report.Report {
	var plans []controllers.Planned
	if service.Spec.Type != v1.ServiceTypeLoadBalancer {
		plans = append(plans, refused(serviceObject(service.Namespace, service.Name), notServed(service)))
	}
	c.note("Only what the cluster knows is shown, as %s", lack.why)
	description := report.NewDescription(c.used, service, plans)
	description.AddConditions()
	c.addEndpoints(ctx, description, service)
	aboutService := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(service.UID)}
	if events, err := c.lookups.CoreV1().Events(service.Namespace).List(ctx, aboutService); err == nil {
		description.AddEvents(events.Items)
	}
	return description
}

func noteUnusedNodes(services []controllers.Served, plans []controllers.Planned) {
	for _, service := range services {
		for _, planned := range plans {
			if planned.UnusedNodes != nil && service.NoteUnused != nil {
				service.NoteUnused(planned.UnusedNodes)
			}
		}
	}
}

// addEndpoints adds nothing for a user who may not read them.
func (c *cluster) addEndpoints(ctx context.Context, description *report.Description, service *v1.Service) {
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	if endpoints, err := c.lookups.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, ofService); err == nil {
		description.AddEndpoints(endpoints.Items)
	}
}
