// Package boundedyaml reads users' YAML or JSON within limits on what it expands to. The YAML
// library limits how many values aliases repeat, but not how long those are, so 55 KB can take a gigabyte.
package boundedyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	yamltree "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// ErrTooLarge is in the error for input that is past a limit.
var ErrTooLarge = errors.New("it is too large")

// Limits are in bytes.
type Limits struct {
	// Written limits the input itself.
	Written int
	// Aliased limits what its aliases stand for, all together. Zero allows no alias.
	Aliased int
}

// Decode fills into by its JSON tags. It refuses an unknown or a repeated field, and a second document.
func (l Limits) Decode(input io.Reader, into any) error {
	text, err := l.read(input)
	if err != nil {
		return err
	}
	if _, err := l.parse(text); err != nil {
		return err
	}
	return yaml.UnmarshalStrict(text, into)
}

// Tree returns the document's top value, or nil if there is none. It is for a reader that needs each value as it was
// written, and its line: Decode turns 010 into 8 and no into false, even for a string. Every alias is safe to follow.
func (l Limits) Tree(input io.Reader) (*yamltree.Node, error) {
	text, err := l.read(input)
	if err != nil {
		return nil, err
	}
	return l.parse(text)
}

func (l Limits) read(input io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(input, int64(l.Written)+1))
	if err == nil && len(text) > l.Written {
		return nil, fmt.Errorf("%w (allowed: %d bytes)", ErrTooLarge, l.Written)
	}
	return text, err
}

// parse reads the tree of each document, which expands no alias, and returns the first.
func (l Limits) parse(text []byte) (*yamltree.Node, error) {
	documents := yamltree.NewDecoder(bytes.NewReader(text))
	var first *yamltree.Node
	for {
		var tree yamltree.Node
		if err := documents.Decode(&tree); errors.Is(err, io.EOF) {
			return first, nil
		} else if err != nil {
			return nil, err
		}
		if root := tree.Content[0]; first == nil {
			first = root
		} else if root.ShortTag() != "!!null" {
			return nil, fmt.Errorf("line %d starts a second YAML document (allowed: one)", root.Line)
		}
		if _, aliased := l.measure(&tree, map[*yamltree.Node]int64{}); aliased > int64(l.Aliased) {
			return nil, fmt.Errorf("%w with its YAML aliases expanded (allowed: %d bytes more)", ErrTooLarge, l.Aliased)
		}
	}
}

// measure returns a node's expanded size, and the part of it that comes from aliases. Anchored holds the size of each anchor so far.
func (l Limits) measure(node *yamltree.Node, anchored map[*yamltree.Node]int64) (size, aliased int64) {
	// An alias counts for no more than this, so that no sum overflows. One inside its own anchor never ends.
	tooLarge := int64(l.Aliased) + 1
	if node.Kind == yamltree.AliasNode {
		if size, ended := anchored[node.Alias]; ended && size < tooLarge {
			return size, size
		}
		return tooLarge, tooLarge
	}
	size = 1 + int64(len(node.Value))
	for _, child := range node.Content {
		childSize, childAliased := l.measure(child, anchored)
		size, aliased = size+childSize, aliased+childAliased
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size, aliased
}
