package manager

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

// reporting makes a command print a report, for people or as JSON, and exit by what it holds.
func (o *options) reporting(command *cobra.Command, produce func(context.Context) (report.Report, error)) *cobra.Command {
	format := command.Flags().StringP("output", "o", "text", "The output format: text or json.")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	command.Long += "\nIt writes nothing. It exits with 0 if all is clean, 1 if it has findings, and 2 if it could not run."
	command.Args, command.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, _ []string) error {
		chosen := strings.ToLower(strings.TrimSpace(*format))
		if chosen != "text" && chosen != "json" {
			return fmt.Errorf("--output is %q: use text or json", *format)
		}
		if err := o.startLogging(); err != nil {
			return err
		}
		if !o.flags.Changed("v") {
			klog.SetLogger(logr.Discard())
		}
		made, err := produce(command.Context())
		if err != nil {
			return err
		}
		if chosen == "text" {
			made.Print(report.NewPrinter(command.OutOrStdout()))
		} else {
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			err = encoder.Encode(made)
		}
		if err == nil && !made.Clean() {
			return errFindings
		}
		return err
	}
	return command
}
