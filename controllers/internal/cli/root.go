// Package cli is the command line: the controller itself, and the subcommands that check on a cluster.
// Read it in this order:
//
//	root.go          the program's arguments and exit code, with help.go and flagerrors.go
//	subcommand.go    what all subcommands share, and output.go, which prints their reports
//	doctor.go        one file for each: also plan.go, describe.go, wait.go, takeover.go, validate.go and rbac.go
//	inspect.go       setting the controllers up on a live cluster, without starting them
//	cluster.go       which cluster that is
//	target.go        which Service or Node the arguments name
//	installation.go  whose flags and environment to use
//	proposal.go      the cluster as it would be with the files that manifests.go reads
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

	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/process"
	"github.com/mooring-ccm/mooring/controllers/internal/report"
)

// options are the controller's flags, and what only the command line needs.
type options struct {
	*process.Options
	version bool
	helpAll string
	// plugin is set when kubectl runs the binary, and progress shows what a command is doing.
	plugin   bool
	progress *report.Progress
}

func newOptions(program process.Program) (*options, error) {
	controller, err := process.NewOptions(program)
	if err != nil {
		return nil, err
	}
	o := &options{Options: controller, progress: &report.Progress{}}
	global := o.Sections.FlagSet(process.GlobalSection)
	global.BoolVar(&o.version, "version", false, "Print the version and exit.")
	global.StringVar(&o.helpAll, "help-all", "", "Print every flag, as text or markdown, and exit.")
	global.Lookup("help-all").NoOptDefVal = "text"
	o.Flags.AddFlagSet(global)
	return o, nil
}

// Run runs the program with the process's arguments, and returns its exit code.
func Run(program process.Program) int {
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

// rootCommand takes the name that the binary was run under, since a link named kubectl-NAME makes it a kubectl plugin.
func (o *options) rootCommand(binary string, args []string) *cobra.Command {
	if plugin, completing := strings.CutPrefix(binary, "kubectl_complete-"); completing {
		binary, args = "kubectl-"+plugin, append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := &cobra.Command{
		Use:           o.Program.Name,
		Short:         fmt.Sprintf("The Kubernetes cloud-controller-manager for %s", o.Program.Provider.Name()),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE:          o.runRoot,
	}
	if plugin, isPlugin := strings.CutPrefix(binary, "kubectl-"); isPlugin {
		o.plugin = true
		displayName := "kubectl " + strings.ReplaceAll(plugin, "_", "-")
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: displayName}
	}
	root.Flags().AddFlagSet(o.Flags)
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

func (o *options) runRoot(root *cobra.Command, _ []string) error {
	switch {
	case o.version:
		// Not cobra's own: giving that a format links in text/template, which makes the binary two thirds larger.
		_, err := fmt.Fprintln(root.OutOrStdout(), o.Program.Name, o.Program.Version)
		return err
	case o.helpAll != "":
		return o.printAllFlags(root)
	case o.plugin:
		// Someone who explores a plugin does not mean to start a second controller on their own machine.
		o.printHelp(root)
		return nil
	}
	return process.Run(root.Context(), o.Options)
}

func (o *options) subcommands() []*cobra.Command {
	commands := []*cobra.Command{o.doctorCommand(), o.planCommand(), o.rbacCommand()}
	keepsLoadBalancers := func(c controllers.Controller) bool { return c.Services != nil }
	if slices.ContainsFunc(o.Program.Controllers, keepsLoadBalancers) {
		commands = append(commands, o.describeCommand(), o.waitCommand(), o.takeOverCommand())
	}
	if validator := o.Program.Abilities().Validator; validator != nil {
		commands = append(commands, o.validateCommand(validator))
	}
	return commands
}
