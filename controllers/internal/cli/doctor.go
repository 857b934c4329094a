package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/original"
	"github.com/mooring-ccm/mooring/controllers/internal/process"
	"github.com/mooring-ccm/mooring/controllers/internal/ranges"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func (o *options) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor [[service|node] NAME]",
		Short: "Check a live cluster and its account",
		Long: "Check the credentials, the permissions, each Node and Service, and what no Service owns any more. " +
			"Each finding says how to fix it.",
		Example: `  # Is all well?
  %[1]s doctor

  # One team's Services, failing only for what does not work
  %[1]s doctor -n shop --fail-on=error

  # One Node
  %[1]s doctor node worker-1`,
		Args: cobra.MaximumNArgs(2),
	}
	flags := addClusterFlags(command, namespaceUsage)
	accountOnly := command.Flags().Bool("account-only", false,
		"Use no cluster, and list what one of this --cluster-name has left in the account.")
	account := command.Flags().String("service-account", o.Program.ServiceAccount,
		"The ServiceAccount whose permissions are reviewed, as name or namespace/name, if not the installation's. "+
			"Empty reviews the kubeconfig's own user.")
	return o.reporting(command, func(ctx context.Context, args []string) (report.Report, error) {
		if *accountOnly {
			return o.diagnoseAccount(ctx, flags, args)
		}
		inspected, err := o.inspectNamed(ctx, flags, args, "")
		if err != nil {
			return nil, err
		}
		if !command.Flags().Changed("service-account") {
			*account = inspected.accountToReview(*account)
		}
		return o.diagnose(ctx, inspected, strings.TrimSpace(*account))
	})
}

// accountToReview returns the controller's ServiceAccount, or "" where that is the kubeconfig's own user.
func (c *cluster) accountToReview(usual string) string {
	kubeconfig, _ := c.loader().RawConfig()
	switch {
	case c.account != "":
		return c.account
	case c.inPod, len(kubeconfig.Contexts) == 0:
		return ""
	}
	return usual
}

func (o *options) diagnoseAccount(ctx context.Context, flags *clusterFlags, args []string) (report.Report, error) {
	namesInstallation := flags.installation != "" && folded(flags.installation) != "none"
	if len(args) > 0 || flags.namespace != "" || namesInstallation {
		return nil, errors.New("--account-only reads no cluster, so it takes no name, --namespace or --installation")
	}
	c := &cluster{clusterFlags: flags}
	if err := o.adoptProcess(c); err != nil {
		return nil, err
	}
	env, _, err := o.Open()
	if err != nil {
		return nil, c.explain(err)
	}
	if env.Cloud.Examiner == nil {
		return nil, errors.New("this provider cannot examine its account")
	}
	o.progress.Show("Examining the account")
	diagnosis := report.NewDiagnosis(c.used, env.Cloud.Examiner.Examine(ctx, nil))
	diagnosis.Currency = report.CurrencyOf(ctx, env.Cloud)
	return diagnosis, nil
}

func (o *options) diagnose(ctx context.Context, i *inspection, account string) (report.Report, error) {
	state, err := i.state(ctx)
	if err != nil {
		return nil, err
	}
	var examined cloud.Examination
	if i.env.Cloud.Examiner != nil {
		o.progress.Show("Examining the account")
		examined = i.env.Cloud.Examiner.Examine(ctx, &state)
		examined.Warnings = append(examined.Warnings, i.checkKubeProxy(ctx, state.Nodes, examined.ReachedAt)...)
	}
	if i.whole() {
		// In a copy, the original's newer load balancers look like leftovers.
		if doubt := original.New(i.env, i.kubeconfig.Host, nil).Doubt(ctx); doubt != nil {
			examined.Leftovers, examined.Warnings = nil, append(examined.Warnings, *doubt)
		}
	}
	diagnosis := report.NewDiagnosis(i.used, examined)
	diagnosis.Currency = report.CurrencyOf(ctx, i.env.Cloud)
	if i.whole() {
		diagnosis.AddPermissions(o.reviewAccount(ctx, i, account))
	}
	instances := i.env.Cloud.Instances
	if !slices.ContainsFunc(i.chosen, func(c controllers.Controller) bool { return process.WritesNodes(c, i.env.Settings) }) {
		// With no controller for Nodes, the credentials need not show instances.
		instances = nil
	}
	diagnosis.AddNodes(ctx, i.env.Schemes(), instances, state.Nodes, examined)
	plans, err := i.plans(ctx)
	diagnosis.Installation = i.used // Planning may have added a note.
	diagnosis.AddPlans(plans, state.Services)
	i.diagnoseRollouts(ctx, diagnosis, plans, state.Services)
	return diagnosis, err
}

// state holds the Nodes and the Services that the target covers. It has Services only where a controller reads them.
func (i *inspection) state(ctx context.Context) (state cloud.ClusterState, err error) {
	if i.node != nil {
		state.Nodes = []*v1.Node{i.node}
	} else if i.whole() {
		nodes, err := i.env.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return state, err
		}
		for n := range nodes.Items {
			state.Nodes = append(state.Nodes, &nodes.Items[n])
		}
	}
	if !slices.Contains(process.Names(i.chosen), "service") {
		return state, nil
	}
	namespaces := i.env.Namespaces
	if state.AllServices = len(namespaces) == 0; state.AllServices {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		// A cache cannot fail to list.
		services, _ := i.env.Informers(namespace).Core().V1().Services().Lister().List(labels.Everything())
		state.Services = append(state.Services, services...)
	}
	state.ServiceRanges, err = ranges.Services(ctx, i.env)
	return state, err
}

func (o *options) reviewAccount(
	ctx context.Context, i *inspection, account string,
) (summary string, problems, warnings []cloud.Problem) {
	config, whose := i.impersonating(account)
	gaps, err := review(ctx, config, o.Needs(i.env.Settings, i.chosen))
	switch {
	case err != nil:
		return "not reviewed", nil, []cloud.Problem{{
			Reason: "PermissionsNotReviewed",
			Cause:  fmt.Sprintf("The permissions of %s cannot be reviewed: %v", whose, err),
			Fix:    "run as a user who may impersonate it, or with its own kubeconfig and an empty --service-account",
		}}
	case len(gaps) == 0:
		return whose + " has all that it needs", nil, nil
	}
	for _, gap := range gaps {
		if gap.Optional {
			warnings = append(warnings, gap.Problem(o.Program.Name))
		} else {
			problems = append(problems, gap.Problem(o.Program.Name))
		}
	}
	return whose + " lacks some", problems, warnings
}

// impersonating returns a kubeconfig that acts as a ServiceAccount, or for "" as its own user, and says who that is.
func (i *inspection) impersonating(account string) (config *rest.Config, who string) {
	if account == "" {
		return i.kubeconfig, "the kubeconfig's user"
	}
	namespace, name, qualified := strings.Cut(account, "/")
	if !qualified {
		namespace, name = i.env.Upstream.Generic.LeaderElection.ResourceNamespace, account
	}
	config = rest.CopyConfig(i.kubeconfig)
	config.Impersonate.UserName = serviceaccount.MakeUsername(namespace, name)
	return config, "ServiceAccount " + namespace + "/" + name
}

func review(ctx context.Context, kubeconfig *rest.Config, needs []process.Need) (process.Gaps, error) {
	reviewer, err := process.NewReviewer(kubeconfig)
	if err != nil {
		return nil, err
	}
	return reviewer.Review(ctx, needs)
}
