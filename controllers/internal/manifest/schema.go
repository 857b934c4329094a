package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/internal/words"
)

// schemaCheck compares an object with its Go type, as the API server's strict decoding does.
// It walks the YAML, and not the JSON, so that each fault has its line.
type schemaCheck struct {
	contents *Contents
	root     reflect.Type
	// service is the name that each fault carries.
	service string
}

// checkSchema adds a fault for each field that a T does not have, and for each value that its field cannot hold.
func checkSchema[T any](contents *Contents, node *yaml.Node, service string) {
	s := schemaCheck{contents: contents, root: reflect.TypeFor[T](), service: service}
	s.check(node, s.root, "")
}

func (s schemaCheck) check(written *yaml.Node, wanted reflect.Type, path string) {
	if wanted.Kind() == reflect.Pointer {
		wanted = wanted.Elem()
	}
	switch node, kind := resolve(written), wanted.Kind(); {
	case node.ShortTag() == "!!null":
	case decodesItself(wanted):
		s.checkValue(written, wanted, path)
	case node.Kind == yaml.MappingNode && kind == reflect.Struct:
		s.checkFields(node, wanted, path)
	case node.Kind == yaml.MappingNode && kind == reflect.Map:
		entries := s.fieldsOf(node)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			s.check(entries[key], wanted.Elem(), join(path, key))
		}
	case node.Kind == yaml.SequenceNode && kind == reflect.Slice:
		for i, item := range node.Content {
			s.check(item, wanted.Elem(), fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		s.checkValue(written, wanted, path)
	}
}

func (s schemaCheck) fieldsOf(node *yaml.Node) map[string]*yaml.Node {
	fields, err := fieldsOf(node)
	if err != nil {
		s.contents.add(node.Line, s.service, err, "correct it")
	}
	return fields
}

func (s schemaCheck) checkFields(node *yaml.Node, wanted reflect.Type, path string) {
	fields, known, lines := s.fieldsOf(node), fieldTypes(wanted), keyLines(node)
	if wanted == s.root {
		delete(fields, sopsKey)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if known[key] != nil {
			s.check(fields[key], known[key], join(path, key))
			continue
		}
		line, isOwn := lines[key]
		if !isOwn {
			line = fields[key].Line // A merge key brought it.
		}
		s.contents.refuse(line, s.service, join(path, key)+" is an unknown field", s.fixFor(key, known))
	}
}

// fixFor tells a field that is misspelt from one that is in the wrong place.
func (s schemaCheck) fixFor(key string, known map[string]reflect.Type) string {
	meant := words.Nearest(key, slices.Sorted(maps.Keys(known)))
	if place := placeOf(key, s.root); place != "" && !strings.EqualFold(meant, key) {
		return "move it to " + place
	}
	if meant != "" {
		return "write " + meant
	}
	return "remove it, or correct its indentation"
}

func (s schemaCheck) checkValue(written *yaml.Node, wanted reflect.Type, path string) {
	node, subject := resolve(written), path
	if key, isAnnotation := strings.CutPrefix(path, "metadata.annotations."); isAnnotation {
		subject = "the annotation " + key
	}
	encoded, err := toJSON(node)
	if err == nil {
		err = json.Unmarshal(encoded, reflect.New(wanted).Interface())
	}
	switch allowed := choicesOf(wanted); {
	case err != nil:
		s.contents.refuse(written.Line, s.service, subject+" is "+describeValue(node), howToWrite(wanted))
	case allowed != nil && node.Value != "" && !slices.Contains(allowed, node.Value):
		s.contents.refuse(written.Line, s.service, fmt.Sprintf("%s is %q", subject, words.Clip(node.Value, 80)),
			"write one of "+strings.Join(allowed, ", "))
	}
}

// describeValue quotes no text, which may be a Secret's.
func describeValue(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "an object"
	case yaml.SequenceNode:
		return "a list"
	}
	switch scalar(node).(type) {
	case string:
		return "text"
	case bool:
		return "the boolean " + node.Value
	}
	return "the number " + words.Clip(node.Value, 80)
}

func howToWrite(wanted reflect.Type) string {
	switch kind := wanted.Kind(); {
	case decodesItself(wanted):
		return "correct its value"
	case kind == reflect.String:
		return "put its value in quotes"
	case kind == reflect.Bool:
		return "write true or false, with no quotes"
	case kind == reflect.Slice:
		return "write a list"
	case kind == reflect.Struct, kind == reflect.Map:
		return "write an object"
	}
	return "write a whole number, with no quotes"
}

// choicesOf returns nil for a type that may hold any text.
func choicesOf(wanted reflect.Type) []string {
	switch wanted {
	case reflect.TypeFor[v1.ServiceType]():
		return texts(v1.ServiceTypeLoadBalancer, v1.ServiceTypeClusterIP, v1.ServiceTypeNodePort, v1.ServiceTypeExternalName)
	case reflect.TypeFor[v1.Protocol]():
		return texts(v1.ProtocolTCP, v1.ProtocolUDP, v1.ProtocolSCTP)
	case reflect.TypeFor[v1.ServiceExternalTrafficPolicy](), reflect.TypeFor[v1.ServiceInternalTrafficPolicy]():
		return texts(v1.ServiceExternalTrafficPolicyCluster, v1.ServiceExternalTrafficPolicyLocal)
	case reflect.TypeFor[v1.ServiceAffinity]():
		return texts(v1.ServiceAffinityNone, v1.ServiceAffinityClientIP)
	case reflect.TypeFor[v1.IPFamily]():
		return texts(v1.IPv4Protocol, v1.IPv6Protocol)
	case reflect.TypeFor[v1.IPFamilyPolicy]():
		return texts(v1.IPFamilyPolicySingleStack, v1.IPFamilyPolicyPreferDualStack, v1.IPFamilyPolicyRequireDualStack)
	}
	return nil
}

func texts[T ~string](values ...T) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// fieldTypes returns a struct's fields by their names in JSON.
func fieldTypes(object reflect.Type) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for field := range object.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			types[name] = field.Type
		} else if field.Anonymous {
			maps.Copy(types, fieldTypes(field.Type))
		}
	}
	return types
}

// placeOf returns the path at which users write a field of this name, or "".
func placeOf(name string, root reflect.Type) string {
	top := fieldTypes(root)
	if top[name] != nil {
		return "the top of the object"
	}
	for _, part := range []string{"metadata", "spec"} {
		if top[part] != nil && fieldTypes(top[part])[name] != nil {
			return join(part, name)
		}
	}
	if top["spec"] != nil && fieldTypes(reflect.TypeFor[v1.ServicePort]())[name] != nil {
		return "an entry of spec.ports"
	}
	return ""
}

func join(path, key string) string {
	if key = words.Clip(key, 320); path == "" {
		return key
	}
	return path + "." + key
}
