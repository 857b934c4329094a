package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

type takeOverFlags struct {
	apply, force bool
	ids          []int64
}

func (o *options) takeOverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "take-over [service NAME]",
		Short: "Give restored Services the load balancers that they had",
		Long: "List the load balancers that belong to another Service of the same namespace and name, as after a restore, " +
			"and whether another cluster uses them. With --apply, have the controller move each to its Service.",
		Example: `  # What could be taken over?
  %[1]s take-over

  # Take the orphans
  %[1]s take-over --apply

  # Move one Service's address here from a cluster that still runs
  %[1]s take-over service web -n shop --apply --force`,
		Args: cobra.MaximumNArgs(2),
	}
	cluster, flags := addClusterFlags(command, namespaceUsage), takeOverFlags{}
	command.Flags().BoolVar(&flags.apply, "apply", false, "Make the take-overs. It needs the right to patch services/status.")
	command.Flags().BoolVar(&flags.force, "force", false, "Also take load balancers that another cluster uses, or may use.")
	command.Flags().Int64SliceVar(&flags.ids, "id", nil, "Consider only the load balancers with these IDs.")
	return o.reporting(command, func(ctx context.Context, args []string) (report.Report, error) {
		c, err := o.connectTo(cluster)
		if err != nil {
			return nil, err
		}
		services, err := c.targetOf(ctx, args, serviceKind)
		if err != nil {
			return nil, err
		}
		services.servicesOnly = true
		i, err := o.inspect(ctx, c, services)
		if err != nil {
			return nil, err
		}
		return i.takeOver(ctx, flags)
	})
}

func (i *inspection) takeOver(ctx context.Context, flags takeOverFlags) (report.Report, error) {
	if i.env.Cloud.Predecessors == nil {
		return nil, errors.New("this provider's load balancers cannot move to another Service")
	}
	served, err := i.served(ctx)
	if err != nil {
		return nil, err
	}
	made := report.NewTakeOvers(i.used)
	for _, one := range served() {
		if one.Owner != "" || one.Request.Leaving {
			continue
		}
		service := one.Request.Service
		predecessors, err := i.env.Cloud.Predecessors(ctx, one.Request)
		predecessors = slices.DeleteFunc(predecessors, func(p cloud.Predecessor) bool {
			return len(flags.ids) > 0 && !slices.Contains(flags.ids, p.ID)
		})
		rows := decideTakeOvers(service, predecessors, flags.force)
		if n := slices.IndexFunc(rows, report.TakeOver.IsReady); n >= 0 && flags.apply {
			if err = i.consent(ctx, service, rows[n].Predecessor); err == nil {
				rows[n].Outcome = report.TakeOverBegun
			}
		}
		made.Add(service, rows, err)
	}
	return made, ctx.Err()
}

// decideTakeOvers makes at most one of a Service's predecessors ready, and never chooses between two.
func decideTakeOvers(service *v1.Service, predecessors []cloud.Predecessor, force bool) (rows []report.TakeOver) {
	mayTake := func(p cloud.Predecessor) bool { return force || p.Use == cloud.Orphaned }
	choices := len(slices.DeleteFunc(slices.Clone(predecessors), func(p cloud.Predecessor) bool { return !mayTake(p) }))
	for _, p := range predecessors {
		row := report.TakeOver{Service: service.Namespace + "/" + service.Name, Predecessor: p, Outcome: report.TakeOverReady}
		if !mayTake(p) {
			row.Outcome = report.TakeOverNeedsForce
		} else if choices > 1 {
			row.Outcome = report.TakeOverNeedsID
		}
		rows = append(rows, row)
	}
	return rows
}

// consent writes only the Service's status, which an admission policy for tenants does not cover.
// The Service is out of sync from then on, so that kubectl wait does not end before the controller has acted.
func (i *inspection) consent(ctx context.Context, service *v1.Service, to cloud.Predecessor) error {
	condition := func(kind string, status metav1.ConditionStatus, message string) metav1.Condition {
		return metav1.Condition{Type: kind, Status: status, Reason: "TakeOverBegun", Message: message, LastTransitionTime: metav1.Now()}
	}
	patch, err := json.Marshal(map[string]any{
		// The UID keeps the patch from a new Service of the same name.
		"metadata": map[string]any{"uid": service.UID},
		"status": map[string]any{"conditions": []metav1.Condition{
			condition(cloud.TakeOverCondition, metav1.ConditionTrue, string(to.Owner)),
			condition(conditions.InSync, metav1.ConditionFalse, "It is to take over "+to.Name),
		}},
	})
	if err != nil {
		return err
	}
	services := i.lookups.CoreV1().Services(service.Namespace)
	if _, err = services.Patch(ctx, service.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return cloud.Problem{
			Reason: "TakeOverFailed", Cause: fmt.Sprintf("Its status cannot be written: %v", err),
			Fix: "run the command again, as a user who may patch services/status",
		}
	}
	return nil
}
