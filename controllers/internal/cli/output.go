package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

// reporting makes a command print a report, for people or as JSON, and exit by what it holds.
func (o *options) reporting(command *cobra.Command, produce func(ctx context.Context, args []string) (report.Report, error)) *cobra.Command {
	format := command.Flags().StringP("output", "o", "text", "The output format: text or json.")
	failOn := command.Flags().String("fail-on", "info", "The least severity that makes it exit with 1: info, warning, error or never.")
	for flag, values := range map[string][]string{"output": {"text", "json"}, "fail-on": {"info", "warning", "error", "never"}} {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	command.Long += "\nIt writes nothing. It exits with 0 if all is clean, 1 if it has findings, and 2 if it could not run."
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		if chosen := folded(*format); chosen != "text" && chosen != "json" {
			return fmt.Errorf("--output is %q: use text or json", *format)
		}
		threshold, known := map[string]report.Severity{
			"info": report.Info, "warning": report.Warning, "error": report.Error, "never": report.Error + 1,
		}[folded(*failOn)]
		if !known {
			return fmt.Errorf("--fail-on is %q: use info, warning, error or never", *failOn)
		}
		if err := o.begin(command); err != nil {
			return err
		}
		made, err := produce(command.Context(), args)
		o.progress.Show("")
		if err != nil {
			return err
		}
		if folded(*format) == "text" {
			made.Print(report.NewPrinter(command.OutOrStdout()))
		} else {
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			err = encoder.Encode(made)
		}
		if err == nil && made.Worst() >= threshold {
			return errFindings
		}
		return err
	}
	return command
}

// begin gives standard error to the log if -v asks for it, and otherwise to the progress line.
func (o *options) begin(command *cobra.Command) error {
	if err := o.StartLogging(); err != nil {
		return err
	}
	if !o.Flags.Changed("v") {
		klog.SetLogger(logr.Discard())
		o.progress = report.NewProgress(command.ErrOrStderr())
	}
	return nil
}
