package acceptance

import (
	"fmt"
	"strconv"
	"strings"
)

// Value is a part of a reply. The checks read JSON themselves, since an SDK hides some of what they look for.
type Value struct{ JSON any }

// At follows a path of keys and indexes, such as "data.0.id". What is missing is null.
func (v Value) At(path string) Value {
	for step := range strings.SplitSeq(path, ".") {
		fields, _ := v.JSON.(map[string]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(v.List()) {
			v = v.List()[i]
		} else {
			v = Value{fields[step]}
		}
	}
	return v
}

// Text is the value at a path as Go prints it, or empty for null.
func (v Value) Text(path string) string {
	if found := v.At(path).JSON; found != nil {
		return fmt.Sprint(found)
	}
	return ""
}

// ID is the field id, ready to be sent again.
func (v Value) ID() any { return v.At("id").JSON }

// List is the items of an array, and empty for anything else.
func (v Value) List() []Value {
	items, _ := v.JSON.([]any)
	list := make([]Value, len(items))
	for i, item := range items {
		list[i] = Value{item}
	}
	return list
}

// Texts is the text at one path of each item.
func Texts(items []Value, path string) []string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = item.Text(path)
	}
	return list
}
