package manager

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

// errFindings ends a subcommand that ran well and has printed something to mend.
var errFindings = errors.New("there are findings")

// subcommand lets a command take every flag of the controller, so that the arguments
// of a running installation can be pasted after it. Its help shows only its own.
func (o *options) subcommand(command *cobra.Command) *cobra.Command {
	own := command.Flags().FlagUsages()
	o.flags.VisitAll(func(flag *pflag.Flag) {
		if command.Flags().Lookup(flag.Name) == nil && flag.Name != "version" && flag.Name != "help" {
			command.Flags().AddFlag(flag)
		}
	})
	if own != "" {
		own = "Flags:\n" + own + "\n"
	}
	command.SetHelpFunc(func(command *cobra.Command, _ []string) {
		fmt.Fprintf(command.OutOrStdout(), "%s\n\nUsage:\n  %s\n\n%sIt also takes every flag of %s itself, and answers for a controller with those flags.\n",
			command.Long, command.UseLine(), own, o.program.Name)
	})
	return command
}
