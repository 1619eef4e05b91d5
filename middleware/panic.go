package middleware

import (
	"errors"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"
	watermill "github.com/ThreeDotsLabs/watermill/message/router/middleware"
)

// describePanic rewords the error of Watermill's Recoverer, which prints a panic's value in Go syntax:
// for most errors, that is a pointer.
func describePanic(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		produced, err := next(msg)
		//nolint:errorlint // One that is wrapped deeper comes from a handler's own middleware, and may be marked as permanent.
		if recovered, ok := errors.Unwrap(err).(watermill.RecoveredPanicError); ok {
			return nil, panicError{recovered}
		}
		return produced, err
	}
}

type panicError struct {
	recovered watermill.RecoveredPanicError
}

// Error has the panic's value alone on the first line, which dead letters are listed and grouped by.
func (e panicError) Error() string {
	return fmt.Sprintf("panic occurred: %v\n%s", e.recovered.V, e.recovered.Stacktrace)
}

func (e panicError) Unwrap() error { return e.recovered }
