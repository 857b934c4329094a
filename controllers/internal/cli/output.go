package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

type producer func(ctx context.Context, args []string) (report.Report, error)

// reporting makes a command print a report, for people or as JSON, and exit by what it holds.
func (o *options) reporting(command *cobra.Command, produce producer) *cobra.Command {
	flags := addOutputFlags(command)
	writes := "It writes nothing."
	if command.Flags().Lookup("apply") != nil {
		writes = "Without --apply it writes nothing."
	}
	command.Long += "\n" + writes + " It exits with 0 if all is clean, 1 if it has findings, and 2 if it could not run."
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		output, err := flags.parse()
		if err != nil {
			return err
		}
		if err := o.begin(command); err != nil {
			return err
		}
		made, err := produce(command.Context(), args)
		o.progress.Show("")
		if err != nil {
			return err
		}
		if err := output.print(command.OutOrStdout(), made); err != nil {
			return err
		}
		if made.Worst() >= output.failOn {
			return errFindings
		}
		return nil
	}
	return command
}

type outputFlags struct{ format, failOn string }

func addOutputFlags(command *cobra.Command) *outputFlags {
	f := &outputFlags{}
	command.Flags().StringVarP(&f.format, "output", "o", "text", "The output format: text or json.")
	command.Flags().StringVar(&f.failOn, "fail-on", "info",
		"The least severity that makes it exit with 1: info, warning, error or never.")
	complete := func(flag string, values ...string) {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	complete("output", "text", "json")
	complete("fail-on", "info", "warning", "error", "never")
	return f
}

// output is what the outputFlags ask for.
type output struct {
	json   bool
	failOn report.Severity
}

func (f *outputFlags) parse() (output, error) {
	format := folded(f.format)
	if format != "text" && format != "json" {
		return output{}, fmt.Errorf("--output is %q: use text or json", f.format)
	}
	failOn, known := map[string]report.Severity{
		"info": report.Info, "warning": report.Warning, "error": report.Error, "never": report.Error + 1,
	}[folded(f.failOn)]
	if !known {
		return output{}, fmt.Errorf("--fail-on is %q: use info, warning, error or never", f.failOn)
	}
	return output{json: format == "json", failOn: failOn}, nil
}

func (o output) print(out io.Writer, made report.Report) error {
	if !o.json {
		made.Print(report.NewPrinter(out))
		return nil
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(made)
}

// begin gives standard error to the log if -v asks for it, and otherwise to the progress line.
func (o *options) begin(command *cobra.Command) error {
	if err := o.StartLogging(); err != nil {
		return err
	}
	if !o.Flags.Changed("v") {
		// client-go logs through the global logger too.
		klog.SetLogger(logr.Discard())
		o.progress = report.NewProgress(command.ErrOrStderr())
	}
	return nil
}
