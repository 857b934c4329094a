package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseReference(f *testing.F) {
	for _, seed := range []string{"web", "svc shop/Web", "node/a.b", "service", "a/b/c", "no /", "x,y=z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if r, err := parseReference(strings.Split(typed, " ")); err == nil {
			require.NotEmpty(t, r.name)
			require.Regexp(t, `^[a-z0-9.-]+$`, r.namespace+r.name, "nothing typed can change a selector or a URL")
		}
	})
}
