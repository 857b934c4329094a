package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func (o *options) describeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "describe service NAME",
		Short: "Show one Service's load balancer, and why it does not work",
		Long:  "Show one Service's address, load balancer, ports, certificates, firewall and backends, the Nodes that are left out, and what is wrong.",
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
		plans, err := i.plans(ctx)
		if err != nil {
			return nil, err
		}
		description := report.NewDescription(i.used, i.service, plans)
		served, err := i.served(ctx)
		if err != nil {
			return nil, err
		}
		for _, service := range served() {
			for _, planned := range plans {
				if planned.UnusedNodes != nil && service.NoteUnused != nil {
					service.NoteUnused(planned.UnusedNodes)
				}
			}
		}
		for _, service := range served() {
			if service.Owner != "" {
				continue
			}
			description.AddNodes(service)
			if describer := i.env.Cloud.Describer; describer != nil {
				o.progress.Show("Reading the load balancer")
				balancer, err := describer.Describe(ctx, service.Request)
				description.AddBalancer(balancer, err)
			}
			// A user who may not read them goes without.
			endpoints, err := i.lookups.DiscoveryV1().EndpointSlices(i.service.Namespace).List(ctx,
				metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + i.service.Name})
			if err == nil {
				description.AddEndpoints(endpoints.Items)
			}
		}
		return description, nil
	})
}
