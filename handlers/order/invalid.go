package order

import (
	"errors"
	"slices"
	"strings"
)

// maxProblems keeps the answer to a garbled order short.
const maxProblems = 32

// FieldError is one reason to refuse an order. Field is empty when the whole
// order is at fault. Message never repeats a value, which might be a card number.
type FieldError struct {
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// Invalid lists all that is wrong with an order.
type Invalid []FieldError

// ErrTooLarge refuses an order over MaxBytes.
var ErrTooLarge = tooLarge{}

type tooLarge struct{}

func (tooLarge) Error() string { return "the order is larger than the limit of 64 KiB" }

func (ps Invalid) Error() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = strings.TrimSpace(p.Field + " " + p.Message)
	}
	return strings.Join(texts, "; ")
}

func (ps *Invalid) add(field, message string) {
	if len(*ps) < maxProblems {
		*ps = append(*ps, FieldError{Field: MaskNumbers(field), Message: message})
	}
}

// addError adds the problems in an Invalid, and any other error as a problem of the field.
func (ps *Invalid) addError(field string, err error) {
	nested, ok := errors.AsType[Invalid](err)
	if !ok {
		ps.add(field, err.Error())
	}
	for _, problem := range nested {
		ps.add(problem.Field, problem.Message)
	}
}

func (ps Invalid) has(field string) bool {
	return slices.ContainsFunc(ps, func(p FieldError) bool { return p.Field == field })
}
