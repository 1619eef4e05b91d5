package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"sluice/app/internal/registry"
	"sluice/handlers/order"
)

// SignalValue is what a signal can answer.
type SignalValue interface {
	bool | string | int | int64 | float64 | Decimal
}

// Signal is a Go function that rules read as a feature: {signal: NAME}. If it
// fails, panics or is late, an order that would be confirmed goes to review.
type Signal[T SignalValue] struct {
	Name string
	// Read must not change the order. Its error's text becomes part of the verdict.
	Read func(context.Context, *Order) (T, error)
	// Deadline is how long one call may take: by default, 250 ms.
	Deadline time.Duration
	// Concurrency is the most calls that a process waits for at once: by default, 256.
	Concurrency int
}

// ErrNoValue is what a signal returns if it has no value for an order. The feature is then absent.
var ErrNoValue = errors.New("the signal has no value for this order")

// RegisterSignal adds a signal. Call it before [App.Run], which reports what is wrong with the signal. It panics after that.
func RegisterSignal[T SignalValue](a *App, s Signal[T]) {
	signal := registry.Signal{Name: s.Name, Deadline: cmp.Or(s.Deadline, 250*time.Millisecond), Concurrency: cmp.Or(s.Concurrency, 256)}
	if s.Read != nil {
		signal.Read = s.value
	}
	a.server().Registry().AddSignal(signal)
}

// value calls Read, and converts its answer for the rules.
func (s Signal[T]) value(ctx context.Context, o *Order) (order.Value, error) {
	answer, err := s.Read(ctx, o)
	if errors.Is(err, ErrNoValue) {
		return order.Value{}, nil
	}
	if err != nil {
		return order.Value{}, err
	}
	var number Decimal
	switch v := any(answer).(type) {
	case bool:
		return order.BoolValue(v), nil
	case string:
		return order.TextValue(v), nil
	case float64:
		number, err = order.ParseDecimal(strconv.FormatFloat(v, 'f', 9, 64))
	default:
		number, err = order.ParseDecimal(fmt.Sprint(v))
	}
	if err != nil {
		return order.Value{}, fmt.Errorf("%v is not a number that rules can read", answer)
	}
	return order.NumberValue(number), nil
}
