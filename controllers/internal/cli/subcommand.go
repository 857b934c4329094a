package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The exit codes of a subcommand.
const (
	exitFindings = 1
	exitFailed   = 2
)

// errFindings ends a subcommand that ran well and has printed something to fix.
var errFindings = errors.New("there are findings")

// subcommand lets a command take every flag of the controller. Its help shows only its own.
// In its Example, %[1]s stands for the program.
func (o *options) subcommand(command *cobra.Command) *cobra.Command {
	o.Flags.VisitAll(func(flag *pflag.Flag) {
		rootOnly := flag.Name == "version" || flag.Name == "help" || flag.Name == "help-all"
		if !rootOnly && command.Flags().Lookup(flag.Name) == nil {
			command.Flags().AddFlag(flag)
		}
	})
	command.SetHelpFunc(func(command *cobra.Command, _ []string) {
		out, name := command.OutOrStdout(), command.Root().DisplayName()
		fmt.Fprintf(out, "%s\n\nUsage:\n  %s %s [flags]\n\nExamples:\n%s\n\nFlags:\n%s\n",
			wrap(command.Long, ""), name, command.Use,
			fmt.Sprintf(command.Example, name), o.ownFlags(command).FlagUsagesWrapped(helpWidth))
		fmt.Fprintf(out, "It also takes every flag of the controller, which `%s --help-all` lists.\n", name)
	})
	return command
}

// ownFlags returns the flags that a command adds to the controller's.
func (o *options) ownFlags(command *cobra.Command) *pflag.FlagSet {
	own := pflag.NewFlagSet(command.Name(), pflag.ContinueOnError)
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if o.Flags.Lookup(flag.Name) != flag && flag.Name != "help" {
			own.AddFlag(flag)
		}
	})
	return own
}
