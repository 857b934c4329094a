package hetzner

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/spec"
)

func TestGeneratedReference(t *testing.T) {
	const path = "../../docs/reference/hetzner.md"
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	page := string(written)
	balancer, ports := spec.Reference()
	variables := strings.Replace(annotation.Table{Keys: settings()}.Reference(), "| key |", "| variable |", 1)
	for name, table := range map[string]string{"variables": variables, "balancer": balancer, "ports": ports} {
		start := "<!-- generated: " + name + " -->\n"
		section := regexp.MustCompile("(?s)" + start + ".*?<!-- end -->")
		require.Regexp(t, section, page)
		page = section.ReplaceAllLiteralString(page, start+"\n"+table+"\n<!-- end -->")
	}
	if os.Getenv("MOORING_GENERATE") != "" {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o644))
	} else {
		assert.Equal(t, page, string(written), "run make generate")
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	New().AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) { assert.Contains(t, page, flag.Name+"` | ") })
}
