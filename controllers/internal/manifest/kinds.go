package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/mooring-ccm/mooring/internal/words"
)

const serviceKind, secretKind, listKind = "Service", "Secret", "List"

// meantKind returns which of the kinds that are read an object is meant to be, however it is misspelt, or "".
// To skip it as another kind would pass a file that the API server refuses.
func meantKind(fields map[string]*yaml.Node) string {
	version := textOf(nearField(fields, "apiVersion"))
	if isCustom(version) {
		return ""
	}
	kind := words.Nearest(strings.TrimSpace(textOf(nearField(fields, "kind"))), []string{serviceKind, secretKind, listKind})
	// Files that are no manifests, such as a chart's values, may have a kind too.
	if kind != "" && (version != "" || fields["metadata"] != nil) {
		return kind
	}
	spec, _ := fieldsOf(fields["spec"])
	if textOf(spec["type"]) == string(v1.ServiceTypeLoadBalancer) && fields["metadata"] != nil {
		return serviceKind
	}
	return ""
}

// isCustom is true of an apiVersion that an extension may define, with a Service of its own. Such a group has a dot.
func isCustom(apiVersion string) bool {
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	return hasGroup && strings.Contains(group, ".") && !scheme.Scheme.IsGroupRegistered(group)
}

func nearField(fields map[string]*yaml.Node, name string) *yaml.Node {
	if field := fields[name]; field != nil {
		return field
	}
	return fields[words.Nearest(name, slices.Sorted(maps.Keys(fields)))]
}

// checkIdentity adds a fault unless an object says that it is of a kind of the core API.
func (c *Contents) checkIdentity(object object, kind, service string) {
	for _, wanted := range []struct{ field, value string }{{"apiVersion", "v1"}, {"kind", kind}} {
		fix := fmt.Sprintf("write %s: %s", wanted.field, wanted.value)
		switch written := object.fields[wanted.field]; {
		case written == nil && object.impliedKind == kind:
		case written == nil:
			c.refuse(object.Line, service, "it has no "+wanted.field, fix)
		case textOf(written) != wanted.value:
			c.refuse(written.Line, service, fmt.Sprintf("the %s is %q", wanted.field, words.Clip(textOf(written), 80)), fix)
		}
	}
}
