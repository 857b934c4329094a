package annotation

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mooring-ccm/mooring/internal/words"
)

// Kind is a type of value.
type Kind struct {
	// Allowed describes the values, for messages and the reference.
	Allowed string
	// Parse is given trimmed text that is not empty. It returns nil and true for a value that means "not set".
	Parse func(text string) (value any, ok bool)
	// Longest is the limit on the text in bytes. Zero stands for 4 KiB.
	Longest int

	// The rest is as much of Parse as a chart or an admission policy can check, and never refuses what Parse takes.

	// Pattern matches the whole of every good value, and Forbidden matches no part of one. Both ignore case.
	Pattern, Forbidden string
	// Bounds are the least and the most of a number or, with Duration, of a duration's whole seconds.
	Bounds   []int
	Duration bool
}

// Rule is a Kind as data for a chart. Its patterns are for a trimmed value.
type Rule struct {
	Allowed   string `json:"allowed"`
	Pattern   string `json:"pattern,omitempty"`
	Forbidden string `json:"forbidden,omitempty"`
	Bounds    []int  `json:"bounds,omitempty"`
	Duration  bool   `json:"duration,omitempty"`
}

// Rule returns what can be checked without Parse.
func (k Kind) Rule() Rule {
	rule := Rule{Allowed: k.Allowed, Bounds: k.Bounds, Duration: k.Duration}
	if k.Pattern != "" {
		rule.Pattern = `(?i)^(` + k.Pattern + `)[,\s\v\x85\pZ]*$`
	}
	if k.Forbidden != "" {
		rule.Forbidden = `(?i)` + k.Forbidden
	}
	return rule
}

// OneOf reads one of these lower-case words, in any case, as a string.
func OneOf(values ...string) Kind {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return Kind{
		Allowed: strings.Join(values, ", "), Pattern: strings.Join(quoted, "|"),
		Parse: func(text string) (any, bool) {
			text = strings.ToLower(words.Bare(text))
			return text, slices.Contains(values, text)
		},
	}
}

// Bool reads a bool, which may also be written as yes, no, on, off, 1 or 0.
func Bool() Kind {
	return Kind{
		Allowed: "true, false", Pattern: "true|t|yes|y|on|1|false|f|no|n|off|0",
		Parse: func(text string) (any, bool) { return words.Bool(words.Bare(text)) },
	}
}

// Int reads an int in a range that includes both ends.
func Int(least, most int) Kind {
	return Kind{
		Allowed: fmt.Sprintf("%d to %d", least, most), Pattern: `[+-]?[0-9]+`, Bounds: []int{least, most},
		Parse: func(text string) (any, bool) {
			number, err := strconv.Atoi(words.Bare(text))
			return number, err == nil && least <= number && number <= most
		},
	}
}

// Text reads any string, and keeps a trailing comma.
func Text() Kind {
	return Kind{Allowed: "text", Parse: func(text string) (any, bool) { return text, true }}
}

// SecretName reads the name of a Secret as a string.
func SecretName() Kind {
	const label = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	return Kind{
		Allowed: "a Secret's name", Pattern: label + `([.]` + label + `)*`, Forbidden: `[-.a-z0-9]{254}`,
		Parse: func(text string) (any, bool) {
			text = strings.ToLower(words.Bare(text))
			return text, len(validation.IsDNS1123Subdomain(text)) == 0
		},
	}
}
