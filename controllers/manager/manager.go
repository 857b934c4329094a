// Package manager turns a provider and a list of controllers into a program.
package manager

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client-go's metrics
	"k8s.io/component-base/term"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// Program is a cloud-controller-manager.
type Program struct {
	// Name is the name of the binary.
	Name string
	// Version defaults to that of the main module, which go install and go build record.
	Version string
	// ServiceAccount is the name under which it usually runs, and whose permissions doctor reviews.
	ServiceAccount string
	Provider       cloud.Provider
	Controllers    []controllers.Controller
}

// Run runs the program with the process's arguments, and returns its exit code.
func Run(program Program) int {
	if build, ok := debug.ReadBuildInfo(); ok && program.Version == "" {
		program.Version = build.Main.Version
	}
	o, err := newOptions(program)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		return 1
	}
	root := o.rootCommand()
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	logs.InitLogs()
	defer logs.FlushLogs()
	ran, err := root.ExecuteC()
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFindings):
		return exitFindings
	}
	fmt.Fprintln(os.Stderr, "Error:", err)
	if ran != root {
		return exitFailed
	}
	return 1
}

func (o *options) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           o.program.Name,
		Short:         fmt.Sprintf("The Kubernetes cloud-controller-manager for %s", o.program.Provider.Name()),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			// Not cobra's own: giving that a format links in text/template, at the cost that newMux explains.
			if o.version {
				_, err := fmt.Fprintln(command.OutOrStdout(), o.program.Name, o.program.Version)
				return err
			}
			return o.run(command.Context())
		},
	}
	root.Flags().AddFlagSet(o.flags)
	standardHelp := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		if command != root {
			standardHelp(command, args)
			return
		}
		out := root.OutOrStdout()
		fmt.Fprintf(out, "%s\n\nUsage:\n  %s [flags]\n  %[2]s COMMAND\n\nCommands:\n", root.Short, root.Name())
		for _, sub := range root.Commands() {
			fmt.Fprintf(out, "  %-12s%s\n", sub.Name(), sub.Short)
		}
		columns, _, _ := term.TerminalSize(out)
		cliflag.PrintSections(out, o.sections, columns)
	})
	for _, command := range o.subcommands() {
		root.AddCommand(o.subcommand(command))
	}
	return root
}

func (o *options) subcommands() []*cobra.Command {
	commands := []*cobra.Command{o.doctorCommand(), o.planCommand(), o.rbacCommand()}
	if validator, ok := o.program.Provider.(cloud.ServiceValidator); ok {
		commands = append(commands, o.validateCommand(validator))
	}
	return commands
}
