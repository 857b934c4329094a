package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/mooring-ccm/mooring/controllers/internal/drained"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

func (o *options) waitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait drained NODE",
		Short: "Wait until no load balancer sends a Node new connections",
		Long: "Wait until the cloud shows that no load balancer of this installation sends the Node new connections, " +
			"and has had the time to apply that.\n" +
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
			"If not given, as long as the cloud may take to apply that.")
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
	out := report.NewPrinter(command.OutOrStdout())
	waiter, err := o.waiter(ctx, flags.clusterFlags, args[1:], out)
	if err != nil {
		return err
	}
	if command.Flags().Changed("settle") {
		waiter.Settle = flags.settle
	}
	if err := waiter.Wait(ctx); err != nil {
		out.Say(fmt.Sprintf("Node %s is not drained: %v", waiter.Node, err))
		return errFindings
	}
	out.Say("Node " + waiter.Node + " is drained.")
	return nil
}

func (o *options) waiter(
	ctx context.Context, flags *clusterFlags, args []string, out report.Printer,
) (w drained.Waiter, err error) {
	defer o.progress.Show("")
	c, err := o.connectTo(flags)
	if err != nil {
		return w, err
	}
	named, err := c.targetOf(ctx, args, nodeKind)
	if err != nil {
		return w, err
	}
	services, _ := c.targetOf(ctx, nil, "")
	services.servicesOnly = true
	i, err := o.inspect(ctx, c, services)
	if err != nil {
		return w, err
	}
	w = drained.Waiter{Node: named.node.Name, Settle: i.env.Cloud.ChangeDelay, Say: out.Say}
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
