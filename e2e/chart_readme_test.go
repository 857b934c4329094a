package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const chartReadmeStart = `<!-- Generated from values.yaml by make generate. -->
# ccm-linode

This chart installs linode-ccm, a Kubernetes cloud-controller-manager for Linode. It initialises Nodes, and gives each
Service of type LoadBalancer a NodeBalancer. It accepts the values of Linode's own chart.

~~~sh
helm install ccm-linode deploy/chart --namespace kube-system \
  --set image.repository=REGISTRY/linode-ccm --set image.tag=TAG \
  --set-file apiToken=TOKEN_FILE --set region=us-ord
~~~

A misspelt key or a contradiction stops Helm with a message. A list of names or IDs may also be one comma-separated
string. "Scoped" marks the default of an installation that sets ~watchNamespaces~. A value such as ~resources~ is the
pod's or the container's field of that name.
`

func TestGeneratedChartReadmeIsCurrent(t *testing.T) {
	values, err := os.ReadFile(suite.Path("deploy/chart/values.yaml"))
	require.NoError(t, err)
	tables := valueTables(string(values))
	require.Contains(t, tables, "| `image.tag` | the chart's appVersion | A tag, or TAG@DIGEST. |")
	checkGenerated(t, "deploy/chart/README.md", strings.ReplaceAll(chartReadmeStart, "~", "`")+tables)
}

// valueTables makes a table of each "## " section. It reads lines, since a YAML parser moves comments between nodes.
func valueTables(values string) string {
	key := regexp.MustCompile(`^( *)(\w+):(?: ([^#].*?))??(?: # (.*))?$`)
	var text strings.Builder
	var path, comment []string
	lines := strings.Split(values, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "## ") {
			fmt.Fprintf(&text, "\n%s\n\n| value | default | description |\n|---|---|---|\n", line)
			continue
		}
		if sentence, isComment := strings.CutPrefix(strings.TrimSpace(line), "# "); isComment {
			comment = append(comment, sentence)
			continue
		}
		description := strings.Join(comment, " ")
		comment = nil
		match := key.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		indent, name, value, whenEmpty := match[1], match[2], match[3], match[4]
		path = append(path[:min(len(path), len(indent)/2)], name)
		if isMap := strings.HasPrefix(lines[i+1], indent+" "); isMap && description == "" {
			continue
		}
		if whenEmpty == "" && value != "" {
			whenEmpty = "`" + value + "`"
		}
		fmt.Fprintf(&text, "| `%s` | %s | %s |\n", strings.Join(path, "."), whenEmpty, strings.ReplaceAll(description, "|", `\|`))
	}
	return text.String()
}
