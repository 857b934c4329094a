package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mooring-ccm/mooring/controllers/internal/drained"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func (o *options) waitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait drained NODE",
		Short: "Wait until no load balancer sends a Node new connections",
		Long: "Wait until no load balancer of this installation sends the Node new connections, " +
			"and the cloud has had the time to apply that.\n" +
			"It follows the Node's LoadBalancersDrained condition, and reads the cloud if there is none.\n" +
			"It writes nothing. It exits with 0 when it is safe to go on, " +
			"1 if the Node is not leaving or the time is up, and 2 if it could not run.",
		Example: `  # In an upgrade script, before the reboot
  kubectl drain worker-1 --ignore-daemonsets && %[1]s wait drained worker-1`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"drained"}, cobra.ShellCompDirectiveNoFileComp),
	}
	flags := waitFlags{clusterFlags: addClusterFlags(command, "Wait only for the Services of this namespace.")}
	command.Flags().DurationVar(&flags.timeout, "timeout", 10*time.Minute, "How long to wait in all.")
	command.Flags().DurationVar(&flags.settle, "settle", 0,
		"How long to wait once every load balancer shows the Node drained. "+
			"If not given, the controller's --drain-delay or, where the cloud is read, as long as that may take to apply it.")
	// Zero is not its default, so help must not show one.
	command.Flags().Lookup("settle").DefValue = "0"
	command.RunE = func(command *cobra.Command, args []string) error { return o.waitDrained(command, flags, args) }
	return command
}

type waitFlags struct {
	*clusterFlags
	timeout, settle time.Duration
}

func (o *options) waitDrained(command *cobra.Command, flags waitFlags, args []string) error {
	if len(args) < 2 || folded(args[0]) != "drained" {
		return errors.New("write wait drained NODE")
	}
	if flags.timeout <= 0 || flags.settle < 0 {
		return errors.New("--timeout must be above 0, and --settle 0 or more")
	}
	if err := o.begin(command); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(command.Context(), flags.timeout)
	defer cancel()
	c, err := o.connectTo(flags.clusterFlags)
	if err != nil {
		return err
	}
	named, err := c.targetOf(ctx, args[1:], nodeKind)
	if err != nil {
		return err
	}
	node, out := named.node.Name, report.NewPrinter(command.OutOrStdout())
	var settle *time.Duration
	if command.Flags().Changed("settle") {
		settle = &flags.settle
	}
	outcome := o.followCondition(ctx, c, node, settle, out)
	if errors.Is(outcome, drained.ErrNoCondition) {
		waiter, err := o.cloudWaiter(ctx, c, node, out)
		if err != nil {
			return fmt.Errorf("%w, so the cloud must be read: %w", outcome, err)
		}
		waiter.Settle = ptr.Deref(settle, waiter.Settle)
		outcome = waiter.Wait(ctx)
	}
	if outcome != nil {
		out.Say(fmt.Sprintf("Node %s is not drained: %v", node, outcome))
		return errFindings
	}
	out.Say("Node " + node + " is drained.")
	return nil
}

func (o *options) followCondition(ctx context.Context, c *cluster, node string, settle *time.Duration, out report.Printer) error {
	if c.namespace != "" || c.installation != "" || len(o.Namespaces) > 0 {
		// The condition may be another installation's, and covers all of its Services.
		return drained.ErrNoCondition
	}
	read := func(ctx context.Context) (*v1.Node, error) {
		// It lists, since the controller's own account may not get.
		nodes, err := c.lookups.CoreV1().Nodes().List(ctx, byName(node))
		if err != nil || len(nodes.Items) == 0 {
			return &v1.Node{}, err
		}
		return &nodes.Items[0], nil
	}
	return drained.Follower{Node: read, Settle: settle, Say: out.Say}.Wait(ctx)
}

func (o *options) cloudWaiter(ctx context.Context, c *cluster, node string, out report.Printer) (w drained.Waiter, err error) {
	defer o.progress.Show("")
	services, _ := c.targetOf(ctx, nil, "")
	services.servicesOnly = true
	i, err := o.inspect(ctx, c, services)
	if err != nil {
		return w, err
	}
	w = drained.Waiter{Node: node, Settle: i.env.Cloud.ChangeDelay, Say: out.Say}
	if w.Services, err = i.served(ctx); err != nil {
		return w, err
	}
	if describer := i.env.Cloud.Describer; describer != nil {
		w.Ports = describer.Ports
	} else {
		w.Ports = drained.FromPlans(i.env.Cloud.LoadBalancers, w.Node)
	}
	o.progress.Show("")
	c.used.Print(out)
	return w, nil
}
