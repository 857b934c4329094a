package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/mooring-ccm/mooring/controllers/internal/process"
)

const helpWidth = 110

// printHelp fits two screens: what to type, and the names of the flags that most installations set.
func (o *options) printHelp(root *cobra.Command) {
	out, name := root.OutOrStdout(), root.DisplayName()
	fmt.Fprintf(out, "%s.\n\nUsage:\n", root.Short)
	if !o.plugin {
		fmt.Fprintf(out, "  %s [flags]    Run the controller\n", name)
	}
	fmt.Fprintf(out, "  %s COMMAND    Check on a cluster\n\nCommands:\n", name)
	for _, sub := range root.Commands() {
		fmt.Fprintf(out, "  %-12s%s\n", sub.Name(), sub.Short)
	}
	fmt.Fprint(out, "\nExamples:\n")
	for _, sub := range root.Commands() {
		if example, _, _ := strings.Cut(sub.Example, "\n\n"); example != "" {
			fmt.Fprintf(out, example+"\n", name)
		}
	}
	if !o.plugin {
		fmt.Fprintf(out, "\nFlags for %s:\n%s\n", o.Program.Provider.Name(), flagNames(o.Sections.FlagSet(o.Program.Provider.Name())))
		fmt.Fprintf(out, "\nFlags for the controllers:\n%s\n", flagNames(o.Sections.FlagSet(process.ControllerSection)))
		fmt.Fprintf(out, "\nThe usual flags of Kubernetes:\n%s\n",
			wrap("--allocate-node-cidrs --cluster-cidr --cluster-name --controllers "+
				"--kubeconfig --leader-elect --secure-port --version -v", "  "))
	}
	fmt.Fprintf(out, "\n`%s COMMAND --help` explains a command, and `%[1]s --help-all` every flag.\n", name)
}

func flagNames(set *pflag.FlagSet) string {
	var names []string
	set.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return wrap(strings.Join(names, " "), "  ")
}

// wrap breaks each line of text between words, and indents the result.
func wrap(text, indent string) string {
	var lines []string
	for paragraph := range strings.Lines(text) {
		for i, word := range strings.Fields(paragraph) {
			if last := len(lines) - 1; i > 0 && len(lines[last])+len(word) < helpWidth {
				lines[last] += " " + word
			} else {
				lines = append(lines, indent+word)
			}
		}
	}
	return strings.Join(lines, "\n")
}

func (o *options) printAllFlags(root *cobra.Command) error {
	out := root.OutOrStdout()
	switch folded(o.helpAll) {
	case "text":
		fmt.Fprintf(out, "Every flag of the controller. Its commands take them too.\n")
		cliflag.PrintSections(out, o.Sections, helpWidth)
	case "markdown":
		o.printFlagPage(out, root)
	default:
		return fmt.Errorf("--help-all is %q: use text or markdown", o.helpAll)
	}
	return nil
}

// printFlagPage leaves upstream's flags to the text format, since they are many and few installations set them.
func (o *options) printFlagPage(out io.Writer, root *cobra.Command) {
	fmt.Fprintf(out, "# Flags\n\nThis page is the output of `%s --help-all=markdown`. `%[1]s --help-all` also explains "+
		"the flags that\ncome from Kubernetes, such as `--cluster-name`, `--cluster-cidr`, `--controllers` and `--leader-elect`.\n",
		o.Program.Name)
	table := func(title, section string) {
		fmt.Fprintf(out, "\n## %s\n\n| flag and default | meaning |\n|---|---|\n", title)
		o.Sections.FlagSet(section).VisitAll(func(flag *pflag.Flag) { fmt.Fprintln(out, flagRow(flag)) })
	}
	provider := o.Program.Provider.Name()
	table("The "+provider+" provider", provider)
	table("The controllers", process.ControllerSection)
	o.printCommandFlags(out, root)
}

// printCommandFlags gives a flag one row for all the commands in which it means the same.
func (o *options) printCommandFlags(out io.Writer, root *cobra.Command) {
	commands := map[string][]string{}
	for _, command := range root.Commands() {
		if command.Example == "" {
			continue
		}
		o.ownFlags(command).VisitAll(func(flag *pflag.Flag) {
			row := flagRow(flag)
			commands[row] = append(commands[row], command.Name())
		})
	}
	fmt.Fprint(out, "\n## The commands\n\nEvery command also takes the flags above.\n\n"+
		"| flag and default | meaning | commands |\n|---|---|---|\n")
	for _, row := range slices.Sorted(maps.Keys(commands)) {
		fmt.Fprintf(out, "%s %s |\n", row, strings.Join(commands[row], ", "))
	}
}

func flagRow(flag *pflag.Flag) string {
	usage := strings.NewReplacer("|", `\|`, "\n", " ", "<", "&lt;").Replace(flag.Usage)
	return fmt.Sprintf("| %s | %s |", flagCell(flag), usage)
}

func flagCell(flag *pflag.Flag) string {
	long := "`--" + flag.Name + defaultSuffix(flag) + "`"
	if flag.Shorthand != "" {
		return "`-" + flag.Shorthand + "` or " + long
	}
	return long
}

func defaultSuffix(flag *pflag.Flag) string {
	noDuration := flag.DefValue == "0" && flag.Value.Type() == "duration"
	if noDuration || slices.Contains([]string{"", "[]", "false", "<nil>"}, flag.DefValue) {
		return ""
	}
	return "=" + strings.Trim(flag.DefValue, "[]")
}
