// Package manifest reads the Services out of YAML and JSON manifests, with their line numbers.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/internal/words"
)

// The limits on one input.
const (
	LargestMiB = 16
	// mostValues bounds a document with its aliases expanded.
	mostValues = 2_000_000
)

// Service is a Service and where it stands.
type Service struct {
	*v1.Service
	Line int
	// AnnotationLines gives the line of each annotation.
	AnnotationLines map[string]int
}

// Fault is something that the API server would refuse.
type Fault struct {
	Line    int
	Service string
	Cause   string
	Fix     string
}

// Contents is what one input holds. Other kinds of object are skipped.
type Contents struct {
	Services []Service
	Faults   []Fault
}

// Read returns an error only for input that cannot be read or is past a limit.
func Read(input io.Reader) (Contents, error) {
	data, err := io.ReadAll(io.LimitReader(input, LargestMiB<<20+1))
	if err != nil {
		return Contents{}, err
	}
	if len(data) > LargestMiB<<20 {
		return Contents{}, fmt.Errorf("it is larger than the limit of %d MiB; split it", LargestMiB)
	}
	var contents Contents
	// One allowance for the whole input, or many small bombs would add up.
	sizes, total := map[*yaml.Node]int{}, 0
	for decoder := yaml.NewDecoder(bytes.NewReader(surrogatePair.ReplaceAllFunc(data, joinPair))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return contents, nil
		} else if err != nil {
			contents.add(1, "", err, "correct the syntax; the rest of the file was not read")
			return contents, nil
		}
		if total += expandedSize(&document, sizes); total > mostValues {
			return Contents{}, fmt.Errorf("line %d: with its aliases expanded, it holds more than the limit of %d values", document.Line, mostValues)
		}
		for _, root := range document.Content {
			contents.readObject(root, "")
		}
	}
}

// expandedSize counts without expanding. An alias inside its own anchor counts as too large.
func expandedSize(node *yaml.Node, anchored map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		return anchored[node.Alias]
	}
	if node.Anchor != "" {
		anchored[node] = mostValues + 1
	}
	size := 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchored), mostValues+1)
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}

// readObject takes the kind of an item from its list, where the item has none.
func (c *Contents) readObject(node *yaml.Node, impliedKind string) {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			c.readObject(item, impliedKind)
		}
	}
	if node.Kind != yaml.MappingNode {
		return
	}
	var fields map[string]yaml.Node
	if err := node.Decode(&fields); err != nil {
		c.add(node.Line, "", err, "correct it")
		return
	}
	written, version := fields["kind"].Value, fields["apiVersion"].Value
	kind := written
	if meant := words.Nearest(strings.TrimSpace(written), []string{"Service", "List"}); version == "v1" && meant != "" && meant != written {
		// Skipping it as another kind would pass a file that the API server refuses.
		c.refuse(fields["kind"].Line, "", fmt.Sprintf("the kind is %q", written), "write "+meant)
		kind = meant
	}
	if kind == "" && impliedKind != "" {
		kind, version = impliedKind, "v1"
	}
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList {
		items := fields["items"]
		c.readObject(&items, itemKind)
	} else if kind == "Service" && !strings.Contains(version, "/") {
		c.readService(node)
	}
}

func (c *Contents) readService(node *yaml.Node) {
	var object struct {
		Metadata struct {
			Name, Namespace string
			Annotations     map[string]yaml.Node
		}
		Spec map[string]any
	}
	service := Service{Service: &v1.Service{}, Line: node.Line, AnnotationLines: map[string]int{}}
	err := node.Decode(&object)
	service.Name, service.Namespace, service.Annotations = object.Metadata.Name, object.Metadata.Namespace, map[string]string{}
	var spec []byte
	if err == nil {
		spec, err = json.Marshal(object.Spec)
	}
	if err == nil {
		err = json.Unmarshal(spec, &service.Spec)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		c.refuse(node.Line, service.FullName(), fmt.Sprintf("spec.%s is a %s", wrong.Field, wrong.Value), "give it the type "+wrong.Type.String())
		return
	} else if err != nil {
		c.add(node.Line, service.FullName(), err, "correct it")
		return
	}
	if kind := service.Spec.Type; !slices.Contains([]v1.ServiceType{
		"", v1.ServiceTypeClusterIP, v1.ServiceTypeNodePort, v1.ServiceTypeLoadBalancer, v1.ServiceTypeExternalName,
	}, kind) {
		c.refuse(node.Line, service.FullName(), fmt.Sprintf("spec.type is %q", kind), "write LoadBalancer, ClusterIP, NodePort or ExternalName")
	}
	for _, key := range slices.Sorted(maps.Keys(object.Metadata.Annotations)) {
		value := object.Metadata.Annotations[key]
		service.AnnotationLines[key] = value.Line
		text, actual := annotationText(&value)
		if service.Annotations[key] = text; actual != "" {
			c.refuse(value.Line, service.FullName(), fmt.Sprintf("the annotation %s is %s", key, actual), "put its value in quotes")
		}
	}
	c.Services = append(c.Services, service)
}

// annotationText returns a value's text and, unless kubectl would send it as a string, what it is instead.
func annotationText(value *yaml.Node) (text, actual string) {
	for value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	if value.Kind != yaml.ScalarNode {
		return "", "an object or a list"
	}
	// kubectl reads YAML 1.1, in which yes and off are booleans.
	var typed any = value.Value
	if value.Style == 0 {
		_ = kubeyaml.Unmarshal([]byte(value.Value), &typed)
	}
	switch typed.(type) {
	case nil:
		return "", ""
	case bool:
		return value.Value, "the boolean " + value.Value
	case float64:
		return value.Value, "the number " + value.Value
	}
	return value.Value, ""
}

// FullName is the Service's name, after its namespace if it has one.
func (s Service) FullName() string { return strings.TrimPrefix(s.Namespace+"/"+s.Name, "/") }

func (c *Contents) refuse(line int, service, what, fix string) {
	c.Faults = append(c.Faults, Fault{Line: line, Service: service, Cause: what + ", which the API server refuses", Fix: fix})
}

// JSON may escape a character as a surrogate pair, which is the one thing in it that YAML cannot read.
var surrogatePair = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}`)

func joinPair(escaped []byte) []byte {
	var character string
	_ = json.Unmarshal([]byte(`"`+string(escaped)+`"`), &character)
	return []byte(character)
}

var lineInError = regexp.MustCompile(`(?s)line (\d+): (.*)`)

// add takes the line from the parser's message, where that has one.
func (c *Contents) add(line int, service string, err error, fix string) {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := lineInError.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = match[2]
	}
	c.Faults = append(c.Faults, Fault{Line: line, Service: service, Cause: strings.Join(strings.Fields(cause), " "), Fix: fix})
}
