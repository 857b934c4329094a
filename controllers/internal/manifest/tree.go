package manifest

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/mooring-ccm/mooring/internal/words"
)

// resolve follows an alias, and gives an absent node as an empty one.
func resolve(node *yaml.Node) *yaml.Node {
	if node == nil {
		return &yaml.Node{}
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// fieldsOf returns a mapping's entries. The library's Decode would compare every key with every other.
func fieldsOf(node *yaml.Node) (map[string]*yaml.Node, error) {
	fields := map[string]*yaml.Node{}
	return fields, addFields(fields, node)
}

// addFields keeps the entries that are there, as a merge key does.
func addFields(fields map[string]*yaml.Node, node *yaml.Node) error {
	if node = resolve(node); node.Kind != yaml.MappingNode && node.ShortTag() != "!!null" {
		return fmt.Errorf("line %d: an object is needed here", node.Line)
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), node.Content[i+1]
		if line, twice := lines[key.Value]; twice {
			return fmt.Errorf("line %d: the key %q is already defined at line %d", key.Line, words.Clip(key.Value, 80), line)
		}
		lines[key.Value] = key.Line
		if key.Tag == "!!merge" && value.Kind == yaml.SequenceNode {
			merged = value.Content
		} else if key.Tag == "!!merge" {
			merged = []*yaml.Node{value}
		} else if fields[key.Value] == nil {
			fields[key.Value] = value
		}
	}
	for _, other := range merged {
		if err := addFields(fields, other); err != nil {
			return err
		}
	}
	return nil
}

// keyLines returns the line of each key that a mapping has itself. A value may begin on a later line.
func keyLines(mapping *yaml.Node) map[string]int {
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		lines[resolve(pair[0]).Value] = pair[0].Line
	}
	return lines
}

// scalar returns a value as kubectl reads it: in YAML 1.1, where yes and off are booleans, and with dates as text.
func scalar(node *yaml.Node) any {
	var flag bool
	var number any
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return nil
	case (tag == "!!bool" || node.Style == 0 && len(node.Value) <= len("yes")) && node.Decode(&flag) == nil:
		return flag
	case (tag == "!!int" || tag == "!!float") && node.Decode(&number) == nil:
		return number
	}
	return node.Value
}

func textOf(node *yaml.Node) string {
	if node = resolve(node); node.ShortTag() == "!!null" {
		return ""
	}
	return node.Value
}

func toJSON(node *yaml.Node) ([]byte, error) {
	value, err := expand(node)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func expand(node *yaml.Node) (_ any, err error) {
	switch node = resolve(node); node.Kind {
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = expand(node.Content[i])
		}
		return items, err
	case yaml.MappingNode:
		fields, err := fieldsOf(node)
		object := make(map[string]any, len(fields))
		for key, value := range fields {
			if err == nil {
				object[key], err = expand(value)
			}
		}
		return object, err
	default:
		return scalar(node), nil
	}
}
