package linodetest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// object is a JSON object that is only ever written.
type object = map[string]any

func jsonReply(result any, err error) simulator.Reply {
	status := http.StatusOK
	if refused, ok := errors.AsType[*Error](err); ok {
		status, result = refused.Status, refused
	}
	return simulator.JSON(status, result)
}

// Error is a refusal by the API.
type Error struct {
	Status   int       `json:"-"`
	Problems []Problem `json:"errors"`
}

// Problem is one entry of an error reply.
type Problem struct {
	Reason string `json:"reason"`
	Field  string `json:"field,omitempty"`
}

func (e *Error) Error() string {
	text := fmt.Sprintf("[%d]", e.Status)
	for _, p := range e.Problems {
		if p.Field != "" {
			text += " [" + p.Field + "]"
		}
		text += " " + p.Reason
	}
	return text
}

func refusal(status int, reason string) error {
	return &Error{Status: status, Problems: []Problem{{Reason: reason}}}
}

func invalid(field, reason string) error {
	return &Error{Status: http.StatusBadRequest, Problems: []Problem{{Reason: reason, Field: field}}}
}

func notFound() error  { return refusal(http.StatusNotFound, "Not found") }
func forbidden() error { return refusal(http.StatusForbidden, "Unauthorized") }

// checker collects every problem of one request, each under its path in the body.
type checker struct {
	prefix   string
	problems *[]Problem
}

func newChecker() checker { return checker{problems: new([]Problem)} }

func (v checker) at(list string, index int) checker {
	return v.in(fmt.Sprintf("%s[%d]", list, index))
}

func (v checker) in(field string) checker {
	return checker{prefix: v.prefix + field + ".", problems: v.problems}
}

func (v checker) require(ok bool, field, reason string) bool {
	if !ok {
		*v.problems = append(*v.problems, Problem{Reason: reason, Field: v.prefix + field})
	}
	return ok
}

func (v checker) between(field string, value, low, high int) bool {
	return low <= value && value <= high || v.require(false, field, fmt.Sprintf("Must be %d-%d", low, high))
}

func (v checker) length(field, value string, low, high int) bool {
	n := utf8.RuneCountInString(value)
	return low <= n && n <= high || v.require(false, field, fmt.Sprintf("Length must be %d-%d characters", low, high))
}

func (v checker) oneOf(field, value string, allowed ...string) bool {
	return slices.Contains(allowed, value) || v.require(false, field, "Must be one of "+strings.Join(allowed, ", "))
}

// label checks for 3 to 32 ASCII letters, digits or separators.
func (v checker) label(value, separators string) bool {
	return v.length("label", value, 3, 32) &&
		v.require(spelledWith(value, separators), "label", "Must only use ASCII letters, numbers, and any of "+separators)
}

func (v checker) tags(tags []string) {
	for i, tag := range tags {
		v.length(fmt.Sprintf("tags[%d]", i), tag, 3, 50)
	}
}

func (v checker) err() error {
	if len(*v.problems) == 0 {
		return nil
	}
	return &Error{Status: http.StatusBadRequest, Problems: *v.problems}
}

// errOr prefers an error that stopped the checks to the problems found until then.
func (v checker) errOr(stopped error) error {
	if stopped != nil {
		return stopped
	}
	return v.err()
}

// spelledWith reports whether text holds only ASCII letters, digits and the extra characters.
func spelledWith(text, extra string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune(extra, r)
	})
}

func timestamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05") }

// nullable writes a zero value as null.
func nullable[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// copyOf clones a list so that an empty one is written as [], never null.
func copyOf[T any](list []T) []T { return append([]T{}, list...) }
