// Package cli is the command line: the controller itself, and the subcommands that check on a cluster.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client-go's metrics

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
	root := o.rootCommand(filepath.Base(os.Args[0]), os.Args[1:])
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

// rootCommand takes the name that the binary was run under, since a link named kubectl-NAME makes it a plugin of kubectl.
func (o *options) rootCommand(binary string, args []string) *cobra.Command {
	if plugin, completing := strings.CutPrefix(binary, "kubectl_complete-"); completing {
		binary, args = "kubectl-"+plugin, append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	plugin, isPlugin := strings.CutPrefix(binary, "kubectl-")
	o.plugin = isPlugin
	root := &cobra.Command{
		Use:           o.program.Name,
		Short:         fmt.Sprintf("The Kubernetes cloud-controller-manager for %s", o.program.Provider.Name()),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			// Not cobra's own: giving that a format links in text/template, at the cost that newMux explains.
			case o.version:
				_, err := fmt.Fprintln(command.OutOrStdout(), o.program.Name, o.program.Version)
				return err
			case o.helpAll != "":
				return o.printAllFlags(command)
			// Someone who explores a plugin does not mean to start a second controller on their own machine.
			case o.plugin:
				o.printHelp(command)
				return nil
			}
			return o.run(command.Context())
		},
	}
	root.Flags().AddFlagSet(o.flags)
	if o.plugin {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + strings.ReplaceAll(plugin, "_", "-")}
	}
	root.SetArgs(args)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error { return explainFlagError(command, args, err) })
	standardHelp := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		if command == root {
			o.printHelp(root)
		} else {
			standardHelp(command, args)
		}
	})
	for _, command := range o.subcommands() {
		root.AddCommand(o.subcommand(command))
	}
	return root
}

func (o *options) subcommands() []*cobra.Command {
	commands := []*cobra.Command{o.doctorCommand(), o.planCommand(), o.rbacCommand()}
	if slices.ContainsFunc(o.program.Controllers, func(c controllers.Controller) bool { return c.Services != nil }) {
		commands = append(commands, o.describeCommand(), o.waitCommand())
	}
	if validator, ok := o.program.Provider.(cloud.ServiceValidator); ok {
		commands = append(commands, o.validateCommand(validator))
	}
	return commands
}
