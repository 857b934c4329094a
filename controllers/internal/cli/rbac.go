package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/mooring-ccm/mooring/controllers/internal/process"
)

func (o *options) rbacCommand() *cobra.Command {
	var account, output string
	command := &cobra.Command{
		Use:   "rbac",
		Short: "Print the Kubernetes permissions that these flags need",
		Long: "Print the roles that a controller with these flags needs, with the reason for each rule. " +
			"It needs no token and no cluster.",
		Example: `  # Grant what a controller with no Node controllers needs
  %[1]s rbac --disable-node-manager --service-account=kube-system/ccm | kubectl apply -f -`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			settings, chosen, err := o.Resolve()
			if err != nil {
				return err
			}
			needs := o.Needs(settings, chosen)
			switch folded(output) {
			case "yaml":
				return printRoles(command.OutOrStdout(), o.Program.Name, strings.TrimSpace(account), needs)
			case "json":
				return json.NewEncoder(command.OutOrStdout()).Encode(needs)
			}
			return fmt.Errorf("--output is %q: use yaml or json", output)
		},
	}
	command.Flags().StringVar(&account, "service-account", "",
		"Also print bindings to this ServiceAccount, given as namespace/name.")
	command.Flags().StringVarP(&output, "output", "o", "yaml",
		"yaml for roles to apply, or json for a list of the permissions.")
	return command
}

// printRoles writes a ClusterRole, and a Role for each namespace. Given an account, it binds them and names them after it.
func printRoles(out io.Writer, name, account string, needs []process.Need) error {
	accountNamespace, accountName, _ := strings.Cut(account, "/")
	if account != "" {
		name = accountNamespace + ":" + accountName
		if _, _, err := serviceaccount.SplitUsername(serviceaccount.MakeUsername(accountNamespace, accountName)); err != nil {
			return fmt.Errorf("--service-account is %q: give it as namespace/name", account)
		}
	}
	rules := map[string]string{}
	for _, n := range needs {
		for _, namespace := range n.Scopes() {
			rules[namespace] += rule(n)
		}
	}
	var text strings.Builder
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		kind, metadata := "ClusterRole", fmt.Sprintf("{name: %q}", name)
		if namespace != "" {
			kind, metadata = "Role", fmt.Sprintf("{name: %q, namespace: %q}", name, namespace)
		}
		const head = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: %s\nmetadata: %s\n"
		fmt.Fprintf(&text, head+"rules:\n%s", kind, metadata, rules[namespace])
		if account != "" {
			fmt.Fprintf(&text, head, kind+"Binding", metadata)
			fmt.Fprintf(&text, "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %q}\n", kind, name)
			fmt.Fprintf(&text, "subjects:\n  - {kind: ServiceAccount, name: %q, namespace: %q}\n", accountName, accountNamespace)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// rule is written by hand because YAML encoders drop comments.
func rule(n process.Need) string {
	comment := strings.Join(strings.Fields("For "+n.By+", to "+n.Reason+"."), " ")
	if n.Optional {
		comment += " Optional."
	}
	var named string
	if n.Name != "" {
		named = fmt.Sprintf(" resourceNames: [%q],", n.Name)
	}
	return fmt.Sprintf("  # %s\n  - {apiGroups: [%q], resources: [%q],%s verbs: [%s]}\n",
		comment, n.Group, n.Resource, named, strings.Join(n.Verbs, ", "))
}
