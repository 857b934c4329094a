package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

const namespaceUsage = "Read only the Services of this namespace. With a name, the namespace of that Service."

func (o *options) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan [[service|node] NAME | -f FILE|DIR|-]",
		Short: "Print every change that the controller would make",
		Long: "Print every change that the controller would make to the cloud and to the cluster, " +
			"now or once some manifests are applied. " +
			"A change counts as info, or as a warning if it drops traffic or widens access.",
		Example: `  # What would this pull request do, and what would it cost?
  %[1]s plan -f manifests/ --fail-on=warning

  # Before an upgrade or a migration, with the new binary
  %[1]s plan

  # One Service
  %[1]s plan service web -n shop`,
		Args: cobra.MaximumNArgs(2),
	}
	flags := addClusterFlags(command, namespaceUsage+" With -f, that of objects that have none.")
	paths := addFilenameFlag(command)
	return o.reporting(command, func(ctx context.Context, args []string) (report.Report, error) {
		var inspected *inspection
		var proposed proposal
		var err error
		switch {
		case len(*paths) == 0:
			inspected, err = o.inspectNamed(ctx, flags, args, "")
		case len(args) > 0:
			err = errors.New("-f plans what the manifests hold, so it takes no name; repeat -f for each file")
		default:
			inspected, proposed, err = o.inspectManifests(ctx, flags, *paths, command.InOrStdin())
		}
		if err != nil {
			return nil, err
		}
		plans, err := inspected.plans(ctx)
		plan := report.NewPlan(inspected.used, slices.Concat(proposed.findings, plans))
		plan.Notes = append(plan.Notes, proposed.notes...)
		if pricer := inspected.env.Cloud.Pricer; pricer != nil {
			plan.Price(ctx, pricer)
			plan.Cost.Currency = report.CurrencyOf(ctx, inspected.env.Cloud)
		}
		return plan, err
	})
}
