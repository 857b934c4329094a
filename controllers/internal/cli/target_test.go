package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReferencesAreReadAsKubectlUsersTypeThem(t *testing.T) {
	for typed, want := range map[string]reference{
		"web":              {name: "web"},
		"Service WEB":      {kind: serviceKind, name: "web"},
		"svc/web":          {kind: serviceKind, name: "web"},
		"shop/web":         {serviceKind, "shop", "web"},
		"service shop/web": {serviceKind, "shop", "web"},
		"nodes a.b":        {kind: nodeKind, name: "a.b"},
		"service node":     {kind: serviceKind, name: "node"},
	} {
		read, err := parseReference(strings.Fields(typed))
		require.NoError(t, err, typed)
		require.Equal(t, want, read, typed)
	}
	for _, typed := range []string{"service", "pod web", "node a/b", "a/b/c", "a,b", "service/"} {
		_, err := parseReference(strings.Fields(typed))
		require.ErrorContains(t, err, "write service NAME or node NAME", typed)
	}
}
