package hetznertest

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
)

// object is a JSON object that is only ever written.
type object = map[string]any

// created is a result whose status is 201, although its request is no POST.
type created object

func replyTo(method string, result any, err error) simulator.Reply {
	if refused, ok := errors.AsType[*Error](err); ok {
		return simulator.JSON(refused.Status, object{"error": refused})
	}
	_, isCreated := result.(created)
	switch {
	case err != nil:
		panic(err)
	case result == nil:
		return simulator.Reply{Status: http.StatusNoContent}
	case isCreated || method == http.MethodPost:
		return simulator.JSON(http.StatusCreated, result)
	}
	return simulator.JSON(http.StatusOK, result)
}

// Error is a refusal by the API.
type Error struct {
	Status  int            `json:"-"`
	Code    string         `json:"code"`
	Message string         `json:"message"`
	Details map[string]any `json:"details"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%d %s)", e.Message, e.Status, e.Code) }

// APIError is a fault that answers with the API's own kind of error.
func APIError(status int, code string) simulator.Effect {
	return simulator.Answer(replyTo("", nil, refusal(status, code, "injected fault")))
}

func refusal(status int, code, message string) *Error {
	return &Error{Status: status, Code: code, Message: message}
}

func notFound(what string) error { return refusal(http.StatusNotFound, "not_found", what+" not found") }

func unprocessable(code, message string) error {
	return refusal(http.StatusUnprocessableEntity, code, message)
}

func protected(what string) error {
	return refusal(http.StatusLocked, "protected", what+" is protected against deletion")
}

func invalid(field, message string) error {
	return &Error{
		Status:  http.StatusUnprocessableEntity,
		Code:    "invalid_input",
		Message: fmt.Sprintf("invalid input in field '%s': %s", field, message),
		Details: object{"fields": []object{{"name": field, "messages": []string{message}}}},
	}
}

func notUnique(field string) error {
	return &Error{
		Status:  http.StatusConflict,
		Code:    "uniqueness_error",
		Message: field + " is already used",
		Details: object{"fields": []object{{"name": field}}},
	}
}

func overLimit(limit string) error {
	return &Error{
		Status:  http.StatusForbidden,
		Code:    "resource_limit_exceeded",
		Message: limit + " limit exceeded",
		Details: object{"limits": []object{{"name": limit}}},
	}
}

// require refuses a field unless ok. Combine several with cmp.Or, which keeps the first.
func require(ok bool, field, message string) error {
	if ok {
		return nil
	}
	return invalid(field, message)
}

func within(field string, value, low, high int) error {
	return require(low <= value && value <= high, field, fmt.Sprintf("must be between %d and %d", low, high))
}

// orNull writes a zero value as null.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func timestamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format(time.RFC3339)
}

// each converts a list. Its result is never nil, so it is never written as null.
func each[T, R any](items []T, convert func(T) R) []R {
	converted := make([]R, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

// must unwraps what only a mistake in the test can make fail.
func must[T any](value T, err error) T {
	mustSucceed(err)
	return value
}

func mustSucceed(err error) {
	if err != nil {
		panic("hetznertest: " + err.Error())
	}
}
