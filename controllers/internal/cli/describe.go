package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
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
			"the Nodes that are left out, and what is wrong.",
		Example: `  # Why does this Service not work?
  %[1]s describe service web -n shop`,
		Args: cobra.MaximumNArgs(2),
	}
	flags := addClusterFlags(command, "The Service's namespace. By default, the context's.")
	return o.reporting(command, func(ctx context.Context, args []string) (report.Report, error) {
		if len(args) == 0 {
			return nil, errors.New("write describe service NAME")
		}
		i, err := o.inspectNamed(ctx, flags, args, serviceKind)
		if err != nil {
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
		// A user who may not read them goes without.
		if endpoints, err := i.endpointSlices(ctx); err == nil {
			description.AddEndpoints(endpoints.Items)
		}
	}
	return description, nil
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

func (i *inspection) endpointSlices(ctx context.Context) (*discoveryv1.EndpointSliceList, error) {
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + i.service.Name}
	return i.lookups.DiscoveryV1().EndpointSlices(i.service.Namespace).List(ctx, ofService)
}
