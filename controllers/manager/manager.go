// Package manager turns a provider and a list of controllers into a program.
package manager

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client-go's metrics
	"k8s.io/component-base/term"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
)

// Program is a cloud-controller-manager.
type Program struct {
	// Name is the name of the binary.
	Name        string
	Version     string
	Provider    cloud.Provider
	Controllers []controllers.Controller
}

// Run runs the program with the process's arguments, and returns its exit code.
func Run(program Program) int {
	command, err := newCommand(program)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return cli.Run(command)
}

func newCommand(program Program) (*cobra.Command, error) {
	o, err := newOptions(program)
	if err != nil {
		return nil, err
	}
	command := &cobra.Command{
		Use:          program.Name,
		Short:        fmt.Sprintf("The Kubernetes cloud-controller-manager for %s", program.Provider.Name()),
		Version:      program.Version,
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	command.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	command.Flags().AddFlagSet(o.flags)
	columns, _, _ := term.TerminalSize(command.OutOrStdout())
	cliflag.SetUsageAndHelpFunc(command, o.sections, columns)
	return command, nil
}
